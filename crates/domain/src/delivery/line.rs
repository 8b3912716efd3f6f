//! One process's line to one destination. Every request goes through it, under any guarantee.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use metrics::{counter, histogram};
use tokio::{sync::Notify, time::Instant};

use super::{
    Batch, Destination, Duplicates, Health, Receipt, Trace,
    health::{Blame, Departure, Observations},
    ports::Registry,
};
use crate::{Failure, FailureKind, Pacer, Result, Timeline, outage::answered, time};

/// What all processes share about a destination.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standing {
    pub name: String,
    pub paused: bool,
    pub health: Health,
    /// What is left of a wait that the vendor asked for.
    pub held_for: Duration,
    pub has_due_batches: bool,
}

/// What one process has learnt and the others should know.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    pub health: Option<Health>,
    pub error: Option<String>,
    pub hold_for: Option<Duration>,
    /// The reason to pause the destination.
    pub pause: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Gate {
    Open,
    /// It was down: one request at a time.
    Probe,
    ClosedUntil(Instant),
    Paused,
}

pub(super) struct Line {
    pub destination: Destination,
    /// Wakes the courier: there may be work, or the gate may have opened.
    pub stirred: Notify,
    /// Wakes the task that passes reports on.
    urgent_news: Arc<Notify>,
    pacer: Pacer,
    state: Mutex<State>,
}

struct State {
    seen: Observations,
    paused: bool,
    held_until: Instant,
    shared_health: Health,
    doubts_in_a_row: u32,
    unreported: Report,
}

/// So that an outage leaves few events in doubt.
const DOUBTS_BEFORE_PAUSE: u32 = 3;

impl Line {
    pub fn new(
        destination: Destination,
        registry: Arc<dyn Registry>,
        urgent_news: Arc<Notify>,
    ) -> Self {
        let pacer = Pacer::new(SharedTimeline { registry, destination: destination.name().into() });
        let state = State {
            seen: Observations::default(),
            paused: false,
            held_until: Instant::now(),
            shared_health: Health::Healthy,
            doubts_in_a_row: 0,
            unreported: Report::default(),
        };
        Self { destination, stirred: Notify::new(), urgent_news, pacer, state: Mutex::new(state) }
    }

