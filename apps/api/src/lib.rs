//! Greenroom's HTTP API and operator console. It parses and renders; the rules are the domain's.

mod auth;
mod body;
mod console;
mod extract;
mod middleware;
mod openapi;
mod problem;
mod routes;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Extension, Router};
use greenroom_adapters::{
    ops::OpsServer, server::Server, settings::Settings, telemetry::Metrics, wiring::Ports,
};
use greenroom_domain::{
    catalog::{Catalog, sync::SyncRuns},
    delivery::{Listeners, Operations, Presence, ProcessRole, Publisher, ports::Upkeep},
    studio::Studio,
};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::{auth::Authenticator, body::BodyBudget};
pub use self::{
    auth::sign_token,
    console::{Control, Playground},
};

/// What the handlers work with.
struct Services {
    auth: Authenticator,
    studio: Studio,
    publisher: Publisher,
    operations: Operations,
    catalog: Catalog,
    sync_runs: SyncRuns,
    upkeep: Arc<dyn Upkeep>,
    requests: Semaphore,
    bodies: BodyBudget,
    /// Apart from the others, so that no creator's slow upload can keep a publisher waiting.
    event_bodies: BodyBudget,
}

type App = Arc<Services>;

/// An API that has its ports bound and its destinations recorded.
pub struct Api {
    server: Server,
    router: Router,
    ops: OpsServer,
    listeners: Listeners,
    presence: Presence,
    shutdown_grace: Duration,
}

impl Api {
    pub async fn start(
        settings: &Settings,
        ports: Ports,
        metrics: Option<Metrics>,
    ) -> anyhow::Result<Self> {
        let auth = Authenticator::new(&settings.auth)?;
        let server = Server::bind("api.listen", settings.api.listen).await?;
        let ops =
            OpsServer::bind("api.ops_listen", settings.api.ops_listen, &ports, metrics).await?;
        let (lines, presence) = ports.join(ProcessRole::Api).await?;
        let (listeners, publisher) = Listeners::new(&lines, ports.outbox.clone(), &ports.queue);
        let app = Arc::new(Services {
            auth,
            studio: Studio::new(ports.studio.clone(), publisher.clone()),
            publisher,
            operations: ports.operations(),
            catalog: ports.catalog(),
            sync_runs: ports.sync_runs(),
            upkeep: ports.upkeep.clone(),
            requests: Semaphore::new(settings.api.max_requests),
            bodies: BodyBudget::default(),
            event_bodies: BodyBudget::default(),
        });
        let router = routes::router(app, &settings.api);
        Ok(Self {
            server,
            router,
            ops,
            listeners,
            presence,
            shutdown_grace: settings.api.shutdown_grace,
        })
    }

    /// Adds the sandbox's panel to the console, and lets a link sign in.
    pub fn with_playground(self, playground: Arc<dyn Playground>) -> Self {
        Self { router: self.router.layer(Extension(playground)), ..self }
    }

    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// After `stop`, finishes the requests in flight, and then sends what they left in memory.
    pub async fn run(self, stop: &CancellationToken) {
        tracing::info!(address = %self.address(), "the API is running");
        let served = CancellationToken::new();
        let serve = async {
            self.server.serve(self.router, stop).await;
            served.cancel();
        };
        tokio::join!(
            serve,
            self.listeners.run(&served, self.shutdown_grace),
            self.presence.run(stop),
            self.ops.serve(stop)
        );
        tracing::info!("the API has stopped");
    }
}
