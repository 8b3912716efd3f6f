//! The usual queue at its limit: one row for each event and destination, moved in bulk.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use sqlx::Row;
use tokio::time::{sleep, timeout};

use super::{Bare, id_list};
use crate::{
    fill::{self, Backlog},
    load::rate,
    rig::Rig,
};

const AT_ONCE: i64 = 2_000;
const PATIENCE: Duration = Duration::from_secs(600);

const JOBS: &str = "CREATE TABLE jobs (
    id          BIGINT  NOT NULL AUTO_INCREMENT PRIMARY KEY,
    destination TINYINT NOT NULL,
    due_us      BIGINT  NOT NULL DEFAULT 0,
    lease       BIGINT,
    attempts    INT     NOT NULL DEFAULT 0,
    event       TEXT    NOT NULL,
    INDEX jobs_by_due (destination, due_us))";

/// Events a second, with the fan-out and each destination running side by side.
pub async fn drain(rig: Rig, backlog: Backlog, destinations: usize) -> Result<f64> {
    let events = backlog.events;
    let mut router = Bare::connect(&rig).await?;
    router.run(JOBS).await?;
    let senders = try_join_all((0..destinations).map(|_| Bare::connect(&rig))).await?;
    backlog.publish(&rig, fill::EVENT).await?;

    let started = Instant::now();
    let mut tasks = vec![tokio::spawn(fan_out(router, destinations))];
    for (destination, sender) in senders.into_iter().enumerate() {
        tasks.push(tokio::spawn(consume(sender, destination as u8, events)));
    }
    let finished = try_join_all(tasks.into_iter().map(async |task| task.await?));
    timeout(PATIENCE, finished).await??;
    let rate = rate(events, started);
    rig.expect_rows("jobs", 0).await?;
    Ok(rate)
}

async fn fan_out(mut sql: Bare, destinations: usize) -> Result<()> {
    let each: Vec<_> = (0..destinations).map(|n| format!("SELECT {n} AS destination")).collect();
    let each = each.join(" UNION ALL ");
    loop {
        sql.run("BEGIN").await?;
        let claim = "SELECT id FROM outbox_events ORDER BY id LIMIT ? FOR UPDATE SKIP LOCKED";
        let ids: Vec<i64> = sqlx::query_scalar(claim).bind(AT_ONCE).fetch_all(&mut sql.0).await?;
        if ids.is_empty() {
            return sql.run("COMMIT").await.map(drop);
        }
        let claimed = format!("WHERE id IN ({})", id_list(ids));
        sql.run(format!(
            "INSERT INTO jobs (destination, event) SELECT destination, properties
             FROM ({each}) AS destinations, outbox_events FORCE INDEX (PRIMARY) {claimed};
             DELETE /*+ INDEX(outbox_events PRIMARY) */ FROM outbox_events {claimed};
             COMMIT"
        ))
        .await?;
    }
}

async fn consume(mut sql: Bare, destination: u8, events: usize) -> Result<()> {
    let mut done = 0;
    while done < events {
        sql.run("BEGIN").await?;
        let now = chrono::Utc::now().timestamp_micros();
        let claim = sqlx::query(
            "SELECT id, event FROM jobs FORCE INDEX (jobs_by_due)
             WHERE destination = ? AND due_us <= ? ORDER BY due_us LIMIT ? FOR UPDATE SKIP LOCKED",
        );
        let jobs = claim.bind(destination).bind(now).bind(AT_ONCE).fetch_all(&mut sql.0).await?;
        if jobs.is_empty() {
            sql.run("COMMIT").await?;
            sleep(Duration::from_millis(5)).await;
            continue;
        }
        let (table, ids) =
            ("jobs FORCE INDEX (PRIMARY)", id_list(jobs.iter().map(|job| job.get(0))));
        sql.run(format!(
            "UPDATE {table} SET lease = {now}, due_us = {now} + 30000000, attempts = attempts + 1
             WHERE id IN ({ids});
             COMMIT"
        ))
        .await?;
        let settle = format!(
            "DELETE /*+ INDEX(jobs PRIMARY) */ FROM jobs WHERE id IN ({ids}) AND lease = {now}"
        );
        ensure!(sql.run(settle).await? == jobs.len(), "the usual queue lost a lease");
        done += jobs.len();
    }
    Ok(())
}
