//! What is stuck, why, and what to press. It reads only tallies, so a backlog does not slow it.

mod banner;
mod card;
mod plot;
mod pulse;

use std::sync::Arc;

use axum::{Extension, extract::State};
use greenroom_domain::{
    PageRequest, attention,
    catalog::sync::SyncRun,
    delivery::{Overview, ProcessRole},
    time,
};
use maud::{Markup, html};

use self::plot::Range;
pub use self::pulse::Pulse;
use super::{
    HOME, Operator,
    fields::{Fields, link},
    playground::{self, Sandbox},
    screen::Screen,
    sync_runs,
    widgets::{Tone, ago, empty, pill},
    words::counted,
};
use crate::{App, problem::Answer};

pub async fn show(
    State(app): State<App>,
    Extension(actor): Operator,
    Extension(pulse): Extension<Arc<Pulse>>,
    sandbox: Sandbox,
    fields: Fields,
) -> Answer<Screen> {
    let chosen = Range::ALL.into_iter().find(|range| Some(range.name) == fields.get("range"));
    let range = chosen.unwrap_or(if sandbox.is_some() { Range::QUARTER } else { Range::HOUR });
    let overview = app.operations.overview(&actor).await?;
    let names: Vec<_> = overview.destinations.iter().map(|status| status.name.as_str()).collect();
    let trends = app.operations.trends(&actor, &names, range.step_minutes, range.steps).await?;
    let latest_run = app.sync_runs.list(&actor, PageRequest::first(1)).await?.items.pop();

    let (now, here) = (time::now(), fields.url_at(None));
    let concerns = attention::concerns(&overview, latest_run.as_ref(), now);
    let recent = pulse.take(&overview.destinations, now);
    let body = html! {
        @if let Some(Extension(playground)) = &sandbox { (playground::panel(&**playground, &here)) }
        (banner::render(&concerns, &overview, &here))
        section #destinations {
            header.subheading {
                h2 { "Destinations" }
                nav.segments aria-label="Range of the plots" {
                    @for other in Range::ALL {
                        a href=(link(HOME, [("range", other.name)]))
                            aria-current=[(other.name == range.name).then_some("true")] { (other.label) }
                    }
                }
            }
            @for ((status, trend), recent) in overview.destinations.iter().zip(&trends).zip(&recent) {
                (card::render(status, overview.user_of(&status.name).is_some(), trend, range, recent, &here))
            }
            @if overview.destinations.is_empty() {
                (empty("No destinations yet", "Add Braze, Mixpanel or a webhook to the settings, and restart."))
            }
        }
        .columns { (processes(&overview)) (sync(latest_run.as_ref())) }
    };
    let title = match concerns.iter().filter(|concern| concern.needs_a_person()).count() {
        0 => "Overview".into(),
        count => format!("({count}) Overview"),
    };
    Ok(Screen::new(title, body).live_if(true))
}

fn processes(overview: &Overview) -> Markup {
    html! {
        section {
            header.subheading {
                h2 { "Processes" }
                span.quiet.small { (counted(overview.workers().count() as u64, "live worker")) }
            }
            ul.card.rows {
                @for process in &overview.processes {
                    li {
                        (match process.role {
                            ProcessRole::Worker => pill(Tone::Good, "worker"),
                            ProcessRole::Api => pill(Tone::Idle, "API"),
                        })
                        .grow {
                            code { (process.name) }
                            p.quiet.small { (Vec::from_iter(process.destinations.keys().cloned()).join(", ")) }
                        }
                        span.quiet.small { "v" (process.version) " · started " (ago(process.started_at)) }
                    }
                }
            }
        }
    }
}

fn sync(latest: Option<&SyncRun>) -> Markup {
    html! {
        section {
            header.subheading { h2 { "Latest sync" } a.small href=(sync_runs::LIST) { "All runs" } }
            @match latest {
                Some(run) => (sync_runs::summary(run)),
                None => (empty("No sync has run yet", "It fills the catalog from TMDB and TheSportsDB.")),
            }
        }
    }
}
