//! Routes that let a person watch a stand-in and make it misbehave.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use axum::{http::StatusCode, response::Response};
use serde::Serialize;
use serde_json::{json, value::RawValue};

use super::{Call, Shared, reply};
use crate::{Fault, UnknownFault, lock};

pub const PREFIX: &str = "/_control";
pub const MAX_BODY: usize = 1 << 20;

/// A closed port cannot be told to reopen.
const DEFAULT_DOWNTIME: Duration = Duration::from_secs(30);

const ROUTES: &str = "the control routes are GET /_control, \
    and PUT or DELETE /_control/fault[?for=30s] and /_control/latency";

#[derive(Serialize)]
struct Overview {
    service: &'static str,
    fault: Option<Fault>,
    latency: String,
    requests: usize,
    in_flight: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Box<RawValue>>,
}

pub fn answer(shared: &Arc<Shared>, call: &Call) -> Response {
    match obey(shared, call) {
        Ok(()) => reply::json(StatusCode::OK, overview(shared)),
        Err((status, error)) => reply::json(status, json!({ "error": error })),
    }
}

fn obey(shared: &Arc<Shared>, call: &Call) -> Result<(), (StatusCode, String)> {
    let route = call.path()[PREFIX.len()..].trim_end_matches('/');
    let body = String::from_utf8_lossy(&call.body);
    match (call.head.method.as_str(), route) {
        ("GET", "") => {}
        ("PUT", "/fault") => {
            let fault = body.parse().map_err(|error: UnknownFault| bad_request(error))?;
            let lasts = call.param("for").map(duration).transpose()?;
            let lasts = lasts.or((fault == Fault::Down).then_some(DEFAULT_DOWNTIME));
            shared.fail(fault, lasts);
        }
        ("DELETE", "/fault") => shared.heal(&mut lock(&shared.state)),
        ("PUT", "/latency") => lock(&shared.state).latency = duration(&body)?,
        ("DELETE", "/latency") => lock(&shared.state).latency = Duration::ZERO,
        _ => return Err((StatusCode::NOT_FOUND, ROUTES.to_owned())),
    }
    Ok(())
}

fn duration(text: &str) -> Result<Duration, (StatusCode, String)> {
    humantime::parse_duration(text.trim())
        .map_err(|error| bad_request(format!("expected a duration such as 250ms or 2m: {error}")))
}

fn bad_request(error: impl ToString) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, error.to_string())
}

fn overview(shared: &Shared) -> Overview {
    let events = shared.vendor.events();
    let state = lock(&shared.state);
    Overview {
        service: shared.vendor.name(),
        fault: state.faults.standing().cloned(),
        latency: humantime::format_duration(state.latency).to_string(),
        requests: state.requests.count(),
        in_flight: shared.in_flight.load(Ordering::SeqCst),
        events,
    }
}
