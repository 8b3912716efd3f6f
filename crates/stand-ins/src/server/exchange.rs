//! From a connection to a reply, with the planned fault on the way.

use std::{
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use axum::{http::StatusCode, response::Response};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpStream, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{Call, Request, Shared, Vendor, control, reply};
use crate::{Fault, lock};

pub(super) async fn serve(shared: Arc<Shared>) {
    while let Some(accepted) = shared.port.accept().await {
        match accepted {
            Ok((stream, closed)) => drop(tokio::spawn(converse(shared.clone(), stream, closed))),
            // Out of file descriptors, most likely: give connections time to end.
            Err(_) => sleep(Duration::from_millis(10)).await,
        }
    }
}

async fn converse(shared: Arc<Shared>, stream: TcpStream, port_closed: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let controlling = AtomicBool::new(false);
    let service = service_fn(|request| respond(&shared, request, &controlling));
    let mut connection =
        pin!(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        biased;
        // Whoever closed the port over HTTP still gets the answer.
        () = port_closed.cancelled() => if controlling.load(SeqCst) {
            let _ = connection.await;
        },
        _ = &mut connection => {}
    }
}

/// An error makes hyper cut the connection without a reply.
async fn respond(
    shared: &Arc<Shared>,
    request: hyper::Request<Incoming>,
    controlling: &AtomicBool,
) -> io::Result<Response> {
    let is_control = request.uri().path().starts_with(control::PREFIX);
    let max_body = if is_control { control::MAX_BODY } else { lock(&shared.state).max_body };
    let call = Call::read(request, shared.url.clone(), max_body).await.map_err(io::Error::other)?;
    if is_control {
        controlling.store(true, SeqCst);
        return Ok(reply::with_header(control::answer(shared, &call), "connection", "close"));
    }
    if let Some(image) = shared.vendor.image(call.path()) {
        return Ok(image);
    }
    exchange(shared, call).await.ok_or_else(|| io::ErrorKind::ConnectionAborted.into())
}

async fn exchange(shared: &Shared, mut call: Call) -> Option<Response> {
    let _in_flight = InFlight::enter(&shared.in_flight);
    let (fault, latency, healed) = {
        let mut state = lock(&shared.state);
        let fault = state.faults.draw(call.path_and_query(), &call.body);
        call.quota = state.rate_limit.as_mut().map(|limit| limit.spend(call.at));
        call.number = state.requests.push(|| Request {
            at: call.at,
            path_and_query: call.path_and_query().to_owned(),
            body_bytes: call.body.len(),
            gzipped: call.gzipped,
            status: None,
            fault: fault.clone(),
        });
        (fault, state.latency, state.faults.healed())
    };
    if !latency.is_zero() {
        sleep(latency).await;
    }
    let response = match fault {
        None => apply(&*shared.vendor, &call),
        Some(fault) => misbehave(&*shared.vendor, &call, fault, healed).await?,
    };
    if let Some(request) = lock(&shared.state).requests.get_mut(call.number) {
        request.status = Some(response.status().as_u16());
    }
    Some(response)
}

fn apply(vendor: &dyn Vendor, call: &Call) -> Response {
    if let Some(quota) = call.quota.filter(|quota| quota.exceeded) {
        let named_wait = vendor.ask_to_wait(quota.resets_in);
        return named_wait.unwrap_or_else(|| vendor.error(StatusCode::TOO_MANY_REQUESTS));
    }
    call.unreadable.map_or_else(|| vendor.answer(call), |status| vendor.error(status))
}

/// `None` cuts the connection.
async fn misbehave(
    vendor: &dyn Vendor,
    call: &Call,
    fault: Fault,
    healed: CancellationToken,
) -> Option<Response> {
    let applies = match fault {
        Fault::DropReply | Fault::AcceptThenHang => true,
        Fault::Endless | Fault::GzipBomb => vendor.status_is_receipt(),
        _ => false,
    };
    let refusal = applies.then(|| apply(vendor, call)).filter(|it| !it.status().is_success());
    Some(match fault {
        Fault::Down | Fault::DropReply => return None,
        Fault::Hang | Fault::AcceptThenHang => {
            healed.cancelled().await;
            return None;
        }
        Fault::Status(status) => with_status(vendor, call, reply::status(status)),
        Fault::Throttle { seconds } => {
            vendor.ask_to_wait(Duration::from_secs(seconds)).unwrap_or_else(|| {
                let response = vendor.error(StatusCode::TOO_MANY_REQUESTS);
                reply::with_header(response, "retry-after", seconds)
            })
        }
        Fault::RefuseCredentials => vendor.refuse_credentials(),
        Fault::Garbage if vendor.status_is_receipt() => reply::page(StatusCode::BAD_GATEWAY),
        Fault::Garbage => reply::page(StatusCode::OK),
        Fault::Endless => refusal.unwrap_or_else(|| reply::endless(healed)),
        Fault::GzipBomb => refusal.unwrap_or_else(reply::gzip_bomb),
        Fault::Reply { status, body } => reply::typed(reply::status(status), reply::JSON, body),
    })
}

fn with_status(vendor: &dyn Vendor, call: &Call, status: StatusCode) -> Response {
    if status.is_success() {
        let mut response = apply(vendor, call);
        if response.status().is_success() {
            *response.status_mut() = status;
        }
        response
    } else if status.is_redirection() {
        reply::with_header(reply::page(status), "location", format!("{}/moved", call.origin))
    } else {
        vendor.error(status)
    }
}

/// Counts a request until it is answered or its caller hangs up.
struct InFlight<'a>(&'a AtomicUsize);

impl<'a> InFlight<'a> {
    fn enter(count: &'a AtomicUsize) -> Self {
        count.fetch_add(1, SeqCst);
        Self(count)
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
