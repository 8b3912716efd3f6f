//! What happens around every request.

use std::time::{Duration, Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::{
        HeaderName, HeaderValue, Method,
        header::{AUTHORIZATION, CONTENT_TYPE, ETAG, IF_MATCH, LOCATION, RETRY_AFTER},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use greenroom_adapters::ops::database_answers;
use greenroom_domain::{Invalid, delivery::Trace, text};
use metrics::{counter, histogram};
use tower_http::cors::{AllowOrigin, CorsLayer};
use tracing::Instrument;
use uuid::Uuid;

use crate::{App, problem::Problem};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
/// Not read, but browsers' tracers send it beside `traceparent`.
const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
const METHODS: [Method; 4] = [Method::GET, Method::POST, Method::PATCH, Method::DELETE];

/// Gives the request its id, and logs and counts how it ended.
pub async fn observe(mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = |name| headers.get(name)?.to_str().ok().map(String::from);
    let mut trace = Trace::new(header(REQUEST_ID), header(TRACEPARENT));
    let id = trace.request_id.get_or_insert_with(|| Uuid::new_v4().to_string()).clone();
    // At the highest level, so that the id is on every line whatever the filter.
    let span = tracing::error_span!("request", request_id = id, traceparent = trace.traceparent);
    request.extensions_mut().insert(trace);

    // The route's pattern, and never the URL: that is unbounded, and may carry a sign-in token.
    let route =
        request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let method = if METHODS.contains(request.method()) {
        request.method().to_string()
    } else {
        "other".into()
    };
    let started = Instant::now();
    let mut response = next.run(request).instrument(span).await;

    let (status, elapsed) = (response.status().as_u16(), started.elapsed());
    if !matches!(&*route, "/healthz" | "/readyz") {
        tracing::info!(
            request_id = id,
            method,
            route,
            status,
            micros = elapsed.as_micros() as u64,
            "request"
        );
    }
    histogram!("greenroom_http_request_seconds", "route" => route.clone()).record(elapsed);
    counter!("greenroom_http_requests_total", "route" => route, "method" => method, "status" => status.to_string()).increment(1);
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    response
}

/// Sheds what is over the limit, and answers 503 when the database has gone silent. Slow work goes
/// on for as long as the database answers.
pub async fn protect(State(app): State<App>, request: Request, next: Next) -> Response {
    let Ok(_place) = app.requests.try_acquire() else {
        return Problem::overloaded().into_response();
    };
    let database_is_silent = async {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if !database_answers(&*app.upkeep).await {
                return;
            }
        }
    };
    tokio::select! {
        biased;
        response = next.run(request) => response,
        () = database_is_silent => Problem::database_away().into_response(),
    }
}

/// Only a read takes a query. On any other request one would be ignored, `dry_run` included.
pub async fn refuse_stray_query(request: Request, next: Next) -> Response {
    let query = request.uri().query().unwrap_or_default();
    match url::form_urlencoded::parse(query.as_bytes()).next() {
        Some((name, _)) if !request.method().is_safe() => {
            let reason = "is in the URL, and this route takes no query";
            Problem::from(Invalid::new(text::cut(&name, 200), reason)).into_response()
        }
        _ => next.run(request).await,
    }
}

pub fn cors(origins: &[String]) -> CorsLayer {
    let allowed = if origins.iter().any(|origin| origin == "*") {
        AllowOrigin::any()
    } else {
        AllowOrigin::list(origins.iter().filter_map(|origin| origin.parse().ok()))
    };
    CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods(METHODS)
        .allow_headers([AUTHORIZATION, CONTENT_TYPE, IF_MATCH, REQUEST_ID, TRACEPARENT, TRACESTATE])
        .expose_headers([ETAG, LOCATION, RETRY_AFTER, REQUEST_ID])
        .max_age(Duration::from_secs(3_600))
}
