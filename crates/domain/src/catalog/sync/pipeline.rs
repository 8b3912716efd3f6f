//! From sources to storage, and how far each kind of failure reaches on the way.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::{FutureExt, StreamExt, stream};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{
    Chunk, ConfiguredSource, Counts, Ending, Feed, Halt, Progress, Record, RunStatus, SyncConfig,
    Turn, chunk::Sorter, turn::Turns,
};
use crate::Result;

const CHUNKS_AHEAD: usize = 4;
/// A slow source's records wait no longer than this for their chunk to fill.
const LINGER: Duration = Duration::from_secs(1);

/// Reads the sources side by side and gives their chunks to `store`, each with its turn.
/// `None` if `store` says that the run has been ended from outside.
pub(super) async fn pump<Stored: Future<Output = Result<Option<Counts>>> + Send>(
    sources: Vec<ConfiguredSource>,
    config: &SyncConfig,
    stop: &CancellationToken,
    progress: &watch::Sender<Progress>,
    connections: usize,
    store: impl Fn(Chunk, Turn) -> Stored + Sync,
) -> Option<Ending> {
    let (sender, mut chunks) = mpsc::channel(CHUNKS_AHEAD);
    let mut readers = JoinSet::new();
    for source in sources {
        let (name, feed) =
            (source.name, Feed::open(&source, config.retry, stop.clone(), progress.clone()));
        let reader = read(source, feed, config.max_records, sender.clone());
        readers.spawn(reader.map(move |outcome| (name, outcome)).in_current_span());
    }
    drop(sender);

    let turns = Turns::default();
    let stored = stream::poll_fn(|context| chunks.poll_recv(context))
        .enumerate()
        .then(|(number, chunk)| turns.to_begin(number).map(|turn| (chunk, turn)))
        .map(|(chunk, turn)| {
            let source = chunk.source.as_str();
            let reasons = Vec::from_iter(chunk.failures.iter().map(|record| record.reason.clone()));
            store(chunk, turn).map(move |outcome| (source, reasons, outcome))
        });
    let mut stored = stored.buffered(Turns::at_once(connections)).boxed();
    while let Some((source, reasons, outcome)) = stored.next().await {
        let counts = match outcome {
            Ok(counts) => counts?,
            Err(error) => return Some(failed(format!("{source}: storing a chunk: {error}"))),
        };
        turns.note_stored();
        for (outcome, records) in counts.outcomes() {
            let labels = [("source", source), ("outcome", outcome)];
            metrics::counter!("greenroom_sync_records_total", &labels).increment(records);
        }
        progress.send_modify(|so_far| {
            so_far.counts += counts;
            reasons.into_iter().for_each(|reason| *so_far.reasons.entry(reason).or_default() += 1);
        });
    }

    let mut errors = Vec::new();
    while let Some(joined) = readers.join_next().await {
        match joined {
            Ok((_, Ok(()))) => {}
            Ok((_, Err(Halt::Stopped))) => return Some(Ending::new(RunStatus::Interrupted, None)),
            Ok((source, Err(Halt::Failed(why)))) => errors.push(format!("{source}: {why}")),
            Err(panic) => errors.push(panic.to_string()),
        }
    }
    errors.sort();
    Some(if errors.is_empty() {
        Ending::new(RunStatus::Completed, None)
    } else {
        failed(errors.join("; "))
    })
}

pub(super) fn failed(why: String) -> Ending {
    Ending::new(RunStatus::Failed, Some(why))
}

/// Turns a panic into its message.
pub(super) async fn guarded<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        format!("unexpected panic: {text}")
    })
}

/// One source, to its end. What it gave before a failure is still stored.
async fn read(
    source: ConfiguredSource,
    (feed, pages): (Feed, mpsc::Receiver<Vec<Record>>),
    max_records: u64,
    chunks: mpsc::Sender<Chunk>,
) -> Result<(), Halt> {
    let mut sorter = Sorter::new(source.name, source.on_existing);
    let fetching = guarded(source.client.read(feed)).map(Ok);
    let mut outcome = tokio::try_join!(fetching, sort(pages, &mut sorter, max_records, &chunks))
        .and_then(|(fetched, ())| fetched.map_err(Halt::Failed)?);
    if outcome.is_ok() && sorter.suspects_new_format() {
        let why = format!("all {} records failed: the format has probably changed", sorter.failed);
        outcome = Err(Halt::Failed(why));
    }
    let last = Chunk { completes_source: outcome.is_ok(), ..sorter.take() };
    chunks.send(last).await.map_err(|_| Halt::Stopped)?;
    outcome
}

async fn sort(
    mut pages: mpsc::Receiver<Vec<Record>>,
    sorter: &mut Sorter,
    max_records: u64,
    chunks: &mpsc::Sender<Chunk>,
) -> Result<(), Halt> {
    let send = |chunk| chunks.send(chunk).map(|sent| sent.map_err(|_| Halt::Stopped));
    let mut due = Instant::now() + LINGER;
    loop {
        let Ok(page) = timeout_at(due, pages.recv()).await else {
            if !sorter.is_empty() {
                send(sorter.take()).await?;
            }
            due = Instant::now() + LINGER;
            continue;
        };
        let Some(records) = page else { return Ok(()) };
        for record in records {
            if sorter.records == max_records {
                let why =
                    format!("it has not ended after {max_records} records (sync.max_records)");
                return Err(Halt::Failed(why));
            }
            if let Some(full) = sorter.push(record) {
                send(full).await?;
                due = Instant::now() + LINGER;
            }
        }
    }
}
