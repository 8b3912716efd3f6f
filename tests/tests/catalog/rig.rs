//! The use cases on a real database and real clients, in the test's own process.

use std::{sync::Arc, time::Duration};

use greenroom_adapters::{
    db::{Database, DatabaseConfig},
    settings::{Layers, Settings, SettingsError},
    wiring::Ports,
};
use greenroom_domain::{
    Actor, PageRequest, Role,
    catalog::{
        Catalog, Details, Item, ItemFilter, ItemId, ItemKey, ItemType, Source,
        sync::{
            Chunk, Counts, FailedRecord, NewRun, OnExisting, RunId, RunStatus, RunStore, SyncRun,
            SyncRuns, SyncStore, Trigger, Turn,
        },
    },
};
use greenroom_tests::TestDatabase;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub const LEASE: Duration = Duration::from_secs(30);

pub struct Rig {
    pub database: TestDatabase,
    pub db: Arc<Database>,
    pub catalog: Catalog,
    pub runs: SyncRuns,
}

pub fn admin() -> Actor {
    Actor::new("ops", Role::Admin)
}

/// Reads each value as the environment would give it, and takes null as unset.
pub fn settings(tables: Value) -> Result<Settings, SettingsError> {
    fn set(layers: &mut Layers, key: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::String(text) => layers.set(&key[1..], text),
            Value::Object(table) => {
                table.iter().for_each(|(name, value)| set(layers, &format!("{key}.{name}"), value))
            }
            number => layers.set(&key[1..], &number.to_string()),
        }
    }
    let mut layers = Layers::default();
    set(&mut layers, "", &tables);
    layers.check()
}

fn filter(fields: &Value) -> ItemFilter {
    let text = |name: &str| fields[name].as_str().map(String::from);
    let [external_id, tag, q, from, to] = ["external_id", "tag", "q", "from", "to"].map(text);
    let source = text("source").map(|name| name.parse().unwrap());
    let item_type = text("type").map(|name| name.parse().unwrap());
    ItemFilter { source, item_type, external_id, tag, q, from, to }
}

pub fn id_of(item: &Item) -> ItemId {
    item.id.parse().unwrap()
}

/// `base` with the members of `more` over its own.
pub fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Fetched, created, existing, skipped, filtered and failed.
pub fn counts(run: &SyncRun) -> [u64; 6] {
    let Counts { fetched, created, existing, skipped, filtered, failed } = run.counts;
    [fetched, created, existing, skipped, filtered, failed]
}

pub fn title(item_type: ItemType, id: &str, title: &str) -> (ItemKey, Details) {
    let source = if item_type == ItemType::Sport { Source::SportsDb } else { Source::Tmdb };
    let details = Details {
        title: title.into(),
        description: format!("About {title}"),
        tags: vec!["Drama".into()],
        ..Details::default()
    };
    (ItemKey { source, item_type, external_id: id.into() }, details)
}

pub fn chunk(items: impl IntoIterator<Item = (ItemKey, Details)>) -> Chunk {
    Chunk { items: items.into_iter().collect(), ..Chunk::new(Source::Tmdb, OnExisting::Touch) }
}

impl Rig {
    pub async fn new() -> Self {
        Self::on(TestDatabase::new().await, |_| {})
    }

    pub fn on(database: TestDatabase, adjust: impl FnOnce(&mut DatabaseConfig)) -> Self {
        let mut config = database.config();
        adjust(&mut config);
        let db = Arc::new(Database::open(&config));
        let (catalog, runs) = (Catalog::new(db.clone()), SyncRuns::new(db.clone(), LEASE));
        Self { database, db, catalog, runs }
    }

    pub async fn sync(&self, sources: Value) -> SyncRun {
        let settings = settings(json!({"sources": sources, "sync": {"retry": {"delay": "5ms"}}}));
        let (ports, stop) = (Ports::new(&settings.unwrap(), &self.db), CancellationToken::new());
        ports.syncer().sync(&admin(), None, &stop, Default::default()).await.unwrap().run
    }

    pub async fn running(&self) -> RunId {
        let run = NewRun { status: RunStatus::Running, ..NewRun::queued(Trigger::Command) };
        assert!(self.db.open_run(&run).await.unwrap());
        run.id
    }

    pub async fn store(&self, run: RunId, chunk: Chunk) -> Counts {
        self.db.store_chunk(run, chunk, Turn::first()).await.unwrap().unwrap()
    }

    pub async fn run(&self, id: RunId) -> SyncRun {
        self.runs.get(&admin(), id).await.unwrap()
    }

    pub async fn failures(&self, id: RunId) -> Vec<FailedRecord> {
        let page = PageRequest::first(500);
        self.runs.failures(&admin(), id, None, page).await.unwrap().items
    }

    /// Every item that passes the filter, read in pages of `limit`.
    pub async fn paged(&self, fields: Value, limit: usize) -> Vec<Item> {
        let (mut items, mut cursor) = (Vec::new(), None::<String>);
        loop {
            let request = PageRequest::parse(Some(limit), cursor.as_deref()).unwrap();
            let page = self.catalog.list(filter(&fields), request).await.unwrap();
            items.extend(page.items);
            cursor = page.next_cursor;
            if cursor.is_none() {
                return items;
            }
        }
    }

    pub async fn items(&self) -> Vec<Item> {
        self.paged(json!({}), 500).await
    }

    /// The one item with this external id.
    pub async fn item(&self, external_id: &str) -> Item {
        let found = self.paged(json!({"external_id": external_id}), 9).await;
        <[Item; 1]>::try_from(found).map(|[item]| item).unwrap()
    }
}
