//! Mixpanel's `POST /import`.

mod records;

use std::{
    collections::{HashMap, HashSet},
    io,
    sync::{Arc, Mutex},
};

use axum::{
    http::{Method, StatusCode},
    response::Response,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    destination,
    inbox::{Arrival, Inbox, fingerprint},
    json,
};
use crate::{
    Received, Server, lock,
    server::{Call, Vendor, reply},
};

const MAX_EVENTS: usize = 2000;
/// The lower of the two limits that Mixpanel documents.
const MAX_BODY: usize = 2 << 20;
const MAX_DAILY_EVENTS_OF_A_USER: u32 = 200_000;

/// Imports every valid copy of an event, and shows each event once in its deduplicated view.
#[derive(Clone)]
pub struct Mixpanel {
    server: Server,
    service: Arc<Service>,
}

destination!(Mixpanel);

impl Mixpanel {
    pub const TOKEN: &'static str = "stand-in-mixpanel-token";
    pub const SERVICE_ACCOUNT: &'static str = "greenroom.stand-in.mp-service-account";
    pub const SERVICE_SECRET: &'static str = "stand-in-mixpanel-secret";
    pub const PROJECT_ID: &'static str = "1234567";

    /// Port 0 takes any free port.
    pub async fn start(port: u16) -> io::Result<Self> {
        let service = Arc::<Service>::default();
        Ok(Self { server: Server::start(port, service.clone())?, service })
    }

    /// What a report shows: the newest of the copies with equal name, user, time and `$insert_id`.
    pub fn deduplicated(&self) -> Vec<Received> {
        let mut seen = HashSet::new();
        let mut events = self.events();
        events.reverse();
        events.retain(|it| seen.insert(fingerprint((&it.name, &it.user_id, it.time, &it.id))));
        events.reverse();
        events
    }
}

#[derive(Default)]
struct Service {
    inbox: Inbox,
    daily_events: Mutex<HashMap<u64, u32>>,
}

impl Vendor for Service {
    fn name(&self) -> &'static str {
        "mixpanel"
    }

    fn answer(&self, call: &Call) -> Response {
        if call.path().trim_end_matches('/') != "/import" {
            self.error(StatusCode::NOT_FOUND)
        } else if call.head.method != Method::POST {
            self.error(StatusCode::METHOD_NOT_ALLOWED)
        } else if !is_authorized(call) {
            self.refuse_credentials()
        } else {
            self.import(call).unwrap_or_else(|why| failure(StatusCode::BAD_REQUEST, why))
        }
    }

    fn error(&self, status: StatusCode) -> Response {
        let text = match status.as_u16() {
            401 => "Invalid credentials",
            413 => "request exceeds max limit of 2097152 bytes",
            429 => "Project exceeded rate limits. Please retry the request with backoff.",
            502 | 503 => return reply::page(status),
            _ => reply::reason(status),
        };
        failure(status, text)
    }

    fn max_body(&self) -> usize {
        MAX_BODY
    }

    fn events(&self) -> Option<Box<RawValue>> {
        self.inbox.overview()
    }
}

/// How Mixpanel's own libraries post.
#[derive(Deserialize)]
struct Form {
    data: Box<str>,
    verbose: Option<u8>,
}

impl Service {
    /// An error refuses the request as a whole.
    fn import(&self, call: &Call) -> Result<Response, &'static str> {
        let form: Option<Form> = (call.media_type() == "application/x-www-form-urlencoded")
            .then(|| serde_urlencoded::from_bytes(&call.body).map_err(|_| "data is missing"))
            .transpose()?;
        let records = records(call, form.as_ref())?;

        let now = Utc::now();
        let (mut arrivals, mut failed) = (Vec::with_capacity(records.len()), Vec::new());
        for (index, record) in records.iter().enumerate() {
            match records::check(record, now) {
                Ok(event) => arrivals.extend(event),
                Err(refusal) => failed.push(refusal.describe(index, record)),
            }
        }
        self.rename_hot_shards(&mut arrivals);
        self.inbox
            .accept(call, &arrivals, |it| fingerprint((&it.name, &it.user_id, it.time, &it.id)));

        Ok(if call.param("strict") == Some("1") {
            strict_reply(records.len() - failed.len(), failed)
        } else if call.param("verbose") == Some("1") || form.is_some_and(|it| it.verbose == Some(1))
        {
            reply::json(StatusCode::OK, json!({ "error": null, "status": 1 }))
        } else {
            reply::typed(StatusCode::OK, "text/plain", "1")
        })
    }

    fn rename_hot_shards(&self, arrivals: &mut [Arrival]) {
        let mut daily_events = lock(&self.daily_events);
        for event in arrivals.iter_mut().filter(|event| !event.user_id.is_empty()) {
            let shard = fingerprint((&event.user_id, event.time.date_naive())) as u64;
            let count = daily_events.entry(shard).or_default();
            if *count < MAX_DAILY_EVENTS_OF_A_USER {
                *count += 1;
            } else {
                (event.name, event.user_id) = ("$hotshard_events".into(), "".into());
            }
        }
    }
}

fn is_authorized(call: &Call) -> bool {
    let expected = match call.param("project_id") {
        None => format!("{}:", Mixpanel::TOKEN),
        Some(Mixpanel::PROJECT_ID) => {
            format!("{}:{}", Mixpanel::SERVICE_ACCOUNT, Mixpanel::SERVICE_SECRET)
        }
        Some(_) => return false,
    };
    call.credentials("Basic") == Some(&BASE64_STANDARD.encode(expected))
}

fn records<'a>(call: &'a Call, form: Option<&'a Form>) -> Result<Vec<&'a RawValue>, &'static str> {
    let records = match (form, call.media_type()) {
        (Some(form), _) => serde_json::from_str(&form.data)
            .map(|data| json::array(data).unwrap_or_else(|| vec![data])),
        (None, reply::JSON) => serde_json::from_slice(&call.body),
        (None, "application/x-ndjson") => {
            serde_json::Deserializer::from_slice(&call.body).into_iter().collect()
        }
        _ => return Err("the content type must be application/json or application/x-ndjson"),
    };
    match records {
        Err(_) => Err("the body is not a valid list of events"),
        Ok(records) if records.is_empty() => Err("the request has no events"),
        Ok(records) if records.len() > MAX_EVENTS => Err("request exceeds max of 2000 events"),
        Ok(records) => Ok(records),
    }
}

fn strict_reply(imported: usize, failed: Vec<Value>) -> Response {
    if failed.is_empty() {
        let body = json!({ "code": 200, "num_records_imported": imported, "status": "OK" });
        return reply::json(StatusCode::OK, body);
    }
    let body = json!({
        "code": 400,
        "status": "Bad Request",
        "error": "some data points in the request failed validation",
        "num_records_imported": imported,
        "failed_records": failed,
    });
    reply::json(StatusCode::BAD_REQUEST, body)
}

fn failure(status: StatusCode, error: &str) -> Response {
    let name = match status {
        StatusCode::PAYLOAD_TOO_LARGE => "Request Entity Too Large",
        _ => reply::reason(status),
    };
    reply::json(status, json!({ "code": status.as_u16(), "error": error, "status": name }))
}
