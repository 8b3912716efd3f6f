//! What delivery needs from vendors and from storage.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use uuid::Uuid;

use super::{
    Backlog, DeadLetter, DeadLetterFilter, Delivery, Demand, Event, EventFilter, Outcome, Parcel,
    Process, Publication, ReasonGroup, Receipt, Report, Routed, Settlement, Standing, Submission,
    Subscription, Tally, WaitingEvent,
};
use crate::{Failure, Page, PageRequest, Result, time::Timestamp};

/// A destination's client.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Vendor: Send + Sync {
    /// Makes exactly one request. A receipt that leaves an event untaken must refuse another, so
    /// that sending the rest again gets somewhere.
    async fn send(&self, events: &[Arc<Event>]) -> Result<Receipt, Failure>;
}

/// Events that are published and not yet routed.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Outbox: Send + Sync {
    /// In one transaction: admits the submission, and writes its publication.
    async fn submit(&self, submission: Submission) -> Result<Publication>;

    /// In one transaction: claims up to `max_rows` rows that no one else holds, within
    /// [`super::Claim::MAX_BYTES`], and replaces them with what [`super::Claim::route`] makes of them.
    async fn route(&self, max_rows: usize) -> Result<Routed>;
}

/// Each destination's batches.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Queue: Send + Sync {
    /// Leases due rows, as [`Demand::group`] groups them, under a new token. A paused destination
    /// has none.
    async fn lease(&self, demand: Demand) -> Result<Vec<Parcel>>;

    /// Extends the lease of each of `rows` that still has one of `tokens`.
    async fn renew(&self, tokens: Vec<Uuid>, rows: Vec<Uuid>, lease: Duration) -> Result<()>;

    /// In one transaction. Says of each settlement whether it still held its lease, and so applied.
    async fn settle(&self, settlements: Arc<[Settlement]>) -> Result<Vec<bool>>;

    /// Stores the outcome of events that came from memory.
    async fn store(&self, outcome: Outcome) -> Result<()>;
}

/// What all processes share about each destination. Every change is a single statement, so that a
/// frozen process holds up no other.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Registry: Send + Sync {
    /// Adds or updates the subscription, and keeps the destination's state.
    async fn record(&self, subscription: &Subscription) -> Result<()>;

    async fn standings(&self) -> Result<Vec<Standing>>;

    async fn report(&self, destination: &str, report: &Report) -> Result<()>;

    /// As [`crate::Timeline::reserve`].
    async fn reserve_turn(&self, destination: &str, length: Duration) -> Result<Duration>;

    /// Ends a pause and any wait that the vendor asked for, and makes every waiting batch due.
    async fn resume(&self, destination: &str) -> Result<()>;

    async fn remove(&self, destination: &str) -> Result<()>;
}

#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait DeadLetters: Send + Sync {
    /// Newest first.
    async fn list(
        &self,
        filter: &DeadLetterFilter,
        page: &PageRequest<i64>,
    ) -> Result<Page<DeadLetter>>;

    /// Newest first.
    async fn ids(&self, filter: &DeadLetterFilter, page: &PageRequest<i64>) -> Result<Page<i64>>;

    /// Largest first.
    async fn reasons(&self, filter: &DeadLetterFilter) -> Result<Vec<ReasonGroup>>;

    /// Queues each for its own destination, or routes it afresh if it never had one. Leaves those
    /// whose destination is gone. Returns how many there were, or with `dry_run` would be.
    async fn replay(&self, ids: Vec<i64>, dry_run: bool) -> Result<u64>;

    async fn discard(&self, ids: Vec<i64>, dry_run: bool) -> Result<u64>;
}

/// The reads behind an operator's questions.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Inspector: Send + Sync {
    async fn backlog(&self) -> Result<Backlog>;

    /// Sums by `step` from `from` on, in order of time, after one sum of all that came before.
    async fn tallies(&self, from: Timestamp, step: Duration) -> Result<Vec<Tally>>;

    async fn live_processes(&self) -> Result<Vec<Process>>;

    /// Newest first.
    async fn deliveries(
        &self,
        filter: &EventFilter,
        page: &PageRequest<i64>,
    ) -> Result<Page<Delivery>>;

    /// Reads through the whole backlog, so it is for a person's question and not for polling.
    async fn waiting(&self, filter: &EventFilter, limit: usize) -> Result<Vec<WaitingEvent>>;
}

#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub trait Upkeep: Send + Sync {
    async fn ping(&self) -> Result<()>;

    async fn beat(&self, process: &Process) -> Result<()>;

    async fn leave(&self, process: Uuid) -> Result<()>;

    /// Purges one small batch of expired bookkeeping, never an undelivered event. Says whether
    /// there is more.
    async fn purge(&self) -> Result<bool>;

    /// Keeps the tallies few, without changing their sums.
    async fn fold_tallies(&self) -> Result<()>;
}
