use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::FutureExt;
use greenroom_domain::{
    Result,
    delivery::{
        Candidate, DeadState, Demand, History, NewDeadLetter, Outcome, Parcel, RawEvent,
        Settlement, Tally, Trace, ports::Queue,
    },
    time,
};
use sea_orm::{FromQueryResult, Value};
use uuid::Uuid;

use super::{outcomes, payload};
use crate::db::{
    Database, DbResult, Sql,
    dialect::Lock,
    sql::{key_list, literals, micros, values},
    transaction::Txn,
};

#[async_trait]
impl Queue for Database {
    async fn lease(&self, demand: Demand) -> Result<Vec<Parcel>> {
        self.transaction(demand, |txn, demand| lease(txn, demand).boxed()).await
    }

    async fn renew(&self, tokens: Vec<Uuid>, rows: Vec<Uuid>, lease: Duration) -> Result<()> {
        let (table, now) = (self.dialect.by_key("outbox_batches"), self.dialect.now_us());
        let update = format!(
            "UPDATE {table} SET due_us = {now} + {} WHERE lease_token IN {} AND id IN",
            micros(lease),
            literals(&tokens)
        );
        let _writer = self.writer_turn().await;
        self.pool.run_on_ids(&update, &rows).await?;
        Ok(())
    }

    async fn settle(&self, settlements: Arc<[Settlement]>) -> Result<Vec<bool>> {
        self.transaction(settlements, |txn, settlements| settle(txn, settlements).boxed()).await
    }

    async fn store(&self, outcome: Outcome) -> Result<()> {
        self.transaction(outcome, |txn, outcome| {
            outcomes::write(txn, [outcome], Vec::new()).boxed()
        })
        .await
    }
}

#[derive(FromQueryResult)]
struct BatchRow {
    id: Uuid,
    lease_token: Option<Uuid>,
    events: i64,
    bytes: i64,
    oldest_us: i64,
    attempts: i64,
    tries: i64,
    strikes: i64,
    was_split: bool,
    may_have_applied: bool,
    failing_since_us: Option<i64>,
}

impl From<BatchRow> for Candidate {
    fn from(row: BatchRow) -> Self {
        let history = History {
            waiting_since: Some(time::from_micros(row.oldest_us)),
            attempts: row.attempts as u32,
            tries: row.tries as u32,
            strikes: row.strikes as u32,
            was_split: row.was_split,
            may_have_applied: row.may_have_applied,
            failing_since: row.failing_since_us.map(time::from_micros),
        };
        let lease_expired = row.lease_token.is_some();
        Self {
            id: row.id,
            events: row.events as usize,
            bytes: row.bytes as usize,
            history,
            lease_expired,
        }
    }
}

async fn lease(txn: &Txn, demand: &Demand) -> DbResult<Vec<Parcel>> {
    let (dialect, now) = (txn.dialect(), txn.dialect().now_us());
    let (order, index) = if demand.newest_first {
        ("oldest_us DESC", "batches_by_age")
    } else {
        ("due_us", "batches_by_due")
    };
    // Sorting would lock every due row, so the index that has the order is named.
    let table = format!("outbox_batches {}", dialect.by_index(index));
    let lock = dialect.lock(Lock::SkipLocked);
    let due = format!(
        "SELECT * FROM {table} WHERE destination = ? AND due_us <= {now}
           AND NOT EXISTS (SELECT 1 FROM destinations WHERE name = ? AND pause_reason IS NOT NULL)
         ORDER BY {order} LIMIT ? {lock}"
    );
    let due: Vec<BatchRow> = txn
        .rows(due, values![&*demand.destination, &*demand.destination, demand.rows as i64])
        .await?;
    let groups = demand.group(due.into_iter().map(Candidate::from).collect());
    let ids: Vec<Uuid> = groups.iter().flatten().map(|row| row.id).collect();

    // Taking over an expired lease is recorded at once, in case this worker dies as well.
    let token = Uuid::new_v4();
    let update = format!(
        "UPDATE {} SET may_have_applied = may_have_applied OR lease_token IS NOT NULL,
                       attempts = attempts + (lease_token IS NOT NULL),
                       lease_token = {}, due_us = {now} + {} WHERE id IN",
        dialect.by_key("outbox_batches"),
        literals(&[token]),
        micros(demand.lease),
    );
    txn.run_on_ids(&update, &ids).await?;

    #[derive(FromQueryResult)]
    struct PayloadRow {
        id: Uuid,
        events: Vec<u8>,
    }
    let keys = ids.into_iter().map(Into::into).collect();
    let payloads: Vec<PayloadRow> =
        txn.rows_in("SELECT id, events FROM outbox_payloads WHERE id IN", keys, "").await?;
    let mut payloads: HashMap<_, _> =
        payloads.into_iter().map(|row| (row.id, row.events)).collect();

    let mut parcels = Vec::with_capacity(groups.len());
    for group in groups {
        let (mut rows, mut events) = (Vec::new(), Vec::new());
        for row in group {
            let bytes = payloads.remove(&row.id).unwrap_or_default();
            match payload::decode(&bytes) {
                Ok(decoded) if !decoded.is_empty() => {
                    rows.push(row);
                    events.extend(decoded);
                }
                _ => park_unreadable(txn, &demand.destination, token, row.id, &bytes).await?,
            }
        }
        if !rows.is_empty() {
            parcels.push(Parcel::new(token, &rows, events));
        }
    }
    Ok(parcels)
}

