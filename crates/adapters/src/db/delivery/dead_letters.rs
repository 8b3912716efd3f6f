use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use greenroom_domain::{
    Page, PageRequest, Result,
    delivery::{
        DeadLetter, DeadLetterFilter, DeadState, Outcome, RawEvent, ReasonGroup, Tally, Trace,
        ports::DeadLetters, properties,
    },
    time,
};
use sea_orm::FromQueryResult;

use super::{
    destination_name, inspector::event_conditions, outcomes, parse, registry::subscriptions,
};
use crate::db::{
    Database, DbError, DbResult, Sql, dialect::Lock, sql::Conditions, transaction::Txn,
};

#[derive(FromQueryResult)]
struct Row {
    id: i64,
    destination: String,
    state: String,
    reason: String,
    attempts: i64,
    unclear: bool,
    event_id: String,
    kind: String,
    user_id: String,
    occurred_us: i64,
    properties: String,
    request_id: Option<String>,
    traceparent: Option<String>,
    created_us: i64,
}

/// Properties that are over the limit stay whole in the table, and only their start is read.
fn select(table: &str) -> String {
    format!(
        "SELECT id, destination, state, reason, attempts, unclear, event_id, type AS kind, user_id, occurred_us,
                SUBSTR(properties, 1, {}) AS properties, request_id, traceparent, created_us
         FROM {table}",
        properties::MAX_BYTES + 1
    )
}

impl TryFrom<Row> for DeadLetter {
    type Error = DbError;

    fn try_from(row: Row) -> DbResult<Self> {
        let event = RawEvent {
            id: row.event_id,
            kind: row.kind,
            user_id: row.user_id,
            occurred_at: time::from_micros(row.occurred_us),
            properties: row.properties,
            trace: Trace::new(row.request_id.clone(), row.traceparent),
        };
        Ok(Self {
            id: row.id,
            destination: destination_name(row.destination),
            state: parse(&row.state)?,
            reason: row.reason,
            attempts: row.attempts as u32,
            may_have_arrived: row.unclear,
            request_id: row.request_id,
            created_at: time::from_micros(row.created_us),
            event,
        })
    }
}

fn conditions(filter: &DeadLetterFilter) -> Conditions {
    event_conditions(&filter.event)
        .and("state = ?", filter.state.map(DeadState::as_str))
        .and("state <> ?", filter.except.map(DeadState::as_str))
        .and("reason = ?", filter.reason.as_deref())
}

#[async_trait]
impl DeadLetters for Database {
    async fn list(
        &self,
        filter: &DeadLetterFilter,
        page: &PageRequest<i64>,
    ) -> Result<Page<DeadLetter>> {
        let (tail, values) = conditions(filter).newest_first(page);
        let rows: Vec<Row> =
            self.pool.rows(format!("{} {tail}", select("dead_letters")), values).await?;
        let letters = rows.into_iter().map(DeadLetter::try_from).collect::<DbResult<_>>()?;
        Ok(page.page(letters, |letter: &DeadLetter| letter.id))
    }

    async fn ids(&self, filter: &DeadLetterFilter, page: &PageRequest<i64>) -> Result<Page<i64>> {
        let (tail, values) = conditions(filter).newest_first(page);
        Ok(page.page(
            self.pool.column(format!("SELECT id FROM dead_letters {tail}"), values).await?,
            |id| *id,
        ))
    }

    async fn reasons(&self, filter: &DeadLetterFilter) -> Result<Vec<ReasonGroup>> {
        #[derive(FromQueryResult)]
        struct Row {
            destination: String,
            state: String,
            reason: String,
            letters: i64,
            latest_us: i64,
        }

        let conditions = conditions(filter);
        let sql = format!(
            "SELECT destination, state, reason, COUNT(*) AS letters, MAX(created_us) AS latest_us FROM dead_letters
             WHERE {} GROUP BY destination, state, reason ORDER BY letters DESC LIMIT 100",
            conditions.sql()
        );
        let group = |row: Row| {
            Ok(ReasonGroup {
                destination: destination_name(row.destination),
                state: parse(&row.state)?,
                reason: row.reason,
                count: row.letters as u64,
                latest_at: time::from_micros(row.latest_us),
            })
        };
        self.pool.rows(sql, conditions.values).await?.into_iter().map(group).collect()
    }

