//! The stand-ins. Each worker has its own for each destination, so every copy's sender is known.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use greenroom_stand_ins::{
    Braze, Keep, Mixpanel, Received, Server, SportsData, SportsDb, Tmdb, TmdbData, TmdbKind,
    Webhook,
};
use serde_json::json;

use super::{
    events::{Change, digest},
    journal::{Log, Micros, time_of},
    plan::{LEASE, Node, VENDOR_TIMEOUT},
};
use crate::{braze_settings, mixpanel_settings, webhook_settings};

const MOVIES: u64 = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Destination {
    Braze,
    Mixpanel,
    Webhook,
    /// A webhook with `duplicates = "never"`.
    Receipts,
}

impl Destination {
    pub const ALL: [Self; 4] = [Self::Braze, Self::Mixpanel, Self::Webhook, Self::Receipts];

    pub fn name(self) -> &'static str {
        ["braze", "mixpanel", "webhook", "receipts"][self as usize]
    }

    /// How the types that it subscribes to begin.
    fn prefixes(self) -> &'static [&'static str] {
        match self {
            Self::Braze | Self::Mixpanel => &[""],
            Self::Webhook => &["program.", "episode.", "clip.", "order."],
            Self::Receipts => &["receipt.", "program."],
        }
    }

    pub fn wants(self, kind: &str) -> bool {
        self.prefixes().iter().any(|prefix| kind.starts_with(prefix))
    }

    fn settings(self) -> String {
        let events: Vec<_> = self.prefixes().iter().map(|prefix| format!("{prefix}*")).collect();
        let duplicates = if self == Self::Receipts { "never" } else { "allow" };
        format!(
            "events = {events:?}\nduplicates = '{duplicates}'\ntimeout = '{VENDOR_TIMEOUT:?}'\n\
             retry = {{ delay = '100ms', max_delay = '1s' }}"
        )
    }
}

/// One copy of an event that a stand-in accepted.
#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    pub change: Option<Change>,
    pub id: u64,
    pub kind_and_user: u64,
    pub occurred_at: Micros,
    pub worker: usize,
    /// Its request's number at that worker's stand-in.
    pub request: usize,
    pub at: Micros,
}

pub struct Inlet {
    pub server: Server,
    pub arrivals: Arc<Log<Arrival>>,
    settings: String,
}

pub struct Vendors {
    /// By worker, then by destination.
    inlets: Vec<[Inlet; 4]>,
    pub brazes: Vec<Braze>,
    pub tmdb: Tmdb,
    pub sportsdb: SportsDb,
    released: AtomicU64,
}

/// The stand-ins have these methods in common, but no trait.
macro_rules! inlet {
    ($stand_in:expr, $worker:expr, $settings:expr) => {{
        let (server, arrivals) = (Server::clone(&$stand_in), Arc::<Log<_>>::default());
        $stand_in.keep(Keep::Counts);
        server.keep(Keep::Everything);
        // So that there are requests in flight when a fault strikes.
        server.set_latency(std::time::Duration::from_millis(10));
        let log = arrivals.clone();
        $stand_in.on_event(move |received| log.add(arrival(received, $worker)));
        Inlet { server, arrivals, settings: $settings }
    }};
}

fn arrival(received: &Received, worker: usize) -> Arrival {
    Arrival {
        change: Change::reported_by(received.properties.get()),
        id: digest(&received.id),
        kind_and_user: digest((&received.name, &received.user_id)),
        occurred_at: received.time.timestamp_micros(),
        worker,
        request: received.request,
        at: time_of(received.at),
    }
}

impl Vendors {
    pub async fn start() -> Self {
        let (mut inlets, mut brazes) = (Vec::new(), Vec::new());
        for worker in 0..Node::WORKERS {
            let braze = Braze::start(0).await.unwrap();
            let mixpanel = Mixpanel::start(0).await.unwrap();
            let webhook = async |to: Destination| {
                let webhook = Webhook::start(0).await.unwrap();
                inlet!(webhook, worker, webhook_settings(to.name(), &webhook, &to.settings()))
            };
            inlets.push([
                inlet!(braze, worker, braze_settings(&braze, &Destination::Braze.settings())),
                inlet!(
                    mixpanel,
                    worker,
                    mixpanel_settings(&mixpanel, &Destination::Mixpanel.settings())
                ),
                webhook(Destination::Webhook).await,
                webhook(Destination::Receipts).await,
            ]);
            brazes.push(braze);
        }
        let tmdb = Tmdb::start(0, TmdbData::generated(MOVIES as u32, 100)).await.unwrap();
        let sportsdb = SportsDb::start(0, SportsData::generated(20)).await.unwrap();
        let vendors = Self { inlets, brazes, tmdb, sportsdb, released: AtomicU64::new(0) };
        vendors.release_movies(MOVIES);
        vendors
    }

    pub fn inlets(&self, to: Destination) -> impl Iterator<Item = &Inlet> {
        self.inlets.iter().map(move |inlets| &inlets[to as usize])
    }

    /// Puts new movies in the place of listed ones, so that every sync has something to insert.
    pub fn release_movies(&self, count: u64) {
        let first = self.released.fetch_add(count, Ordering::Relaxed) + 1;
        for id in first..first + count {
            let movie = json!({ "id": id, "title": format!("Movie {id}"), "overview": format!("About {id}") });
            // A prime stride spreads them over the pages.
            self.tmdb.edit(TmdbKind::Movie, id * 37 % MOVIES + 1, movie);
        }
    }

    pub fn settings(&self, node: Node) -> String {
        let (Node::Api(number) | Node::Worker(number)) = node;
        let destinations: String = self.inlets[number].iter().map(|to| &*to.settings).collect();
        format!(
            "[worker]\nlease = '{LEASE:?}'\nops_listen = '127.0.0.1:0'\n{destinations}\
             [sync]\nschedule = '*/7 * * * * *'\nretry = {{ delay = '200ms' }}\n\
             [sources.tmdb]\nurl = '{}'\ntoken = '{}'\nrate_limit = 15\ntimeout = '2s'\n\
             [sources.sportsdb]\nurl = '{}'\nkey = '{}'\nleagues = [4328, 4329]\nrate_limit = 0\n\
             timeout = '2s'\n",
            self.tmdb.url(),
            Tmdb::TOKEN,
            self.sportsdb.url(),
            SportsDb::KEY,
        )
    }
}
