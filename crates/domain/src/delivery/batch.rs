//! A batch is the events of one request to a vendor, and one row of the queue.

use std::{sync::Arc, time::Duration};

use uuid::Uuid;

use super::Event;
use crate::time::Timestamp;

/// What fits in one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BatchLimits {
    pub events: usize,
    pub bytes: usize,
}

impl BatchLimits {
    /// A lone event always fits: only the vendor can say that it is too large.
    pub(super) fn allow(self, events: usize, bytes: usize) -> bool {
        events == 1 || (events <= self.events && bytes <= self.bytes)
    }

    /// Fills batches in order.
    pub fn pack(self, events: impl IntoIterator<Item = Arc<Event>>) -> Vec<Batch> {
        let (mut batches, mut bytes) = (Vec::<Batch>::new(), 0);
        for event in events {
            bytes += event.size();
            match batches.last_mut() {
                Some(batch) if self.allow(batch.events.len() + 1, bytes) => {
                    batch.events.push(event)
                }
                _ => {
                    bytes = event.size();
                    batches.push(Batch { events: vec![event], ..Batch::default() });
                }
            }
        }
        batches
    }
}

/// What has happened to a batch so far. The halves of a split one inherit it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct History {
    /// When its oldest event was first stored. None until it is.
    pub waiting_since: Option<Timestamp>,
    /// Requests made with these events.
    pub attempts: u32,
    /// Failures since the last split, of a kind that the events could have caused.
    pub tries: u32,
    /// Failures that came while the destination's other requests passed.
    pub strikes: u32,
    pub was_split: bool,
    pub may_have_applied: bool,
    /// The first failure that the events could have caused.
    pub failing_since: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batch {
    pub events: Vec<Arc<Event>>,
    pub history: History,
    /// How long after it is stored it becomes due.
    pub delay: Duration,
}

impl Batch {
    pub fn bytes(&self) -> usize {
        self.events.iter().map(|event| event.size()).sum()
    }

    pub(super) fn halves(mut self) -> [Self; 2] {
        self.history = History { tries: 0, was_split: true, ..self.history };
        let second = Self { events: self.events.split_off(self.events.len() / 2), ..self };
        [self, second]
    }
}

/// A due row, before its events are read.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub id: Uuid,
    pub events: usize,
    pub bytes: usize,
    pub history: History,
    /// Its last holder neither settled nor renewed it, and may have sent it.
    pub lease_expired: bool,
}

impl Candidate {
    fn can_merge(&self) -> bool {
        !self.history.was_split
            && self.history.tries == 0
            && !self.history.may_have_applied
            && !self.lease_expired
    }
}

/// One or more leased rows that go out as one request.
#[derive(Debug, Clone, PartialEq)]
pub struct Parcel {
    pub token: Uuid,
    pub rows: Vec<Uuid>,
    pub batch: Batch,
    pub lease_expired: bool,
}

impl Parcel {
    /// `rows` is one group of [`Demand::group`].
    pub fn new(token: Uuid, rows: &[Candidate], events: Vec<Arc<Event>>) -> Self {
        let lease_expired = rows.iter().any(|row| row.lease_expired);
        let mut history = rows
            .iter()
            .map(|row| row.history)
            .max_by_key(|history| history.attempts)
            .unwrap_or_default();
        history.waiting_since = rows.iter().filter_map(|row| row.history.waiting_since).min();
        history.may_have_applied |= lease_expired;
        history.attempts += u32::from(lease_expired);
        let batch = Batch { events, history, delay: Duration::ZERO };
        Self { token, rows: rows.iter().map(|row| row.id).collect(), batch, lease_expired }
    }
}

/// What a courier wants to lease.
#[derive(Debug, Clone, PartialEq)]
pub struct Demand {
    pub destination: String,
    pub limits: BatchLimits,
    pub requests: usize,
    /// The first row is leased even if it is larger.
    pub bytes: usize,
    /// How many due rows to look at.
    pub rows: usize,
    /// Takes the latest events first, in place of the rows that have been due the longest.
    pub newest_first: bool,
    pub lease: Duration,
}

