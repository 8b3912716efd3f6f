use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{BatchLimits, Process, ports::Vendor};
use crate::{Invalid, Pacer, RetryPolicy, names::named_enum, text};

named_enum! {
    /// What is stored on an event's way to a destination, and so what can be lost.
    "guarantee": pub enum Guarantee {
        /// Stored in the change's transaction. Loses nothing.
        Outbox = "outbox",
        /// Sent from memory after the commit, and stored when that fails.
        RetryQueue = "retry_queue",
        /// Sent from memory after the commit, and never stored.
        BestEffort = "best_effort",
    }
}

named_enum! {
    /// Whether a request that may have been applied is sent again.
    "duplicates": pub enum Duplicates {
        Allow = "allow",
        Never = "never",
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RateLimit {
    None,
    RequestsPerSecond(f64),
    EventsPerSecond(f64),
}

impl RateLimit {
    pub(super) fn cost(self, events: usize) -> Duration {
        match self {
            Self::None => Duration::ZERO,
            Self::RequestsPerSecond(limit) => Pacer::cost(1, limit),
            Self::EventsPerSecond(limit) => Pacer::cost(events, limit),
        }
    }
}

/// Event types: each is a whole type, or the start of one followed by `*`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Patterns(Vec<String>);

impl Patterns {
    pub fn parse(patterns: Vec<String>) -> Result<Self, Invalid> {
        if patterns.is_empty() {
            return Err(Invalid::new("events", "must name at least one event type"));
        }
        for pattern in &patterns {
            text::check_required("events", pattern, text::MAX_EVENT_TYPE)?;
            if pattern.contains(['"', '\'', '[', ']']) {
                let reason = format!("must be types without quotes or brackets, unlike {pattern}");
                return Err(Invalid::new("events", reason));
            }
            if pattern.trim_suffix('*').contains('*') {
                return Err(Invalid::new(
                    "events",
                    format!("may have * only at the end, unlike {pattern:?}"),
                ));
            }
        }
        Ok(Self(patterns))
    }

    /// The events of programs, episodes and clips.
    pub fn content() -> Self {
        Self(crate::studio::Kind::ALL.iter().map(|kind| format!("{kind}.*")).collect())
    }

    pub fn matches(&self, kind: &str) -> bool {
        self.0.iter().any(|pattern| {
            pattern.strip_suffix('*').map_or(pattern == kind, |start| kind.starts_with(start))
        })
    }

    /// Whether it has the same patterns, in any order.
    pub fn is_alike(&self, other: &Self) -> bool {
        BTreeSet::from_iter(&self.0) == BTreeSet::from_iter(&other.0)
    }

    pub fn as_slice(&self) -> &[String] {
        &self.0
    }
}

/// What any process needs in order to route to a destination, even one that its settings lack.
#[derive(Debug, Clone, PartialEq)]
pub struct Subscription {
    pub name: String,
    pub kind: String,
    pub guarantee: Guarantee,
    pub patterns: Patterns,
    pub limits: BatchLimits,
}

impl Subscription {
    /// While processes disagree, the destination gets what any of them would give it. So one with
    /// old or mistyped settings takes no event away.
    pub fn widened_by(mut self, live: &[Process]) -> Self {
        let wanted = live.iter().filter_map(|process| process.destinations.get(&self.name));
        for pattern in wanted.flat_map(Patterns::as_slice) {
            if !self.patterns.0.contains(pattern) {
                self.patterns.0.push(pattern.clone());
            }
        }
        self
    }
}

/// A destination that this process can send to.
#[derive(Clone)]
pub struct Destination {
    pub subscription: Subscription,
    pub vendor: Arc<dyn Vendor>,
    pub duplicates: Duplicates,
    pub retry: RetryPolicy,
    pub rate_limit: RateLimit,
    /// Requests in flight, in each process.
    pub concurrency: usize,
    /// Events held in memory, under the guarantees that do so.
    pub queue_size: usize,
    /// How long the record of each delivery is kept, if one is.
    pub keep_delivered: Option<Duration>,
}

impl Destination {
    /// Refuses a combination that could not keep its promise.
    pub fn checked(self) -> Result<Self, Invalid> {
        let guarantee = self.subscription.guarantee;
        if self.duplicates == Duplicates::Never && guarantee != Guarantee::Outbox {
            let reason = format!(
                "can be \"never\" only with the outbox guarantee: {guarantee} sends again after a lost reply"
            );
            return Err(Invalid::new("duplicates", reason));
        }
        if self.keep_delivered.is_some() && guarantee == Guarantee::BestEffort {
            return Err(Invalid::new(
                "keep_delivered",
                "cannot be set with best_effort, which stores nothing",
            ));
        }
        if !(1..=1_000).contains(&self.concurrency) {
            return Err(Invalid::new("concurrency", "must be from 1 to 1000"));
        }
        if !(1..=10_000_000).contains(&self.queue_size) {
            return Err(Invalid::new("queue_size", "must be from 1 to 10000000"));
        }
        Ok(self)
    }

    pub fn name(&self) -> &str {
        &self.subscription.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_whole_type_or_its_start() {
        let patterns = Patterns::parse(vec!["clip.*".into(), "program.created".into()]).unwrap();
        assert!(patterns.matches("clip.deleted") && patterns.matches("program.created"));
        assert!(!patterns.matches("clipboard.used") && !patterns.matches("program.created.v2"));
        assert!(Patterns::parse(vec!["*.created".into()]).is_err());
    }
}
