//! By the time this runs, the settings have been checked and the database opened, or `main` has
//! said what is wrong with them. What is left is what works, and may not be what was meant.

use greenroom_adapters::{settings::Settings, wiring::Ports};
use greenroom_domain::{Actor, PageRequest, delivery::DestinationState};
use serde::Serialize;

use super::Output;

#[derive(Default, Serialize)]
struct Findings {
    ok: Vec<String>,
    warnings: Vec<String>,
}

pub async fn run(
    settings: &Settings,
    ports: &Ports,
    operator: &Actor,
    output: Output,
) -> anyhow::Result<()> {
    let mut findings = Findings::default();
    let Findings { ok, warnings } = &mut findings;
    ok.extend(
        ["the settings are valid", "the database answers", "the schema is up to date"]
            .map(String::from),
    );
    if let Err(missing) = settings.auth.require_a_key() {
        warnings.push(format!("the API would not start: {}", missing.0));
    }
    if ports.destinations.is_empty() {
        warnings.push("the settings have no destination".into());
    }
    for destination in &ports.destinations {
        let to = &destination.subscription;
        ok.push(format!(
            "{} is a {} destination ({}) for {}",
            to.name,
            to.kind,
            to.guarantee,
            to.patterns.as_slice().join(", ")
        ));
    }
    for status in ports.operations().overview(operator).await?.destinations {
        let (name, pending) = (&status.name, status.pending);
        match ports.destinations.iter().find(|destination| destination.name() == name) {
            None => warnings.push(format!("{name} is recorded in the database but not in these settings, and {pending} events wait for it")),
            Some(here) if !here.subscription.patterns.is_alike(&status.events) => {
                let now = status.events.as_slice().join(", ");
                warnings.push(format!("these settings change the events of {name}, which now gets {now}"));
            }
            Some(_) => {}
        }
        if status.state != DestinationState::Healthy {
            let why = status.pause_reason.or(status.last_error).unwrap_or_default();
            warnings.push(format!(
                "{name} is {}: {}",
                status.state,
                greenroom_domain::text::one_line(&why, 200)
            ));
        }
    }
    ok.extend(ports.sources.iter().map(|source| format!("{} is a source", source.name)));
    match &ports.sync.schedule {
        Some(_) if ports.sources.is_empty() => {
            warnings.push("sync.schedule is set, but no source is".into())
        }
        Some(schedule) => ok.push(format!("the sync is scheduled at {schedule}")),
        None => {}
    }
    // An active run is always the newest.
    for run in ports.sync_runs().list(operator, PageRequest::first(1)).await?.items {
        warnings.extend(
            run.stale.then(|| format!("sync run {} is stale, and blocks new runs", run.id)),
        );
    }
    output.show(&findings, |Findings { ok, warnings }| {
        let lines = ok
            .iter()
            .map(|line| format!("ok       {line}"))
            .chain(warnings.iter().map(|line| format!("warning  {line}")));
        lines.collect::<Vec<_>>().join("\n")
    })
}