    pub fn name(&self) -> &str {
        self.destination.name()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn gate(&self) -> Gate {
        let state = self.state();
        let probe = state.seen.next_probe();
        let opens = probe.map_or(state.held_until, |probe| probe.max(state.held_until));
        match probe {
            _ if state.paused => Gate::Paused,
            _ if opens > Instant::now() => Gate::ClosedUntil(opens),
            Some(_) => Gate::Probe,
            None => Gate::Open,
        }
    }

    /// What is left of a wait that the vendor asked for.
    pub fn held_for(&self) -> Duration {
        self.state().held_until.saturating_duration_since(Instant::now())
    }

    /// Waits until the rate limit has room for `batch`.
    pub async fn turn(&self, batch: &Batch) -> Result<()> {
        self.pacer.turn(self.destination.rate_limit.cost(batch.events.len())).await
    }

    /// Makes one request, and learns from it. `batch`'s history counts that request.
    pub async fn send(&self, batch: &Batch) -> Result<Receipt, (Failure, Blame)> {
        let left = Departure { instant: Instant::now(), time: time::now() };
        let reply = self.destination.vendor.send(&batch.events).await;
        self.publish_metrics(left, &reply);
        self.log(batch, &reply);
        match reply {
            Ok(receipt) => {
                let mut state = self.state();
                state.doubts_in_a_row = 0;
                let health = state.seen.passed(left, &batch.history);
                if health == Health::Healthy {
                    state.unreported.health = Some(health);
                }
                Ok(receipt)
            }
            // Too much in one request says nothing about the destination or any one event.
            Err(failure) if failure.kind == FailureKind::TooLarge && batch.events.len() > 1 => {
                Err((failure, Blame::Destination))
            }
            Err(failure) => {
                let blame = self.learn_from(&failure, left, batch);
                Err((failure, blame))
            }
        }
    }

    fn learn_from(&self, failure: &Failure, left: Departure, batch: &Batch) -> Blame {
        let in_doubt =
            self.destination.duplicates == Duplicates::Never && failure.kind.may_have_applied();
        if in_doubt {
            self.note_doubt(&failure.to_string());
        }
        let mut state = self.state();
        let (health, blame) = state.seen.failed(
            left,
            &batch.history,
            failure.kind,
            in_doubt,
            &self.destination.retry,
        );
        state.unreported.health = Some(health);
        state.unreported.error = Some(failure.to_string());
        if let Some(wait) = failure.retry_after {
            state.held_until = state.held_until.max(Instant::now() + wait);
            state.unreported.hold_for = state.unreported.hold_for.max(Some(wait));
            self.urgent_news.notify_one();
        }
        blame
    }

    /// The cause of the last failure was an event that is now parked.
    pub fn acquit(&self) {
        self.state().unreported.health = Some(Health::Healthy);
    }

    pub fn note_doubt(&self, cause: &str) {
        let mut state = self.state();
        state.doubts_in_a_row += 1;
        if state.doubts_in_a_row >= DOUBTS_BEFORE_PAUSE && !state.paused {
            let reason = format!(
                "{DOUBTS_BEFORE_PAUSE} requests in a row ended in doubt; the last: {cause}"
            );
            tracing::error!(
                destination = self.name(),
                reason,
                "paused until an operator resumes it"
            );
            state.paused = true;
            state.unreported.pause = Some(reason);
            self.urgent_news.notify_one();
        }
    }

    /// What there is to tell the other processes, if anything.
    pub fn take_report(&self) -> Option<Report> {
        let mut state = self.state();
        let mut report = std::mem::take(&mut state.unreported);
        report.health = report.health.filter(|health| *health != state.shared_health);
        if let Some(health) = report.health {
            tracing::info!(
                destination = self.name(),
                state = health.as_str(),
                error = report.error,
                "state changed"
            );
            state.shared_health = health;
        }
        (report != Report::default()).then_some(report)
    }

    /// Keeps a report that could not be stored, under whatever has been learnt since.
    pub fn restore_report(&self, report: Report) {
        let newer = &mut self.state().unreported;
        *newer = Report {
            health: newer.health.or(report.health),
            error: newer.error.take().or(report.error),
            hold_for: newer.hold_for.or(report.hold_for),
            pause: newer.pause.take().or(report.pause),
        };
    }

    pub fn follow(&self, shared: &Standing) {
        let mut state = self.state();
        let paused = shared.paused || state.unreported.pause.is_some();
        let resumed = state.paused && !paused;
        let recovered = shared.health == Health::Healthy && state.shared_health != Health::Healthy;
        if resumed {
            state.doubts_in_a_row = 0;
        }
        if resumed || recovered {
            state.seen.probe_now();
        }
        state.paused = paused;
        state.shared_health = shared.health;
        // The shared wait can shrink, because an operator can end it.
        if state.unreported.hold_for.is_none() {
            state.held_until = Instant::now() + shared.held_for;
        }
        if shared.has_due_batches {
            self.stirred.notify_one();
        }
    }

    fn publish_metrics(&self, left: Departure, reply: &Result<Receipt, Failure>) {
        let name = || self.name().to_owned();
        let outcome = reply.as_ref().map_or_else(|failure| failure.kind.as_str(), |_| "answered");
        counter!("greenroom_delivery_requests_total", "destination" => name(), "outcome" => outcome).increment(1);
        histogram!("greenroom_delivery_request_seconds", "destination" => name())
            .record(left.instant.elapsed());
        if let Ok(receipt) = reply {
            let accepted = receipt
                .verdicts
                .iter()
                .filter(|verdict| **verdict == super::Verdict::Accepted)
                .count();
            counter!("greenroom_events_delivered_total", "destination" => name())
                .increment(accepted as u64);
        }
    }

    /// One line a request, with the ids of the requests that its events came from.
    fn log(&self, batch: &Batch, reply: &Result<Receipt, Failure>) {
        let distinct = |field: fn(&Trace) -> &Option<String>| {
            let values: BTreeSet<_> =
                batch.events.iter().filter_map(|event| field(&event.trace).as_deref()).collect();
            (!values.is_empty()).then(|| Vec::from_iter(values).join(" "))
        };
        let (destination, events, attempts) =
            (self.name(), batch.events.len(), batch.history.attempts);
        let event_id = batch.events.first().filter(|_| events == 1).map(|event| &event.id);
        let (request_id, traceparent) =
            (distinct(|trace| &trace.request_id), distinct(|trace| &trace.traceparent));
        match reply {
            Ok(Receipt { status, .. }) => {
                tracing::info!(
                    destination,
                    events,
                    attempts,
                    status,
                    event_id,
                    request_id,
                    traceparent,
                    "sent"
                );
            }
            Err(failure) => {
                let cause = failure.to_string();
                tracing::info!(
                    destination,
                    events,
                    attempts,
                    cause,
                    event_id,
                    request_id,
                    traceparent,
                    "a request failed"
                );
            }
        }
    }
}

/// A destination's rate limit holds over all processes, so its timeline is in the database.
struct SharedTimeline {
    registry: Arc<dyn Registry>,
    destination: String,
}

#[async_trait]
impl Timeline for SharedTimeline {
    async fn reserve(&self, length: Duration) -> Result<Duration> {
        answered(self.registry.reserve_turn(&self.destination, length)).await
    }
}
