//! From settings to ports. The apps run on the ports that they are given, so a test can swap any.

use std::sync::Arc;

use anyhow::bail;
use greenroom_domain::{
    catalog::{
        Catalog, ItemStore,
        sync::{ConfiguredSource, RunStore, SyncConfig, SyncRuns, SyncStore, Syncer},
    },
    delivery::{
        Destination, Lines, Operations, Presence, ProcessRole,
        ports::{DeadLetters, Inspector, Outbox, Queue, Registry, Upkeep},
    },
    studio::StudioStore,
};

use crate::{db::Database, settings::Settings};

#[derive(Clone)]
pub struct Ports {
    pub studio: Arc<dyn StudioStore>,
    pub outbox: Arc<dyn Outbox>,
    pub queue: Arc<dyn Queue>,
    pub registry: Arc<dyn Registry>,
    pub dead_letters: Arc<dyn DeadLetters>,
    pub inspector: Arc<dyn Inspector>,
    pub upkeep: Arc<dyn Upkeep>,
    pub destinations: Vec<Destination>,
    pub items: Arc<dyn ItemStore>,
    pub runs: Arc<dyn RunStore>,
    pub sync_store: Arc<dyn SyncStore>,
    pub sources: Vec<ConfiguredSource>,
    pub sync: SyncConfig,
}

/// Opens the database, and refuses one that is away or whose schema is behind.
pub async fn open_database(settings: &Settings) -> anyhow::Result<Database> {
    let database = Database::open(settings.database()?);
    database.check_connection().await?;
    match database.pending_migrations().await? {
        0 => Ok(database),
        pending => {
            bail!("the schema has {pending} pending migrations: run `greenroom-api migrate`")
        }
    }
}

impl Ports {
    pub fn new(settings: &Settings, database: &Database) -> Self {
        let database = Arc::new(database.clone());
        Self {
            studio: database.clone(),
            outbox: database.clone(),
            queue: database.clone(),
            registry: database.clone(),
            dead_letters: database.clone(),
            inspector: database.clone(),
            upkeep: database.clone(),
            destinations: settings.destinations.clone(),
            items: database.clone(),
            runs: database.clone(),
            sync_store: database,
            sources: settings.sources.clone(),
            sync: settings.sync.clone(),
        }
    }

    pub fn operations(&self) -> Operations {
        let Self { registry, queue, dead_letters, inspector, .. } = self.clone();
        Operations { registry, queue, dead_letters, inspector }
    }

    pub fn catalog(&self) -> Catalog {
        Catalog::new(self.items.clone())
    }

    pub fn sync_runs(&self) -> SyncRuns {
        SyncRuns::new(self.runs.clone(), self.sync.lease)
    }

    pub fn syncer(&self) -> Syncer {
        let Self { runs, sync_store, sources, sync, .. } = self.clone();
        Syncer { runs, store: sync_store, sources, config: sync }
    }

    /// Makes this process and its destinations known to the others.
    pub async fn join(&self, role: ProcessRole) -> anyhow::Result<(Lines, Presence)> {
        let lines = Lines::open(self.destinations.clone(), self.registry.clone()).await?;
        let name =
            format!("{}:{}", gethostname::gethostname().to_string_lossy(), std::process::id());
        let presence = Presence::announce(role, name, &lines, self.upkeep.clone()).await?;
        Ok((lines, presence))
    }
}
