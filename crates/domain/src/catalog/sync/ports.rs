use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use super::{
    Chunk, Counts, FailedRecord, FailureReason, LastSuccess, Progress, RunId, RunStatus, SyncRun,
    Trigger, Turn,
};
use crate::{PageRequest, Result, catalog::Source, time::Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewRun {
    /// Chosen beforehand, so that a run can be found after a write with no answer.
    pub id: RunId,
    /// Queued or running.
    pub status: RunStatus,
    pub trigger: Trigger,
    pub source: Option<Source>,
    pub requested_by: Option<String>,
    pub scheduled_for: Option<Timestamp>,
}

impl NewRun {
    pub fn queued(trigger: Trigger) -> Self {
        let (id, status) = (Uuid::now_v7(), RunStatus::Queued);
        Self { id, status, trigger, source: None, requested_by: None, scheduled_for: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ending {
    pub status: RunStatus,
    pub error: Option<String>,
    /// End it only if it has been silent this long.
    pub if_silent_for: Option<Duration>,
}

impl Ending {
    pub fn new(status: RunStatus, error: Option<String>) -> Self {
        Self { status, error, if_silent_for: None }
    }
}

/// The run that is queued or running. Storage admits only one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ActiveRun {
    pub id: RunId,
    pub status: RunStatus,
    pub source: Option<Source>,
    /// The worker that claimed it.
    pub runner: Option<Uuid>,
    /// Since its last heartbeat, or since it was queued.
    pub silent_for: Duration,
}

/// All that an idle worker needs to know, from one query.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Agenda {
    /// The database's clock.
    pub now: Timestamp,
    pub active: Option<ActiveRun>,
    /// The latest instant that any schedule has fired for.
    pub last_fired: Option<Timestamp>,
    /// That instant's run was interrupted, and has not been repeated.
    pub owes_catch_up: bool,
}

/// The record of runs. Silence is always measured on the database's clock.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait RunStore: Send + Sync {
    /// False if a run is active, or this trigger has fired for this instant before.
    async fn open_run(&self, run: &NewRun) -> Result<bool>;

    /// False if the run is not active. Once this returns, the run can write nothing more.
    async fn end_run(&self, id: RunId, ending: &Ending) -> Result<bool>;

    async fn agenda(&self) -> Result<Agenda>;

    async fn sync_run(&self, id: RunId, lease: Duration) -> Result<Option<SyncRun>>;

    /// Newest first.
    async fn sync_runs(&self, page: &PageRequest<RunId>, lease: Duration) -> Result<Vec<SyncRun>>;

    /// In the order met, each with its cursor.
    async fn failed_records(
        &self,
        id: RunId,
        reason: Option<String>,
        page: &PageRequest<i64>,
    ) -> Result<Vec<(i64, FailedRecord)>>;

    /// Commonest first.
    async fn failure_reasons(&self, id: RunId) -> Result<Vec<FailureReason>>;

    async fn last_successes(&self) -> Result<Vec<LastSuccess>>;
}

/// What the process that does a run writes.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait SyncStore: Send + Sync {
    /// How many transactions the process can have open.
    fn connections(&self) -> usize;

    /// Starts a queued run. True also if `runner` had claimed it before.
    async fn claim_run(&self, id: RunId, runner: Uuid) -> Result<bool>;

    /// Also records what is expected, and the warnings. False if the run is no longer running.
    async fn heartbeat(&self, id: RunId, progress: &Progress) -> Result<bool>;

    /// Stores the chunk and adds to the run's counts, in one transaction of a fixed number of
    /// statements. `None`, with nothing written, if the run is no longer running or the turn to
    /// commit never comes.
    async fn store_chunk(&self, id: RunId, chunk: Chunk, turn: Turn) -> Result<Option<Counts>>;

    /// The counts that storing the chunk would give.
    async fn preview_chunk(&self, chunk: Chunk) -> Result<Counts>;

    /// When any worker first saw this schedule, which may be now.
    async fn schedule_known_since(&self, schedule: &str) -> Result<Timestamp>;

    /// Deletes a small batch of the runs that ended over `age` ago, and of their failed records.
    /// The latest scheduled instant's runs stay: they show that it fired. False if none was left.
    async fn purge_runs(&self, age: Duration) -> Result<bool>;
}
