//! Telling a bad event from a bad day, from what one process has seen of one destination.

use std::collections::VecDeque;

use tokio::time::Instant;

use super::History;
use crate::{FailureKind, RetryPolicy, names::named_enum, time::Timestamp};

named_enum! {
    "health": pub enum Health {
        Healthy = "healthy",
        Retrying = "retrying",
        /// Waiting will probably not help. It is still probed, and recovers by itself.
        Blocked = "blocked",
    }
}

/// Whose fault a failure seems to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Blame {
    Destination,
    /// The destination has worked since this batch began to fail, and nearly all else passes.
    Batch {
        witnesses: usize,
    },
}

impl Blame {
    /// Whether a lone event has failed too often for bad luck. Few witnesses take more strikes.
    pub fn convicts(self, kind: FailureKind, strikes: u32) -> bool {
        let Self::Batch { witnesses } = self else { return false };
        // Twenty tries take a quarter of an hour by default, which outlasts a receiver's hiccup.
        let needed = if kind.is_transient() { 20 } else { 3 };
        strikes >= if witnesses >= 16 { needed } else { needed * 2 }
    }
}

/// When a request left, by the clock that waits use and by the one that rows record.
#[derive(Debug, Clone, Copy)]
pub(super) struct Departure {
    pub instant: Instant,
    pub time: Timestamp,
}

/// While a destination is down, it gets one request at a time, further and further apart.
#[derive(Debug, Clone, Copy)]
struct Outage {
    since: Instant,
    failed_probes: u32,
    next_probe: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Observations {
    outage: Option<Outage>,
    /// Whether each recent batch passed at its first try.
    recent: VecDeque<bool>,
    /// When the latest request that passed had left.
    last_pass: Option<Timestamp>,
    /// Since the last pass: all failures, those of a batch's first try, and those of a batch that
    /// had never failed. One bad batch can raise only the first.
    failures: u32,
    first_tries_failed: u32,
    newcomers_failed: u32,
}

const RECENT: usize = 64;
/// Failures in a row that are more than an accident.
const STREAK: u32 = 5;

impl Observations {
    pub fn next_probe(&self) -> Option<Instant> {
        self.outage.map(|outage| outage.next_probe)
    }

    /// Another process, or an operator, says that the destination is back.
    pub fn probe_now(&mut self) {
        if let Some(outage) = &mut self.outage {
            *outage = Outage { failed_probes: 0, next_probe: Instant::now(), ..*outage };
        }
    }

    pub fn passed(&mut self, left: Departure, history: &History) -> Health {
        // A batch that passes after failing shows that this destination fails at random.
        self.remember(history.tries == 0);
        if self.outage.is_some_and(|outage| left.instant < outage.since) {
            return Health::Retrying;
        }
        let (recent, last_pass) =
            (std::mem::take(&mut self.recent), self.last_pass.max(Some(left.time)));
        *self = Self { recent, last_pass, ..Self::default() };
        Health::Healthy
    }

    /// `alarming` makes one failure enough for an outage.
    pub fn failed(
        &mut self,
        left: Departure,
        history: &History,
        kind: FailureKind,
        alarming: bool,
        retry: &RetryPolicy,
    ) -> (Health, Blame) {
        let blame = if kind.may_blame_content() { self.blame(history) } else { Blame::Destination };
        self.failures += 1;
        self.first_tries_failed += u32::from(history.tries == 0);
        if kind.may_blame_content() && history.failing_since.is_none() {
            self.newcomers_failed += 1;
            self.remember(false);
        }

        let now = Instant::now();
        let is_down = alarming || !kind.may_blame_content() || self.first_tries_failed >= STREAK;
        match &mut self.outage {
            Some(outage) if left.instant >= outage.next_probe => {
                outage.failed_probes += 1;
                outage.next_probe = now + retry.backoff(outage.failed_probes + 1);
            }
            None if is_down => {
                self.outage = Some(Outage {
                    since: now,
                    failed_probes: 0,
                    next_probe: now + retry.backoff(1),
                });
            }
            _ => {}
        }

        let health = match kind {
            FailureKind::Misconfigured => Health::Blocked,
            FailureKind::Unreachable | FailureKind::Throttled | FailureKind::Uncertain => {
                Health::Retrying
            }
            _ if self.failures >= STREAK => Health::Blocked,
            _ => Health::Retrying,
        };
        (health, blame)
    }

    fn blame(&self, history: &History) -> Blame {
        let witnesses = self.recent.iter().filter(|passed| **passed).count();
        // One of the failures is this batch's own.
        let others_failed = (self.recent.len() - witnesses).saturating_sub(1);
        let worked_since = history.failing_since.is_some_and(|since| self.last_pass >= Some(since));
        let works_now = self.outage.is_none() && self.newcomers_failed == 0;
        if worked_since && works_now && others_failed * 9 <= witnesses {
            Blame::Batch { witnesses }
        } else {
            Blame::Destination
        }
    }

    fn remember(&mut self, passed: bool) {
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(passed);
    }
}
