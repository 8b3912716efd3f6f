//! The history of one destination's leases, as the database saw it.

use std::collections::HashMap;

use sqlx::MySqlPool;
use uuid::Uuid;

use super::{
    LEASES, TRACED,
    causes::{Cause, Causes},
};
use crate::faults::{
    Report,
    events::digest,
    journal::{Micros, SECOND, Span, clock, micros},
    plan::{LEASE, Node},
    vendors::Destination,
};

#[derive(Debug, Clone, Copy)]
pub struct Lease {
    pub holder: Node,
    /// Until it was settled or taken over.
    pub span: Span,
    /// Why it ran out, if it did and a fault explains that.
    pub lost_to: Option<Cause>,
}

/// By the digest of an event's id: its leases that ran out, and at the `never` destination all.
pub type Leases = HashMap<u64, Vec<Lease>>;

type Row = (Uuid, String, Micros, bool, Option<Micros>, Option<Vec<u8>>);

pub async fn check(
    sql: &MySqlPool,
    to: Destination,
    causes: &Causes,
    report: &mut Report,
) -> Leases {
    let history = "SELECT batch, who, at_us, settled, ended_us, events FROM witness.leases
                   WHERE destination = ? ORDER BY seq";
    let history: Vec<Row> = sqlx::query_as(history).bind(to.name()).fetch_all(sql).await.unwrap();
    let (name, mut leases, mut held) = (to.name(), Leases::new(), HashMap::new());

    for (batch, who, at, is_settlement, ended, events) in history {
        let node = Node::all().find(|node| node.to_string() == who).unwrap();
        let before = if is_settlement {
            held.remove(&batch)
        } else {
            held.insert(batch, (node, at, events.clone()))
        };
        let what = || format!("{name}: batch {batch} at {}", clock(at));
        let Some((holder, since, earlier_events)) = before else {
            if is_settlement {
                report.fail(LEASES, format!("{}: {node} settled it without a lease", what()));
            }
            continue;
        };
        if is_settlement && holder != node {
            report.fail(LEASES, format!("{}: {node} settled what {holder} held", what()));
        }
        let lost_to = ended.and_then(|ended| {
            if at < ended {
                report.fail(LEASES, format!("{}: {node} took it early from {holder}", what()));
            }
            let taken = Span { from: since, to: since + SECOND };
            let last_term = Span { from: ended - micros(LEASE), to: ended };
            let cause = causes.of_expiry(holder, taken, last_term);
            match cause {
                Some(cause) => report.count(format!("leases that ran out: {cause}"), 1),
                None => report.fail(TRACED, format!("{}: {holder} let {last_term} pass", what())),
            }
            cause
        });
        let lease = Lease { holder, span: Span { from: since, to: at }, lost_to };
        for id in events.or(earlier_events).iter().flat_map(|events| ids_in(events)) {
            leases.entry(id).or_default().push(lease);
        }
    }
    leases
}

/// Every word of a stored batch that looks like an id.
fn ids_in(payload: &[u8]) -> Vec<u64> {
    let events = zstd::decode_all(payload).unwrap();
    let words = events.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'-');
    let ids = words.filter(|word| word.iter().filter(|byte| **byte == b'-').count() >= 2);
    ids.map(|id| digest(str::from_utf8(id).unwrap())).collect()
}
