//! Braze's `POST /users/track`. It does not deduplicate, and documents no compression.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use greenroom_domain::{
    Failure, FailureKind,
    delivery::{BatchLimits, Event, RateLimit, Receipt, Verdict, ports::Vendor, properties},
    time::{self, Timestamp},
};
use reqwest::{
    StatusCode,
    header::{CONTENT_TYPE, HeaderMap},
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};
use serde_json::Value;
use url::Url;

use super::{Renames, shaping::Rules, unwritable};
use crate::{
    http::{self, Http},
    settings::values::endpoint,
};

pub struct Braze {
    http: Http,
    url: Url,
    api_key: SecretString,
    renames: Renames,
}

const RULES: Rules = Rules {
    is_reserved: |name| name.starts_with('$') || matches!(name, "time" | "event_name" | "event_id"),
    omits_nulls: true,
    max_chars: 255,
    max_depth: properties::MAX_DEPTH,
};

impl Braze {
    /// Well under Braze's 4 MB, so that a leased group of requests stays small.
    pub const LIMITS: BatchLimits = BatchLimits { events: 75, bytes: 1 << 20 };
    pub const RATE_LIMIT: RateLimit = RateLimit::RequestsPerSecond(1_000.0);

    pub fn new(
        base: &Url,
        api_key: SecretString,
        renames: Renames,
        timeout: Duration,
    ) -> reqwest::Result<Self> {
        let http = Http::new(timeout, vec![api_key.clone()])?;
        Ok(Self { http, url: endpoint(base, "users/track"), api_key, renames })
    }

    fn body(&self, events: &[Arc<Event>]) -> serde_json::Result<Vec<u8>> {
        let track = |event| Track::new(event, &self.renames);
        serde_json::to_vec(&Request {
            events: events.iter().map(|event| track(&**event)).collect(),
        })
    }

    /// A 2xx or a 400, either of which may name the objects that were refused.
    fn read(&self, status: StatusCode, body: &[u8], sent: usize) -> Result<Receipt, Failure> {
        let reply: Reply = serde_json::from_slice(body).unwrap_or_default();
        let accepted = status.is_success();
        if accepted && !matches!(&*reply.message, "success" | "queued") {
            return Err(self.http.failure(
                FailureKind::Garbled,
                status,
                &[b"not Braze's success reply: ", body].concat(),
            ));
        }

        let mut receipt = Receipt::uniform(
            status.as_u16(),
            sent,
            if accepted { Verdict::Accepted } else { Verdict::NotTaken },
        );
        let mut unplaced = Vec::new();
        for error in reply.errors.unwrap_or_default() {
            let reason = self
                .http
                .redact(error["type"].as_str().or(error.as_str()).unwrap_or("no reason given"));
            let is_about_events =
                error["input_array"].as_str().is_none_or(|array| array == "events");
            let index = error["index"].as_u64().filter(|_| is_about_events);
            if !index.is_some_and(|index| receipt.refuse(index as usize, &reason)) {
                unplaced.push(reason);
            }
        }

        if !accepted && receipt.refused() == 0 {
            return Err(self.http.failure(FailureKind::Refused, status, body));
        }
        let unnamed = (sent - receipt.refused()) as u64;
        if accepted && !unplaced.is_empty() && reply.events_processed != Some(unnamed) {
            // Sending them again would double those that it did take.
            let reasons = unplaced.join("; ");
            receipt.withdraw_acceptance(&match (reply.events_processed, unnamed) {
                (Some(0), _) | (_, 1) => Verdict::Refused(reasons),
                _ => Verdict::InDoubt(format!(
                    "Braze refused some events of the request, and did not say which: {reasons}"
                )),
            });
        }
        Ok(receipt)
    }
}

#[async_trait]
impl Vendor for Braze {
    async fn send(&self, events: &[Arc<Event>]) -> Result<Receipt, Failure> {
        let request =
            self.http.client.post(self.url.clone()).bearer_auth(self.api_key.expose_secret());
        let request = request
            .header(CONTENT_TYPE, "application/json")
            .body(self.body(events).map_err(unwritable)?);
        let response = self.http.send(request).await?;
        match response.status() {
            StatusCode::TOO_MANY_REQUESTS => {
                let wait = throttled_for(response.headers());
                Err(self.http.refusal(response).await.with_retry_after(wait))
            }
            status if status.is_success() || status == StatusCode::BAD_REQUEST => {
                self.read(status, &self.http.body(response).await?, events.len())
            }
            _ => Err(self.http.refusal(response).await),
        }
    }
}

/// Which header Braze sends depends on the contract, and so does the meaning of the reset.
fn throttled_for(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let reset = || match seconds("x-ratelimit-reset")? {
        epoch @ 1_000_000_000.. => {
            (Timestamp::from_timestamp(epoch.try_into().ok()?, 0)? - time::now()).to_std().ok()
        }
        left => Some(Duration::from_secs(left)),
    };
    seconds("x-ratelimit-retry-after")
        .map(Duration::from_secs)
        .or_else(|| http::retry_after(headers))
        .or_else(reset)
}

#[derive(Serialize)]
struct Request<'a> {
    events: Vec<Track<'a>>,
}

#[derive(Serialize)]
struct Track<'a> {
    external_id: &'a str,
    name: &'a str,
    time: Timestamp,
    #[serde(serialize_with = "properties_with_id")]
    properties: &'a Event,
}

impl<'a> Track<'a> {
    fn new(event: &'a Event, renames: &'a Renames) -> Self {
        let time = chrono::SubsecRound::trunc_subsecs(event.occurred_at, 3);
        Self {
            external_id: &event.user_id,
            name: renames.apply(&event.kind),
            time,
            properties: event,
        }
    }
}

fn properties_with_id<S: Serializer>(event: &Event, serializer: S) -> Result<S::Ok, S::Error> {
    let mut object = serializer.serialize_map(None)?;
    object.serialize_entry("event_id", &event.id)?;
    RULES.write(&event.properties, &mut object)?;
    object.end()
}

#[derive(Default, Deserialize)]
struct Reply {
    #[serde(default)]
    message: String,
    events_processed: Option<u64>,
    /// Objects with `type`, `input_array` and `index`, any of which may be missing, or bare strings.
    errors: Option<Vec<Value>>,
}
