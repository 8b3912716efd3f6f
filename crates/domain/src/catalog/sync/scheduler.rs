use std::time::Duration;

use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{ActiveRun, Agenda, RunId, RunStatus, Syncer};
use crate::{
    Result,
    catalog::Source,
    outage::{OutageLog, answered, repeat},
    time::Timestamp,
};

const POLL: Duration = Duration::from_secs(1);
const PURGE_EVERY: Duration = Duration::from_secs(10 * 60);
const BETWEEN_BATCHES: Duration = Duration::from_millis(20);

/// A worker's part in the sync: it does requested and scheduled runs, and keeps their record tidy.
pub struct Scheduler {
    syncer: Syncer,
    /// Marks this worker's claims, so that it knows one whose answer was lost.
    runner: Uuid,
    schedule_known_since: Option<Timestamp>,
    reported_stale: Option<RunId>,
}

impl Scheduler {
    pub fn new(syncer: Syncer) -> Self {
        Self { syncer, runner: Uuid::new_v4(), schedule_known_since: None, reported_stale: None }
    }

    /// Returns after `stop`, once a run in progress is recorded as interrupted.
    pub async fn run(mut self, stop: &CancellationToken) {
        let syncer = self.syncer.clone();
        let polls = async {
            let mut outage = OutageLog::new("looking for sync runs");
            while !stop.is_cancelled() {
                outage.note(self.poll(stop).await);
                stop.run_until_cancelled(sleep(POLL)).await;
            }
        };
        let purges = repeat("purging old sync runs", stop, || async {
            let has_more = syncer.store.purge_runs(syncer.config.keep_runs).await?;
            Ok(if has_more { BETWEEN_BATCHES } else { PURGE_EVERY })
        });
        tokio::join!(stop.run_until_cancelled(purges), polls);
    }

    /// One query, unless there is something to do.
    async fn poll(&mut self, stop: &CancellationToken) -> Result<()> {
        let Some(agenda) = stop.run_until_cancelled(answered(self.syncer.runs.agenda())).await
        else {
            return Ok(());
        };
        let agenda = agenda?;
        let due = self.fire_schedule(&agenda).await?;
        match (due, &agenda.active) {
            (Some(id), _) => self.take(id, None, stop).await,
            (None, Some(run)) if self.may_take(run) => self.take(run.id, run.source, stop).await,
            (None, Some(run)) => self.watch(run).await,
            (None, None) => Ok(()),
        }
    }

    /// An instant that comes while a run is active fires when that run has ended.
    async fn fire_schedule(&mut self, agenda: &Agenda) -> Result<Option<RunId>> {
        let Some(schedule) = &self.syncer.config.schedule else { return Ok(None) };
        let since = match self.schedule_known_since {
            Some(since) => since,
            None => answered(self.syncer.store.schedule_known_since(&schedule.to_string())).await?,
        };
        self.schedule_known_since = Some(since);
        match schedule.due(since, agenda).filter(|_| agenda.active.is_none()) {
            Some(run) => Ok(answered(self.syncer.runs.open_run(&run)).await?.then_some(run.id)),
            None => Ok(None),
        }
    }

    /// A worker that lacks the sources leaves a run to the others for a lease. Then it takes the
    /// run, which fails and says why.
    fn may_take(&self, run: &ActiveRun) -> bool {
        if run.status == RunStatus::Running {
            return run.runner == Some(self.runner);
        }
        self.syncer.chosen(run.source).is_ok() || run.silent_for > self.syncer.config.lease
    }

    async fn take(
        &self,
        id: RunId,
        source: Option<Source>,
        stop: &CancellationToken,
    ) -> Result<()> {
        if stop.is_cancelled() || !answered(self.syncer.store.claim_run(id, self.runner)).await? {
            return Ok(());
        }
        self.syncer.execute(id, source, stop, &watch::Sender::default(), None).await
    }

    async fn watch(&mut self, run: &ActiveRun) -> Result<()> {
        if self.syncer.history().is_stale(run)
            && self.reported_stale.replace(run.id) != Some(run.id)
        {
            let remedy = format!("greenroom-worker sync-runs abandon {}", run.id);
            tracing::warn!(run = %run.id, remedy, "a stale sync run blocks new ones");
        }
        self.syncer.abandon_if_overdue(run).await
    }
}
