use std::{sync::Arc, time::Duration};

use super::{
    ActiveRun, Ending, FailedRecord, FailureReason, LastSuccess, NewRun, RunId, RunStatus,
    RunStore, SyncRun, Trigger,
};
use crate::{Actor, Error, Invalid, Page, PageRequest, Result, Role, catalog::Source};

/// What operators see of the sync, and do to it.
#[derive(Clone)]
pub struct SyncRuns {
    store: Arc<dyn RunStore>,
    lease: Duration,
}

const NO_RUN: Error = Error::NotFound("sync run");

impl SyncRuns {
    pub fn new(store: Arc<dyn RunStore>, lease: Duration) -> Self {
        Self { store, lease }
    }

    /// Queues a run for a worker. [`Error::Conflict`] names the run that is active instead.
    pub async fn request(&self, actor: &Actor, source: Option<Source>) -> Result<SyncRun> {
        actor.require(Role::Admin)?;
        if source == Some(Source::Manual) {
            return Err(Invalid::new("source", "must not be manual in a sync").into());
        }
        let requested_by = Some(actor.id.clone());
        let run = NewRun { source, requested_by, ..NewRun::queued(Trigger::Request) };
        self.open(&run).await?;
        actor.did("request sync", run.id);
        self.find(run.id).await
    }

    pub async fn get(&self, actor: &Actor, id: RunId) -> Result<SyncRun> {
        actor.require(Role::Admin)?;
        self.find(id).await
    }

    /// Newest first.
    pub async fn list(&self, actor: &Actor, page: PageRequest<RunId>) -> Result<Page<SyncRun>> {
        actor.require(Role::Admin)?;
        Ok(page.page(self.store.sync_runs(&page, self.lease).await?, |run| run.id))
    }

    pub async fn failures(
        &self,
        actor: &Actor,
        id: RunId,
        reason: Option<String>,
        page: PageRequest<i64>,
    ) -> Result<Page<FailedRecord>> {
        let id = self.get(actor, id).await?.id;
        let records = self.store.failed_records(id, reason, &page).await?;
        Ok(page.page(records, |(cursor, _)| *cursor).map(|(_, record)| record))
    }

    /// Commonest first.
    pub async fn failure_reasons(&self, actor: &Actor, id: RunId) -> Result<Vec<FailureReason>> {
        self.store.failure_reasons(self.get(actor, id).await?.id).await
    }

    pub async fn last_successes(&self, actor: &Actor) -> Result<Vec<LastSuccess>> {
        actor.require(Role::Admin)?;
        self.store.last_successes().await
    }

    /// Stops a run that is queued or running. What it has stored stays.
    pub async fn cancel(&self, actor: &Actor, id: RunId) -> Result<SyncRun> {
        self.end(actor, id, RunStatus::Cancelled, "cancel sync run").await
    }

    /// Gives up a run whose process is gone. Should it wake, it can write nothing.
    pub async fn abandon(&self, actor: &Actor, id: RunId) -> Result<SyncRun> {
        self.end(actor, id, RunStatus::Abandoned, "abandon sync run").await
    }

    async fn end(
        &self,
        actor: &Actor,
        id: RunId,
        status: RunStatus,
        action: &str,
    ) -> Result<SyncRun> {
        actor.require(Role::Admin)?;
        let ending = Ending::new(status, Some(format!("{status} by {}", actor.id)));
        let ended = self.store.end_run(id, &ending).await?;
        let run = self.find(id).await?;
        if !ended {
            return Err(Error::Conflict(format!(
                "sync run {id} has already ended: {}",
                run.status
            )));
        }
        actor.did(action, id);
        Ok(run)
    }

    /// Sets the gauges that describe the whole installation, whichever process is syncing.
    pub async fn measure(&self) -> Result<()> {
        let active = self.store.agenda().await?.active;
        let stale = active.as_ref().is_some_and(|run| self.is_stale(run));
        metrics::gauge!("greenroom_sync_active").set(u8::from(active.is_some()));
        metrics::gauge!("greenroom_sync_stale").set(u8::from(stale));
        for LastSuccess { source, last_success_at } in self.store.last_successes().await? {
            let name = "greenroom_sync_last_success_timestamp_seconds";
            metrics::gauge!(name, "source" => source.as_str())
                .set(last_success_at.timestamp() as f64);
        }
        Ok(())
    }

    pub(super) fn is_stale(&self, run: &ActiveRun) -> bool {
        run.status.is_stale(run.silent_for, self.lease)
    }

    pub(super) async fn find(&self, id: RunId) -> Result<SyncRun> {
        self.store.sync_run(id, self.lease).await?.ok_or(NO_RUN)
    }

    pub(super) async fn open(&self, run: &NewRun) -> Result<()> {
        // The run that was in the way may end before it can be named.
        for _ in 0..3 {
            if self.store.open_run(run).await? {
                return Ok(());
            }
            if let Some(active) = self.store.agenda().await?.active {
                let ActiveRun { id, status, .. } = active;
                return Err(Error::Conflict(if self.is_stale(&active) {
                    format!("sync run {id} is stale: abandon it before starting another")
                } else {
                    format!("sync run {id} is {status}, and only one may be active")
                }));
            }
        }
        Err(Error::Conflict("other sync runs keep starting".into()))
    }
}
