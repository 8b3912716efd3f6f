//! Serves HTTP with the limits that a public port needs.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_util::sync::CancellationToken;

/// More wait in the kernel's backlog until one closes.
const MAX_CONNECTIONS: usize = 4_096;
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 32 << 10;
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
        let (open, room) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES);
        // This makes each route's service once, and not for each connection.
        let router: Router = router.with_state(());

        while let Some((place, (stream, _))) = stop
            .run_until_cancelled(async {
                (room.clone().acquire_owned().await, Listener::accept(&mut self.listener).await)
            })
            .await
        {
            let _ = stream.set_nodelay(true);
            let connection =
                open.watch(http.serve_connection(
                    TokioIo::new(stream),
                    TowerToHyperService::new(router.clone()),
                ));
            tokio::spawn(async move {
                // A client that goes away, or is too slow, is nothing to log.
                let _ = connection.await;
                drop(place);
            });
        }
        drop(self.listener);
        if tokio::time::timeout(DRAIN_TIMEOUT, open.shutdown()).await.is_err() {
            tracing::warn!("stopping with requests still in flight");
        }
    }
}
