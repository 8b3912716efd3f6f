use async_trait::async_trait;
use futures::FutureExt;
use greenroom_domain::{
    Result,
    delivery::{
        Claim, Fingerprint, OutboxEntry, Publication, Routed, SeenId, Submission, ports::Outbox,
    },
    time,
};
use sea_orm::{FromQueryResult, Value};

use super::{outbox_rows, outcomes, registry::subscriptions};
use crate::db::{Database, DbError, DbResult, Sql, sql::row, transaction::Txn};

#[async_trait]
impl Outbox for Database {
    async fn submit(&self, submission: Submission) -> Result<Publication> {
        self.transaction(submission, |txn, submission| submit(txn, submission).boxed()).await
    }

    async fn route(&self, max_rows: usize) -> Result<Routed> {
        // One cheap read is all that an idle worker costs.
        if self.pool.column::<i64>("SELECT id FROM outbox_events LIMIT 1", vec![]).await?.is_empty()
        {
            return Ok(Routed::default());
        }
        self.transaction((), move |txn, ()| route(txn, max_rows).boxed()).await
    }
}

async fn submit(txn: &Txn, submission: &Submission) -> DbResult<Publication> {
    let publication = submission
        .admit(seen_before(txn, submission.chosen_ids().map(Value::from).collect()).await?)?;
    remember(txn, &publication.seen).await?;
    write_publications(txn, &[&publication]).await?;
    Ok(publication)
}

pub async fn write_publications(txn: &Txn, publications: &[&Publication]) -> DbResult<()> {
    let is_needed = publications.iter().any(|publication| publication.needs_subscriptions());
    let subscriptions = if is_needed { subscriptions(txn).await? } else { Vec::new() };
    let entries = publications.iter().flat_map(|publication| publication.entries(&subscriptions));
    let rows = entries.map(|OutboxEntry { event, served }| {
        row![
            &*event.id,
            &*event.kind,
            &*event.user_id,
            event.properties.as_str(),
            event.occurred_at.timestamp_micros(),
            true,
            (!served.is_empty()).then(|| served.join(",")),
            event.trace.request_id.clone(),
            event.trace.traceparent.clone(),
        ]
    });
    let target = "outbox_events (event_id, type, user_id, properties, occurred_us, admitted, served, request_id, traceparent)";
    let rows = rows.collect();
    txn.insert(target, rows).await
}

async fn route(txn: &Txn, max_rows: usize) -> DbResult<Routed> {
    let (ids, rows) = outbox_rows::claim(txn, max_rows).await?;
    if ids.is_empty() {
        return Ok(Routed::default());
    }
    let mut claim = Claim::default();
    rows.into_iter().for_each(|row| claim.add(row));
    let seen = seen_before(txn, claim.chosen_ids().map(Value::from).collect()).await?;
    let routed = claim.route(&subscriptions(txn).await?, seen);
    remember(txn, &routed.seen).await?;
    outcomes::write(txn, &routed.outcomes, Vec::new()).await?;
    txn.delete_serials("outbox_events", ids).await?;
    Ok(routed)
}

async fn seen_before(txn: &Txn, ids: Vec<Value>) -> DbResult<Vec<SeenId>> {
    #[derive(FromQueryResult)]
    struct Row {
        event_id: String,
        fingerprint: Vec<u8>,
    }

    let rows: Vec<Row> = txn
        .rows_in("SELECT event_id, fingerprint FROM seen_ids WHERE event_id IN", ids, "")
        .await?;
    let seen = |row: Row| {
        let fingerprint =
            Fingerprint(row.fingerprint.try_into().map_err(|_| DbError::corrupt("a fingerprint"))?);
        Ok(SeenId { id: row.event_id, fingerprint })
    };
    rows.into_iter().map(seen).collect()
}

async fn remember(txn: &Txn, seen: &[SeenId]) -> DbResult<()> {
    // In order, so that two transactions with the same ids queue and do not deadlock.
    let mut seen: Vec<_> = seen.iter().collect();
    seen.sort_by_key(|seen| &seen.id);
    let expires_us = (time::now() + SeenId::KEPT_FOR).timestamp_micros();
    let rows = seen
        .into_iter()
        .map(|seen| row![&*seen.id, seen.fingerprint.0.to_vec(), expires_us])
        .collect();
    txn.insert("seen_ids (event_id, fingerprint, expires_us)", rows).await.map_err(DbError::raced)
}
