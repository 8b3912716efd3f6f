//! Braze's `POST /users/track`.

mod objects;

use std::{
    collections::HashSet,
    io,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use axum::{
    http::{Method, StatusCode},
    response::Response,
};
use chrono::Utc;
use serde_json::{json, value::RawValue};

use self::objects::{Array, Rules};
use super::{
    destination,
    inbox::{Inbox, fingerprint},
    json::{self, Object},
};
use crate::{
    Server, lock,
    server::{Call, Quota, Vendor, reply},
};

const MAX_OBJECTS: usize = 75;
const MAX_BODY: usize = 4_000_000;
const NOTHING_VALID: &str =
    "Valid data must be provided in the 'attributes', 'events', or 'purchases' fields.";

/// What the headers say while no rate limit is set.
const UNTOUCHED_QUOTA: Quota =
    Quota { limit: 3000, remaining: 3000, resets_in: Duration::from_secs(3), exceeded: false };

/// Braze names a wait in one of two ways, depending on the contract.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RateLimitHeaders {
    /// `x-ratelimit-reset` is the seconds left, and a 429 has only `x-ratelimit-retry-after`.
    #[default]
    RetryAfter,
    /// `x-ratelimit-reset` is in epoch seconds, on a 429 too.
    ResetEpoch,
}

/// Keeps every copy of an event: Braze does not deduplicate.
#[derive(Clone)]
pub struct Braze {
    server: Server,
    service: Arc<Service>,
}

destination!(Braze);

impl Braze {
    pub const API_KEY: &'static str = "stand-in-braze-api-key";

    /// Port 0 takes any free port.
    pub async fn start(port: u16) -> io::Result<Self> {
        let service = Arc::<Service>::default();
        Ok(Self { server: Server::start(port, service.clone())?, service })
    }

    /// Refuses this user's objects, as Braze does once it judges the user a dummy.
    pub fn block_user(&self, external_id: impl Into<String>) {
        lock(&self.service.blocked_users).insert(external_id.into());
    }

    pub fn unblock_user(&self, external_id: &str) {
        lock(&self.service.blocked_users).remove(external_id);
    }

    pub fn set_rate_limit_headers(&self, style: RateLimitHeaders) {
        *lock(&self.service.header_style) = style;
    }
}

#[derive(Default)]
struct Service {
    inbox: Inbox,
    blocked_users: Mutex<HashSet<String>>,
    header_style: Mutex<RateLimitHeaders>,
}

impl Vendor for Service {
    fn name(&self) -> &'static str {
        "braze"
    }

    fn answer(&self, call: &Call) -> Response {
        if call.path() != "/users/track" || call.head.method != Method::POST {
            return self.error(StatusCode::NOT_FOUND);
        }
        if call.credentials("Bearer") != Some(Braze::API_KEY) {
            return self.refuse_credentials();
        }
        let response = self.track(call).unwrap_or_else(|why| message(StatusCode::BAD_REQUEST, why));
        self.with_quota(response, call.quota.unwrap_or(UNTOUCHED_QUOTA))
    }

    fn error(&self, status: StatusCode) -> Response {
        let text = match status.as_u16() {
            401 => "Invalid API Key",
            403 => "Access Denied",
            404 => "Invalid URL",
            429 => "API usage limit exceeded.",
            _ => reply::reason(status),
        };
        message(status, text)
    }

    fn ask_to_wait(&self, wait: Duration) -> Option<Response> {
        let response = self.error(StatusCode::TOO_MANY_REQUESTS);
        let style = *lock(&self.header_style);
        Some(match style {
            RateLimitHeaders::RetryAfter => {
                reply::with_header(response, "x-ratelimit-retry-after", reply::whole_seconds(wait))
            }
            RateLimitHeaders::ResetEpoch => self
                .with_quota(response, Quota { remaining: 0, resets_in: wait, ..UNTOUCHED_QUOTA }),
        })
    }

    fn max_body(&self) -> usize {
        MAX_BODY
    }

    fn events(&self) -> Option<Box<RawValue>> {
        self.inbox.overview()
    }
}

impl Service {
    /// An error refuses the request as a whole.
    fn track(&self, call: &Call) -> Result<Response, &'static str> {
        let arrays = arrays(call)?;
        let mut body = json!({ "message": "success" });
        let (mut arrivals, mut errors, mut any_valid) = (Vec::new(), Vec::new(), false);

        let blocked_users = lock(&self.blocked_users).clone();
        let rules = Rules { blocked_users: &blocked_users, now: Utc::now() };
        for (array, objects) in arrays {
            let mut processed = 0;
            for (index, object) in objects.into_iter().enumerate() {
                match rules.check(array, object) {
                    Ok(event) => {
                        arrivals.extend(event);
                        processed += 1;
                    }
                    Err(why) => errors
                        .push(json!({ "type": why, "input_array": array.name(), "index": index })),
                }
            }
            if processed > 0 {
                body[format!("{}_processed", array.name())] = processed.into();
                any_valid = true;
            }
        }
        self.inbox.accept(call, &arrivals, |event| fingerprint(&event.id));

        if !errors.is_empty() {
            body["errors"] = errors.into();
        }
        if any_valid {
            return Ok(reply::json(StatusCode::CREATED, body));
        }
        body["message"] = NOTHING_VALID.into();
        Ok(reply::json(StatusCode::BAD_REQUEST, body))
    }

    fn with_quota(&self, response: Response, quota: Quota) -> Response {
        let counted_from = match *lock(&self.header_style) {
            RateLimitHeaders::RetryAfter => Duration::ZERO,
            RateLimitHeaders::ResetEpoch => {
                SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
            }
        };
        let reset = reply::whole_seconds(counted_from.saturating_add(quota.resets_in));
        let response = reply::with_header(response, "x-ratelimit-limit", quota.limit);
        let response = reply::with_header(response, "x-ratelimit-remaining", quota.remaining);
        reply::with_header(response, "x-ratelimit-reset", reset)
    }
}

fn arrays(call: &Call) -> Result<Vec<(Array, Vec<&RawValue>)>, &'static str> {
    if call.gzipped || call.media_type() != reply::JSON {
        return Err("The body must be uncompressed application/json.");
    }
    let body: Object =
        serde_json::from_slice(&call.body).map_err(|_| "Error while parsing request body.")?;
    let mut arrays = Vec::new();
    for array in Array::ALL {
        if let Some(objects) = body.get(array.name()) {
            arrays.push((array, json::array(objects).ok_or(NOTHING_VALID)?));
        }
    }
    if arrays.iter().map(|(_, objects)| objects.len()).sum::<usize>() > MAX_OBJECTS {
        return Err("Max Input Length Exceeded");
    }
    Ok(arrays)
}

fn message(status: StatusCode, text: &str) -> Response {
    reply::json(status, json!({ "message": text }))
}