/// A payload that was damaged in storage must not jam the queue, nor be dropped.
async fn park_unreadable(
    txn: &Txn,
    destination: &str,
    token: Uuid,
    id: Uuid,
    bytes: &[u8],
) -> DbResult<()> {
    tracing::error!(destination, batch = %id, "a stored batch cannot be read, and becomes a dead letter");
    let event = RawEvent {
        id: id.to_string(),
        kind: String::new(),
        user_id: String::new(),
        occurred_at: time::now(),
        properties: BASE64_STANDARD.encode(bytes),
        trace: Trace::default(),
    };
    let reason = "the stored batch cannot be read; the properties are its bytes, in Base64";
    let letter = NewDeadLetter::new(DeadState::Rejected, reason, event);
    let outcome = Outcome { dead_letters: vec![letter], ..Outcome::at(destination) };
    settle(txn, &[Settlement { token, rows: vec![id], outcome }]).await.map(drop)
}

async fn settle(txn: &Txn, settlements: &[Settlement]) -> DbResult<Vec<bool>> {
    #[derive(FromQueryResult)]
    struct Leased {
        id: Uuid,
        lease_token: Option<Uuid>,
        events: i64,
    }

    // Only rows that still have one of the tokens stay locked, so that a late settlement cannot hold
    // up their new holder. MySQL keeps the lock of a lone key whatever the row holds, hence the nil.
    let distinct: HashSet<_> = settlements.iter().map(|settlement| settlement.token).collect();
    let (tokens, mut values) = key_list(distinct.into_iter().map(Value::from).collect());
    let rows = settlements.iter().flat_map(|settlement| settlement.rows.iter().copied());
    let (rows, ids) = key_list(rows.chain([Uuid::nil()]).map(Value::from).collect());
    values.extend(ids);
    let (table, lock) = (txn.dialect().by_key("outbox_batches"), txn.dialect().lock(Lock::Update));
    let select = format!(
        "SELECT id, lease_token, events FROM {table} WHERE lease_token IN {tokens} AND id IN {rows} {lock}"
    );
    let leased: Vec<Leased> = txn.rows(select, values).await?;
    let leased: HashMap<_, _> = leased.into_iter().map(|row| (row.id, row)).collect();

    let holds_lease = |settlement: &Settlement| {
        settlement
            .rows
            .iter()
            .all(|id| leased.get(id).is_some_and(|row| row.lease_token == Some(settlement.token)))
    };
    let applied: Vec<_> = settlements.iter().filter(|settlement| holds_lease(settlement)).collect();
    let removed = applied.iter().map(|settlement| Tally {
        destination: settlement.outcome.destination.clone(),
        at: time::now(),
        pending: -settlement.rows.iter().map(|id| leased[id].events).sum::<i64>(),
        ..Tally::default()
    });
    let removed = removed.collect();
    let ids: Vec<Uuid> = applied.iter().flat_map(|settlement| settlement.rows.clone()).collect();
    let outcomes: Vec<_> = applied.iter().map(|settlement| &settlement.outcome).collect();

    txn.delete_ids("outbox_batches", &ids).await?;
    txn.delete_ids("outbox_payloads", &ids).await?;
    outcomes::write(txn, outcomes, removed).await?;
    Ok(settlements.iter().map(holds_lease).collect())
}
