//! A listener's bounded queue. Room is taken before the commit and used after it.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::attempts::{Loss, report_loss};
use crate::delivery::{
    Event, Guarantee,
    line::{Gate, Line},
};

#[derive(Clone)]
pub struct Inbox {
    line: Arc<Line>,
    room: Arc<Semaphore>,
    sender: mpsc::UnboundedSender<Queued>,
}

pub struct Queued {
    pub event: Arc<Event>,
    _room: OwnedSemaphorePermit,
}

/// A listener's promise to deal with an event if it commits. Dropping it withdraws the promise.
pub struct Seat {
    inbox: Inbox,
    room: Result<OwnedSemaphorePermit, Loss>,
}

impl Inbox {
    pub fn new(line: Arc<Line>) -> (Self, mpsc::UnboundedReceiver<Queued>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(line.destination.queue_size));
        (Self { line, room, sender }, receiver)
    }

    /// None leaves the event to the outbox. That is how `retry_queue` stores what it has no room
    /// for: in the change's own transaction, at no extra wait.
    pub fn seat_for(&self, event: &Event) -> Option<Seat> {
        let subscription = &self.line.destination.subscription;
        if !subscription.patterns.matches(&event.kind) {
            return None;
        }
        let room = match self.line.gate() {
            Gate::Paused => Err(Loss::Paused),
            _ if self.sender.is_closed() => Err(Loss::Shutdown),
            _ => self.room.clone().try_acquire_owned().map_err(|_| Loss::QueueFull),
        };
        (room.is_ok() || subscription.guarantee == Guarantee::BestEffort)
            .then(|| Seat { inbox: self.clone(), room })
    }
}

impl Seat {
    pub fn destination(&self) -> &str {
        self.inbox.line.name()
    }

    /// The event has committed.
    pub fn take(self, event: &Arc<Event>) {
        let send = |room| {
            self.inbox
                .sender
                .send(Queued { event: event.clone(), _room: room })
                .map_err(|_| Loss::Shutdown)
        };
        if let Err(loss) = self.room.and_then(send) {
            report_loss(&self.inbox.line, &(&**event).into(), loss, loss.as_str());
        }
    }
}
