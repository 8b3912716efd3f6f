use std::{
    borrow::Cow,
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    mem,
    sync::{Arc, Mutex},
    time::Instant,
};

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::json::Object;
use crate::{Keep, history::History, lock, server::Call};

/// Under [`Keep::Latest`], a copy is known as one for at least this many events.
const REMEMBERED_IDS: usize = 100_000;
const SHOWN_EVENTS: usize = 20;

/// One accepted copy of an event.
#[derive(Clone, Debug, Serialize)]
pub struct Received {
    /// Braze: the `event_id` property. Mixpanel: `$insert_id`. Webhook: the `webhook-id` header.
    pub id: String,
    pub name: String,
    pub user_id: String,
    pub time: DateTime<Utc>,
    /// With their digits as sent. A webhook's `data`.
    pub properties: Box<RawValue>,
    /// When its request arrived.
    #[serde(skip)]
    pub at: Instant,
    /// Its request's index in [`Server::requests`](crate::Server::requests), while all are kept.
    pub request: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// The `id` in a webhook's body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_id: Option<String>,
}

impl Received {
    /// `Null` if there is no such property.
    pub fn property(&self, name: &str) -> Value {
        Object::parse(&self.properties)
            .and_then(|properties| serde_json::from_str(properties.get(name)?.get()).ok())
            .unwrap_or_default()
    }
}

/// A valid event, still borrowed from its request.
pub struct Arrival<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub user_id: Cow<'a, str>,
    pub time: DateTime<Utc>,
    pub properties: Cow<'a, RawValue>,
    pub body_id: Option<Cow<'a, str>>,
}

impl Arrival<'_> {
    fn received_in(&self, call: &Call) -> Received {
        Received {
            id: self.id.to_string(),
            name: self.name.to_string(),
            user_id: self.user_id.to_string(),
            time: self.time,
            properties: self.properties.clone().into_owned(),
            at: call.at,
            request: call.number,
            traceparent: call.header("traceparent").map(str::to_owned),
            body_id: self.body_id.as_deref().map(str::to_owned),
        }
    }
}

/// Wide enough that no two of a benchmark's millions of events collide.
pub fn fingerprint(identity: impl Hash) -> u128 {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    let high = hasher.finish();
    hasher.write_u8(1);
    u128::from(high) << 64 | u128::from(hasher.finish())
}

type Listener = Arc<dyn Fn(&Received) + Send + Sync>;

/// What a destination has accepted.
#[derive(Default)]
pub struct Inbox(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    events: History<Received>,
    distinct: Distinct,
    listeners: Vec<Listener>,
}

/// Counts distinct fingerprints. When bounded it forgets the older of its two generations.
#[derive(Default)]
struct Distinct {
    count: usize,
    bounded: bool,
    newer: HashSet<u128>,
    older: HashSet<u128>,
}

impl Distinct {
    fn insert(&mut self, fingerprint: u128) {
        if self.bounded && self.newer.len() >= REMEMBERED_IDS {
            self.older = mem::take(&mut self.newer);
        }
        let new = !self.older.contains(&fingerprint) && self.newer.insert(fingerprint);
        self.count += usize::from(new);
    }
}

impl Inbox {
    /// Stores a request's events together. `identity` is equal for copies of one event.
    pub fn accept(&self, call: &Call, arrivals: &[Arrival], identity: impl Fn(&Arrival) -> u128) {
        let mut contents = lock(&self.0);
        for arrival in arrivals {
            contents.distinct.insert(identity(arrival));
            contents.events.push(|| arrival.received_in(call));
        }
        // Unlocked, so that a listener may ask the stand-in for its counts.
        let listeners = contents.listeners.clone();
        drop(contents);
        if !listeners.is_empty() {
            for received in arrivals.iter().map(|arrival| arrival.received_in(call)) {
                listeners.iter().for_each(|listener| listener(&received));
            }
        }
    }

    pub fn events(&self) -> Vec<Received> {
        lock(&self.0).events.iter().cloned().collect()
    }

    pub fn event_count(&self) -> usize {
        lock(&self.0).events.count()
    }

    pub fn unique_count(&self) -> usize {
        lock(&self.0).distinct.count
    }

    pub fn keep(&self, keep: Keep) {
        let mut contents = lock(&self.0);
        contents.events.keep(keep);
        contents.distinct.bounded = matches!(keep, Keep::Latest(_));
    }

    pub fn listen(&self, listener: Listener) {
        lock(&self.0).listeners.push(listener);
    }

    /// The counts and the latest events, newest first.
    pub fn overview(&self) -> Option<Box<RawValue>> {
        #[derive(Serialize)]
        struct Overview<'a> {
            accepted: usize,
            unique: usize,
            latest: Vec<&'a Received>,
        }
        let contents = lock(&self.0);
        let overview = Overview {
            accepted: contents.events.count(),
            unique: contents.distinct.count,
            latest: contents.events.iter().rev().take(SHOWN_EVENTS).collect(),
        };
        serde_json::value::to_raw_value(&overview).ok()
    }
}
