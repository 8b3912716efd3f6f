//! One parcel's way from its lease to its settlement.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::delivery::{
    Batch, DeadState, Destination, Duplicates, Outcome, Parcel, Settlement,
    line::{Gate, Line},
};

pub const LEASE_EXPIRED: &str = "its worker stopped before it recorded the outcome";
const TRIED_BEFORE: &str =
    "an earlier attempt, made while duplicates were allowed, may have arrived";

/// Until when this process is sure to hold a lease, by its own clock.
#[derive(Clone)]
pub struct Lease(Arc<Mutex<Instant>>);

impl Lease {
    pub fn until(end: Instant) -> Self {
        Self(Arc::new(Mutex::new(end)))
    }

    /// A renewal that ends after the lease did proves nothing: another worker may have the rows.
    pub fn extend(&self, until: Instant) {
        let mut end = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *end > Instant::now() {
            *end = until.max(*end);
        }
    }

    fn is_held(&self) -> bool {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) > Instant::now()
    }
}

pub struct Errand {
    parcel: Parcel,
    lease: Lease,
}

impl Errand {
    /// A parcel that must not be sent as it is gets its settlement at once.
    pub fn prepare(
        parcel: Parcel,
        lease: Lease,
        destination: &Destination,
    ) -> Result<Self, Box<Settlement>> {
        let (name, limits, batch) =
            (destination.name(), destination.subscription.limits, &parcel.batch);
        let outcome =
            if destination.duplicates == Duplicates::Never && batch.history.may_have_applied {
                let reason = if parcel.lease_expired { LEASE_EXPIRED } else { TRIED_BEFORE };
                Outcome::parked(name, batch, DeadState::InDoubt, reason)
            } else if !limits.allow(batch.events.len(), batch.bytes()) {
                // It was packed when the destination was of another kind.
                let repacked = limits.pack(batch.events.clone()).into_iter();
                Outcome::waiting(
                    name,
                    repacked.map(|part| Batch { history: batch.history, ..part }).collect(),
                )
            } else {
                return Ok(Self { parcel, lease });
            };
        Err(Box::new(Settlement { token: parcel.token, rows: parcel.rows, outcome }))
    }

    pub async fn run(self, line: &Line, stop: &CancellationToken) -> Settlement {
        let turn = stop.run_until_cancelled(line.turn(&self.parcel.batch)).await;
        let may_go =
            matches!(turn, Some(Ok(()))) && matches!(line.gate(), Gate::Open | Gate::Probe);
        if !(may_go && self.lease.is_held()) {
            return self.give_back(line);
        }
        let Parcel { token, rows, mut batch, .. } = self.parcel;
        batch.history.attempts += 1;
        let outcome = match line.send(&batch).await {
            Ok(receipt) => Outcome::answered(&line.destination, batch, &receipt),
            Err((failure, blame)) => {
                let outcome = Outcome::failed(&line.destination, batch, &failure, blame);
                if outcome.dead_letters.iter().any(|letter| letter.state == DeadState::Rejected) {
                    line.acquit();
                }
                outcome
            }
        };
        Settlement { token, rows, outcome }
    }

    pub fn give_back(self, line: &Line) -> Settlement {
        let Parcel { token, rows, batch, .. } = self.parcel;
        Settlement { token, rows, outcome: Outcome::waiting(line.name(), vec![batch]) }
    }
}
