use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::{Claim, Lines, ports::Outbox};
use crate::{Result, outage::repeat};

/// Moves events from the outbox to their subscribers' queues.
pub struct Router {
    outbox: Arc<dyn Outbox>,
    lines: Lines,
    max_rows: AtomicUsize,
    empty_polls: AtomicUsize,
}

/// Bounds both the wait of a new event and the cost of an idle worker.
const IDLE_POLL: Duration = Duration::from_millis(140);
/// For the first second after an event, when another is likely.
const ALERT_POLL: Duration = Duration::from_millis(50);
const ALERT_POLLS: usize = 20;
/// Under steady traffic, a moment's wait gathers fuller batches.
const BUSY_POLL: Duration = Duration::from_millis(25);
/// A claim this large suggests that more is waiting.
const BACKLOG_ROWS: usize = 100;
const BACKLOG_BYTES: usize = Claim::MAX_BYTES / 2;

impl Router {
    pub fn new(outbox: Arc<dyn Outbox>, lines: Lines) -> Self {
        Self { outbox, lines, max_rows: Claim::MAX_ROWS.into(), empty_polls: 0.into() }
    }

    pub async fn run(self, stop: &CancellationToken) {
        repeat("routing", stop, || self.route()).await;
    }

    /// Routes one claim, and says how long to wait before the next.
    async fn route(&self) -> Result<Duration> {
        let routed = self.outbox.route(self.max_rows.load(Relaxed)).await?;
        let is_backlog = routed.rows >= BACKLOG_ROWS || routed.bytes >= BACKLOG_BYTES;
        // Large events fill a claim's bytes early. Locking and measuring many more would be waste.
        let max_rows =
            if is_backlog { (routed.rows + 1).next_power_of_two() } else { Claim::MAX_ROWS };
        self.max_rows.store(max_rows.min(Claim::MAX_ROWS), Relaxed);
        for outcome in &routed.outcomes {
            outcome.announce();
            outcome.destination.iter().for_each(|name| self.lines.stir(name));
        }
        if routed.rows > 0 {
            self.empty_polls.store(0, Relaxed);
        }
        Ok(match routed.rows {
            0 if self.empty_polls.fetch_add(1, Relaxed) < ALERT_POLLS => ALERT_POLL,
            0 => IDLE_POLL,
            _ if is_backlog => Duration::ZERO,
            _ => BUSY_POLL,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use tokio::time::Instant;

    use super::*;
    use crate::delivery::{
        NewEvent, OutboxRow, Routed,
        ports::{MockOutbox, MockRegistry},
    };

    async fn router(outbox: MockOutbox) -> Router {
        let mut registry = MockRegistry::new();
        registry.expect_standings().returning(|| Ok(Vec::new()));
        let lines = Lines::open(Vec::new(), Arc::new(registry)).await.unwrap();
        Router::new(Arc::new(outbox), lines)
    }

    #[tokio::test(start_paused = true)]
    async fn polling_slows_after_a_quiet_second_and_quickens_with_the_next_event() {
        let mut outbox = MockOutbox::new();
        let (stop, polls) = (CancellationToken::new(), Arc::new(Mutex::new(Vec::new())));
        let (stopper, noted) = (stop.clone(), polls.clone());
        outbox.expect_route().returning(move |_| {
            let mut polls = noted.lock().unwrap();
            polls.push(Instant::now());
            if polls.len() == 25 {
                stopper.cancel();
            }
            Ok(Routed { rows: usize::from(polls.len() == 23), ..Routed::default() })
        });
        router(outbox).await.run(&stop).await;

        let polls = polls.lock().unwrap();
        let waits = Vec::from_iter(polls.windows(2).map(|pair| (pair[1] - pair[0]).as_millis()));
        assert_eq!(waits, [&[50; 20][..], &[140, 140, 25, 50]].concat());
    }

    #[tokio::test]
    async fn a_claim_that_a_few_large_events_fill_is_followed_at_once_by_one_of_their_size() {
        let mut outbox = MockOutbox::new();
        outbox.expect_route().returning(|_| {
            let mut claim = Claim::default();
            let event = NewEvent { properties: Some(" ".repeat(32_000)), ..NewEvent::default() };
            let row = OutboxRow { event, ..OutboxRow::default() };
            (0..Claim::MAX_BYTES / 32_000).for_each(|_| claim.add(row.clone()));
            Ok(claim.route(&[], Vec::new()))
        });
        let router = router(outbox).await;
        assert_eq!(router.route().await, Ok(Duration::ZERO));
        assert_eq!(router.max_rows.into_inner(), 128);
    }
}
