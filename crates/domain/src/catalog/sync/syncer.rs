use std::{sync::Arc, time::Duration};

use futures::TryFutureExt;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{
    ActiveRun, ConfiguredSource, Counts, Ending, FailureReason, NewRun, Progress, RunId, RunStatus,
    RunStore, Schedule, SyncRun, SyncRuns, SyncStore, Trigger,
    pipeline::{failed, guarded, pump},
};
use crate::{
    Actor, Error, Invalid, Result, RetryPolicy, Role, catalog::Source, outage::answered, time,
};

#[derive(Debug, Clone)]
pub struct SyncConfig {
    pub retry: RetryPolicy,
    /// A run that is silent this long is stale.
    pub lease: Duration,
    pub schedule: Option<Schedule>,
    /// A run that is silent this long is abandoned without an operator.
    pub abandon_after: Option<Duration>,
    pub keep_runs: Duration,
    /// A source that gives more in one run is taken to be endless.
    pub max_records: u64,
}

impl SyncConfig {
    pub fn new(lease: Duration) -> Self {
        Self {
            retry: RetryPolicy::SYNC,
            lease,
            schedule: None,
            abandon_after: None,
            keep_runs: Duration::from_secs(90 * 24 * 60 * 60),
            max_records: 3_000_000,
        }
    }
}

/// How a sync in the foreground went.
#[derive(Debug, Clone)]
pub struct SyncReport {
    pub run: SyncRun,
    /// Commonest first.
    pub failure_reasons: Vec<FailureReason>,
}

/// Does runs.
#[derive(Clone)]
pub struct Syncer {
    pub runs: Arc<dyn RunStore>,
    pub store: Arc<dyn SyncStore>,
    pub sources: Vec<ConfiguredSource>,
    pub config: SyncConfig,
}

/// Also how soon a run notices that it was cancelled.
const HEARTBEAT: Duration = Duration::from_secs(1);

impl Syncer {
    /// One run, here and now. [`Error::Conflict`] names the run that is active instead.
    pub async fn sync(
        &self,
        actor: &Actor,
        source: Option<Source>,
        stop: &CancellationToken,
        progress: watch::Sender<Progress>,
    ) -> Result<SyncReport> {
        actor.require(Role::Admin)?;
        self.chosen(source)?;
        if let Some(active) = self.runs.agenda().await?.active {
            self.abandon_if_overdue(&active).await?;
        }
        let run = command(actor, source);
        let give_up_after = Some(self.config.lease);
        if let Err(error) = self.history().open(&run).await {
            if matches!(error, Error::Unavailable(_)) {
                // The run may have been opened all the same, and would then block every other.
                self.end(run.id, &failed(error.to_string()), stop, give_up_after).await?;
            }
            return Err(error);
        }
        actor.did("sync", run.id);
        self.execute(run.id, source, stop, &progress, give_up_after).await?;
        let run = self.history().find(run.id).await?;
        Ok(SyncReport { run, failure_reasons: progress.borrow().failure_reasons() })
    }

    /// Fetches and counts as [`Self::sync`] would, but writes nothing, not even a run.
    pub async fn dry_run(
        &self,
        actor: &Actor,
        source: Option<Source>,
        stop: &CancellationToken,
        progress: watch::Sender<Progress>,
    ) -> Result<SyncReport> {
        actor.require(Role::Admin)?;
        let (run, started_at) = (command(actor, source), time::now());
        let preview = |chunk, _turn| self.store.preview_chunk(chunk).map_ok(Some);
        let connections = self.store.connections();
        let work = pump(self.chosen(source)?, &self.config, stop, &progress, connections, preview);
        let ending = stop.run_until_cancelled(work).await.flatten();
        let ending = ending.unwrap_or(Ending::new(RunStatus::Interrupted, None));
        let progress = progress.borrow();
        let run = SyncRun {
            id: run.id,
            status: ending.status,
            stale: false,
            error: ending.error,
            counts: progress.counts,
            expected: progress.expected,
            warnings: progress.warnings.clone(),
            source,
            trigger: run.trigger,
            requested_by: run.requested_by,
            scheduled_for: None,
            created_at: started_at,
            started_at: Some(started_at),
            finished_at: Some(time::now()),
        };
        Ok(SyncReport { run, failure_reasons: progress.failure_reasons() })
    }

    pub(super) fn history(&self) -> SyncRuns {
        SyncRuns::new(self.runs.clone(), self.config.lease)
    }

