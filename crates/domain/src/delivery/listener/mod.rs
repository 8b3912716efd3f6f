//! `best_effort` and `retry_queue`: sending from the API's memory, after the commit.

mod attempts;
mod inbox;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, mpsc},
    task::JoinSet,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(super) use self::inbox::{Inbox, Seat};
use self::{attempts::Attempts, inbox::Queued};
use super::{
    Batch, Guarantee, Lines, Outcome, Publisher,
    line::Line,
    ports::{Outbox, Queue},
};
use crate::outage::{AFTER_FAILURE, OutageLog};

/// One listener for each destination that is served from memory. None waits for another.
pub struct Listeners {
    lines: Lines,
    listeners: Vec<Listener>,
    commits: TaskTracker,
}

struct Listener {
    line: Arc<Line>,
    queue: Arc<dyn Queue>,
    inbox: mpsc::UnboundedReceiver<Queued>,
}

/// Counts alone are only for the plots, so they wait to be stored together.
const STORE_COUNTS_EVERY: Duration = Duration::from_secs(2);

impl Listeners {
    /// The listeners, and the publisher that feeds them.
    pub fn new(
        lines: &Lines,
        outbox: Arc<dyn Outbox>,
        queue: &Arc<dyn Queue>,
    ) -> (Self, Publisher) {
        let lines =
            lines.only(|destination| destination.subscription.guarantee != Guarantee::Outbox);
        let listener = |line: &Arc<Line>| {
            let (inbox, receiver) = Inbox::new(line.clone());
            (inbox, Listener { line: line.clone(), queue: queue.clone(), inbox: receiver })
        };
        let (inboxes, listeners) = lines.all.iter().map(listener).unzip();
        let commits = TaskTracker::new();
        let publisher = Publisher::with_inboxes(outbox, inboxes, commits.clone());
        (Self { lines, listeners, commits }, publisher)
    }

    /// After `stop`, goes on sending for up to `grace`. What is left then is stored or logged.
    pub async fn run(self, stop: &CancellationToken, grace: Duration) {
        let (closed, give_up) = (CancellationToken::new(), CancellationToken::new());
        let run = |listener: Listener| listener.run(closed.clone(), give_up.clone());
        let listeners: JoinSet<()> = self.listeners.into_iter().map(run).collect();
        let wind_down = async {
            stop.cancelled().await;
            self.commits.close();
            let deadline = tokio::time::Instant::now() + grace;
            let _ = tokio::time::timeout_at(deadline, self.commits.wait()).await;
            closed.cancel();
            tokio::time::sleep_until(deadline).await;
            give_up.cancel();
            std::future::pending().await
        };
        let work = async {
            tokio::select! {
                _ = listeners.join_all() => {}
                () = wind_down => {}
            }
        };
        self.lines.in_step_during(work).await;
    }
}

impl Listener {
    async fn run(mut self, closed: CancellationToken, give_up: CancellationToken) {
        let (finished, outcomes) = mpsc::unbounded_channel();
        let bookkeeper = tokio::spawn(keep_books(
            self.line.clone(),
            self.queue.clone(),
            outcomes,
            give_up.clone(),
        ));
        let slots = Arc::new(Semaphore::new(self.line.destination.concurrency));
        let mut left_over = None;
        // Taking the slot first lets the next batch fill while all slots are busy.
        while let Ok(slot) = slots.clone().acquire_owned().await
            && let Some(queued) = self.next_batch(&mut left_over, &closed).await
        {
            let (line, give_up, finished) = (self.line.clone(), give_up.clone(), finished.clone());
            tokio::spawn(async move {
                let batch = Batch {
                    events: queued.iter().map(|queued| queued.event.clone()).collect(),
                    ..Batch::default()
                };
                let outcome = Attempts::new(&line, &give_up).deliver(batch).await;
                let _ = finished.send((outcome, queued));
                drop(slot);
            });
        }
        drop(finished);
        let _ = bookkeeper.await;
    }

    /// None once the inbox is closed and empty.
    async fn next_batch(
        &mut self,
        left_over: &mut Option<Queued>,
        closed: &CancellationToken,
    ) -> Option<Vec<Queued>> {
        let first = match left_over.take() {
            Some(queued) => queued,
            None => tokio::select! {
                queued = self.inbox.recv() => queued?,
                () = closed.cancelled() => {
                    self.inbox.close();
                    self.inbox.recv().await?
                }
            },
        };
        let (mut bytes, mut batch) = (first.event.size(), vec![first]);
        while let Ok(next) = self.inbox.try_recv() {
            bytes += next.event.size();
            if !self.line.destination.subscription.limits.allow(batch.len() + 1, bytes) {
                *left_over = Some(next);
                break;
            }
            batch.push(next);
        }
        Some(batch)
    }
}

/// Stores outcomes in groups. Their events keep their seats until then, which bounds memory while
/// the database is away.
async fn keep_books(
    line: Arc<Line>,
    queue: Arc<dyn Queue>,
    mut finished: mpsc::UnboundedReceiver<(Outcome, Vec<Queued>)>,
    give_up: CancellationToken,
) {
    let mut log = OutageLog::new("storing events from memory");
    let mut ticks = tokio::time::interval(STORE_COUNTS_EVERY);
    let (mut unstored, mut seats, mut arrived) = (Outcome::at(line.name()), Vec::new(), Vec::new());
    let mut open = true;
    while open || !seats.is_empty() {
        let is_due = tokio::select! {
            count = finished.recv_many(&mut arrived, 1_000), if open => {
                open = count > 0;
                !open
            }
            _ = ticks.tick() => true,
        };
        for (outcome, queued) in arrived.drain(..) {
            if outcome.has_events() {
                seats.push(queued);
            }
            unstored.absorb(outcome);
        }
        if seats.is_empty() && !(is_due && unstored.delivered + unstored.failed > 0) {
            continue;
        }
        if log.note(queue.store(unstored.clone()).await).is_some() {
            unstored.announce();
        } else if !give_up.is_cancelled() {
            give_up.run_until_cancelled(tokio::time::sleep(AFTER_FAILURE)).await;
            continue;
        } else {
            // The database is away and time is up, so there is no sense in trying each group.
            while let Some((outcome, _)) = finished.recv().await {
                unstored.absorb(outcome);
            }
            return attempts::report_unstored(&line, &unstored);
        }
        (unstored, seats) = (Outcome::at(line.name()), Vec::new());
    }
}

impl Outcome {
    fn has_events(&self) -> bool {
        !(self.records.is_empty() && self.dead_letters.is_empty() && self.waiting.is_empty())
    }

    fn absorb(&mut self, other: Self) {
        self.delivered += other.delivered;
        self.failed += other.failed;
        self.records.extend(other.records);
        self.dead_letters.extend(other.dead_letters);
        self.waiting.extend(other.waiting);
    }
}
