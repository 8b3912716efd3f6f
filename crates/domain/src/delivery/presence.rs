use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Lines, Patterns, ports::Upkeep};
use crate::{
    Result,
    names::named_enum,
    outage::{answered, repeat},
    time::{self, Timestamp},
};

named_enum! {
    "role": pub enum ProcessRole {
        Api = "api",
        Worker = "worker",
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Process {
    pub id: Uuid,
    pub role: ProcessRole,
    /// Its host and process id.
    pub name: String,
    pub version: String,
    /// Those in its settings, with the events that it would give each.
    pub destinations: BTreeMap<String, Patterns>,
    pub started_at: Timestamp,
}

impl Process {
    /// One that has been silent for longer is not listed.
    pub const LIVE_FOR: Duration = Duration::from_secs(15);
}

/// Shows that this process is alive, and does its share of purging old bookkeeping.
pub struct Presence {
    process: Process,
    upkeep: Arc<dyn Upkeep>,
}

const BEAT_EVERY: Duration = Duration::from_secs(5);
const FOLD_EVERY: Duration = Duration::from_secs(10);
const PURGE_EVERY: Duration = Duration::from_secs(30);
/// Between the batches of a long purge, so that it never crowds out real work.
const PURGE_PAUSE: Duration = Duration::from_millis(20);

impl Presence {
    pub async fn announce(
        role: ProcessRole,
        name: String,
        lines: &Lines,
        upkeep: Arc<dyn Upkeep>,
    ) -> Result<Self> {
        let subscriptions = lines.all.iter().map(|line| line.destination.subscription.clone());
        let process = Process {
            id: Uuid::new_v4(),
            role,
            name,
            version: env!("CARGO_PKG_VERSION").into(),
            destinations: subscriptions.map(|to| (to.name, to.patterns)).collect(),
            started_at: time::now(),
        };
        upkeep.beat(&process).await?;
        Ok(Self { process, upkeep })
    }

    pub async fn run(self, stop: &CancellationToken) {
        let upkeep = &self.upkeep;
        tokio::join!(
            repeat("the heartbeat", stop, || async {
                upkeep.beat(&self.process).await.map(|()| BEAT_EVERY)
            }),
            repeat("folding tallies", stop, || async {
                upkeep.fold_tallies().await.map(|()| FOLD_EVERY)
            }),
            repeat("purging old bookkeeping", stop, || async {
                Ok(if upkeep.purge().await? { PURGE_PAUSE } else { PURGE_EVERY })
            }),
        );
        // If this fails, the process drops off the list when it has been silent for long enough.
        let _ = answered(upkeep.leave(self.process.id)).await;
    }
}
