//! TheSportsDB's schedules and league lookup, in versions 1 and 2.

mod generated;
mod recorded;
mod service;

use std::{
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use chrono::Utc;
use serde_json::Value;

use self::{generated::Generated, recorded::Recorded, service::Service};
use super::edits::Edit;
use crate::{Server, lock, server::deref_to_server};

/// Where the stand-in serves pictures, as the vendor's hosts do.
const IMAGES: &str = "/images/";

/// What the TheSportsDB stand-in serves.
#[derive(Clone, Debug)]
pub enum SportsData {
    /// Leagues 4000 to 4999, with so many events in every season. Even ids have seasons like
    /// `2026-2027`, odd ones like `2026`. The current season starts the day after the stand-in.
    Generated { events_per_league: u32 },
    /// A folder of `sportsdb-events-{next,past,season}*.json` replies.
    Recorded(PathBuf),
}

impl SportsData {
    pub fn generated(events_per_league: u32) -> Self {
        Self::Generated { events_per_league }
    }
}

#[derive(Clone, Copy)]
enum Listing<'a> {
    Next,
    Past,
    Season(&'a str),
}

trait Schedule: Send + Sync {
    fn league(&self, id: u32) -> Option<Value>;

    /// At most `cap` rows, whose pictures are at `origin`.
    fn events(&self, league: u32, listing: Listing, cap: usize, origin: &str) -> Vec<Value>;
}

/// Answers under `/api`, and at the root as well so that its URL can be a client's base URL.
#[derive(Clone)]
pub struct SportsDb {
    server: Server,
    service: Arc<Service>,
}

deref_to_server!(SportsDb);

impl SportsDb {
    /// A paid key.
    pub const KEY: &'static str = "stand-in-sportsdb-key";
    pub const FREE_KEY: &'static str = "123";

    /// Port 0 takes any free port.
    pub async fn start(port: u16, data: SportsData) -> io::Result<Self> {
        let schedule: Box<dyn Schedule> = match data {
            SportsData::Generated { events_per_league } => {
                Box::new(Generated { events_per_league, today: Utc::now().date_naive() })
            }
            SportsData::Recorded(folder) => Box::new(Recorded::read(&folder)?),
        };
        let service = Arc::new(Service { schedule, edits: Mutex::default() });
        Ok(Self { server: Server::start(port, service.clone())?, service })
    }

    /// The `idEvent` of each of the league's next events, as a paid key sees them.
    pub fn next_event_ids(&self, league: u32) -> Vec<String> {
        let cap = Listing::Next.cap(service::Plan::Paid);
        let events = self.service.schedule.events(league, Listing::Next, cap, &self.url());
        events.iter().filter_map(|event| event["idEvent"].as_str().map(str::to_owned)).collect()
    }

    /// Puts the members of `patch`, nulls too, over the event's own.
    /// A patch that is no object replaces the row.
    pub fn edit(&self, id: impl ToString, patch: Value) {
        lock(&self.service.edits).add(id, Edit::Patch(patch));
    }

    /// Leaves a key out of the event's row.
    pub fn omit(&self, id: impl ToString, field: &str) {
        lock(&self.service.edits).add(id, Edit::Omit(field.to_owned()));
    }
}
