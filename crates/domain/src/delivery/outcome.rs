//! What becomes of a batch after a request: done, due again, split, a dead letter or in doubt.

use std::time::Duration;

use chrono::{DateTime, Utc};
use metrics::counter;
use serde::Serialize;
use uuid::Uuid;

use super::{
    Batch, DeadState, Destination, Duplicates, Event, History, NewDeadLetter, Receipt, Verdict,
    health::Blame,
};
use crate::{Failure, FailureKind, time};

/// The record that answers "was this receipt sent?".
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Delivery {
    pub destination: String,
    pub event_id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub user_id: String,
    pub delivered_at: DateTime<Utc>,
    pub attempts: u32,
    /// The status of the destination's reply.
    pub status: u16,
    /// When this record is purged.
    pub expires_at: DateTime<Utc>,
}

/// What to store for one destination, all or nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    /// None for events that never reached one.
    pub destination: Option<String>,
    pub delivered: usize,
    /// Events that were in a failed request, or were refused.
    pub failed: usize,
    pub records: Vec<Delivery>,
    pub dead_letters: Vec<NewDeadLetter>,
    pub waiting: Vec<Batch>,
}

/// Replaces leased rows with their outcome, if the lease's token is still on all of them.
#[derive(Debug, Clone, PartialEq)]
pub struct Settlement {
    pub token: Uuid,
    pub rows: Vec<Uuid>,
    pub outcome: Outcome,
}

/// How often a batch must fail in this way before its events are suspected. Even a refusal gets a
/// second try: a batch that then passes shows that the destination refuses at random.
fn tries_before_suspicion(failure: FailureKind) -> u32 {
    match failure {
        FailureKind::TooLarge => 1,
        FailureKind::Refused => 2,
        _ => 3,
    }
}

impl Outcome {
    pub fn at(destination: &str) -> Self {
        Self { destination: Some(destination.into()), ..Self::default() }
    }

    pub fn waiting(destination: &str, waiting: Vec<Batch>) -> Self {
        Self { waiting, ..Self::at(destination) }
    }

    pub(super) fn parked(destination: &str, batch: &Batch, state: DeadState, reason: &str) -> Self {
        let letter = |event: &Event| NewDeadLetter::after(batch.history, state, reason, event);
        Self {
            dead_letters: batch.events.iter().map(|event| letter(event)).collect(),
            ..Self::at(destination)
        }
    }

    /// `batch`'s history counts the request that `receipt` answers.
    pub(super) fn answered(destination: &Destination, batch: Batch, receipt: &Receipt) -> Self {
        let (attempts, status, now) = (batch.history.attempts, receipt.status, time::now());
        let mut outcome = Self::at(destination.name());
        let mut not_taken = Vec::new();
        let mut verdicts = receipt.verdicts.iter();
        for event in batch.events {
            let letter = |state, reason| {
                NewDeadLetter::after(
                    batch.history,
                    state,
                    &format!("HTTP {status}: {reason}"),
                    &*event,
                )
            };
            match verdicts.next().unwrap_or(&Verdict::NotTaken) {
                Verdict::Accepted => {
                    outcome.delivered += 1;
                    outcome.records.extend(destination.keep_delivered.map(|kept| Delivery {
                        destination: destination.name().into(),
                        event_id: event.id.clone(),
                        kind: event.kind.clone(),
                        user_id: event.user_id.clone(),
                        delivered_at: now,
                        attempts,
                        status,
                        expires_at: now + kept,
                    }));
                }
                Verdict::Refused(reason) => outcome.park(letter(DeadState::Rejected, reason)),
                Verdict::InDoubt(reason) => outcome.park(letter(DeadState::InDoubt, reason)),
                Verdict::NotTaken => not_taken.push(event),
            }
        }
        if !not_taken.is_empty() {
            outcome.waiting.push(Batch {
                events: not_taken,
                history: batch.history,
                delay: Duration::ZERO,
            });
        }
        outcome
    }

    fn park(&mut self, letter: NewDeadLetter) {
        self.failed += 1;
        self.dead_letters.push(letter);
    }

