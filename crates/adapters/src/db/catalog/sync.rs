use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use async_trait::async_trait;
use greenroom_domain::{
    Error, Result,
    catalog::{
        Details, Entry, ItemId, ItemKey,
        sync::{Chunk, Counts, OnExisting, Progress, RunId, SyncStore, Turn},
    },
    time::{self, Timestamp},
};
use uuid::Uuid;

use super::{entries, identity, json_list};
use crate::db::{
    Database, DbError, DbResult, Sql,
    sql::{micros, row, values},
    transaction::Txn,
};

const PURGE_BATCH: usize = 500;
/// Rolls a chunk back.
const NOT_RUNNING: Error = Error::NotFound("running sync run");

#[async_trait]
impl SyncStore for Database {
    fn connections(&self) -> usize {
        self.max_connections as usize
    }

    async fn claim_run(&self, id: RunId, runner: Uuid) -> Result<bool> {
        let now = self.dialect.now_us();
        let sql = format!(
            "UPDATE sync_runs SET status = 'running', runner = ?, started_us = {now}, heartbeat_us = {now}
             WHERE id = ? AND (status = 'queued' OR (status = 'running' AND runner = ?))"
        );
        Ok(self.write(sql, values![runner, id, runner]).await? == 1)
    }

    async fn heartbeat(&self, id: RunId, progress: &Progress) -> Result<bool> {
        let sql = format!(
            "UPDATE sync_runs SET heartbeat_us = {}, expected = ?, warnings = ?
             WHERE id = ? AND status = 'running'",
            self.dialect.now_us()
        );
        let expected = i64::try_from(progress.expected).unwrap_or(i64::MAX);
        Ok(self.write(sql, values![expected, json_list(&progress.warnings), id]).await? == 1)
    }

    async fn store_chunk(&self, id: RunId, chunk: Chunk, turn: Turn) -> Result<Option<Counts>> {
        let stored = self.transaction((chunk, turn), move |txn, (chunk, turn)| {
            Box::pin(store(txn, id, chunk, turn))
        });
        match stored.await {
            Err(error) if error == NOT_RUNNING => Ok(None),
            stored => stored.map(Some),
        }
    }

    async fn preview_chunk(&self, chunk: Chunk) -> Result<Counts> {
        let ids = identity::look_up(&self.pool, &keys(&chunk)).await?;
        Ok(chunk.counts(ids.iter().flatten().count()))
    }

    async fn schedule_known_since(&self, schedule: &str) -> Result<Timestamp> {
        let (now, keep) =
            (self.dialect.now_us(), self.dialect.or_update("schedule", &["schedule"]));
        let sql =
            format!("INSERT INTO sync_schedules (schedule, since_us) VALUES (?, {now}) {keep}");
        self.write(sql, values![schedule]).await?;
        let sql = "SELECT since_us FROM sync_schedules WHERE schedule = ?";
        let since = self.pool.column(sql, values![schedule]).await?.pop();
        Ok(time::from_micros(since.ok_or_else(|| DbError::corrupt("a schedule has no row"))?))
    }

    async fn purge_runs(&self, age: Duration) -> Result<bool> {
        self.transaction((), move |txn, ()| Box::pin(purge(txn, age))).await
    }
}

fn keys(chunk: &Chunk) -> Vec<&ItemKey> {
    chunk.items.iter().map(|(key, _)| key).collect()
}

async fn store(txn: &Txn, run: RunId, chunk: &Chunk, turn: &Turn) -> DbResult<Counts> {
    let claiming = turn.to_claim().await;
    let (existing, new) = claim_items(txn, chunk).await?;
    drop(claiming);
    entries::complete(txn, &new).await?;

    if !turn.to_commit().await {
        return Err(NOT_RUNNING.into());
    }
    keep_failures(txn, run, chunk).await?;
    if chunk.completes_source {
        let overwrite = txn.dialect().or_update("source", &["last_success_us"]);
        let sql =
            format!("INSERT INTO sync_sources (source, last_success_us) VALUES (?, ?) {overwrite}");
        txn.run(sql, values![chunk.source.as_str(), time::now().timestamp_micros()]).await?;
    }
    let counts = chunk.counts(existing);
    count_if_running(txn, run, counts).await?;
    Ok(counts)
}

