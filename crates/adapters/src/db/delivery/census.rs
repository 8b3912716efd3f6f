//! Counts the events that are not yet routed. Any program may insert them, so no ledger has them.
//!
//! Many pile up only while no worker runs, and then none leaves either. So a large count is kept
//! for as long as the oldest row stays, and only the rows added since are read.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use greenroom_domain::{delivery::Unrouted, time};
use sea_orm::FromQueryResult;

use super::names;
use crate::db::{DbResult, Sql, sql::values};

/// Fewer rows are quick to count every time.
const LARGE: u64 = 10_000;
/// A transaction that commits late adds rows among those that were counted. They show after this.
const KEPT_FOR: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Census(Mutex<Option<Count>>);

#[derive(Clone)]
struct Count {
    span: Span,
    taken: Instant,
    groups: Vec<Unrouted>,
}

#[derive(Clone, Copy, FromQueryResult)]
struct Span {
    first_id: i64,
    last_id: i64,
}

impl Census {
    pub async fn take(&self, db: &impl Sql) -> DbResult<Vec<Unrouted>> {
        let ends = "SELECT (SELECT MIN(id) FROM outbox_events) AS first_id, id AS last_id
                    FROM outbox_events ORDER BY id DESC LIMIT 1";
        let Some(span) = db.rows::<Span>(ends, vec![]).await?.pop() else { return Ok(Vec::new()) };

        let holds =
            |kept: &Count| kept.span.first_id == span.first_id && kept.taken.elapsed() < KEPT_FOR;
        let kept = self.kept().clone().filter(holds);
        if let Some(Count { span: counted, groups, .. }) = kept {
            let added =
                count(db, Span { first_id: counted.last_id.saturating_add(1), ..span }).await?;
            return Ok([groups, added].concat());
        }
        let groups = count(db, span).await?;
        let is_large = groups.iter().map(|group| group.count).sum::<u64>() > LARGE;
        *self.kept() =
            is_large.then(|| Count { span, taken: Instant::now(), groups: groups.clone() });
        Ok(groups)
    }

    fn kept(&self) -> MutexGuard<'_, Option<Count>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn count(db: &impl Sql, span: Span) -> DbResult<Vec<Unrouted>> {
    #[derive(FromQueryResult)]
    struct Row {
        kind: Vec<u8>,
        served: Option<String>,
        events: i64,
        oldest_us: i64,
    }

    let sql = format!(
        "SELECT {} AS kind, served, COUNT(*) AS events, CAST(MIN(created_us) AS SIGNED) AS oldest_us
         FROM outbox_events WHERE id BETWEEN ? AND ? GROUP BY type, served",
        db.dialect().bytes("type")
    );
    let group = |row: Row| Unrouted {
        kind: String::from_utf8_lossy_owned(row.kind),
        served: names(&row.served.unwrap_or_default()),
        count: row.events as u64,
        oldest: time::from_micros(row.oldest_us),
    };
    Ok(db.rows(sql, values![span.first_id, span.last_id]).await?.into_iter().map(group).collect())
}