    pub(super) fn chosen(&self, only: Option<Source>) -> Result<Vec<ConfiguredSource>, Invalid> {
        let mut sources = self.sources.clone();
        sources.retain(|source| only.is_none_or(|name| name == source.name));
        match only {
            _ if !sources.is_empty() => Ok(sources),
            Some(name) => Err(Invalid::new(format!("sources.{name}"), "is not in the settings")),
            None => Err(Invalid::new(
                "sources",
                "must have a table in the settings, such as [sources.tmdb]",
            )),
        }
    }

    /// Does a run that is this process's, and records how it ended.
    #[tracing::instrument(name = "sync", skip_all, fields(run = %id))]
    pub(super) async fn execute(
        &self,
        id: RunId,
        source: Option<Source>,
        stop: &CancellationToken,
        progress: &watch::Sender<Progress>,
        give_up_after: Option<Duration>,
    ) -> Result<()> {
        tracing::info!("sync started");
        let work = async {
            let store = |chunk, turn| self.store.store_chunk(id, chunk, turn);
            let connections = self.store.connections();
            match self.chosen(source) {
                Ok(sources) => {
                    pump(sources, &self.config, stop, progress, connections, store).await
                }
                Err(invalid) => Some(failed(invalid.to_string())),
            }
        };
        let ending = tokio::select! {
            biased;
            () = stop.cancelled() => Some(Ending::new(RunStatus::Interrupted, None)),
            ended = guarded(work) => ended.unwrap_or_else(|panic| Some(failed(panic))),
            () = self.beat_while_running(id, progress) => None,
        };
        // This carries the last warnings.
        self.beat(id, progress).await;
        let ending = match ending {
            Some(ending) if self.end(id, &ending, stop, give_up_after).await? => ending,
            _ => {
                tracing::warn!("sync stopped: its run had already been ended");
                return Ok(());
            }
        };
        let (status, counts) = (ending.status.as_str(), progress.borrow().counts);
        metrics::counter!("greenroom_sync_runs_total", "status" => status).increment(1);
        let Counts { fetched, created, failed, .. } = counts;
        match ending.error {
            Some(error) => tracing::error!(status, fetched, created, failed, error, "sync ended"),
            None => tracing::info!(status, fetched, created, failed, "sync ended"),
        }
        Ok(())
    }

    async fn beat_while_running(&self, id: RunId, progress: &watch::Sender<Progress>) {
        loop {
            sleep(HEARTBEAT.min(self.config.lease / 3)).await;
            if !self.beat(id, progress).await {
                return;
            }
        }
    }

    /// False only if the run is known to have ended. Chunks are fenced, so going on is safe.
    async fn beat(&self, id: RunId, progress: &watch::Sender<Progress>) -> bool {
        let progress = progress.borrow().clone();
        answered(self.store.heartbeat(id, &progress)).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "a heartbeat failed");
            true
        })
    }

    /// Waits for a database that is away, because a run that is left open blocks all others.
    async fn end(
        &self,
        id: RunId,
        ending: &Ending,
        stop: &CancellationToken,
        give_up_after: Option<Duration>,
    ) -> Result<bool> {
        let since = Instant::now();
        loop {
            let patient = give_up_after.is_none_or(|limit| since.elapsed() < limit);
            match answered(self.runs.end_run(id, ending)).await {
                Err(Error::Unavailable(cause)) if patient && !stop.is_cancelled() => {
                    tracing::warn!(cause, "waiting for the database, to record the run's end");
                    stop.run_until_cancelled(sleep(HEARTBEAT)).await;
                }
                outcome => return outcome,
            }
        }
    }

    pub(super) async fn abandon_if_overdue(&self, active: &ActiveRun) -> Result<()> {
        let Some(limit) = self.config.abandon_after else { return Ok(()) };
        if active.status != RunStatus::Running || active.silent_for < limit {
            return Ok(());
        }
        let error = Some("silent for longer than sync.abandon_after".into());
        let ending = Ending { status: RunStatus::Abandoned, error, if_silent_for: Some(limit) };
        if answered(self.runs.end_run(active.id, &ending)).await? {
            tracing::warn!(run = %active.id, "abandoned a stale sync run");
        }
        Ok(())
    }
}

fn command(actor: &Actor, source: Option<Source>) -> NewRun {
    let requested_by = Some(actor.id.clone());
    NewRun { status: RunStatus::Running, source, requested_by, ..NewRun::queued(Trigger::Command) }
}