    async fn replay(&self, ids: Vec<i64>, dry_run: bool) -> Result<u64> {
        self.transaction(ids, move |txn, ids| replay(txn, ids, dry_run).boxed()).await
    }

    async fn discard(&self, ids: Vec<i64>, dry_run: bool) -> Result<u64> {
        self.transaction(ids, move |txn, ids| discard(txn, ids, dry_run).boxed()).await
    }
}

/// Oldest first.
async fn lock(txn: &Txn, ids: &[i64]) -> DbResult<Vec<DeadLetter>> {
    let select = format!("{} WHERE id IN", select(&txn.dialect().by_key("dead_letters")));
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    ids.dedup();
    let rows: Vec<Row> = txn
        .rows_in(
            &select,
            ids.into_iter().map(Into::into).collect(),
            txn.dialect().lock(Lock::Update),
        )
        .await?;
    rows.into_iter().map(DeadLetter::try_from).collect()
}

async fn replay(txn: &Txn, ids: &[i64], dry_run: bool) -> DbResult<u64> {
    let letters = lock(txn, ids).await?;
    let mut replayed: Vec<_> =
        letters.iter().filter(|letter| letter.destination.is_none()).collect();
    let to_route: Vec<_> = replayed.iter().map(|letter| letter.id).collect();
    let mut queued = Vec::new();
    for to in subscriptions(txn).await? {
        for may_have_applied in [false, true] {
            let own = letters.iter().filter(|letter| {
                letter.destination.as_ref() == Some(&to.name)
                    && letter.keeps_its_doubt() == may_have_applied
            });
            let (own, events): (Vec<_>, Vec<_>) = own
                .filter_map(|letter| Some((letter, Arc::new(letter.event.clone().check().ok()?))))
                .unzip();
            replayed.extend(own);
            let mut batches = to.limits.pack(events);
            batches.iter_mut().for_each(|batch| batch.history.may_have_applied = may_have_applied);
            queued.push(Outcome::waiting(&to.name, batches));
        }
    }
    if !dry_run {
        // The id of an unrouted event is on record as seen, so it must not be checked again.
        let route_afresh = format!(
            "INSERT INTO outbox_events (event_id, type, user_id, properties, occurred_us, admitted, request_id, traceparent)
             SELECT event_id, type, user_id, properties, occurred_us, state = '{}', request_id, traceparent
             FROM dead_letters WHERE id IN",
            DeadState::Unrouted
        );
        txn.run_on_ids(&route_afresh, &to_route).await?;
        remove(txn, &replayed, &queued).await?;
    }
    Ok(replayed.len() as u64)
}

async fn discard(txn: &Txn, ids: &[i64], dry_run: bool) -> DbResult<u64> {
    let letters = lock(txn, ids).await?;
    if !dry_run {
        remove(txn, &Vec::from_iter(&letters), &[]).await?;
    }
    Ok(letters.len() as u64)
}

async fn remove(txn: &Txn, letters: &[&DeadLetter], in_their_place: &[Outcome]) -> DbResult<()> {
    txn.delete_serials("dead_letters", letters.iter().map(|letter| letter.id).collect()).await?;
    let removed = letters.iter().map(|letter| Tally {
        destination: letter.destination.clone(),
        at: time::now(),
        dead: -1,
        in_doubt: -i64::from(letter.state == DeadState::InDoubt),
        ..Tally::default()
    });
    outcomes::write(txn, in_their_place, removed.collect()).await
}
