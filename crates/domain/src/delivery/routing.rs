//! From published rows to each subscriber's batches. Pure, so storage can run it in a transaction.

use std::sync::Arc;

use super::{
    DeadState, Event, Fingerprint, NewDeadLetter, NewEvent, Outcome, SeenId, Subscription, Trace,
    WaitingEvent,
    seen::{Novelty, SeenIds},
};
use crate::time::Timestamp;

/// A row of the outbox. Any program may have written it.
#[derive(Debug, Clone, Default)]
pub struct OutboxRow {
    pub event: NewEvent,
    pub created_at: Timestamp,
    /// Its id has been checked against those seen before.
    pub admitted: bool,
    /// The destinations that got it from the API's memory.
    pub served: Vec<String>,
    pub trace: Trace,
}

impl From<OutboxRow> for WaitingEvent {
    fn from(row: OutboxRow) -> Self {
        // An id that the publisher left out is not made until the row is routed.
        let event = NewEvent { id: row.event.id.or(Some(String::new())), ..row.event };
        Self {
            destination: None,
            attempts: 0,
            due_at: None,
            event: event.complete(row.created_at, row.trace),
        }
    }
}

/// Rows that one router holds, checked one by one so that a bad one blocks no other.
#[derive(Default)]
pub struct Claim {
    events: Vec<Checked>,
    dead_letters: Vec<NewDeadLetter>,
    rows: usize,
    bytes: usize,
    oldest: Option<Timestamp>,
}

struct Checked {
    event: Arc<Event>,
    fingerprint: Option<Fingerprint>,
    served: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Routed {
    /// How many rows this replaces.
    pub rows: usize,
    /// Of their properties.
    pub bytes: usize,
    pub outcomes: Vec<Outcome>,
    pub seen: Vec<SeenId>,
}

impl Claim {
    /// A multiple of Braze's 75 and of Mixpanel's 2,000, so that a backlog leaves no part-full batch.
    pub const MAX_ROWS: usize = 6_000;
    /// Routing holds several copies of a claim at once.
    pub const MAX_BYTES: usize = 2 << 20;

    pub fn add(&mut self, row: OutboxRow) {
        self.rows += 1;
        self.bytes += row.event.properties.as_ref().map_or(0, String::len);
        self.oldest = self.oldest.into_iter().chain([row.created_at]).min();
        let is_chosen = row.event.id.is_some() && !row.admitted;
        let time_was_given = row.event.occurred_at.is_some();
        match row.event.complete(row.created_at, row.trace).check() {
            Ok(event) => {
                let fingerprint = is_chosen.then(|| Fingerprint::of(&event, time_was_given));
                self.events.push(Checked {
                    event: Arc::new(event),
                    fingerprint,
                    served: row.served,
                });
            }
            Err(refused) => {
                let (event, invalid) = *refused;
                self.dead_letters.push(NewDeadLetter::new(
                    DeadState::Rejected,
                    &invalid.to_string(),
                    event,
                ));
            }
        }
    }

    /// The ids to look up among those seen before.
    pub fn chosen_ids(&self) -> impl Iterator<Item = &str> {
        self.events
            .iter()
            .filter(|checked| checked.fingerprint.is_some())
            .map(|checked| &*checked.event.id)
    }

    pub fn route(self, subscriptions: &[Subscription], seen_before: Vec<SeenId>) -> Routed {
        let Self { mut events, mut dead_letters, rows, bytes, oldest } = self;
        let mut seen = SeenIds::new(seen_before);
        events.retain(|Checked { event, fingerprint, served }| {
            let has_subscriber = !served.is_empty()
                || subscriptions.iter().any(|to| to.patterns.matches(&event.kind));
            let (state, reason) = match seen.admit(&event.id, *fingerprint) {
                Novelty::New if has_subscriber => return true,
                Novelty::Repeat => return false,
                Novelty::New => {
                    (DeadState::Unrouted, format!("no destination subscribes to {}", event.kind))
                }
                Novelty::Conflict => {
                    (DeadState::Rejected, "another event was published under this id".into())
                }
            };
            dead_letters.push(NewDeadLetter::new(state, &reason, &**event));
            false
        });

        let batches_for = |to: &Subscription| {
            let wanted = events.iter().filter(|checked| {
                to.patterns.matches(&checked.event.kind) && !checked.served.contains(&to.name)
            });
            let mut batches = to.limits.pack(wanted.map(|checked| checked.event.clone()));
            batches.iter_mut().for_each(|batch| batch.history.waiting_since = oldest);
            Outcome::waiting(&to.name, batches)
        };
        let mut outcomes: Vec<_> =
            subscriptions.iter().map(batches_for).filter(|to| !to.waiting.is_empty()).collect();
        if !dead_letters.is_empty() {
            outcomes.push(Outcome { dead_letters, ..Outcome::default() });
        }
        Routed { rows, bytes, outcomes, seen: seen.added }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{delivery::fixtures::subscription, time};

    fn row(id: &str, kind: &str, properties: &str) -> OutboxRow {
        let (id, properties) = (Some(id.into()), Some(properties.into()));
        let event =
            NewEvent { id, kind: kind.into(), user_id: "u".into(), occurred_at: None, properties };
        OutboxRow { event, created_at: time::now(), ..OutboxRow::default() }
    }

    /// Where each event went, as "destination id" or "state id".
    fn route(rows: impl IntoIterator<Item = OutboxRow>) -> Vec<String> {
        let mut claim = Claim::default();
        rows.into_iter().for_each(|row| claim.add(row));
        let mut places = Vec::new();
        for outcome in claim.route(&[subscription("a"), subscription("b")], vec![]).outcomes {
            let name = outcome.destination.unwrap_or_default();
            places.extend(
                outcome
                    .waiting
                    .iter()
                    .flat_map(|batch| &batch.events)
                    .map(|event| format!("{name} {}", event.id)),
            );
            places.extend(
                outcome
                    .dead_letters
                    .iter()
                    .map(|letter| format!("{} {}", letter.state, letter.event.id)),
            );
        }
        places
    }

    #[test]
    fn a_destination_that_was_served_from_memory_is_skipped() {
        assert_eq!(
            route([OutboxRow { served: vec!["a".into()], ..row("1", "clip.created", "{}") }]),
            ["b 1"]
        );
    }

    #[test]
    fn a_row_that_cannot_go_anywhere_is_a_dead_letter_and_blocks_nothing() {
        let rows = [
            row("1", "clip.created", "{"),
            row("2", "other", "{}"),
            row("3", "clip.created", "{}"),
        ];
        assert_eq!(route(rows), ["a 3", "b 3", "rejected 1", "unrouted 2"]);
    }

    #[test]
    fn a_chosen_id_is_published_once() {
        let rows = [
            row("1", "clip.created", "{}"),
            row("1", "clip.created", "{ }"),
            row("1", "clip.deleted", "{}"),
        ];
        assert_eq!(route(rows), ["a 1", "b 1", "rejected 1"]);
    }
}
