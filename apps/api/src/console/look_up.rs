//! Where an event, or a user's events, are now.

use axum::{Extension, extract::State};
use greenroom_domain::{
    delivery::{Delivery, EventFilter, WaitingEvent, Whereabouts},
    time,
};
use maud::{Markup, html};

use super::{
    Operator, dead_letters, event,
    fields::{Fields, link},
    screen::Screen,
    widgets::{Tone, ago, empty, heading, pill, table},
    words::{counted, span},
};
use crate::{App, problem::Answer};

const PAGE: &str = "/console/events";
const LIMIT: usize = 50;
const NOT_KEPT: &str =
    "An event that was accepted leaves no record, unless its destination has keep_delivered set.";

pub fn anchor(id: &str) -> Markup {
    html! { a href=(link(PAGE, [("q", id)])) { code { (id) } } }
}

pub async fn show(
    State(app): State<App>,
    Extension(actor): Operator,
    fields: Fields,
) -> Answer<Screen> {
    let id = fields.get("q").map(|id| id.trim().to_owned());
    let mut found = Vec::new();
    if id.is_some() {
        let as_event = EventFilter { event_id: id.clone(), ..EventFilter::default() };
        let as_user = EventFilter { user_id: id.clone(), ..EventFilter::default() };
        for (whose, filter) in [("this event", as_event), ("this user", as_user)] {
            let place = app.operations.look_up(&actor, &filter, LIMIT).await?;
            found.push(whereabouts(whose, &place, &fields.url_at(None)));
        }
    }
    let body = html! {
        (heading("Look up", "Find out whether an event is waiting, parked or delivered.", html! {}))
        form.filters role="search" action=(PAGE) {
            input.grow type="search" name="q" value=[&id] aria-label="Event id or user id"
                placeholder="Event id or user id" autofocus[id.is_none()] required;
            button.primary { "Look up" }
        }
        @if id.is_none() {
            (empty("Paste an event's id, or a user's", "It must match exactly."))
        } @else if found.iter().all(|sections| sections.0.is_empty()) {
            (empty("Nothing is stored under this id", NOT_KEPT))
        } @else {
            @for sections in found { (sections) }
            p.quiet.small { (NOT_KEPT) }
        }
    };
    Ok(Screen::new("Look up", body))
}

fn whereabouts(whose: &str, place: &Whereabouts, back: &str) -> Markup {
    let section = |title: &str, count: usize, list: Markup| {
        html! {
            @if count > 0 {
                section {
                    header.subheading {
                        h2 { (title) }
                        span.quiet.small {
                            @if count == LIMIT { "the first " } (count) " for " (whose)
                        }
                    }
                    (list)
                }
            }
        }
    };
    let (letters, delivered) = (&place.dead_letters.items, &place.deliveries.items);
    html! {
        (section("Waiting", place.waiting.len(), html! {
            ul.card.events { @for waiting in &place.waiting { li { (on_its_way(waiting)) } } }
        }))
        (section("Dead letters", letters.len(), dead_letters::list(letters, back)))
        (section("Delivered", delivered.len(), deliveries(delivered)))
    }
}

fn on_its_way(waiting: &WaitingEvent) -> Markup {
    let now = time::now();
    let aside = html! {
        @if let Some(destination) = &waiting.destination {
            "to " (destination) " · " (counted(waiting.attempts.into(), "attempt"))
            @if let Some(due) = waiting.due_at.filter(|due| *due > now) { " · due in " (span(due - now)) }
        } @else {
            "not yet picked up by a worker"
        }
    };
    event::row(&waiting.event, pill(Tone::Busy, "waiting"), aside, html! {})
}

fn deliveries(deliveries: &[Delivery]) -> Markup {
    let rows = html! {
        @for delivery in deliveries {
            tr {
                td { strong { (delivery.kind) } }
                td { (delivery.destination) }
                td { (pill(Tone::Good, &delivery.status.to_string())) }
                td { (ago(delivery.delivered_at)) }
                td { (delivery.attempts) }
                td { (anchor(&delivery.user_id)) }
                td { (anchor(&delivery.event_id)) }
            }
        }
    };
    table(&["Event", "Destination", "Answer", "Delivered", "Attempts", "User", "Event id"], rows)
}
