//! A fresh database, the receivers, and the checks that make a run count.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use greenroom_stand_ins::{Braze, Keep, Mixpanel, Webhook};
use greenroom_tests::{
    Deployment, TestDatabase, braze_settings, mixpanel_settings, webhook_settings,
};
use tokio::time::sleep;

/// A run in which nothing moves for this long has lost something.
const STALL: Duration = Duration::from_secs(90);
const GLANCE: Duration = Duration::from_millis(2);

#[derive(Debug, Clone, Copy)]
pub enum Receiver {
    Braze,
    Mixpanel,
    Webhook,
}

pub const VENDORS: &[Receiver] = &[Receiver::Braze, Receiver::Mixpanel];

pub struct Rig {
    pub deployment: Deployment,
    pub braze: Braze,
    pub mixpanel: Mixpanel,
    webhook: Webhook,
}

impl Rig {
    pub async fn new(server: &str) -> Result<Self> {
        let rig = Self {
            deployment: Deployment::on(TestDatabase::empty_on(server).await.migrated().await),
            braze: Braze::start(0).await?,
            mixpanel: Mixpanel::start(0).await?,
            webhook: Webhook::start(0).await?,
        };
        rig.braze.keep(Keep::Counts);
        rig.mixpanel.keep(Keep::Counts);
        rig.webhook.keep(Keep::Counts);
        Ok(rig)
    }

    pub fn database(&self) -> &TestDatabase {
        &self.deployment.database
    }

    /// The defaults, with rate limits off, and `more` lines for each destination.
    pub fn settings(&self, receivers: &[Receiver], more: &str) -> String {
        let more = format!("rate_limit = 0\n{more}");
        let table = |receiver: &Receiver| match receiver {
            Receiver::Braze => braze_settings(&self.braze, &more),
            Receiver::Mixpanel => mixpanel_settings(&self.mixpanel, &more),
            Receiver::Webhook => webhook_settings("webhook", &self.webhook, &more),
        };
        receivers.iter().map(table).collect()
    }

    /// How many different events it has accepted, and how many copies.
    pub fn counts(&self, receiver: Receiver) -> (usize, usize) {
        match receiver {
            Receiver::Braze => (self.braze.unique_count(), self.braze.event_count()),
            Receiver::Mixpanel => (self.mixpanel.unique_count(), self.mixpanel.event_count()),
            Receiver::Webhook => (self.webhook.unique_count(), self.webhook.event_count()),
        }
    }

    /// Waits until each has so many events, and fails unless each came once.
    pub async fn arrived(&self, receivers: &[Receiver], events: usize) -> Result<()> {
        for &receiver in receivers {
            let (mut seen, mut moved) = (0, Instant::now());
            while seen < events {
                sleep(GLANCE).await;
                let (now_seen, _) = self.counts(receiver);
                if now_seen > seen {
                    (seen, moved) = (now_seen, Instant::now());
                }
                ensure!(moved.elapsed() < STALL, "{receiver:?} got {seen} of {events} events");
            }
            let (different, copies) = self.counts(receiver);
            ensure!(
                (different, copies) == (events, events),
                "{receiver:?} got {copies} copies of {different} events, and {events} were published"
            );
        }
        Ok(())
    }

    /// As [`Self::arrived`], and until nothing is left that could be sent again. Returns when the
    /// last look began, since a look at tables that were just emptied can be slow.
    pub async fn settled(&self, receivers: &[Receiver], events: usize) -> Result<Instant> {
        self.arrived(receivers, events).await?;
        let arrived = Instant::now();
        let mut looked = arrived;
        while !self.database().is_drained().await {
            ensure!(arrived.elapsed() < STALL, "events stay stored after they have arrived");
            sleep(GLANCE).await;
            looked = Instant::now();
        }
        self.arrived(receivers, events).await?;
        Ok(looked)
    }

    /// `rows` is a table, with a WHERE clause if wanted.
    pub async fn expect_rows(&self, rows: &str, expected: usize) -> Result<()> {
        let found = self.database().count(rows).await;
        ensure!(found == expected as i64, "{rows} has {found} rows, and should have {expected}");
        Ok(())
    }
}
