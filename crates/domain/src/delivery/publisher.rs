//! The only way to publish. A [`Publication`] is an argument of a commit: storage writes it in the
//! transaction, and listeners hear of it only once that has committed.

use std::sync::Arc;

use metrics::counter;
use serde::Serialize;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::{
    Event, Fingerprint, Guarantee, NewEvent, SeenId, Subscription, Trace,
    listener::{Inbox, Seat},
    ports::Outbox,
    seen::{Novelty, SeenIds},
};
use crate::{Actor, Error, Invalid, Result, Role, time};

#[derive(Clone)]
pub struct Publisher {
    outbox: Arc<dyn Outbox>,
    inboxes: Arc<[Inbox]>,
    commits: TaskTracker,
}

/// Events that are published if their transaction commits, and leave no trace if it does not.
pub struct Publication {
    events: Vec<(Arc<Event>, Vec<Seat>)>,
    has_listeners: bool,
    pub seen: Vec<SeenId>,
}

/// A row to write to the outbox.
pub struct OutboxEntry<'a> {
    pub event: &'a Event,
    /// The destinations that get it from memory. The worker serves all other subscribers.
    pub served: Vec<&'a str>,
}

/// Another service's events, checked, and not yet compared with the ids seen before.
pub struct Submission {
    publisher: Publisher,
    events: Vec<(Arc<Event>, Option<Fingerprint>)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Accepted {
    /// Each event's id, in the request's order.
    pub ids: Vec<String>,
    /// How many had been published before, and were not published again.
    pub repeated: usize,
}

impl Publisher {
    pub const MAX_EVENTS: usize = 1_000;

    /// One that leaves every destination to the worker.
    pub fn new(outbox: Arc<dyn Outbox>) -> Self {
        Self::with_inboxes(outbox, Vec::new(), TaskTracker::new())
    }

    pub(super) fn with_inboxes(
        outbox: Arc<dyn Outbox>,
        inboxes: Vec<Inbox>,
        commits: TaskTracker,
    ) -> Self {
        Self { outbox, inboxes: inboxes.into(), commits }
    }

    /// Stores all of another service's events, or none.
    pub async fn submit(
        &self,
        actor: &Actor,
        events: Vec<NewEvent>,
        trace: &Trace,
    ) -> Result<Accepted> {
        actor.require(Role::Publisher)?;
        if !(1..=Self::MAX_EVENTS).contains(&events.len()) {
            return Err(Invalid::new(
                "events",
                format!("must have from 1 to {} events", Self::MAX_EVENTS),
            )
            .into());
        }
        let now = time::now();
        let check = |(index, new): (usize, NewEvent)| {
            let (is_chosen, time_was_given) = (new.id.is_some(), new.occurred_at.is_some());
            let event = new.complete(now, trace.clone()).check();
            let event =
                event.map_err(|refused| refused.1.within(format_args!("events[{index}]")))?;
            let fingerprint = is_chosen.then(|| Fingerprint::of(&event, time_was_given));
            Ok((Arc::new(event), fingerprint))
        };
        let events = events.into_iter().enumerate().map(check).collect::<Result<Vec<_>>>()?;
        let ids: Vec<_> = events.iter().map(|(event, _)| event.id.clone()).collect();

        let (outbox, submission) =
            (self.outbox.clone(), Submission { publisher: self.clone(), events });
        let commit =
            async move { outbox.submit(submission).await.map(|done| (done.events.len(), done)) };
        let published = self.commit(commit).await?;
        Ok(Accepted { repeated: ids.len() - published, ids })
    }

    /// Takes a seat for each event with each listener that wants it.
    pub(crate) fn prepare(&self, events: impl IntoIterator<Item = Arc<Event>>) -> Publication {
        let seated = |event: Arc<Event>| {
            let seats = self.inboxes.iter().filter_map(|inbox| inbox.seat_for(&event)).collect();
            (event, seats)
        };
        Publication {
            events: events.into_iter().map(seated).collect(),
            has_listeners: !self.inboxes.is_empty(),
            seen: Vec::new(),
        }
    }

    /// Awaits a commit and then tells the listeners, even if the caller has gone away by then.
    pub(crate) async fn commit<T: Send + 'static>(
        &self,
        commit: impl Future<Output = Result<(T, Publication)>> + Send + 'static,
    ) -> Result<T> {
        let announce = async {
            let (output, publication) = commit.await?;
            counter!("greenroom_events_published_total").increment(publication.events.len() as u64);
            for (event, seats) in publication.events {
                seats.into_iter().for_each(|seat| seat.take(&event));
            }
            Ok(output)
        };
        if self.inboxes.is_empty() {
            return announce.await;
        }
        self.commits
            .spawn(announce.in_current_span())
            .await
            .map_err(|panic| Error::Unexpected(panic.to_string()))?
    }
}

impl Publication {
    /// Whether [`Self::entries`] needs the recorded subscriptions. Without listeners it does not.
    pub fn needs_subscriptions(&self) -> bool {
        self.has_listeners
    }

    /// The rows to write. An event needs none if memory serves all its subscribers.
    pub fn entries(&self, subscriptions: &[Subscription]) -> Vec<OutboxEntry<'_>> {
        let stores_nothing = subscriptions.iter().all(|to| to.guarantee == Guarantee::BestEffort);
        let needs_row = |OutboxEntry { event, served }: &OutboxEntry| {
            let mut subscribers =
                subscriptions.iter().filter(|to| to.patterns.matches(&event.kind)).peekable();
            if subscribers.peek().is_none() {
                // The worker keeps it as a dead letter, where anything is kept at all.
                return served.is_empty() && !stores_nothing;
            }
            subscribers.any(|to| !served.contains(&&*to.name))
        };
        self.events
            .iter()
            .map(|(event, seats)| OutboxEntry {
                event,
                served: seats.iter().map(Seat::destination).collect(),
            })
            .filter(|entry| !self.has_listeners || needs_row(entry))
            .collect()
    }
}

impl Submission {
    /// The ids to look up among those seen before.
    pub fn chosen_ids(&self) -> impl Iterator<Item = &str> {
        self.events
            .iter()
            .filter(|(_, fingerprint)| fingerprint.is_some())
            .map(|(event, _)| &*event.id)
    }

    /// Leaves out the events that were published before.
    pub fn admit(&self, seen_before: Vec<SeenId>) -> Result<Publication> {
        let mut seen = SeenIds::new(seen_before);
        let mut new = Vec::with_capacity(self.events.len());
        for (index, (event, fingerprint)) in self.events.iter().enumerate() {
            match seen.admit(&event.id, *fingerprint) {
                Novelty::New => new.push(event.clone()),
                Novelty::Repeat => {}
                Novelty::Conflict => {
                    return Err(Error::Conflict(format!(
                        "events[{index}].id {:?} is the id of another event",
                        event.id
                    )));
                }
            }
        }
        Ok(Publication { seen: seen.added, ..self.publisher.prepare(new) })
    }
}
