//! How far each failure reaches, with storage mocked and the clock paused.

mod runs;
mod scheduler;

use std::{
    ops::Range,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    ports::{MockRunStore, MockSyncStore},
    *,
};
use crate::{
    Error, Failure, FailureKind, Result,
    catalog::{Details, Source, item::tests::details},
};

const LEASE: Duration = Duration::from_secs(30);

#[derive(Clone)]
enum Step {
    Valid(Range<u32>),
    Untitled(Range<u32>),
    /// A request that always fails so.
    Request(FailureKind),
    Wait(Duration),
    Endless,
    Panic,
}

struct Scripted(Source, Vec<Step>);

impl Scripted {
    fn page(&self, ids: Range<u32>, details: Details) -> Vec<Record> {
        let item_type = self.0.types()[0];
        ids.map(|id| Record::Mapped {
            item_type,
            external_id: id.to_string(),
            details: details.clone(),
        })
        .collect()
    }
}

#[async_trait]
impl CatalogSource for Scripted {
    async fn read(self: Arc<Self>, feed: Feed) -> Result<(), Halt> {
        for step in self.1.clone() {
            match step {
                Step::Valid(ids) => feed.push(self.page(ids, details("any"))).await?,
                Step::Untitled(ids) => feed.push(self.page(ids, Details::default())).await?,
                Step::Request(kind) => {
                    feed.request("page 2", || async { Err(Failure::new(kind, "no luck")) }).await?
                }
                Step::Wait(time) => sleep(time).await,
                Step::Endless => loop {
                    feed.push(self.page(0..20, details("any"))).await?;
                },
                Step::Panic => panic!("a bug"),
            }
        }
        Ok(())
    }
}

fn source(name: Source, steps: impl Into<Vec<Step>>) -> ConfiguredSource {
    let client = Arc::new(Scripted(name, steps.into()));
    ConfiguredSource { name, client, on_existing: OnExisting::Touch, rate_limit: None }
}

fn away<T>() -> Result<T> {
    Err(Error::Unavailable("connection lost".into()))
}

/// What storage accepted.
#[derive(Default)]
struct Written {
    chunks: Vec<Chunk>,
    endings: Vec<Ending>,
}

/// Mocks that accept everything, after any expectations that a test has set first.
#[derive(Default)]
struct Rig {
    runs: MockRunStore,
    store: MockSyncStore,
    written: Arc<Mutex<Written>>,
    stop: CancellationToken,
}

impl Rig {
    fn accept_chunks(&mut self, times: impl Into<mockall::TimesRange>) {
        let written = self.written.clone();
        self.store.expect_store_chunk().times(times).returning(move |_, chunk, _| {
            let counts = chunk.counts(0);
            written.lock().unwrap().chunks.push(chunk);
            Ok(Some(counts))
        });
    }

    fn syncer(mut self, sources: impl Into<Vec<ConfiguredSource>>) -> Syncer {
        self.accept_chunks(..);
        self.store.expect_connections().return_const(32_usize);
        self.store.expect_heartbeat().returning(|_, _| Ok(true));
        self.runs.expect_end_run().returning(move |_, ending| {
            self.written.lock().unwrap().endings.push(ending.clone());
            Ok(true)
        });
        let config = SyncConfig { max_records: 10_000, ..SyncConfig::new(LEASE) };
        Syncer {
            runs: Arc::new(self.runs),
            store: Arc::new(self.store),
            sources: sources.into(),
            config,
        }
    }

    async fn run(self, sources: impl Into<Vec<ConfiguredSource>>) -> Written {
        let (written, stop) = (self.written.clone(), self.stop.clone());
        let syncer = self.syncer(sources);
        syncer.execute(RunId::nil(), None, &stop, &watch::Sender::default(), None).await.unwrap();
        std::mem::take(&mut written.lock().unwrap())
    }
}

impl Written {
    fn items_of(&self, source: Source) -> usize {
        self.chunks
            .iter()
            .filter(|chunk| chunk.source == source)
            .map(|chunk| chunk.items.len())
            .sum()
    }

    fn succeeded(&self) -> Vec<Source> {
        self.chunks
            .iter()
            .filter(|chunk| chunk.completes_source)
            .map(|chunk| chunk.source)
            .collect()
    }

    fn ending(&self) -> (RunStatus, &str) {
        let [ending] = &self.endings[..] else { panic!("{:?}", self.endings) };
        (ending.status, ending.error.as_deref().unwrap_or_default())
    }
}
