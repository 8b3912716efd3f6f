//! What all stand-ins share: a loopback port, faults, a rate limit and a record of requests.

mod call;
mod control;
mod exchange;
mod plan;
mod port;
mod rate_limit;
pub(crate) mod reply;

use std::{
    fmt, io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{http::StatusCode, response::Response};
use serde_json::value::RawValue;

pub(crate) use self::{call::Call, rate_limit::Quota};
use self::{plan::FaultPlan, port::Port, rate_limit::RateLimit};
use crate::{Fault, Keep, history::History, lock};

/// What one service does and says.
pub(crate) trait Vendor: Send + Sync + 'static {
    fn name(&self) -> &'static str;

    /// Applies the request and answers it.
    fn answer(&self, call: &Call) -> Response;

    /// The service's own body for an error status.
    fn error(&self, status: StatusCode) -> Response;

    fn refuse_credentials(&self) -> Response {
        self.error(StatusCode::UNAUTHORIZED)
    }

    /// A 429 that names the wait, for a service that documents a header for it.
    fn ask_to_wait(&self, _wait: Duration) -> Option<Response> {
        None
    }

    /// The largest body, measured after gunzip.
    fn max_body(&self) -> usize {
        1 << 20
    }

    /// Whether a 2xx is a receipt whatever its body, so that no fault may send one for nothing.
    fn status_is_receipt(&self) -> bool {
        false
    }

    /// The picture at this path. Pictures come from a CDN, which no fault or limit touches.
    fn image(&self, _path: &str) -> Option<Response> {
        None
    }

    /// What the control route shows of the received events.
    fn events(&self) -> Option<Box<RawValue>> {
        None
    }
}

/// One request that reached a stand-in. Control routes and images are not recorded.
#[derive(Clone, Debug)]
pub struct Request {
    /// When it arrived.
    pub at: Instant,
    pub path_and_query: String,
    /// The body's size after gunzip.
    pub body_bytes: usize,
    pub gzipped: bool,
    /// `None` until it is answered, and for good if it never is.
    pub status: Option<u16>,
    pub fault: Option<Fault>,
}

/// A running stand-in. It stops when its last handle drops.
#[derive(Clone)]
pub struct Server {
    shared: Arc<Shared>,
    _stop: Arc<StopOnDrop>,
}

struct Shared {
    vendor: Arc<dyn Vendor>,
    url: String,
    port: Port,
    state: Mutex<State>,
    in_flight: AtomicUsize,
}

#[derive(Default)]
struct State {
    faults: FaultPlan,
    latency: Duration,
    max_body: usize,
    rate_limit: Option<RateLimit>,
    requests: History<Request>,
}

struct StopOnDrop(Arc<Shared>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.port.stop();
    }
}

impl Server {
    pub(crate) fn start(port: u16, vendor: Arc<dyn Vendor>) -> io::Result<Self> {
        let port = Port::listen(port)?;
        let shared = Arc::new(Shared {
            url: format!("http://{}", port.address()),
            port,
            state: Mutex::new(State { max_body: vendor.max_body(), ..State::default() }),
            vendor,
            in_flight: AtomicUsize::new(0),
        });
        tokio::spawn(exchange::serve(shared.clone()));
        Ok(Self { _stop: Arc::new(StopOnDrop(shared.clone())), shared })
    }

    /// The vendor's name, in lower case.
    pub fn name(&self) -> &'static str {
        self.shared.vendor.name()
    }

    /// `http://127.0.0.1:PORT`, with no trailing slash.
    pub fn url(&self) -> String {
        self.shared.url.clone()
    }

    /// Fails every request until [`heal`](Self::heal).
    pub fn fail(&self, fault: Fault) {
        self.shared.fail(fault, None);
    }

    /// Queues `n` one-shot faults. They come before every other kind.
    pub fn fail_next(&self, n: usize, fault: Fault) {
        lock(&self.shared.state).faults.queue(n, fault);
    }

    /// Fails a share (0 to 1) of the requests. Calls add up: each has its own dice.
    pub fn fail_randomly(&self, share: f64, seed: u64, fault: Fault) {
        lock(&self.shared.state).faults.add_random(share, seed, fault);
    }

    /// Fails the requests whose path, query or gunzipped body contains `needle`.
    pub fn fail_when(&self, needle: &str, fault: Fault) {
        lock(&self.shared.state).faults.add_match(needle, fault);
    }

    /// Clears all faults, drops the connections of hung requests and reopens the port.
    /// Latency and the rate limit stay.
    pub fn heal(&self) {
        self.shared.heal(&mut lock(&self.shared.state));
    }

    /// The fault that every request meets, if there is one.
    pub fn current_fault(&self) -> Option<Fault> {
        lock(&self.shared.state).faults.standing().cloned()
    }

    /// A wait before each request is applied. A caller that gives up sooner applies nothing.
    pub fn set_latency(&self, latency: Duration) {
        lock(&self.shared.state).latency = latency;
    }

    /// Allows so many requests in each window, and answers the rest with the vendor's 429.
    pub fn set_rate_limit(&self, limit: Option<(u32, Duration)>) {
        lock(&self.shared.state).rate_limit = limit.map(|(n, window)| RateLimit::new(n, window));
    }

    /// Replaces the vendor's limit on a body's size, above which it answers 413.
    pub fn set_max_body(&self, bytes: usize) {
        lock(&self.shared.state).max_body = bytes;
    }

    /// How many requests [`requests`](Self::requests) remembers.
    pub fn keep(&self, keep: Keep) {
        lock(&self.shared.state).requests.keep(keep);
    }

    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.state).requests.iter().cloned().collect()
    }

    pub fn request_count(&self) -> usize {
        lock(&self.shared.state).requests.count()
    }

    /// Requests that have arrived and still wait for their answer.
    pub fn in_flight(&self) -> usize {
        self.shared.in_flight.load(Ordering::SeqCst)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.name(), self.shared.url)
    }
}

impl Shared {
    fn fail(self: &Arc<Self>, fault: Fault, duration: Option<Duration>) {
        let mut state = lock(&self.state);
        if fault == Fault::Down {
            self.port.close();
        } else {
            self.port.reopen();
        }
        let replaced = state.faults.stand(fault);
        let Some(duration) = duration else { return };
        let shared = Arc::downgrade(self);
        self.port.runtime().spawn(async move {
            replaced.run_until_cancelled(tokio::time::sleep(duration)).await;
            if let Some(shared) = shared.upgrade() {
                let mut state = lock(&shared.state);
                if !replaced.is_cancelled() {
                    shared.heal(&mut state);
                }
            }
        });
    }

    fn heal(&self, state: &mut State) {
        state.faults.clear();
        self.port.reopen();
    }
}

/// Lets a stand-in's handle, which has a `server` field, be used as a [`Server`].
macro_rules! deref_to_server {
    ($handle:ty) => {
        impl std::ops::Deref for $handle {
            type Target = $crate::Server;

            fn deref(&self) -> &$crate::Server {
                &self.server
            }
        }

        impl std::fmt::Debug for $handle {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.server.fmt(f)
            }
        }
    };
}
pub(crate) use deref_to_server;
