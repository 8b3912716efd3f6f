//! A little content, made through the same use cases that the API calls.

use std::time::Duration;

use greenroom_adapters::wiring::Ports;
use greenroom_domain::{
    Actor, Error, Result,
    delivery::{NewEvent, Publisher, Trace},
    studio::{Draft, Studio},
};

pub async fn create(ports: &Ports, creator: &Actor, admin: &Actor) -> Result<()> {
    let (publisher, trace) = (Publisher::new(ports.outbox.clone()), Trace::default());
    let studio = Studio::new(ports.studio.clone(), publisher.clone());

    let program = Draft::Program {
        title: "Night Shift Radio".into(),
        description: Some("Stories from people who work while the city sleeps.".into()),
        producer_id: None,
    };
    let program_id = studio.create(creator, &trace, program).await?.id;
    let episode = Draft::Episode {
        program_id,
        title: "The lighthouse keeper · 등대지기".into(),
        description: None,
        audio_url: None,
        duration_ms: Some(1_800_000),
    };
    let episode_id = studio.create(creator, &trace, episode).await?.id;
    let clip =
        Draft::Clip { episode_id, title: "The storm".into(), start_ms: 61_000, end_ms: 94_000 };
    studio.create(creator, &trace, clip).await?;

    let properties = Some(r#"{"amount": 12000, "currency": "KRW"}"#.into());
    let receipt = NewEvent {
        kind: "receipt.issued".into(),
        user_id: "listener-17".into(),
        properties,
        ..NewEvent::default()
    };
    publisher.submit(admin, vec![receipt], &trace).await.map(drop)
}

/// Waits until no destination has a backlog, or gives up: one may have been left paused.
pub async fn wait_for_delivery(ports: &Ports, admin: &Actor) -> Result<()> {
    for _ in 0..100 {
        if ports
            .operations()
            .overview(admin)
            .await?
            .destinations
            .iter()
            .all(|destination| destination.pending == 0)
        {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

/// Asks the worker for a sync, and says how it went.
pub async fn sync_catalog(ports: &Ports, admin: &Actor) -> Result<String> {
    let runs = ports.sync_runs();
    let mut run = match runs.request(admin, None).await {
        Err(Error::Conflict(active)) => return Ok(format!("No sample sync: {active}.")),
        run => run?,
    };
    while run.finished_at.is_none() {
        tokio::time::sleep(Duration::from_millis(50)).await;
        run = runs.get(admin, run.id).await?;
    }
    let counts = run.counts.outcomes().map(|(name, records)| format!("{records} {name}"));
    Ok(format!("Sample catalog sync {}: {}.", run.status, counts.join(", ")))
}
