//! Each concern in words, with the buttons that answer it.

use greenroom_domain::{
    attention::{Concern, Urgency},
    catalog::sync::SyncRun,
    delivery::{DeadState, DestinationStatus, Overview},
    time,
};
use maud::{Markup, html};

use crate::console::{
    dead_letters, destinations,
    fields::link,
    sync_runs,
    widgets::Tone,
    words::{counted, span},
};

struct Advice<'a> {
    what: String,
    why: String,
    /// The vendor's or the worker's own words.
    evidence: Option<&'a str>,
    buttons: Markup,
}

pub fn render(concerns: &[Concern], overview: &Overview, back: &str) -> Markup {
    let headline = match concerns.iter().filter(|concern| concern.needs_a_person()).count() {
        0 if concerns.is_empty() => "All is well".into(),
        0 => "Nothing needs you yet".into(),
        1 => "1 thing needs you".into(),
        count => format!("{count} things need you"),
    };
    let waiting: u64 = overview.destinations.iter().map(|status| status.pending).sum();
    let totals = [
        counted(overview.destinations.len() as u64, "destination"),
        counted(overview.workers().count() as u64, "worker"),
        counted(waiting, "event") + " waiting",
    ];
    html! {
        section #banner class={ "card " (concerns.first().map_or(Tone::Good, tone)) } {
            header { h1 aria-live="polite" { (headline) } p { (totals.join(" · ")) } }
            @for concern in concerns {
                @let Advice { what, why, evidence, buttons } = advise(concern, back);
                article class={ "concern " (tone(concern)) } {
                    .grow {
                        h2 { (what) }
                        p.quiet { (why) }
                        @if let Some(evidence) = evidence { code.said { (evidence) } }
                    }
                    .actions { (buttons) }
                }
            }
        }
    }
}

fn tone(concern: &Concern) -> Tone {
    match concern.urgency() {
        Urgency::Stuck => Tone::Bad,
        Urgency::Decide | Urgency::Watch => Tone::Warn,
    }
}

fn advise<'a>(concern: &Concern<'a>, back: &str) -> Advice<'a> {
    let held_up = |status: &'a DestinationStatus, is: &str, remedy: &str, label: &str| Advice {
        what: format!("{} {is}", status.name),
        why: match status.held_until.filter(|_| status.pause_reason.is_none()) {
            None => format!("{}{remedy}", backlog(status)),
            Some(end) => format!(
                "{}It asked us to wait another {}, which “Try now” overrides.",
                backlog(status),
                span(end - time::now())
            ),
        },
        evidence: status.last_error.as_deref(),
        buttons: destinations::button(&status.name, "resume", "primary", label, back),
    };
    let review = |url: &str| html! { a.button href=(url) { "Review" } };
    let of_run = |run: &'a SyncRun, what: &str, why: &str, button: Markup| Advice {
        what: what.into(),
        why: why.into(),
        evidence: run.error.as_deref(),
        buttons: html! { (review(&sync_runs::url(run))) (button) },
    };
    match *concern {
        Concern::NoWorker => Advice {
            what: "No worker is running".into(),
            why: "Stored events and syncs wait until one is started:".into(),
            evidence: Some("greenroom-worker run"),
            buttons: html! {},
        },
        Concern::Unserved(status) => Advice {
            evidence: None,
            buttons: destinations::button(&status.name, "remove", "danger", "Remove…", back),
            ..held_up(status, "has no worker", "Put it in a worker's settings, or remove it.", "")
        },
        Concern::Blocked(status) => held_up(
            status,
            "is blocked",
            "Check its address and credentials. It recovers by itself once a request passes.",
            "Try now",
        ),
        Concern::Paused(status) => Advice {
            evidence: status.pause_reason.as_deref(),
            ..held_up(status, "is paused", "Nothing is sent until you resume it.", "Resume")
        },
        Concern::Late(status) => held_up(
            status,
            "is falling behind",
            "Check the vendor's status, then the destination's rate limit and concurrency.",
            "Try now",
        ),
        Concern::Retrying(status) => {
            held_up(status, "is retrying", "This usually passes by itself.", "Try now")
        }
        Concern::InDoubt(status) => Advice {
            what: format!("{} has {} in doubt", status.name, counted(status.in_doubt, "event")),
            why: "Ask the receiver which arrived. Discard those, and replay the others.".into(),
            evidence: None,
            buttons: review(&link(
                dead_letters::LIST,
                [("destination", &*status.name), ("state", DeadState::InDoubt.as_str())],
            )),
        },
        Concern::DeadLetters(count) => Advice {
            what: format!("{} to review", counted(count, "dead letter")),
            why: "Refused or unrouted events are kept until you replay or discard them.".into(),
            evidence: None,
            buttons: review(dead_letters::LIST),
        },
        Concern::StaleRun(run) => {
            of_run(run, "A sync run is stale", sync_runs::STALE, sync_runs::stop_button(run, back))
        }
        Concern::FailedRun(run) => of_run(
            run,
            "The latest sync failed",
            "What it stored is kept, and running it again is safe.",
            sync_runs::again_button(run),
        ),
    }
}

fn backlog(status: &DestinationStatus) -> String {
    status.oldest_pending_at.map_or_else(String::new, |oldest| {
        let (events, waited) = (counted(status.pending, "event"), span(time::now() - oldest));
        format!("{events} waiting, the oldest for {waited}. ")
    })
}
