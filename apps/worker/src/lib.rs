//! Greenroom's worker: delivers events, and syncs the catalog.

use std::time::Duration;

use greenroom_adapters::{ops::OpsServer, settings::Settings, telemetry::Metrics, wiring::Ports};
use greenroom_domain::{
    catalog::sync::Scheduler,
    delivery::{Courier, Lines, Presence, ProcessRole, Router},
};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// A worker that has its destinations recorded.
pub struct Worker {
    ports: Ports,
    lines: Lines,
    presence: Presence,
    ops: OpsServer,
    lease: Duration,
}

impl Worker {
    pub async fn start(
        settings: &Settings,
        ports: Ports,
        metrics: Option<Metrics>,
    ) -> anyhow::Result<Self> {
        let ops = OpsServer::bind("worker.ops_listen", settings.worker.ops_listen, &ports, metrics)
            .await?;
        let (lines, presence) = ports.join(ProcessRole::Worker).await?;
        Ok(Self { ports, lines, presence, ops, lease: settings.worker.lease })
    }

    /// After `stop`, finishes the requests in flight and gives back the rest of what it holds.
    pub async fn run(self, stop: &CancellationToken) {
        let Self { ports, lines, presence, ops, lease } = self;
        let destinations: Vec<_> =
            ports.destinations.iter().map(|destination| destination.name()).collect();
        tracing::info!(destinations = destinations.join(" "), "the worker is running");
        let router = Router::new(ports.outbox.clone(), lines.clone());
        let (queue, scheduler) = (ports.queue.clone(), Scheduler::new(ports.syncer()));
        // A task each, so that one loop's timer or long step does not wake or hold the others.
        let mut loops = JoinSet::new();
        let [for_router, for_couriers, for_scheduler, for_presence] =
            [(); 4].map(|()| stop.clone());
        loops.spawn(async move { router.run(&for_router).await });
        loops.spawn(async move { Courier::run_all(&lines, queue, lease, &for_couriers).await });
        loops.spawn(async move { scheduler.run(&for_scheduler).await });
        loops.spawn(async move { presence.run(&for_presence).await });
        tokio::join!(loops.join_all(), ops.serve(stop));
        tracing::info!("the worker has stopped");
    }
}
