//! A run's chunks overlap, each in its own transaction, and still they commit in order.
//!
//! A chunk begins, claims its items, writes the rest, and commits. It begins only when the one
//! before it is claiming, and claims only after it. So no chunk waits for a connection or a row
//! that a later one holds, which would be a deadlock that the database cannot see.

use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, OwnedMutexGuard, watch};

/// A chunk's place among those of its run.
#[derive(Debug)]
pub struct Turn {
    number: usize,
    beginning: Mutex<Option<OwnedMutexGuard<()>>>,
    claiming: Arc<Mutex<()>>,
    stored: watch::Receiver<usize>,
}

impl Turn {
    /// For a chunk that follows none.
    pub fn first() -> Self {
        let stored = watch::channel(0).1;
        Self { number: 0, beginning: Mutex::default(), claiming: Arc::default(), stored }
    }

    /// To be held while the chunk locks the items that are known, and inserts the keys of the others.
    pub async fn to_claim(&self) -> MutexGuard<'_, ()> {
        let claiming = self.claiming.lock().await;
        self.beginning.lock().await.take();
        claiming
    }

    /// False if an earlier chunk was not stored.
    pub async fn to_commit(&self) -> bool {
        self.stored.clone().wait_for(|stored| *stored == self.number).await.is_ok()
    }
}

/// Gives one run's chunks their turns. Dropping it turns away those that wait to commit.
#[derive(Default)]
pub(super) struct Turns {
    beginning: Arc<Mutex<()>>,
    claiming: Arc<Mutex<()>>,
    stored: watch::Sender<usize>,
}

impl Turns {
    /// One chunk that claims, one that writes and one that commits. They leave half the connections
    /// free: a chunk that is repeated needs another, while later ones hold theirs and wait for it.
    pub fn at_once(connections: usize) -> usize {
        (connections / 2).clamp(1, 3)
    }

    pub async fn to_begin(&self, number: usize) -> Turn {
        let beginning = Mutex::new(Some(self.beginning.clone().lock_owned().await));
        Turn { number, beginning, claiming: self.claiming.clone(), stored: self.stored.subscribe() }
    }

    pub fn note_stored(&self) {
        self.stored.send_modify(|stored| *stored += 1);
    }
}
