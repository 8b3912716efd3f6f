use std::time::Duration;

use async_trait::async_trait;
use greenroom_domain::{
    PageRequest, Result,
    catalog::sync::{
        ActiveRun, Agenda, Counts, Ending, FailedRecord, FailureReason, LastSuccess, NewRun, RunId,
        RunStatus, RunStore, SyncRun,
    },
    time::from_micros,
};
use sea_orm::FromQueryResult;
use uuid::Uuid;

use super::{from_json, parse};
use crate::db::{
    Database, DbError, DbResult, Sql,
    sql::{Conditions, duration, micros, values},
};

#[async_trait]
impl RunStore for Database {
    async fn open_run(&self, run: &NewRun) -> Result<bool> {
        let now = self.dialect.now_us();
        let started = if run.status == RunStatus::Running { now } else { "NULL" };
        let sql = format!(
            "INSERT INTO sync_runs (id, status, cause, source, requested_by, scheduled_us,
                                    active, created_us, heartbeat_us, started_us)
             VALUES (?, ?, ?, ?, ?, ?, TRUE, {now}, {now}, {started})"
        );
        let values = values![
            run.id,
            run.status.as_str(),
            run.trigger.as_str(),
            run.source.map(|source| source.to_string()),
            run.requested_by.clone(),
            run.scheduled_for.map(|instant| instant.timestamp_micros()),
        ];
        let _writer = self.writer_turn().await;
        match self.pool.run(sql, values).await {
            Ok(_) => Ok(true),
            // Inserts that wait on one unique key can deadlock, and then another of them has won.
            Err(DbError::Duplicate(_) | DbError::Contended(_)) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    async fn end_run(&self, id: RunId, ending: &Ending) -> Result<bool> {
        let now = self.dialect.now_us();
        let run = Conditions::default()
            .and("id = ?", Some(id))
            .and(&format!("heartbeat_us <= {now} - ?"), ending.if_silent_for.map(micros));
        // A catch-up that is itself interrupted, as in a rolling deploy, leaves its instant to another.
        let gives_way = ending.status == RunStatus::Interrupted;
        let sql = format!(
            "UPDATE {} SET status = ?, error = ?, active = NULL, finished_us = {now},
                 scheduled_us = CASE WHEN {gives_way} AND cause = 'catch_up' THEN NULL ELSE scheduled_us END
             WHERE {} AND active IS NOT NULL",
            self.dialect.by_key("sync_runs"),
            run.sql()
        );
        let values = [values![ending.status.as_str(), ending.error.clone()], run.values].concat();
        Ok(self.write(sql, values).await? == 1)
    }

    async fn agenda(&self) -> Result<Agenda> {
        // A catch-up sorts before the run that it repeats.
        let sql = format!(
            "SELECT {} AS now_us, fired.scheduled_us AS fired_us, a.id, a.status, a.source, a.runner,
                    a.heartbeat_us,
                    (SELECT CASE WHEN cause = 'schedule' THEN status END FROM sync_runs
                     WHERE scheduled_us = fired.scheduled_us ORDER BY cause LIMIT 1) AS fired_status
             FROM (SELECT MAX(scheduled_us) AS scheduled_us FROM sync_runs) AS fired
             LEFT JOIN sync_runs a ON a.active = TRUE",
            self.dialect.now_us()
        );
        let row: Option<AgendaRow> = self.pool.rows(sql, values![]).await?.pop();
        Ok(row.ok_or_else(|| DbError::corrupt("the agenda has no row"))?.into_agenda()?)
    }

    async fn sync_run(&self, id: RunId, lease: Duration) -> Result<Option<SyncRun>> {
        Ok(self.runs_where(Conditions::default().and("id = ?", Some(id)), 1, lease).await?.pop())
    }

    async fn sync_runs(&self, page: &PageRequest<RunId>, lease: Duration) -> Result<Vec<SyncRun>> {
        let older = Conditions::default().and("id < ?", page.after);
        Ok(self.runs_where(older, page.rows_to_read(), lease).await?)
    }

    async fn failed_records(
        &self,
        id: RunId,
        reason: Option<String>,
        page: &PageRequest<i64>,
    ) -> Result<Vec<(i64, FailedRecord)>> {
        let index = self.dialect.by_index(if reason.is_some() {
            "failures_by_reason"
        } else {
            "failures_by_run"
        });
        let wanted = Conditions::default()
            .and("run_id = ?", Some(id))
            .and("reason = ?", reason)
            .and("id > ?", page.after);
        let sql = format!(
            "SELECT id, source, type AS item_type, external_id, reason FROM sync_failures {index}
             WHERE {} ORDER BY id LIMIT ?",
            wanted.sql()
        );
        let values = [wanted.values, values![page.rows_to_read() as i64]].concat();
        let rows = self.pool.rows::<FailureRow>(sql, values).await?.into_iter();
        rows.map(|FailureRow { id, source, item_type, external_id, reason }| {
            let (source, item_type) = (parse(&source)?, parse(&item_type)?);
            Ok((id, FailedRecord { source, item_type, external_id, reason }))
        })
        .collect()
    }

    async fn failure_reasons(&self, id: RunId) -> Result<Vec<FailureReason>> {
        let sql = "SELECT reason AS name, COUNT(*) AS number FROM sync_failures WHERE run_id = ?
                   GROUP BY reason ORDER BY number DESC, name";
        let rows = self.pool.rows::<Figure>(sql, values![id]).await?.into_iter();
        Ok(rows.map(|row| FailureReason { reason: row.name, records: row.number as u64 }).collect())
    }

    async fn last_successes(&self) -> Result<Vec<LastSuccess>> {
        let sql =
            "SELECT source AS name, last_success_us AS number FROM sync_sources ORDER BY name";
        let rows = self.pool.rows::<Figure>(sql, values![]).await?.into_iter();
        rows.map(|row| {
            Ok(LastSuccess { source: parse(&row.name)?, last_success_at: from_micros(row.number) })
        })
        .collect()
    }
}

impl Database {
    async fn runs_where(
        &self,
        wanted: Conditions,
        limit: u64,
        lease: Duration,
    ) -> DbResult<Vec<SyncRun>> {
        let sql = format!(
            "SELECT r.*, {} - heartbeat_us AS silent_us FROM sync_runs r
             WHERE {} ORDER BY id DESC LIMIT ?",
            self.dialect.now_us(),
            wanted.sql()
        );
        let values = [wanted.values, values![limit as i64]].concat();
        let rows = self.pool.rows::<RunRow>(sql, values).await?;
        rows.into_iter().map(|row| row.into_run(lease)).collect()
    }
}

#[derive(FromQueryResult)]
struct Figure {
    name: String,
    number: i64,
}

#[derive(FromQueryResult)]
struct FailureRow {
    id: i64,
    source: String,
    item_type: String,
    external_id: Option<String>,
    reason: String,
}

#[derive(FromQueryResult)]
struct AgendaRow {
    now_us: i64,
    fired_us: Option<i64>,
    fired_status: Option<String>,
    id: Option<Uuid>,
    status: Option<String>,
    source: Option<String>,
    runner: Option<Uuid>,
    heartbeat_us: Option<i64>,
}

impl AgendaRow {
    fn into_agenda(self) -> DbResult<Agenda> {
        let active = match (self.id, self.status, self.heartbeat_us) {
            (Some(id), Some(status), Some(heartbeat_us)) => Some(ActiveRun {
                id,
                status: parse(&status)?,
                source: self.source.as_deref().map(parse).transpose()?,
                runner: self.runner,
                silent_for: duration(self.now_us - heartbeat_us),
            }),
            _ => None,
        };
        Ok(Agenda {
            now: from_micros(self.now_us),
            active,
            last_fired: self.fired_us.map(from_micros),
            owes_catch_up: self.fired_status.as_deref() == Some(RunStatus::Interrupted.as_str()),
        })
    }
}

#[derive(FromQueryResult)]
struct RunRow {
    id: Uuid,
    status: String,
    cause: String,
    source: Option<String>,
    requested_by: Option<String>,
    scheduled_us: Option<i64>,
    error: Option<String>,
    warnings: Option<String>,
    expected: i64,
    fetched: i64,
    created: i64,
    existing: i64,
    skipped: i64,
    filtered: i64,
    failed: i64,
    created_us: i64,
    started_us: Option<i64>,
    finished_us: Option<i64>,
    silent_us: i64,
}

impl RunRow {
    fn into_run(self, lease: Duration) -> DbResult<SyncRun> {
        let status: RunStatus = parse(&self.status)?;
        Ok(SyncRun {
            id: self.id,
            status,
            stale: status.is_stale(duration(self.silent_us), lease),
            error: self.error,
            counts: Counts {
                fetched: self.fetched as u64,
                created: self.created as u64,
                existing: self.existing as u64,
                skipped: self.skipped as u64,
                filtered: self.filtered as u64,
                failed: self.failed as u64,
            },
            expected: self.expected as u64,
            warnings: from_json(self.warnings.as_deref().unwrap_or("[]"))?,
            source: self.source.as_deref().map(parse).transpose()?,
            trigger: parse(&self.cause)?,
            requested_by: self.requested_by,
            scheduled_for: self.scheduled_us.map(from_micros),
            created_at: from_micros(self.created_us),
            started_at: self.started_us.map(from_micros),
            finished_at: self.finished_us.map(from_micros),
        })
    }
}
