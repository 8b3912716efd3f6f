//! Dead letters, by reason and one by one.

mod actions;

use std::collections::BTreeSet;

use axum::{Extension, extract::State};
use greenroom_domain::{
    Invalid,
    delivery::{DeadLetter, DeadLetterFilter, DeadState, EventFilter, ReasonGroup},
};
use maud::{Markup, html};

pub use self::actions::{discard, replay};
use super::{
    Operator, event,
    fields::{Fields, link},
    screen::Screen,
    widgets::{Tone, action, ago, choice, empty, heading, hidden, pill},
    words::{counted, number},
};
use crate::{App, problem::Answer};

pub const LIST: &str = "/console/dead-letters";
const REPLAY: &str = "/console/dead-letters/replay";
const DISCARD: &str = "/console/dead-letters/discard";
/// In a form, the destination of events that never reached one. No real name has a hyphen.
const NOWHERE: &str = "-";

fn filter(fields: &Fields) -> Result<DeadLetterFilter, Invalid> {
    let destination = fields.get("destination").map(|name| if name == NOWHERE { "" } else { name });
    Ok(DeadLetterFilter {
        event: EventFilter { destination: destination.map(String::from), ..EventFilter::default() },
        state: fields.parse("state")?,
        reason: fields.all("reason").next().map(String::from),
        except: None,
    })
}

pub async fn show(
    State(app): State<App>,
    Extension(actor): Operator,
    fields: Fields,
) -> Answer<Screen> {
    let (filter, here) = (filter(&fields)?, fields.url_at(None));
    let groups = app.operations.dead_letter_reasons(&actor, &filter).await?;
    let letters = app.operations.list_dead_letters(&actor, &filter, &fields.page(25)?).await?;
    let destinations = app.operations.overview(&actor).await?.destinations;

    let is_filtered = filter != DeadLetterFilter::default();
    // One that was removed can still have dead letters.
    let names = destinations.iter().map(|status| &*status.name);
    let names: BTreeSet<_> =
        names.chain(groups.iter().filter_map(|group| group.destination.as_deref())).collect();
    let names = names.into_iter().map(|name| (name, name));
    let states = DeadState::ALL.iter().map(|state| (state, state.as_str().replace('_', " ")));
    let filters = html! {
        form.filters action=(LIST) {
            (choice("destination", "Any destination", names.chain([(NOWHERE, "no destination")]), fields.get("destination")))
            (choice("state", "Any state", states, fields.get("state")))
            button { "Filter" }
            @if is_filtered { a.button.plain href=(LIST) { "Clear" } }
        }
    };
    let whole: Vec<_> = ["destination", "state", "reason", "back"]
        .into_iter()
        .filter_map(|name| Some((name, if name == "back" { &*here } else { fields.get(name)? })))
        .collect();
    let body = html! {
        (heading("Dead letters", "Parked until you replay or discard them. Mend the cause first, or they come back.", filters))
        @if groups.is_empty() {
            (empty(
                if is_filtered { "No dead letters match" } else { "No dead letters" },
                "An event lands here when it is refused, has no subscriber, or may have arrived unanswered.",
            ))
        } @else {
            section {
                header.subheading {
                    h2 { "By reason" }
                    @if is_filtered && groups.len() > 1 { (bulk_buttons("everything", &whole)) }
                }
                ul.card.rows { @for group in &groups { (reason(group, &here)) } }
            }
            section {
                header.subheading { h2 { "One by one" } span.quiet.small { "newest first" } }
                (list(&letters.items, &here))
                (fields.pager(letters.next_cursor.as_deref()))
            }
        }
    };
    Ok(Screen::new("Dead letters", body))
}

fn reason(group: &ReasonGroup, back: &str) -> Markup {
    let destination = group.destination.as_deref();
    let which = [
        ("destination", destination.unwrap_or(NOWHERE)),
        ("state", group.state.as_str()),
        ("reason", &group.reason),
    ];
    html! {
        li.reason {
            span.count { (number(group.count)) }
            .grow {
                a href=(link(LIST, which)) { code { (group.reason) } }
                p.meta.quiet.small {
                    (state(group.state))
                    span { (destination.unwrap_or("no destination")) " · latest " (ago(group.latest_at)) }
                }
            }
            (bulk_buttons("all", &[&which[..], &[("back", back)]].concat()))
        }
    }
}

fn bulk_buttons(what: &str, which: &[(&str, &str)]) -> Markup {
    html! {
        .actions {
            (action(REPLAY, "compact", &format!("Replay {what}"), which))
            (action(DISCARD, "compact danger", &format!("Discard {what}…"), which))
        }
    }
}

/// One form: its foot acts on the ticked letters, and each letter's own buttons on it alone.
pub fn list(letters: &[DeadLetter], back: &str) -> Markup {
    html! {
        form.card method="post" action=(REPLAY) {
            (hidden("back", back))
            // Enter on a tick box presses a form's first button, which would replay the top letter.
            button disabled hidden {}
            ul.events {
                @for letter in letters {
                    li {
                        input type="checkbox" name="id" value=(letter.id) aria-label={ "Select " (letter.event.id) };
                        @if letter.state == DeadState::InDoubt { (hidden("in_doubt", &letter.id.to_string())) }
                        (row(letter))
                    }
                }
            }
            footer.actions {
                label.grow data-select-all hidden { input type="checkbox"; " Select all " (letters.len()) }
                button.compact { "Replay selected" }
                button.compact.danger formaction=(DISCARD) { "Discard selected…" }
            }
        }
    }
}

fn row(letter: &DeadLetter) -> Markup {
    let aside = html! {
        @if let Some(destination) = &letter.destination { "to " (destination) " · " }
        (ago(letter.created_at))
    };
    let more = html! {
        div {
            p.quiet.small {
                "Why it was parked, after " (counted(letter.attempts.into(), "attempt"))
                @if letter.may_have_arrived { ". It may have arrived." }
            }
            code.said { (letter.reason) }
        }
        .actions {
            button.compact name="only" value=(letter.id) { "Replay" }
            button.compact.danger name="only" value=(letter.id) formaction=(DISCARD) { "Discard…" }
        }
    };
    event::row(&letter.event, state(letter.state), aside, more)
}

fn state(state: DeadState) -> Markup {
    let tone = match state {
        DeadState::Rejected => Tone::Bad,
        DeadState::InDoubt => Tone::Warn,
        DeadState::Unrouted => Tone::Idle,
    };
    pill(tone, state.as_str())
}
