//! What an operator sees of delivery.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{Guarantee, Health, Patterns, Process, ProcessRole, RawEvent, Subscription};
use crate::{names::named_enum, time};

named_enum! {
    "state": pub enum DestinationState {
        Healthy = "healthy",
        Retrying = "retrying",
        /// It is probed, and recovers by itself.
        Blocked = "blocked",
        /// Until an operator resumes it.
        Paused = "paused",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Destination))]
pub struct DestinationStatus {
    pub name: String,
    pub kind: String,
    pub guarantee: Guarantee,
    pub events: Patterns,
    pub state: DestinationState,
    pub pause_reason: Option<String>,
    /// The end of a wait that it asked for, as with `Retry-After`. Resuming ends the wait.
    pub held_until: Option<DateTime<Utc>>,
    /// Stored events that it has yet to accept, whether or not they have been routed.
    pub pending: u64,
    /// When the one that has waited the longest was stored.
    pub oldest_pending_at: Option<DateTime<Utc>>,
    /// In any state.
    pub dead_letters: u64,
    pub in_doubt: u64,
    /// With the HTTP status, where there was one.
    pub last_error: Option<String>,
    pub last_error_at: Option<DateTime<Utc>>,
    /// Live workers whose settings have it. With none, what is stored for it waits.
    pub workers: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Overview {
    pub destinations: Vec<DestinationStatus>,
    /// Events that no worker has picked up yet.
    pub unrouted: u64,
    /// Dead letters that belong to no recorded destination: malformed, unrouted, or left by one
    /// that was removed.
    pub other_dead_letters: u64,
    pub processes: Vec<Process>,
}

/// The stored facts behind an [`Overview`], as of one moment.
#[derive(Debug, Clone, Default)]
pub struct Backlog {
    pub destinations: Vec<DestinationRecord>,
    /// One for each destination, over all time.
    pub totals: Vec<Tally>,
    pub unrouted: Vec<Unrouted>,
}

#[derive(Debug, Clone)]
pub struct DestinationRecord {
    pub subscription: Subscription,
    pub health: Health,
    pub pause_reason: Option<String>,
    pub held_until: DateTime<Utc>,
    pub last_error: Option<(String, DateTime<Utc>)>,
    pub oldest_routed: Option<DateTime<Utc>>,
}

/// How a destination's figures changed. Summed over all time, they are its present figures.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    pub destination: Option<String>,
    pub at: DateTime<Utc>,
    pub pending: i64,
    pub delivered: i64,
    pub failed: i64,
    pub dead: i64,
    pub in_doubt: i64,
}

/// The outbox's rows of one type that were served from memory to the same destinations.
#[derive(Debug, Clone)]
pub struct Unrouted {
    pub kind: String,
    pub served: Vec<String>,
    pub count: u64,
    pub oldest: DateTime<Utc>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EventFilter {
    pub destination: Option<String>,
    pub event_id: Option<String>,
    pub user_id: Option<String>,
}

/// A stored event that is still on its way.
#[derive(Debug, Clone, PartialEq)]
pub struct WaitingEvent {
    /// None until it is routed.
    pub destination: Option<String>,
    pub attempts: u32,
    pub due_at: Option<DateTime<Utc>>,
    pub event: RawEvent,
}

impl Overview {
    pub(super) fn new(backlog: Backlog, processes: Vec<Process>) -> Self {
        let status = |record: &DestinationRecord| {
            DestinationStatus::new(record.clone(), &backlog, &processes)
        };
        let destinations: Vec<_> = backlog.destinations.iter().map(status).collect();
        let all_dead = count(backlog.totals.iter().map(|total| total.dead).sum());
        Self {
            unrouted: backlog.unrouted.iter().map(|rows| rows.count).sum(),
            other_dead_letters: all_dead
                .saturating_sub(destinations.iter().map(|status| status.dead_letters).sum()),
            destinations,
            processes,
        }
    }

    /// A running process whose settings have this destination.
    pub fn user_of(&self, destination: &str) -> Option<&Process> {
        self.processes.iter().find(|process| process.destinations.contains_key(destination))
    }

    pub fn workers(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| process.role == ProcessRole::Worker)
    }
}

impl DestinationStatus {
    /// Events wait for it, and no live worker would send them.
    pub fn is_unserved(&self) -> bool {
        self.workers == 0 && self.pending > 0
    }

    fn new(record: DestinationRecord, backlog: &Backlog, processes: &[Process]) -> Self {
        let Subscription { name, kind, guarantee, patterns, .. } =
            record.subscription.widened_by(processes);
        let total = backlog.totals.iter().find(|total| total.destination.as_ref() == Some(&name));
        let total = total.cloned().unwrap_or_default();
        let unrouted = || {
            backlog
                .unrouted
                .iter()
                .filter(|rows| patterns.matches(&rows.kind) && !rows.served.contains(&name))
        };
        let state = match record.health {
            _ if record.pause_reason.is_some() => DestinationState::Paused,
            Health::Healthy => DestinationState::Healthy,
            Health::Retrying => DestinationState::Retrying,
            Health::Blocked => DestinationState::Blocked,
        };
        let (last_error, last_error_at) = record.last_error.unzip();
        let serves = |process: &&Process| {
            process.role == ProcessRole::Worker && process.destinations.contains_key(&name)
        };
        Self {
            pending: count(total.pending) + unrouted().map(|rows| rows.count).sum::<u64>(),
            oldest_pending_at: unrouted().map(|rows| rows.oldest).chain(record.oldest_routed).min(),
            dead_letters: count(total.dead),
            in_doubt: count(total.in_doubt),
            workers: processes.iter().filter(serves).count(),
            pause_reason: record.pause_reason,
            held_until: Some(record.held_until).filter(|end| *end > time::now()),
            events: patterns,
            name,
            kind,
            guarantee,
            state,
            last_error,
            last_error_at,
        }
    }
}

pub(super) fn count(sum: i64) -> u64 {
    sum.try_into().unwrap_or(0)
}
