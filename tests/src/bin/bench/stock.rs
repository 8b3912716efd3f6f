//! A database that several scenarios share. Each part is filled by the first that asks for it.

use std::time::Duration;

use anyhow::Result;
use greenroom_stand_ins::Fault;
use greenroom_tests::eventually_within;
use tokio::{sync::OnceCell, time::sleep};

use crate::{
    fill,
    rig::{Receiver, Rig},
    scenarios::sync::{Catalog, Synced},
    usage,
};

/// Of the two vendors, only Braze subscribes to it.
const BRAZE_ONLY: &str = "clip.updated";

pub struct Stock {
    pub rig: Rig,
    pub rows: usize,
    catalog: OnceCell<Synced>,
    backlog: OnceCell<f64>,
}

impl Stock {
    pub fn new(rig: Rig, rows: usize) -> Self {
        Self { rig, rows, catalog: OnceCell::new(), backlog: OnceCell::new() }
    }

    pub fn settings(&self) -> String {
        self.rig.settings(&[Receiver::Braze], "")
            + &self.rig.settings(&[Receiver::Mixpanel], &format!("events = ['{}']", fill::EVENT))
    }

    /// Fills the catalog by a sync, and returns how that went.
    pub async fn catalog(&self) -> Result<&Synced> {
        let sync = async || Catalog::of(self.rows).await?.sync(&self.rig, "created").await;
        self.catalog.get_or_try_init(sync).await
    }

    /// Takes Braze down, and has a worker queue events for it. Returns that worker's peak memory.
    pub async fn backlog(&self) -> Result<f64> {
        let queue = async || {
            self.rig.braze.fail(Fault::Down);
            fill::events(&self.rig, BRAZE_ONLY, self.rows).await?;
            let worker = self.rig.deployment.worker(&self.settings()).await;
            eventually_within(Duration::from_secs(600), "the backlog is queued", async || {
                sleep(Duration::from_millis(200)).await;
                self.queued_for_braze().await == self.rows
            })
            .await;
            let peak = usage::peak_megabytes(worker.id());
            worker.stop().await;
            peak
        };
        self.backlog.get_or_try_init(queue).await.copied()
    }

    pub async fn queued_for_braze(&self) -> usize {
        let sum = "SELECT CAST(COALESCE(SUM(events), 0) AS SIGNED) FROM outbox_batches
                   WHERE destination = 'braze'";
        self.rig.database().number(sum).await as usize
    }
}
