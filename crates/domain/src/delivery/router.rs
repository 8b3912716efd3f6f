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
}

/// Bounds both the wait of a new event and the queries of an idle worker.
const IDLE_POLL: Duration = Duration::from_millis(70);
/// Under steady traffic, a moment's wait gathers fuller batches.
const BUSY_POLL: Duration = Duration::from_millis(25);
/// A claim this large suggests that more is waiting.
const BACKLOG_ROWS: usize = 100;

impl Router {
    pub fn new(outbox: Arc<dyn Outbox>, lines: Lines) -> Self {
        Self { outbox, lines, max_rows: Claim::MAX_ROWS.into() }
    }

    pub async fn run(self, stop: &CancellationToken) {
        repeat("routing", stop, || self.route()).await;
    }

    /// Routes one claim, and says how long to wait before the next.
    async fn route(&self) -> Result<Duration> {
        let routed = self.outbox.route(self.max_rows.load(Relaxed)).await?;
        // Large events fill a claim's bytes early. Locking and measuring many more would be waste.
        let max_rows = if routed.rows < BACKLOG_ROWS {
            Claim::MAX_ROWS
        } else {
            (routed.rows * 2).next_power_of_two()
        };
        self.max_rows.store(max_rows.min(Claim::MAX_ROWS), Relaxed);
        for outcome in &routed.outcomes {
            outcome.announce();
            outcome.destination.iter().for_each(|name| self.lines.stir(name));
        }
        Ok(match routed.rows {
            0 => IDLE_POLL,
            rows if rows < BACKLOG_ROWS => BUSY_POLL,
            _ => Duration::ZERO,
        })
    }
}
