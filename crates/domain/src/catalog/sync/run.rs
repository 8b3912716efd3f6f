use std::{collections::BTreeMap, ops::AddAssign, time::Duration};

use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use crate::{
    catalog::{ItemType, Source},
    names::named_enum,
};

pub type RunId = Uuid;

named_enum! {
    "status": pub enum RunStatus {
        /// Waiting for a worker.
        Queued = "queued",
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
        /// Its process was told to stop.
        Interrupted = "interrupted",
        /// Given up after its process went silent.
        Abandoned = "abandoned",
    }
}

impl RunStatus {
    pub fn is_stale(self, silent_for: Duration, lease: Duration) -> bool {
        self == Self::Running && silent_for > lease
    }
}

named_enum! {
    /// What started a run.
    "trigger": pub enum Trigger {
        Command = "command",
        Request = "request",
        Schedule = "schedule",
        /// The one repeat of a scheduled run that was interrupted.
        CatchUp = "catch_up",
    }
}

/// What became of the records. The last five add up to `fetched`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncCounts))]
pub struct Counts {
    pub fetched: u64,
    pub created: u64,
    /// Already in the catalog, or deleted from it.
    pub existing: u64,
    /// Repeats within the run.
    pub skipped: u64,
    /// Adult titles, and titles in other original languages than those asked for.
    pub filtered: u64,
    pub failed: u64,
}

impl Counts {
    pub fn outcomes(&self) -> [(&'static str, u64); 5] {
        [
            ("created", self.created),
            ("existing", self.existing),
            ("skipped", self.skipped),
            ("filtered", self.filtered),
            ("failed", self.failed),
        ]
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.fetched += more.fetched;
        self.created += more.created;
        self.existing += more.existing;
        self.skipped += more.skipped;
        self.filtered += more.filtered;
        self.failed += more.failed;
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SyncRun {
    pub id: Uuid,
    pub status: RunStatus,
    /// It is `running`, but its process has been silent for a lease.
    pub stale: bool,
    pub error: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    /// How many records the sources have announced so far.
    pub expected: u64,
    /// What may be missing though nothing failed, such as a reply that looks cut.
    pub warnings: Vec<String>,
    /// The one source that was asked for. Null means all.
    pub source: Option<Source>,
    pub trigger: Trigger,
    pub requested_by: Option<String>,
    pub scheduled_for: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
}

/// A record that could not be mapped, or broke a rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FailedRecord {
    pub source: Source,
    #[serde(rename = "type")]
    pub item_type: ItemType,
    /// Null if the record had none that could be read.
    pub external_id: Option<String>,
    /// It quotes nothing from the record, so that like failures group.
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FailureReason {
    pub reason: String,
    pub records: u64,
}

/// When a source was last read to its end and stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LastSuccess {
    pub source: Source,
    pub last_success_at: DateTime<Utc>,
}

/// A run so far, as the process that does it sees it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    pub counts: Counts,
    pub expected: u64,
    pub warnings: Vec<String>,
    pub(super) reasons: BTreeMap<String, u64>,
}

impl Progress {
    /// Commonest first.
    pub fn failure_reasons(&self) -> Vec<FailureReason> {
        let mut reasons: Vec<_> = (self.reasons.iter())
            .map(|(reason, records)| FailureReason { reason: reason.clone(), records: *records })
            .collect();
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.records));
        reasons
    }
}
