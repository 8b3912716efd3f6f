//! The sync.
//!
//! ```text
//! CatalogSource → Feed (pace, retry) → Sorter (validate, drop repeats) → Chunk → SyncStore
//! ```
//!
//! Each source is read in a task of its own, and their chunks are committed one at a time.
//! [`Syncer`] does one run, [`Scheduler`] starts runs in a worker, and [`SyncRuns`] is what
//! operators see and do.

mod chunk;
mod feed;
mod pipeline;
mod ports;
mod run;
mod runs;
mod schedule;
mod scheduler;
mod syncer;
#[cfg(test)]
mod tests;
mod turn;

pub use chunk::{Chunk, Record};
pub use feed::{CatalogSource, ConfiguredSource, Feed, Halt, OnExisting};
pub use ports::{ActiveRun, Agenda, Ending, NewRun, RunStore, SyncStore};
pub use run::{
    Counts, FailedRecord, FailureReason, LastSuccess, Progress, RunId, RunStatus, SyncRun, Trigger,
};
pub use runs::SyncRuns;
pub use schedule::Schedule;
pub use scheduler::Scheduler;
pub use syncer::{SyncConfig, SyncReport, Syncer};
pub use turn::Turn;