    /// `batch`'s history counts the request that failed, but not yet its failure.
    pub(super) fn failed(
        destination: &Destination,
        mut batch: Batch,
        failure: &Failure,
        blame: Blame,
    ) -> Self {
        let (name, kind, failed) = (destination.name(), failure.kind, batch.events.len());
        batch.history.note(kind, blame);
        batch.delay = destination.retry.wait_after(batch.history.tries, failure);
        let suspected =
            kind.may_blame_content() && batch.history.tries >= tries_before_suspicion(kind);

        let outcome = if destination.duplicates == Duplicates::Never && kind.may_have_applied() {
            Self::parked(name, &batch, DeadState::InDoubt, &failure.to_string())
        } else if suspected && batch.events.len() > 1 {
            // Splitting loses nothing, and the half that passes is the evidence against the other.
            batch.delay = failure.retry_after.unwrap_or_default();
            Self::waiting(name, batch.halves().into())
        } else if suspected && blame.convicts(kind, batch.history.strikes) {
            Self::parked(name, &batch, DeadState::Rejected, &failure.to_string())
        } else {
            Self::waiting(name, vec![batch])
        };
        Self { failed, ..outcome }
    }

    pub fn waiting_events(&self) -> usize {
        self.waiting.iter().map(|batch| batch.events.len()).sum()
    }

    /// Logs and counts the dead letters, once they are stored.
    pub(super) fn announce(&self) {
        let destination = self.destination.as_deref().unwrap_or_default();
        for NewDeadLetter { state, reason, event, .. } in &self.dead_letters {
            counter!("greenroom_dead_letters_total", "destination" => destination.to_owned(), "state" => state.as_str())
                .increment(1);
            tracing::warn!(
                destination = self.destination,
                state = state.as_str(),
                event_id = event.id,
                request_id = event.trace.request_id,
                traceparent = event.trace.traceparent,
                reason,
                "an event became a dead letter"
            );
        }
    }
}

impl History {
    pub(super) fn note(&mut self, failure: FailureKind, blame: Blame) {
        self.may_have_applied |= failure.may_have_applied();
        if failure.may_blame_content() {
            self.tries += 1;
            self.strikes += u32::from(blame != Blame::Destination);
            self.failing_since.get_or_insert_with(time::now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::delivery::fixtures::{batch, destination};

    fn fail(destination: &Destination, batch: Batch, kind: FailureKind, blame: Blame) -> Outcome {
        Outcome::failed(destination, batch, &Failure::new(kind, "no"), blame)
    }

    #[test]
    fn only_the_named_events_become_dead_letters() {
        let verdicts =
            vec![Verdict::Accepted, Verdict::Refused("bad user".into()), Verdict::NotTaken];
        let outcome =
            Outcome::answered(&destination(), batch(3), &Receipt { status: 400, verdicts });
        assert_eq!(outcome.delivered, 1);
        let dead: Vec<_> = outcome
            .dead_letters
            .iter()
            .map(|letter| (&*letter.event.id, &*letter.reason))
            .collect();
        assert_eq!(dead, [("1", "HTTP 400: bad user")]);
        assert_eq!((outcome.waiting_events(), &*outcome.waiting[0].events[0].id), (1, "2"));
    }

    #[test]
    fn a_bad_day_never_parks_an_event() {
        use FailureKind::*;
        for kind in
            [Unreachable, Throttled, Uncertain, Garbled, Declined, Misconfigured, TooLarge, Refused]
        {
            let mut lone = batch(1);
            for _ in 0..100 {
                lone = fail(&destination(), lone, kind, Blame::Destination).waiting.remove(0);
            }
            assert_eq!(lone.history.strikes, 0, "{kind:?}");
        }
    }

    #[test]
    fn never_parks_exactly_what_may_have_been_applied() {
        use FailureKind::*;
        let never = Destination { duplicates: Duplicates::Never, ..destination() };
        let in_doubt = |kind| fail(&never, batch(2), kind, Blame::Destination).dead_letters.len();
        assert_eq!([Uncertain, Garbled].map(in_doubt), [2, 2]);
        assert_eq!(
            [Unreachable, Throttled, Misconfigured, Declined, Refused].map(in_doubt),
            [0; 5]
        );
    }

    #[test]
    fn the_wait_is_never_shorter_than_the_vendor_asked() {
        let hour = Duration::from_secs(3_600);
        let failure = Failure::new(FailureKind::Throttled, "later").with_retry_after(Some(hour));
        assert_eq!(
            Outcome::failed(&destination(), batch(5), &failure, Blame::Destination).waiting[0]
                .delay,
            hour
        );
    }
}
