use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::{
    sync::{mpsc, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{Progress, Record};
use crate::{
    Failure, FailureKind, GaveUp, LocalTimeline, Pacer, RetryPolicy, catalog::Source,
    names::named_enum,
};

/// A service's client. It knows what to ask for and how to read it; the [`Feed`] decides when.
#[async_trait]
pub trait CatalogSource: Send + Sync {
    /// Pushes every record to `feed`, in the source's order. Dropping the future must stop it.
    async fn read(self: Arc<Self>, feed: Feed) -> Result<(), Halt>;
}

named_enum! {
    /// What a sync does to an item that the catalog already has.
    "on_existing": pub enum OnExisting {
        /// Set `last_synced_at`, and nothing else.
        Touch = "touch",
        /// Also follow the source in every field that no administrator has corrected.
        Refresh = "refresh",
    }
}

#[derive(Clone)]
pub struct ConfiguredSource {
    pub name: Source,
    pub client: Arc<dyn CatalogSource>,
    pub on_existing: OnExisting,
    /// Requests a second.
    pub rate_limit: Option<f64>,
}

/// Why a source was not read to its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Halt {
    Failed(String),
    /// The run wants no more.
    Stopped,
}

/// A source's side of a run: it paces and retries the requests, and takes the records.
#[derive(Clone)]
pub struct Feed {
    calls: Arc<Calls>,
    pages: mpsc::Sender<Vec<Record>>,
}

struct Calls {
    progress: watch::Sender<Progress>,
    source: Source,
    retry: RetryPolicy,
    stop: CancellationToken,
    /// Only one run is active, so a limit that holds in its process holds everywhere.
    pacer: Pacer,
    cost: Duration,
    /// A wait that the service asked of one request is kept by all.
    held_until: watch::Sender<Instant>,
}

impl Feed {
    const PAGES_AHEAD: usize = 8;

    pub(super) fn open(
        source: &ConfiguredSource,
        retry: RetryPolicy,
        stop: CancellationToken,
        progress: watch::Sender<Progress>,
    ) -> (Self, mpsc::Receiver<Vec<Record>>) {
        let calls = Calls {
            progress,
            source: source.name,
            retry,
            stop,
            pacer: Pacer::new(LocalTimeline),
            cost: source.rate_limit.map_or(Duration::ZERO, |limit| Pacer::cost(1, limit)),
            held_until: watch::Sender::new(Instant::now()),
        };
        let (pages, receiver) = mpsc::channel(Self::PAGES_AHEAD);
        (Self { calls: Arc::new(calls), pages }, receiver)
    }

    /// Makes a request in its turn, and again while it may be repeated. `what` names it in the
    /// run's error, so it must hold no secret.
    pub async fn request<T, Call: Future<Output = Result<T, Failure>>>(
        &self,
        what: &str,
        call: impl Fn() -> Call,
    ) -> Result<T, Halt> {
        let calls = &self.calls;
        calls.retry.run(&calls.stop, || calls.attempt(call())).await.map_err(|end| match end {
            GaveUp::Interrupted => Halt::Stopped,
            GaveUp::Failed { failure, attempts: 1 } => Halt::Failed(format!("{what}: {failure}")),
            GaveUp::Failed { failure, attempts } => {
                Halt::Failed(format!("{what}, after {attempts} attempts: {failure}"))
            }
        })
    }

    /// Waits while storage is behind, which bounds memory.
    pub async fn push(&self, records: Vec<Record>) -> Result<(), Halt> {
        self.pages.send(records).await.map_err(|_| Halt::Stopped)
    }

    /// Announces records that are still to come.
    pub fn expect(&self, records: u64) {
        self.calls
            .progress
            .send_modify(|so_far| so_far.expected = so_far.expected.saturating_add(records));
    }

    /// Notes that something may be missing, though nothing failed.
    pub fn warn(&self, warning: &str) {
        self.calls.warn(warning);
    }
}

impl Calls {
    const MAX_WARNINGS: usize = 20;
    /// A run that stands still for this long says why.
    const LONG_WAIT: Duration = Duration::from_secs(30);

    fn warn(&self, warning: &str) {
        let source = self.source;
        tracing::warn!(%source, warning, "a sync has a warning");
        self.progress.send_modify(|so_far| match so_far.warnings.len() {
            ..Self::MAX_WARNINGS => so_far.warnings.push(format!("{source}: {warning}")),
            Self::MAX_WARNINGS => so_far.warnings.push("there are more in the log".into()),
            _ => {}
        });
    }

    async fn attempt<T>(
        &self,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.turn().await?;
        let result = call.await;
        let failure = result.as_ref().err();
        if let Some(failure) = failure
            && let Some(wait) = failure.retry_after
        {
            let is_news = *self.held_until.borrow() <= Instant::now();
            if is_news && wait >= Self::LONG_WAIT {
                self.warn(&format!("it asked for a wait of {} s: {failure}", wait.as_secs()));
            }
            self.held_until.send_modify(|until| *until = (*until).max(Instant::now() + wait));
        }
        let outcome = failure.map_or("ok", |failure| failure.kind.as_str());
        let labels = [("source", self.source.as_str()), ("outcome", outcome)];
        metrics::counter!("greenroom_sync_requests_total", &labels).increment(1);
        result
    }

    async fn turn(&self) -> Result<(), Failure> {
        loop {
            let turn = self.pacer.turn(self.cost).await;
            turn.map_err(|error| Failure::new(FailureKind::Unreachable, error.to_string()))?;
            let held_until = *self.held_until.borrow();
            if held_until <= Instant::now() {
                return Ok(());
            }
            tokio::time::sleep_until(held_until).await;
        }
    }
}
