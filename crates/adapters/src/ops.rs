//! `/healthz`, `/readyz` and `/metrics`, as both binaries serve them.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use greenroom_domain::delivery::ports::Upkeep;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{server::Server, telemetry::Metrics, wiring::Ports};

const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// Under Prometheus's default scrape timeout of 10 s.
const MEASURE_TIMEOUT: Duration = Duration::from_secs(4);

pub async fn database_answers(upkeep: &dyn Upkeep) -> bool {
    matches!(timeout(PING_TIMEOUT, upkeep.ping()).await, Ok(Ok(())))
}

pub fn health_routes(upkeep: Arc<dyn Upkeep>) -> Router {
    let ready = async |State(upkeep): State<Arc<dyn Upkeep>>| {
        if database_answers(&*upkeep).await {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n")
        }
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(upkeep)
}

/// The port for probes and scrapes, where the settings ask for one.
pub struct OpsServer(Option<(Server, Router)>);

impl OpsServer {
    pub async fn bind(
        setting: &str,
        address: Option<SocketAddr>,
        ports: &Ports,
        metrics: Option<Metrics>,
    ) -> anyhow::Result<Self> {
        let Some(address) = address else { return Ok(Self(None)) };
        let mut router = health_routes(ports.upkeep.clone());
        if let Some(metrics) = metrics {
            router = router.route("/metrics", get(scrape).with_state((ports.clone(), metrics)));
        }
        Ok(Self(Some((Server::bind(setting, address).await?, router))))
    }

    pub async fn serve(self, stop: &CancellationToken) {
        if let Some((server, router)) = self.0 {
            server.serve(router, stop).await;
        }
    }
}

async fn scrape(State((ports, metrics)): State<(Ports, Metrics)>) -> impl IntoResponse {
    let measured = timeout(MEASURE_TIMEOUT, measure(&ports)).await;
    metrics::gauge!("greenroom_database_up").set(u8::from(matches!(measured, Ok(Ok(())))));
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render())
}

/// Sets the gauges that come from the database.
async fn measure(ports: &Ports) -> greenroom_domain::Result<()> {
    ports.operations().measure().await?;
    ports.sync_runs().measure().await
}
