//! One sync run: its progress, and its failed records.

use axum::{Extension, extract::State};
use greenroom_domain::{
    catalog::{
        Source,
        sync::{FailedRecord, RunId, RunStatus, SyncRun, Trigger},
    },
    time,
};
use maud::{Markup, html};

use super::{LIST, url};
use crate::{
    App,
    console::{
        Operator,
        catalog::source_name,
        fields::{Fields, link},
        screen::Screen,
        widgets::{Tone, action, ago, fact, heading, pill, table},
        words::{number, span, utc},
    },
    extract::Id,
    problem::Answer,
};

pub const STALE: &str = "Its process has gone silent. No other run can start until you abandon it.";

pub async fn show(
    State(app): State<App>,
    Extension(actor): Operator,
    Id(id): Id<RunId>,
    fields: Fields,
) -> Answer<Screen> {
    let chosen = fields.get("reason");
    let run = app.sync_runs.get(&actor, id).await?;
    let reasons = app.sync_runs.failure_reasons(&actor, id).await?;
    let failed =
        app.sync_runs.failures(&actor, id, chosen.map(String::from), fields.page(50)?).await?;
    let beside = html! {
        .actions {
            a.button.plain href=(LIST) { "All runs" }
            @if !is_active(&run) { (again_button(&run)) }
        }
    };
    let body = html! {
        (heading("Sync run", &format!("{} · {}", utc(run.created_at), run.id), beside))
        section #run { (summary(&run)) }
        @if !reasons.is_empty() {
            section #reasons {
                header.subheading { h2 { "Failed records, by reason" } }
                ul.card.rows {
                    @for reason in &reasons {
                        li.reason {
                            span.count { (number(reason.records)) }
                            a.grow href=(link(&url(&run), [("reason", &*reason.reason)])) { code { (reason.reason) } }
                        }
                    }
                }
            }
            section #records {
                header.subheading {
                    h2 { "One by one" }
                    @if chosen.is_some() { a.small href=(url(&run)) { "Show every reason" } }
                }
                (records(&failed.items))
                (fields.pager(failed.next_cursor.as_deref()))
            }
        }
    };
    Ok(Screen::new("Sync run", body).live_if(is_active(&run)))
}

fn records(records: &[FailedRecord]) -> Markup {
    let rows = html! {
        @for record in records {
            tr {
                td { (source_name(record.source)) }
                td { (record.item_type) }
                td { code { (record.external_id.as_deref().unwrap_or("unreadable")) } }
                td { code { (record.reason) } }
            }
        }
    };
    table(&["Source", "Type", "External id", "Reason"], rows)
}

pub fn summary(run: &SyncRun) -> Markup {
    let fetched = run.counts.fetched;
    html! {
        article.card.run {
            header {
                (status(run))
                p.grow {
                    a href=(url(run)) { strong { (sources(run)) } }
                    span.quiet.small { " · started by " (cause(run)) ", " (ago(run.created_at)) }
                }
                @if is_active(run) { (stop_button(run, &url(run))) }
                @else if run.started_at.is_some() { span.quiet.small { "took " (took(run)) } }
            }
            @if run.stale {
                p.callout.bad { (STALE) }
            } @else if is_active(run) {
                .progress {
                    progress max=(run.expected.max(fetched).max(1)) value=(fetched) aria-label="Records fetched" {}
                    span.quiet.small {
                        @if run.status == RunStatus::Queued { "waiting for a worker" }
                        @else { (number(fetched)) " of about " (number(run.expected.max(fetched))) }
                    }
                }
            }
            dl.counts {
                (fact("fetched", number(fetched)))
                @for (outcome, count) in run.counts.outcomes() { (fact(outcome, number(count))) }
            }
            @if let Some(error) = &run.error { code.said { (error) } }
            @for warning in &run.warnings { p.callout.warn { (warning) } }
        }
    }
}

pub fn is_active(run: &SyncRun) -> bool {
    matches!(run.status, RunStatus::Queued | RunStatus::Running)
}

pub fn stop_button(run: &SyncRun, back: &str) -> Markup {
    let (verb, class, label) = if run.stale {
        ("abandon", "danger", "Abandon…")
    } else {
        ("cancel", "compact", "Cancel")
    };
    action(&format!("{}/{verb}", url(run)), class, label, &[("back", back)])
}

pub fn again_button(run: &SyncRun) -> Markup {
    action(LIST, "primary", "Run again", &[("source", run.source.map_or("", Source::as_str))])
}

pub fn status(run: &SyncRun) -> Markup {
    let tone = match run.status {
        _ if run.stale => return pill(Tone::Bad, "stale"),
        RunStatus::Queued | RunStatus::Running => Tone::Busy,
        RunStatus::Completed => Tone::Good,
        RunStatus::Failed => Tone::Bad,
        RunStatus::Interrupted => Tone::Warn,
        RunStatus::Cancelled | RunStatus::Abandoned => Tone::Idle,
    };
    pill(tone, run.status.as_str())
}

pub fn sources(run: &SyncRun) -> &'static str {
    run.source.map_or("All sources", source_name)
}

pub fn cause(run: &SyncRun) -> &str {
    match run.trigger {
        Trigger::Schedule => "the schedule",
        Trigger::CatchUp => "the schedule, catching up",
        Trigger::Command => "the command line",
        Trigger::Request => run.requested_by.as_deref().unwrap_or("a request"),
    }
}

pub fn took(run: &SyncRun) -> String {
    let end = run.finished_at.unwrap_or_else(time::now);
    run.started_at.map_or_else(|| "–".into(), |start| span(end - start))
}