impl Demand {
    /// Picks the rows to lease, a group to a request. Rows that are far from full share one.
    pub fn group(&self, due: Vec<Candidate>) -> Vec<Vec<Candidate>> {
        let mut groups: Vec<Vec<Candidate>> = Vec::new();
        // The group that is being filled, with its events and bytes so far.
        let mut open: Option<(usize, usize, usize)> = None;
        let mut total_bytes = 0;
        for row in due {
            total_bytes += row.bytes;
            if total_bytes > self.bytes && !groups.is_empty() {
                break;
            }
            let merged =
                open.map(|(group, events, bytes)| (group, events + row.events, bytes + row.bytes));
            match merged
                .filter(|(_, events, bytes)| row.can_merge() && self.limits.allow(*events, *bytes))
            {
                Some((group, ..)) => {
                    groups[group].push(row);
                    open = merged;
                }
                None if groups.len() == self.requests => break,
                None => {
                    if row.can_merge() {
                        open = Some((groups.len(), row.events, row.bytes));
                    }
                    groups.push(vec![row]);
                }
            }
        }
        groups
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::delivery::{Properties, fixtures::event};

    const LIMITS: BatchLimits = BatchLimits { events: 10, bytes: 4_000 };

    fn sized_events(sizes: &[usize]) -> Vec<Arc<Event>> {
        let sized = |(number, size): (usize, &usize)| {
            let properties =
                Properties::parse(&format!(r#"{{"a":"{}"}}"#, "x".repeat(*size))).unwrap();
            Arc::new(Event { properties, ..event(&number.to_string()) })
        };
        sizes.iter().enumerate().map(sized).collect()
    }

    fn demand(requests: usize) -> Demand {
        let (destination, lease) = ("braze".into(), Duration::ZERO);
        Demand {
            destination,
            limits: LIMITS,
            requests,
            bytes: 1 << 20,
            rows: 100,
            newest_first: false,
            lease,
        }
    }

    fn row(events: usize, was_split: bool) -> Candidate {
        let history = History { was_split, ..History::default() };
        Candidate { id: Uuid::new_v4(), events, bytes: events * 200, history, lease_expired: false }
    }

    #[test]
    fn small_rows_share_a_request_and_split_ones_do_not() {
        let groups = demand(3).group(vec![
            row(4, false),
            row(1, true),
            row(6, false),
            row(1, false),
            row(10, false),
        ]);
        let sizes: Vec<Vec<_>> =
            groups.iter().map(|group| group.iter().map(|row| row.events).collect()).collect();
        assert_eq!(sizes, [vec![4, 6], vec![1], vec![1]]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn packing_keeps_every_event_once_in_full_batches(sizes in prop::collection::vec(prop_oneof![9 => 0..300_usize, 1 => 0..6_000_usize], 0..60)) {
            let events = sized_events(&sizes);
            let batches = LIMITS.pack(events.clone());
            prop_assert_eq!(batches.iter().flat_map(|batch| batch.events.clone()).collect::<Vec<_>>(), events);
            prop_assert!(batches.iter().all(|batch| LIMITS.allow(batch.events.len(), batch.bytes())));
            for pair in batches.windows(2) {
                prop_assert!(!LIMITS.allow(pair[0].events.len() + 1, pair[0].bytes() + pair[1].events[0].size()));
            }
        }

        #[test]
        fn splitting_keeps_every_event_once(count in 2..200_usize) {
            let events = sized_events(&vec![0; count]);
            let [first, second] = Batch { events: events.clone(), ..Batch::default() }.halves();
            prop_assert!(!first.events.is_empty() && !second.events.is_empty());
            prop_assert_eq!([first.events, second.events].concat(), events);
        }

        #[test]
        fn grouping_takes_the_first_rows_once_and_within_the_limits(
            rows in prop::collection::vec((1..=10_usize, any::<bool>()), 1..60), requests in 1..20_usize,
        ) {
            let due: Vec<_> = rows.into_iter().map(|(events, was_split)| row(events, was_split)).collect();
            let groups = demand(requests).group(due.clone());
            prop_assert!((1..=requests).contains(&groups.len()));
            for group in &groups {
                prop_assert!(group.iter().map(|row| row.events).sum::<usize>() <= LIMITS.events);
                prop_assert!(group.len() == 1 || group.iter().all(|row| !row.history.was_split));
            }
            let mut taken: Vec<_> = groups.concat().iter().map(|row| row.id).collect();
            let mut first: Vec<_> = due[..taken.len()].iter().map(|row| row.id).collect();
            taken.sort();
            first.sort();
            prop_assert_eq!(taken, first);
        }
    }
}
