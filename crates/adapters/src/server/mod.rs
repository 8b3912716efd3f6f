//! Serves HTTP with the limits that a public port needs.

mod unread;

use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{Router, middleware::from_fn, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{self, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::timeout,
};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// More wait in the kernel's backlog until one closes.
const MAX_CONNECTIONS: usize = 4_096;
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 32 << 10;
/// How long a client may go without reading any of its reply.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const LINGER: Duration = Duration::from_secs(5);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
}

impl Server {
    /// `setting` is the key that `address` came from.
    pub async fn bind(setting: &str, address: SocketAddr) -> anyhow::Result<Self> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address} ({setting})"))?;
        let address = listener.local_addr()?;
        tracing::info!(setting, %address, "listening");
        Ok(Self { listener, address })
    }

    /// After `stop`, takes no new request and finishes those in flight.
    pub async fn serve(mut self, router: Router, stop: &CancellationToken) {
        let (open, room) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES);
        // This makes each route's service once, and not for each connection.
        let router: Router = router.layer(from_fn(unread::announce_closing)).with_state(());

        while let Some((place, (stream, _))) = stop
            .run_until_cancelled(async {
                (room.clone().acquire_owned().await, Listener::accept(&mut self.listener).await)
            })
            .await
        {
            let (http, router, stop) = (http.clone(), router.clone(), stop.child_token());
            open.spawn(async move {
                converse(stream, http, router, stop).await;
                drop(place);
            });
        }
        drop(self.listener);
        open.close();
        if timeout(DRAIN_TIMEOUT, open.wait()).await.is_err() {
            tracing::warn!("stopping with requests still in flight");
        }
    }
}

/// A client that goes away, or is too slow, is nothing to log.
async fn converse(
    stream: TcpStream,
    http: http1::Builder,
    router: Router,
    stop: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(WRITE_TIMEOUT));
    let mut stream = pin!(stream);
    {
        let service = TowerToHyperService::new(router);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream.as_mut()), service));
        if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
            return;
        }
    }
    // Closing with a refused body unread resets the connection, and the client loses the refusal.
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, io::copy(&mut stream, &mut io::sink())).await;
}
