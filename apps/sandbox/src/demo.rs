//! What `cargo run` does.

use std::{net::TcpListener, sync::Arc, time::Duration};

use greenroom_adapters::{
    db::Database,
    program::print,
    settings::{Layers, Settings},
    telemetry::Metrics,
    wiring::{self, Ports},
};
use greenroom_api::{Api, sign_token};
use greenroom_domain::{Actor, Role};
use greenroom_worker::Worker;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    playground::Panel,
    sample,
    vendors::{CatalogData, Vendors, catalog_may_be_real},
};

const TOKEN_TTL: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub async fn run(mut layers: Layers, stop: &CancellationToken) -> anyhow::Result<()> {
    let mut vendors = Vendors::start_missing(&layers).await?;
    if !catalog_may_be_real(&layers) {
        vendors.start_sources(CatalogData::SAMPLE).await?;
    }
    vendors.fill_in(&mut layers);
    layers.set_default("database.url", "sqlite://greenroom.db");
    layers.set_default("auth.secret", &format!("{}{}", Uuid::new_v4(), Uuid::new_v4()));
    if TcpListener::bind("127.0.0.1:8080").is_err() {
        layers.set_default("api.listen", "127.0.0.1:0");
    }
    let settings = layers.check()?;

    Database::migrate(settings.database()?).await?;
    let database = wiring::open_database(&settings).await?;
    let (ports, metrics) = (Ports::new(&settings, &database), Metrics::start()?);
    let api = Api::start(&settings, ports.clone(), Some(metrics.clone())).await?;
    let api = api.with_playground(Arc::new(Panel::new(&vendors, &ports, stop)));
    let worker = Worker::start(&settings, ports.clone(), Some(metrics)).await?;

    let url = format!("http://{}", api.address());
    let introduce = async {
        let introduced =
            stop.run_until_cancelled(introduce(&url, &settings, &ports, &vendors)).await;
        introduced.transpose().inspect_err(|_| stop.cancel())
    };
    let (introduced, (), ()) = tokio::join!(introduce, api.run(stop), worker.run(stop));
    database.close().await;
    introduced.map(drop)
}

async fn introduce(
    url: &str,
    settings: &Settings,
    ports: &Ports,
    vendors: &Vendors,
) -> anyhow::Result<()> {
    let [creator, publisher, admin] =
        [("creator-1", Role::Creator), ("billing", Role::Publisher), ("sandbox", Role::Admin)]
            .map(|(id, role)| Actor::new(id, role));
    let token = |actor| sign_token(&settings.auth, actor, TOKEN_TTL);

    vendors.show_arrivals();
    if vendors.any_real {
        print("Some vendor has settings and is used for real, so no sample content is made.");
    } else {
        print("Making a program, an episode, a clip and a receipt:\n");
        sample::create(ports, &creator, &admin).await?;
        sample::wait_for_delivery(ports, &admin).await?;
    }

    if vendors.stand_ins.iter().any(|stand_in| stand_in.table.starts_with("sources.")) {
        print(format_args!("\n{}", sample::sync_catalog(ports, &admin).await?));
    } else {
        print("\nThe catalog may be a real one, so no sample is synced into it.");
    }

    print(format_args!("\nGreenroom is running at {url}\n"));
    print(format_args!("  Console    {url}/console/sign-in?token={}", token(&admin)?));
    print(format_args!("  API docs   {url}/docs"));
    for stand_in in &vendors.stand_ins {
        print(format_args!(
            "  Stand-in   {}/_control  {}",
            stand_in.server.url(),
            stand_in.server.name()
        ));
    }
    print(format_args!(
        "\nTokens:\n\n  PUBLISHER={}\n  ADMIN={}",
        token(&publisher)?,
        token(&admin)?
    ));
    print("\nMake a program in another terminal, and watch its event arrive here:\n");
    print(format_args!(
        r#"  curl {url}/v1/programs -H 'Authorization: Bearer {}' -H 'Content-Type: application/json' -d '{{"title": "My first program"}}'"#,
        token(&creator)?
    ));
    print("\nCtrl-C stops it.\n");
    Ok(())
}
