//! TheSportsDB's routes, caps and odd replies.

use std::sync::Mutex;

use axum::{
    http::{Method, StatusCode},
    response::Response,
};
use serde_json::{Value, json};

use super::{IMAGES, Listing, Schedule, SportsDb};
use crate::{
    lock,
    server::{Call, Vendor, reply},
    sources::{
        artwork::{self, Shape},
        edits::Edits,
    },
};

const OLD_FREE_KEY: &str = "3";

#[derive(Clone, Copy)]
pub enum Plan {
    Free,
    Paid,
    PaidV2,
}

impl Listing<'_> {
    /// A longer list is cut here, with no sign of it.
    pub(super) fn cap(self, plan: Plan) -> usize {
        match (self, plan) {
            (Self::Season(_), Plan::Free) => 15,
            (Self::Season(_), _) => 3000,
            (_, Plan::Free) => 1,
            (Self::Past, Plan::Paid) => 15,
            (Self::Next | Self::Past, _) => 20,
        }
    }
}

pub struct Service {
    pub(super) schedule: Box<dyn Schedule>,
    pub edits: Mutex<Edits>,
}

impl Vendor for Service {
    fn name(&self) -> &'static str {
        "thesportsdb"
    }

    fn answer(&self, call: &Call) -> Response {
        let path = call.path().trim_prefix("/api");
        let body = match path.split('/').collect::<Vec<_>>()[..] {
            _ if call.head.method != Method::GET => None,
            ["", "v1", "json", SportsDb::KEY, script] => self.v1(call, script, Plan::Paid),
            ["", "v1", "json", SportsDb::FREE_KEY | OLD_FREE_KEY, script] => {
                self.v1(call, script, Plan::Free)
            }
            ["", "v2", "json", ref route @ ..]
                if call.header("x-api-key") == Some(SportsDb::KEY) =>
            {
                self.v2(call, route)
            }
            ["", "v1", "json", _, _] | ["", "v2", "json", ..] => return self.refuse_credentials(),
            _ => None,
        };
        match body {
            // The vendor escapes every slash.
            Some(body) => {
                reply::typed(StatusCode::OK, reply::JSON, body.to_string().replace('/', "\\/"))
            }
            None => self.error(StatusCode::NOT_FOUND),
        }
    }

    fn error(&self, status: StatusCode) -> Response {
        if status != StatusCode::TOO_MANY_REQUESTS {
            return reply::page(status);
        }
        reply::json(
            status,
            json!({ "message": "Rate Limit exceeded. Wait a minute.", "error": 429 }),
        )
    }

    fn refuse_credentials(&self) -> Response {
        let body = json!({ "Message": "Invalid Premium API key: Sign up for a key." });
        reply::json(StatusCode::BAD_REQUEST, body)
    }

    fn image(&self, path: &str) -> Option<Response> {
        let file = path.strip_prefix(IMAGES)?;
        let shape = if file.contains("/poster/") { Shape::Poster } else { Shape::Wide };
        Some(artwork::picture(file, shape, &[]))
    }
}

impl Service {
    /// `None` for a call that does not exist. Every other failure is a 200.
    fn v1(&self, call: &Call, script: &str, plan: Plan) -> Option<Value> {
        let (key, listing) = match script {
            "lookupleague.php" => ("leagues", None),
            "eventsnextleague.php" => ("events", Some(Listing::Next)),
            "eventspastleague.php" => ("events", Some(Listing::Past)),
            "eventsseason.php" => ("events", Some(Listing::Season(call.param("s").unwrap_or("")))),
            _ => return None,
        };
        Some(match call.param("id").and_then(|id| id.parse().ok()) {
            Some(league) => json!({ key: self.rows(call, league, listing, plan) }),
            None => json!({ key: "Invalid League ID passed" }),
        })
    }

    fn v2(&self, call: &Call, route: &[&str]) -> Option<Value> {
        let (key, league, listing) = match *route {
            ["lookup", "league", id] => ("lookup", id, None),
            ["schedule", "next", "league", id] => ("schedule", id, Some(Listing::Next)),
            ["schedule", "previous", "league", id] => ("schedule", id, Some(Listing::Past)),
            ["schedule", "league", id, season] => ("schedule", id, Some(Listing::Season(season))),
            _ => return None,
        };
        let rows = league.parse().ok().and_then(|id| self.rows(call, id, listing, Plan::PaidV2));
        Some(
            rows.map_or_else(|| json!({ "Message": "No data found" }), |rows| json!({ key: rows })),
        )
    }

    /// A listing's events, or without one the league itself. Never an empty list.
    fn rows(
        &self,
        call: &Call,
        league: u32,
        listing: Option<Listing>,
        plan: Plan,
    ) -> Option<Vec<Value>> {
        let Some(listing) = listing else {
            return self.schedule.league(league).map(|league| vec![league]);
        };
        let mut events = self.schedule.events(league, listing, listing.cap(plan), &call.origin);
        let edits = lock(&self.edits);
        for event in &mut events {
            if matches!(plan, Plan::PaidV2) {
                super::generated::shorten(event);
            }
            edits.apply(event, "idEvent");
        }
        (!events.is_empty()).then_some(events)
    }
}
