//! Creations that arrive while the database is busy share a transaction, and so its round trips
//! and its flush to disk. Each is still decided by itself, and answered only after the commit.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures::FutureExt;
use greenroom_domain::{
    Error, Result,
    studio::{Change, Decide, Locked},
};
use tokio::sync::{Semaphore, oneshot};
use uuid::Uuid;

use super::{contents, insert};
use crate::db::{
    Database, DbResult, Sql, delivery::write_publications, dialect::Lock, transaction::Txn,
};

/// Transactions at once, before creations start to gather.
const LANES: usize = 2;
/// After this, a creation goes without a lane: a stalled transaction holds up no other.
const LANE_WAIT: Duration = Duration::from_millis(50);
const MAX_GROUP: usize = 32;

pub struct Creations {
    waiting: Mutex<Vec<(Creation, oneshot::Sender<Answer>)>>,
    lanes: Semaphore,
}

struct Creation {
    parent: Option<Uuid>,
    decide: Decide,
}

/// None where the creation was not committed, and needs a transaction of its own.
type Answer = Option<Result<Change>>;

impl Default for Creations {
    fn default() -> Self {
        Self { waiting: Mutex::default(), lanes: Semaphore::new(LANES) }
    }
}

impl Database {
    pub(super) async fn create_in_group(&self, parent: Option<Uuid>, decide: Decide) -> Answer {
        let (reply, answer) = oneshot::channel();
        self.creations
            .waiting
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((Creation { parent, decide }, reply));
        // One task for each creation, so none is left waiting. Most find that another took it.
        tokio::spawn(self.clone().commit_next_group());
        answer
            .await
            .unwrap_or_else(|_| Some(Err(Error::Unexpected("a commit was abandoned".into()))))
    }

    async fn commit_next_group(self) {
        let _lane = tokio::time::timeout(LANE_WAIT, self.creations.lanes.acquire()).await;
        let (group, replies): (Vec<_>, Vec<_>) = {
            let mut waiting = self.creations.waiting.lock().unwrap_or_else(PoisonError::into_inner);
            let count = waiting.len().min(MAX_GROUP);
            waiting.drain(..count).unzip()
        };
        if group.is_empty() {
            return;
        }
        let answers =
            match self.transaction(group, |txn, group| commit_group(txn, group).boxed()).await {
                Ok(answers) => answers,
                // It was rolled back, perhaps because of one row, which must not fail the others.
                Err(Error::Unexpected(_)) => replies.iter().map(|_| None).collect(),
                Err(error) => replies.iter().map(|_| Some(Err(error.clone()))).collect(),
            };
        for (reply, answer) in replies.into_iter().zip(answers) {
            let _ = reply.send(answer);
        }
    }
}

async fn commit_group(txn: &Txn, group: &[Creation]) -> DbResult<Vec<Answer>> {
    // A parent that is being edited or deleted is skipped, so that only its own children wait.
    let select = format!("SELECT * FROM {} WHERE id IN", txn.dialect().by_key("contents"));
    let ids = group.iter().filter_map(|creation| creation.parent).map(Into::into).collect();
    let parents =
        contents(txn.rows_in(&select, ids, txn.dialect().lock(Lock::ShareOrSkip)).await?)?;
    let parents: HashMap<_, _> = parents.into_iter().map(|parent| (parent.id, parent)).collect();

    let decide = |creation: &Creation| {
        let parent = match creation.parent {
            Some(id) => Some(parents.get(&id)?.clone()),
            None => None,
        };
        Some((creation.decide)(Locked { parent, ..Locked::default() }))
    };
    let answers: Vec<Answer> = group.iter().map(decide).collect();
    let changes: Vec<&Change> = answers.iter().flatten().flatten().collect();
    if !changes.is_empty() {
        insert(txn, &changes).await?;
        write_publications(txn, &Vec::from_iter(changes.iter().map(|change| &change.events)))
            .await?;
    }
    Ok(answers)
}
