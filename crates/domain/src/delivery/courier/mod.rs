//! Works one destination's queue: leases batches, sends them, and settles what came of it.
//!
//! The three overlap. Leases and settlements go to the database in groups, one of each at a time,
//! so that each group grows while the one before it commits.

mod errand;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::errand::{Errand, Lease};
use super::{
    Demand, Duplicates, Lines, Parcel, Settlement,
    line::{Gate, Line},
    ports::Queue,
};
use crate::{
    Result,
    outage::{AFTER_FAILURE, OutageLog, PATIENCE, answered, answered_within},
};

/// Parcels leased beyond those in flight, so that a free slot never waits for the database.
const PARCELS_AHEAD: usize = 56;
/// A fast destination gets as many as it takes in this time, which makes for larger groups.
const TIME_AHEAD: Duration = Duration::from_millis(250);
const BYTES_HELD: usize = 8 << 20;
const MAX_ROWS_PER_LEASE: usize = 1_024;

pub struct Courier {
    line: Arc<Line>,
    queue: Arc<dyn Queue>,
    lease: Duration,
    stop: CancellationToken,
    steps: JoinSet<Step>,
    log: OutageLog,

    /// Every parcel from its lease to its settlement, by its first row.
    held: HashMap<Uuid, Held>,
    ready: VecDeque<Errand>,
    in_flight: usize,
    finished: Vec<Settlement>,
    /// When each request of the last [`TIME_AHEAD`] ended.
    lately_sent: VecDeque<Instant>,

    leasing: bool,
    settling: bool,
    may_have_work: bool,
    /// How many rows the last lease merged into a request. The next looks at twice as many.
    rows_per_parcel: usize,
    newest_first: bool,
}

struct Held {
    lease: Lease,
    token: Uuid,
    rows: Vec<Uuid>,
    bytes: usize,
}

enum Step {
    Leased(Instant, Result<Vec<Parcel>>),
    Sent(Settlement),
    Settled(Arc<[Settlement]>, Result<Vec<bool>>),
    Renewed(Result<()>),
}

impl Courier {
    /// Runs a courier for each line until `stop`, and then until nothing is in flight.
    pub async fn run_all(
        lines: &Lines,
        queue: Arc<dyn Queue>,
        lease: Duration,
        stop: &CancellationToken,
    ) {
        let courier =
            |line: &Arc<Line>| Self::new(line.clone(), queue.clone(), lease, stop.clone()).run();
        let couriers: JoinSet<()> = lines.all.iter().map(courier).collect();
        lines.in_step_during(async { drop(couriers.join_all().await) }).await;
    }

    fn new(
        line: Arc<Line>,
        queue: Arc<dyn Queue>,
        lease: Duration,
        stop: CancellationToken,
    ) -> Self {
        Self {
            line,
            queue,
            lease,
            stop,
            steps: JoinSet::new(),
            log: OutageLog::new("working the queue"),
            held: HashMap::new(),
            ready: VecDeque::new(),
            in_flight: 0,
            finished: Vec::new(),
            lately_sent: VecDeque::new(),
            leasing: false,
            settling: false,
            may_have_work: true,
            rows_per_parcel: 1,
            newest_first: false,
        }
    }

    async fn run(mut self) {
        let mut next_renewal = Instant::now();
        loop {
            let (gate, stopping) = (self.line.gate(), self.stop.is_cancelled());
            self.start_sending(gate, stopping);
            self.start_settling();
            if !stopping {
                self.start_leasing(gate);
            } else if self.steps.is_empty() {
                return;
            }
            if self.held.is_empty() {
                next_renewal = Instant::now() + self.lease / 3;
            }

            let opens = if let Gate::ClosedUntil(opens) = gate { Some(opens) } else { None };
            tokio::select! {
                Some(step) = self.steps.join_next() => match step {
                    Ok(step) => self.take(step),
                    Err(error) => std::panic::resume_unwind(error.into_panic()),
                },
                () = sleep_until(next_renewal), if !self.held.is_empty() => {
                    next_renewal = Instant::now() + self.lease / 3;
                    self.start_renewing();
                }
                () = sleep_until(opens.unwrap_or(next_renewal)), if opens.is_some() => {}
                () = self.line.stirred.notified() => self.may_have_work = true,
                () = self.stop.cancelled(), if !stopping => {}
            }
        }
    }

    fn start_leasing(&mut self, gate: Gate) {
        let (ahead, destination) = (self.parcels_ahead(), &self.line.destination);
        let capacity = match (gate, destination.duplicates) {
            (Gate::ClosedUntil(_) | Gate::Paused, _) => 0,
            (Gate::Probe, _) => 1,
            // A lease that outlives its process leaves its events in doubt, so none is taken early.
            (Gate::Open, Duplicates::Never) => destination.concurrency,
            (Gate::Open, Duplicates::Allow) => destination.concurrency + ahead,
        };
        let requests = capacity.saturating_sub(self.held.len());
        let bytes = BYTES_HELD.saturating_sub(self.held.values().map(|held| held.bytes).sum());
        let well_stocked = self.ready.len() >= ahead / 2;
        if self.leasing
            || !self.may_have_work
            || well_stocked
            || requests == 0
            || bytes < BYTES_HELD / 4
        {
            return;
        }
        // Probes alternate between the two ends of the queue, so that a run of bad events at one
        // end cannot keep a working destination looking down.
        self.newest_first = gate == Gate::Probe && !self.newest_first;
        let limits = destination.subscription.limits;
        let demand = Demand {
            destination: destination.name().into(),
            limits,
            requests,
            bytes,
            rows: (requests * limits.events.min(self.rows_per_parcel * 2)).min(MAX_ROWS_PER_LEASE),
            newest_first: self.newest_first,
            lease: self.lease,
        };
        (self.leasing, self.may_have_work) = (true, false);
        // Rows whose lease is given up on count as perhaps sent, so this waits while it could be of use.
        let (queue, patience) = (self.queue.clone(), self.lease.max(PATIENCE));
        self.steps.spawn(async move {
            Step::Leased(Instant::now(), answered_within(patience, queue.lease(demand)).await)
        });
    }

