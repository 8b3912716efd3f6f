//! The run as the operator: it keeps syncs and deliveries going, and watches.

use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use reqwest::Method;
use tokio::time::sleep;

use super::{
    check,
    journal::{SECOND, Span, now},
    plan::Node,
    stage::Stage,
    vendors::Destination,
};

/// A step that takes this long, and that no fault touches, shows that the machine stalled.
const STALL: i64 = SECOND / 2;

pub async fn resume_receipts(stage: &Stage, rng: &mut Rng) -> Option<()> {
    sleep(Duration::from_millis(300)).await;
    let (api, name) = (Node::any_api(rng), Destination::Receipts.name());
    let (_, list) = stage.call(api, Method::GET, "/v1/destinations").await?;
    list["items"].as_array()?.iter().find(|to| to["name"] == name && to["state"] == "paused")?;
    let path = format!("/v1/destinations/{name}/resume");
    stage.call(api, Method::POST, &path).await.filter(|(status, _)| *status < 300)?;
    stage.journal.notes.add("pauses of the `never` destination, resumed");
    Some(())
}

/// Abandons a stale run, now and then cancels a live one, and asks for the next at once.
pub async fn tend_syncs(stage: &Stage, rng: &mut Rng) -> Option<()> {
    sleep(Duration::from_millis(300)).await;
    stage.vendors.release_movies(5);
    let api = Node::any_api(rng);
    let (_, list) = stage.call(api, Method::GET, "/v1/sync-runs?limit=5").await?;
    let mut runs = list["items"].as_array()?.iter();
    if let Some(run) = runs.find(|run| run["status"] == "running") {
        let action = match rng.u8(..30) {
            _ if run["stale"] == true => "abandon",
            0 => "cancel",
            _ => return None,
        };
        let path = format!("/v1/sync-runs/{}/{action}", run["id"].as_str()?);
        stage.call(api, Method::POST, &path).await;
    }
    stage.call(api, Method::POST, "/v1/sync-runs").await.map(drop)
}

/// Asks each process for something that needs the database. Returns whether all gave it.
pub async fn probe(stage: &Stage) -> bool {
    let ask = |node| {
        let path = if matches!(node, Node::Api(_)) { "/v1/programs?limit=1" } else { "/readyz" };
        stage.call(node, Method::GET, path)
    };
    join_all(Node::all().map(ask)).await.iter().all(|reply| matches!(reply, Some((200, _))))
}

/// One statement sees one moment, so the ledger must agree with the tables at any time.
pub async fn audit_tallies(stage: &Stage) {
    let differences = sqlx::query_as::<_, (String, i64, i64, i64)>(
        "SELECT destination, CAST(SUM(pending) AS SIGNED) AS p, CAST(SUM(dead) AS SIGNED) AS d,
                CAST(SUM(in_doubt) AS SIGNED) AS i
         FROM (SELECT destination, pending, dead, in_doubt FROM tallies
               UNION ALL SELECT destination, -events, 0, 0 FROM outbox_batches
               UNION ALL SELECT destination, 0, -1, -(state = 'in_doubt') FROM dead_letters) AS t
         GROUP BY destination HAVING p <> 0 OR d <> 0 OR i <> 0",
    );
    let Ok(differences) = differences.fetch_all(&stage.sql).await else { return };
    stage.journal.notes.add("audits of the ledger");
    for (name, pending, dead, in_doubt) in differences {
        let evidence =
            format!("{name} is off by {pending} pending, {dead} dead, {in_doubt} in doubt");
        stage.journal.violations.add((check::LEDGER, evidence));
    }
}

/// Times a short sleep, which is late if the proxies and the stand-ins are.
pub async fn watch_processor(stage: &Stage) {
    let from = now();
    sleep(Duration::from_millis(20)).await;
    note_stall(stage, Span::since(from));
}

/// Times a commit that waits for no lock and passes no proxy.
pub async fn watch_disk(stage: &Stage) {
    sleep(Duration::from_millis(100)).await;
    let Ok(mut connection) = stage.sql.acquire().await else { return };
    let (from, beat) = (now(), sqlx::query("UPDATE witness.pulse SET beats = beats + 1"));
    if beat.execute(&mut *connection).await.is_ok() {
        note_stall(stage, Span::since(from));
    }
}

fn note_stall(stage: &Stage, step: Span) {
    if step.length() > STALL {
        stage.journal.stalls.add(step);
    }
}
