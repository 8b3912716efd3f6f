mod bulk;
mod drain;
mod limits;
mod lists;
mod publish;
mod quiet;
pub mod sync;

use anyhow::Result;

use crate::bench::Bench;

/// Those that share the large database come last, and `Lists` last of all: it adds to the backlog.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Scenario {
    /// 100,000 events to Braze and Mixpanel, beside the usual queue
    Drain,
    /// Creates through the API
    Create,
    /// POST /v1/events
    Events,
    /// The p99 of a create while both vendors hang
    Hang,
    /// First sync and re-sync of 50,000 items
    Sync,
    /// Three workers under one rate limit
    DrainLimit,
    /// A sync under a rate limit
    SyncLimit,
    /// From commit to arrival under light load
    Latency,
    /// An idle worker's CPU and queries
    Idle,
    /// The drain's rate and memory with large events
    DrainLarge,
    /// A drain to a webhook
    Webhooks,
    /// Bulk replay of dead letters
    Replay,
    /// Deleting a program with its children
    Cascade,
    /// From publishing to arrival, under each guarantee
    Guarantees,
    /// The drain's rate and memory at a million
    DrainMillion,
    /// The sync's rate and memory at a million
    SyncMillion,
    /// Mixpanel's rate, and memory, while a million events wait for Braze
    Outage,
    /// Title search
    Search,
    /// Last pages, filters and the console's overview
    Lists,
}

impl Scenario {
    pub async fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Drain => drain::to_vendors(bench).await,
            Self::Create => publish::creates(bench).await,
            Self::Events => publish::events(bench).await,
            Self::Hang => publish::while_vendors_hang(bench).await,
            Self::Sync => sync::first_and_again(bench).await,
            Self::DrainLimit => limits::drain(bench).await,
            Self::SyncLimit => limits::sync(bench).await,
            Self::Latency => quiet::latency(bench).await,
            Self::Idle => quiet::idle(bench).await,
            Self::DrainLarge => drain::large_events(bench).await,
            Self::Webhooks => drain::to_a_webhook(bench).await,
            Self::Replay => bulk::replay(bench).await,
            Self::Cascade => bulk::cascade(bench).await,
            Self::Guarantees => publish::guarantees(bench).await,
            Self::DrainMillion => drain::a_million(bench).await,
            Self::SyncMillion => sync::a_million(bench).await,
            Self::Outage => drain::during_an_outage(bench).await,
            Self::Search => lists::search(bench).await,
            Self::Lists => lists::pages(bench).await,
        }
    }
}
