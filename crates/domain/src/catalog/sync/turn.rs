//! One chunk writes its items while the one before it commits, and still they commit in order.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

/// A chunk's place among those of its run.
#[derive(Debug)]
pub struct Turn {
    number: u64,
    stored: watch::Receiver<u64>,
    writing: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Turn {
    /// For a chunk that follows none.
    pub fn first() -> Self {
        Self { number: 0, stored: watch::channel(0).1, writing: Mutex::default() }
    }

    /// To be called once the chunk's items are written, which lets the next chunk start on its own.
    /// So no chunk waits for a row that a later one holds. False if an earlier one was not stored.
    pub async fn to_commit(&self) -> bool {
        self.writing.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.stored.clone().wait_for(|stored| *stored == self.number).await.is_ok()
    }
}

/// Gives one run's chunks their turns. Dropping it turns away those that still wait.
pub(super) struct Turns {
    stored: watch::Sender<u64>,
    writer: Arc<Semaphore>,
}

impl Turns {
    /// One chunk that commits, and one that writes.
    pub const AT_ONCE: usize = 2;

    pub fn new() -> Self {
        Self { stored: watch::Sender::new(0), writer: Arc::new(Semaphore::new(1)) }
    }

    /// Waits until the chunk before has written its items.
    pub async fn to_write(&self, number: usize) -> Turn {
        let writing = Mutex::new(self.writer.clone().acquire_owned().await.ok());
        Turn { number: number as u64, stored: self.stored.subscribe(), writing }
    }

    pub fn note_stored(&self) {
        self.stored.send_modify(|stored| *stored += 1);
    }
}