    fn parcels_ahead(&mut self) -> usize {
        while self.lately_sent.pop_front_if(|sent| sent.elapsed() > TIME_AHEAD).is_some() {}
        self.lately_sent.len().clamp(PARCELS_AHEAD, MAX_ROWS_PER_LEASE)
    }

    fn start_sending(&mut self, gate: Gate, stopping: bool) {
        let slots = match gate {
            Gate::Open if !stopping => self.line.destination.concurrency,
            Gate::Probe if !stopping => 1,
            _ => 0,
        };
        while self.in_flight < slots
            && let Some(errand) = self.ready.pop_front()
        {
            self.in_flight += 1;
            let (line, stop) = (self.line.clone(), self.stop.clone());
            self.steps.spawn(async move { Step::Sent(errand.run(&line, &stop).await) });
        }
        if stopping || gate != Gate::Open {
            self.finished.extend(self.ready.drain(..).map(|errand| errand.give_back(&self.line)));
        }
    }

    fn start_settling(&mut self) {
        if self.settling || self.finished.is_empty() {
            return;
        }
        self.settling = true;
        let (queue, settlements) =
            (self.queue.clone(), Arc::<[_]>::from(std::mem::take(&mut self.finished)));
        self.steps.spawn(async move {
            let settled = answered(queue.settle(settlements.clone())).await;
            if settled.is_err() {
                sleep(AFTER_FAILURE).await;
            }
            Step::Settled(settlements, settled)
        });
    }

    fn start_renewing(&mut self) {
        let leases: Vec<_> = self.held.values().map(|held| held.lease.clone()).collect();
        let tokens = self.held.values().map(|held| held.token).collect();
        let rows = self.held.values().flat_map(|held| held.rows.clone()).collect();
        let (queue, length) = (self.queue.clone(), self.lease);
        self.steps.spawn(async move {
            let until = Instant::now() + length;
            let renewed = answered(queue.renew(tokens, rows, length)).await;
            if renewed.is_ok() {
                leases.iter().for_each(|lease| lease.extend(until));
            }
            Step::Renewed(renewed)
        });
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Leased(asked_at, leased) => {
                self.leasing = false;
                let parcels = self.log.note(leased).unwrap_or_default();
                self.hold(parcels, asked_at + self.lease);
            }
            Step::Sent(settlement) => {
                self.in_flight -= 1;
                self.lately_sent.push_back(Instant::now());
                self.finished.push(settlement);
            }
            Step::Settled(settlements, settled) => {
                self.settling = false;
                match self.log.note(settled) {
                    Some(applied) => settlements
                        .iter()
                        .zip(applied)
                        .for_each(|(one, applied)| self.release(one, applied)),
                    // The rows stay stored, and come due again when their leases end.
                    None if self.stop.is_cancelled() => {}
                    // Settling twice is harmless: the second time, the token is on no row.
                    None => self.finished.extend(settlements.iter().cloned()),
                }
            }
            Step::Renewed(renewed) => drop(self.log.note(renewed)),
        }
    }

    fn hold(&mut self, parcels: Vec<Parcel>, until: Instant) {
        self.may_have_work |= !parcels.is_empty();
        self.rows_per_parcel =
            parcels.iter().map(|parcel| parcel.rows.len()).max().unwrap_or(self.rows_per_parcel);
        // However many leases one crash left behind, it is one incident.
        if self.line.destination.duplicates == Duplicates::Never
            && parcels.iter().any(|parcel| parcel.lease_expired)
        {
            self.line.note_doubt(errand::LEASE_EXPIRED);
        }
        let lease = Lease::until(until);
        for parcel in parcels {
            tracing::debug!(destination = self.line.name(), rows = ?parcel.rows, "leased");
            let held = Held {
                lease: lease.clone(),
                token: parcel.token,
                rows: parcel.rows.clone(),
                bytes: parcel.batch.bytes(),
            };
            self.held.insert(parcel.rows[0], held);
            match Errand::prepare(parcel, lease.clone(), &self.line.destination) {
                Ok(errand) => self.ready.push_back(errand),
                Err(settlement) => self.finished.push(*settlement),
            }
        }
    }

    fn release(&mut self, settlement: &Settlement, applied: bool) {
        // After a stall, this courier can have leased the same row again under a new token.
        if self.held.get(&settlement.rows[0]).is_some_and(|held| held.token == settlement.token) {
            self.held.remove(&settlement.rows[0]);
        }
        if applied {
            tracing::debug!(destination = self.line.name(), rows = ?settlement.rows, "settled");
            settlement.outcome.announce();
            self.may_have_work |=
                settlement.outcome.waiting.iter().any(|batch| batch.delay.is_zero());
        } else {
            tracing::warn!(
                destination = self.line.name(),
                "a lease was lost before it was settled"
            );
        }
    }
}
