//! The sync's history, and what an operator does to a run.

mod run;

use axum::{
    Extension,
    extract::State,
    response::{IntoResponse, Response},
};
use greenroom_domain::catalog::{
    Source,
    sync::{RunId, SyncRun},
};
use maud::{Markup, html};

pub use self::run::{STALE, again_button, show, stop_button, summary};
use super::{
    Operator,
    catalog::source_name,
    fields::Fields,
    screen::{Done, Screen},
    widgets::{ago, choice, empty, heading, table},
    words::{number, utc},
};
use crate::{App, extract::Id, problem::Answer};

pub const LIST: &str = "/console/sync-runs";

pub fn url(run: &SyncRun) -> String {
    format!("{LIST}/{}", run.id)
}

pub async fn list(
    State(app): State<App>,
    Extension(actor): Operator,
    fields: Fields,
) -> Answer<Screen> {
    let runs = app.sync_runs.list(&actor, fields.page(25)?).await?;
    let successes = app.sync_runs.last_successes(&actor).await?;
    let active = runs.items.iter().find(|run| run::is_active(run));
    let sources = [Source::Tmdb, Source::SportsDb].map(|source| (source, source_name(source)));
    let start = html! {
        form.filters method="post" action=(LIST) {
            (choice("source", "All sources", sources, None))
            button.primary disabled[active.is_some()] { "Start a sync" }
        }
    };
    let body = html! {
        (heading("Sync", "Runs that bring the catalog in from its sources, one at a time.", start))
        @if let Some(run) = active { section #active { (summary(run)) } }
        @if runs.items.is_empty() {
            (empty("No sync has run yet", "Start one here, or set sync.schedule."))
        } @else {
            section #history {
                header.subheading {
                    h2 { "History" }
                    p.meta.spaced.quiet.small {
                        @for success in &successes {
                            span { (source_name(success.source)) " last read in full " (ago(success.last_success_at)) }
                        }
                    }
                }
                (history(&runs.items))
                (fields.pager(runs.next_cursor.as_deref()))
            }
        }
    };
    Ok(Screen::new("Sync", body).live_if(true))
}

fn history(runs: &[SyncRun]) -> Markup {
    let rows = html! {
        @for run in runs {
            tr id={ "run-" (run.id) } {
                td { a href=(url(run)) { (utc(run.created_at)) } }
                td { (run::status(run)) }
                td { (run::sources(run)) }
                td { (run::cause(run)) }
                td { (run::took(run)) }
                td { (number(run.counts.fetched)) }
                td { (number(run.counts.created)) }
                td.alarming[run.counts.failed > 0] { (number(run.counts.failed)) }
            }
        }
    };
    table(&["Run", "Status", "Source", "Started by", "Took", "Fetched", "Created", "Failed"], rows)
}

pub async fn start(
    State(app): State<App>,
    Extension(actor): Operator,
    fields: Fields,
) -> Answer<Done> {
    let run = app.sync_runs.request(&actor, fields.parse("source")?).await?;
    Ok(Done::new(url(&run), "The sync is queued for a worker."))
}

pub async fn cancel(
    State(app): State<App>,
    Extension(actor): Operator,
    Id(id): Id<RunId>,
) -> Answer<Done> {
    let run = app.sync_runs.cancel(&actor, id).await?;
    Ok(Done::new(url(&run), "The run is cancelled. What it stored stays."))
}

pub async fn abandon(
    State(app): State<App>,
    Extension(actor): Operator,
    Id(id): Id<RunId>,
    fields: Fields,
) -> Answer<Response> {
    if !fields.is_confirmed() {
        let consequences = html! {
            p { "What it stored stays. Should its process wake, it can write nothing more." }
        };
        return Ok(fields.ask("Abandon this run?", consequences, "Abandon").into_response());
    }
    app.sync_runs.abandon(&actor, id).await?;
    Ok(Done::new(fields.back(LIST), "The run is abandoned, and another can start.").into_response())
}
