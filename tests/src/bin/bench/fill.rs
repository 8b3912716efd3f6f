//! The data. Large tables are filled inside the server, where `n` counts the rows from 1.

use std::ops::RangeInclusive;

use anyhow::Result;
use uuid::Uuid;

use crate::{baseline::Bare, rig::Rig};

pub const EVENT: &str = "episode.updated";
pub const TITLE: &str = "Night Shift Radio";
pub const DESCRIPTION: &str = "Stories from those who work while the city sleeps, told at dawn.";

/// 300 bytes, once each `@`, `#` and `$` is 32 random digits. Events that were more alike would
/// compress better than real ones.
const PROPERTIES: &str = concat!(
    r##"{"content_type":"episode","content_id":"@","change_type":"updated","version":12,"##,
    r##""title":"The lighthouse keeper, part no $","##,
    r##""program_id":"#","actor_id":"creator-1042","duration_ms":1800000,"language":"en-GB"}"##
);
const USERS: usize = 5_000;
const ROWS_AT_ONCE: usize = 10_000;
const NOW_US: &str = "UNIX_TIMESTAMP() * 1000000";

pub fn users_and_properties(events: usize) -> Vec<(String, String)> {
    let id = || Uuid::new_v4().simple().to_string();
    let properties = || PROPERTIES.replace('@', &id()).replace('#', &id()).replace('$', &id());
    let event = |n| (format!("user-{n}"), properties());
    (0..events).map(event).collect()
}

fn properties_sql() -> String {
    let with_ids = format!("REPLACE(REPLACE('{PROPERTIES}', '@', MD5(n)), '#', MD5(-n % {USERS}))");
    format!("REPLACE({with_ids}, '$', MD5(n + 0.5))")
}

/// The id of the `n`th piece of content or sync run.
pub fn id(n: usize) -> Uuid {
    Uuid::from_u128(n as u128)
}

fn id_sql(n: &str) -> String {
    format!("UNHEX(LPAD(HEX({n}), 32, '0'))")
}

async fn insert(rig: &Rig, into: &str, select: &str, all: RangeInclusive<usize>) -> Result<()> {
    let mut sql = Bare::connect(rig).await?;
    // Filling is never timed, so it may skip the binary log.
    sql.run(format!("SET sql_log_bin = 0, cte_max_recursion_depth = {ROWS_AT_ONCE}")).await?;
    for first in all.clone().step_by(ROWS_AT_ONCE) {
        let last = (first + ROWS_AT_ONCE - 1).min(*all.end());
        sql.run(format!(
            "INSERT INTO {into}
             WITH RECURSIVE numbers (n) AS
                 (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})
             SELECT {select} FROM numbers"
        ))
        .await?;
    }
    Ok(())
}

/// Events that wait in the outbox, each with random text besides its usual properties.
#[derive(Clone, Copy)]
pub struct Backlog {
    pub events: usize,
    pub extra_kilobytes: usize,
}

impl Backlog {
    pub fn of(events: usize) -> Self {
        Self { events, extra_kilobytes: 0 }
    }

    /// Publishes as another program on the same server does.
    pub async fn publish(self, rig: &Rig, kind: &str) -> Result<()> {
        let notes = (0..self.extra_kilobytes)
            .map(|note| format!(r#", '"note{note}":"', HEX(RANDOM_BYTES(495)), '",'"#));
        let properties =
            format!("INSERT({}, 2, 0, CONCAT(''{}))", properties_sql(), String::from_iter(notes));
        let select = format!("'{kind}', CONCAT('user-', n % {USERS}), {properties}");
        insert(rig, "outbox_events (type, user_id, properties)", &select, 1..=self.events).await
    }
}

pub async fn events(rig: &Rig, kind: &str, count: usize) -> Result<()> {
    Backlog::of(count).publish(rig, kind).await
}

/// Where [`contents`] put each kind: the `n` of its last row.
pub struct Tree {
    pub programs: usize,
    pub episodes: usize,
    pub clips: usize,
}

/// Programs of `creator-1`, episodes of the first program, and clips that take turns among the
/// first `parents` episodes.
pub async fn contents(rig: &Rig, counts: [usize; 3], parents: usize) -> Result<Tree> {
    let [programs, episodes, clips] = counts;
    let tree = Tree { programs, episodes: programs + episodes, clips: programs + episodes + clips };
    let (program, episode) = (id_sql("1"), id_sql(&format!("{programs} + 1 + n % {parents}")));
    for (own_columns, range) in [
        (format!("'program', NULL, NULL, '{DESCRIPTION}', NULL, NULL"), 1..=programs),
        (
            format!("'episode', {program}, {program}, '{DESCRIPTION}', NULL, NULL"),
            programs + 1..=tree.episodes,
        ),
        (format!("'clip', {episode}, {program}, NULL, 0, 30000"), tree.episodes + 1..=tree.clips),
    ] {
        let into = "contents (id, creator_id, title, version, created_us, updated_us,
            kind, parent_id, program_id, description, start_ms, end_ms)";
        let select = format!(
            "{}, 'creator-1', '{TITLE}', 1, {NOW_US}, {NOW_US}, {own_columns}",
            id_sql("n")
        );
        insert(rig, into, &select, range).await?;
    }
    Ok(tree)
}

/// The id, type and user of an event in a record. Each user has enough of them to fill a page.
fn recorded_event_sql() -> String {
    format!("CONCAT('event-', LPAD(n, 30, '0')), '{EVENT}', CONCAT('user-', n % 100)")
}

/// Events that Braze refused, with the ledger's row that counts them.
pub async fn dead_letters(rig: &Rig, count: usize) -> Result<()> {
    let into = "dead_letters (id, destination, state, reason, attempts, event_id, type, user_id,
        properties, occurred_us, created_us)";
    let select = format!(
        "n, 'braze', 'rejected', CONCAT('HTTP 400: reason ', n % 5), 1, {}, {}, {NOW_US}, {NOW_US}",
        recorded_event_sql(),
        properties_sql()
    );
    insert(rig, into, &select, 1..=count).await?;
    let ledger = "tallies (destination, minute, pending, delivered, failed, dead, in_doubt)";
    insert(rig, ledger, &format!("'braze', 0, 0, 0, 0, {count}, 0"), 1..=1).await
}

pub async fn deliveries(rig: &Rig, count: usize) -> Result<()> {
    let into = "deliveries (id, destination, event_id, type, user_id, attempts, status,
        delivered_us, expires_us)";
    let select = format!("n, 'braze', {}, 1, 201, {NOW_US}, {NOW_US} * 2", recorded_event_sql());
    insert(rig, into, &select, 1..=count).await
}

/// Finished runs, and as many failed records of the first.
pub async fn sync_runs(rig: &Rig, count: usize) -> Result<()> {
    let into = "sync_runs (id, status, cause, created_us, heartbeat_us, started_us, finished_us)";
    let select = format!("{}, 'completed', 'command', {}", id_sql("n"), [NOW_US; 4].join(", "));
    insert(rig, into, &select, 1..=count).await?;
    let into = "sync_failures (id, run_id, source, type, external_id, reason)";
    let select = format!("n, {}, 'tmdb', 'movie', n, 'title must not be blank'", id_sql("1"));
    insert(rig, into, &select, 1..=count).await
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_event_has_300_bytes_of_properties() {
        assert_eq!(super::users_and_properties(1)[0].1.len(), 300);
    }
}
