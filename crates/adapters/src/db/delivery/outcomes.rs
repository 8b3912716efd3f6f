//! Writes outcomes: of routing, of a request, of a replay, or of a listener's attempts.

use greenroom_domain::{
    delivery::{Batch, DeadState, Delivery, NewDeadLetter, Outcome, Tally},
    time,
};
use sea_orm::Value;
use uuid::Uuid;

use super::{payload, tallies};
use crate::db::{
    DbResult, Sql,
    sql::{micros, row},
    transaction::Txn,
};

/// `removed` is what the same transaction has deleted, for the ledger.
pub async fn write<'a>(
    txn: &Txn,
    outcomes: impl IntoIterator<Item = &'a Outcome>,
    mut removed: Vec<Tally>,
) -> DbResult<()> {
    let outcomes: Vec<_> = outcomes.into_iter().collect();
    let has_batches = outcomes.iter().any(|outcome| !outcome.waiting.is_empty());
    let now_us = if has_batches { txn.clock_us().await? } else { 0 };

    let (mut batches, mut payloads, mut letters, mut records) = (vec![], vec![], vec![], vec![]);
    for outcome in outcomes {
        let destination = outcome.destination.as_deref().unwrap_or_default();
        for batch in &outcome.waiting {
            let id = Uuid::now_v7();
            batches.push(batch_row(id, destination, batch, now_us));
            payloads.push(row![id, payload::marks(&batch.events), payload::encode(&batch.events)]);
        }
        letters.extend(outcome.dead_letters.iter().map(|letter| letter_row(destination, letter)));
        records.extend(outcome.records.iter().map(record_row));
        removed.push(Tally {
            destination: outcome.destination.clone(),
            at: time::now(),
            pending: outcome.waiting_events() as i64,
            delivered: outcome.delivered as i64,
            failed: outcome.failed as i64,
            dead: outcome.dead_letters.len() as i64,
            in_doubt: outcome
                .dead_letters
                .iter()
                .filter(|letter| letter.state == DeadState::InDoubt)
                .count() as i64,
        });
    }
    txn.insert("outbox_payloads (id, marks, events)", payloads).await?;
    txn.insert(BATCHES, batches).await?;
    txn.insert(DEAD_LETTERS, letters).await?;
    txn.insert(DELIVERIES, records).await?;
    tallies::append(txn, removed).await
}

const BATCHES: &str = "outbox_batches (id, destination, due_us, events, bytes, oldest_us,
    attempts, tries, strikes, was_split, may_have_applied, failing_since_us)";

fn batch_row(id: Uuid, destination: &str, batch: &Batch, now_us: i64) -> [Value; 12] {
    let history = batch.history;
    row![
        id,
        destination,
        now_us + micros(batch.delay),
        batch.events.len() as i64,
        batch.bytes() as i64,
        history.waiting_since.map_or(now_us, |since| since.timestamp_micros()),
        history.attempts,
        history.tries,
        history.strikes,
        history.was_split,
        history.may_have_applied,
        history.failing_since.map(|since| since.timestamp_micros()),
    ]
}

const DEAD_LETTERS: &str = "dead_letters (destination, state, reason, attempts, unclear,
    event_id, type, user_id, occurred_us, properties, request_id, traceparent, created_us)";

fn letter_row(destination: &str, letter: &NewDeadLetter) -> [Value; 13] {
    let event = letter.event.clone();
    row![
        destination,
        letter.state.as_str(),
        &*letter.reason,
        letter.attempts,
        letter.may_have_arrived,
        event.id,
        event.kind,
        event.user_id,
        event.occurred_at.timestamp_micros(),
        event.properties,
        event.trace.request_id,
        event.trace.traceparent,
        time::now().timestamp_micros(),
    ]
}

const DELIVERIES: &str =
    "deliveries (destination, event_id, type, user_id, attempts, status, delivered_us, expires_us)";

fn record_row(record: &Delivery) -> [Value; 8] {
    let Delivery {
        destination,
        event_id,
        kind,
        user_id,
        attempts,
        status,
        delivered_at,
        expires_at,
    } = record.clone();
    row![
        destination,
        event_id,
        kind,
        user_id,
        attempts,
        status,
        delivered_at.timestamp_micros(),
        expires_at.timestamp_micros()
    ]
}