/// Does all that can wait for a row. Returns how many items were known, and the others.
async fn claim_items(txn: &Txn, chunk: &Chunk) -> DbResult<(usize, Vec<Entry>)> {
    let (now, keys) = (time::now(), keys(chunk));
    let existing = identity::touch(txn, &keys, now).await?;
    // Most chunks are all new or all known, and then the touch has told all that is needed.
    let ids = match (existing, chunk.on_existing) {
        (0, _) => vec![None; keys.len()],
        (all, OnExisting::Touch) if all == keys.len() => Vec::new(),
        _ => identity::look_up(txn, &keys).await?,
    };
    let (mut new, mut known, first_id) = (Vec::new(), HashMap::new(), entries::first_free_id());
    for ((key, details), id) in chunk.items.iter().zip(ids) {
        if let Some(id) = id {
            known.insert(id, details);
            continue;
        }
        new.push(Entry {
            id: first_id + new.len() as i64,
            key: key.clone(),
            details: details.clone(),
            corrected: BTreeSet::new(),
            last_synced_at: Some(now),
        });
    }
    entries::claim(txn, &new).await?;
    if chunk.on_existing == OnExisting::Refresh {
        refresh(txn, &known).await?;
    }
    Ok((existing, new))
}

/// The touch has locked these items, so no correction can come between the read and the write.
async fn refresh(txn: &Txn, latest: &HashMap<ItemId, &Details>) -> DbResult<()> {
    let ids: Vec<_> = latest.keys().copied().collect();
    let stored = entries::read(txn, &ids, None).await?.into_iter();
    let changed =
        stored.filter_map(|old| old.refreshed(latest.get(&old.id)?).map(|new| (old, new)));
    let (old, new): (Vec<_>, Vec<_>) = changed.unzip();
    entries::replace(txn, &old, &new).await
}

async fn keep_failures(txn: &Txn, run: RunId, chunk: &Chunk) -> DbResult<()> {
    let rows = chunk.failures.iter().map(|record| {
        row![
            run,
            record.source.as_str(),
            record.item_type.as_str(),
            record.external_id.clone(),
            &*record.reason
        ]
    });
    let target = "sync_failures (run_id, source, type, external_id, reason)";
    entries::run_on_rows(txn, rows, |rows| format!("INSERT INTO {target} VALUES {rows}")).await
}

/// The fence. It comes last, so that the run's row is locked only for the commit, and whoever
/// ends the run waits for no more than that.
async fn count_if_running(txn: &Txn, run: RunId, counts: Counts) -> DbResult<()> {
    let sql = format!(
        "UPDATE sync_runs SET fetched = fetched + ?, created = created + ?, existing = existing + ?,
             skipped = skipped + ?, filtered = filtered + ?, failed = failed + ?, heartbeat_us = {}
         WHERE id = ? AND status = 'running'",
        txn.dialect().now_us()
    );
    let Counts { fetched, created, existing, skipped, filtered, failed } = counts;
    let added = [fetched, created, existing, skipped, filtered, failed].map(|n| (n as i64).into());
    match txn.run(sql, added.into_iter().chain([run.into()]).collect()).await? {
        0 => Err(NOT_RUNNING.into()),
        _ => Ok(()),
    }
}

/// The oldest run's failed records go first, so that none is ever left without its run.
async fn purge(txn: &Txn, age: Duration) -> DbResult<bool> {
    let sql = format!(
        "SELECT id FROM sync_runs
         WHERE finished_us <= {} - ?
           AND (scheduled_us IS NULL OR scheduled_us < (SELECT MAX(scheduled_us) FROM sync_runs))
         ORDER BY finished_us LIMIT 1",
        txn.dialect().now_us()
    );
    let Some(run) = txn.column::<Uuid>(sql, values![micros(age)]).await?.pop() else {
        return Ok(false);
    };
    let sql = format!("SELECT id FROM sync_failures WHERE run_id = ? LIMIT {PURGE_BATCH}");
    let failures: Vec<i64> = txn.column(sql, values![run]).await?;
    txn.delete_ids("sync_failures", &failures).await?;
    if failures.len() < PURGE_BATCH {
        txn.delete_ids("sync_runs", &[run]).await?;
    }
    Ok(true)
}
