//! An event, as the look-up and the dead letters show it.

use greenroom_domain::delivery::{
    Properties, RawEvent,
    properties::{Shape, members},
};
use maud::{Markup, html};

use super::{look_up, widgets::fact, words::utc};

/// A row that opens to the whole event. `more` goes below that.
pub fn row(event: &RawEvent, status: Markup, aside: Markup, more: Markup) -> Markup {
    html! {
        details.event {
            summary {
                (status)
                span.grow { strong { (event.kind) } span.quiet { " of " (event.user_id) } " " code.quiet { (event.id) } }
                span.quiet.small { (aside) }
            }
            .opened {
                dl.facts {
                    (fact("Event id", look_up::anchor(&event.id)))
                    (fact("User", look_up::anchor(&event.user_id)))
                    (fact("Occurred", utc(event.occurred_at)))
                    @if let Some(id) = &event.trace.request_id { (fact("Request id", html! { code { (id) } })) }
                }
                (properties(&event.properties))
                (more)
            }
        }
    }
}

/// Values are shown as they were written, so that numbers keep their digits. A dead letter's
/// properties may be no JSON at all.
fn properties(text: &str) -> Markup {
    let parsed = Properties::parse(text).ok();
    let Some(members) = parsed.as_ref().and_then(|parsed| members(parsed.as_raw()).ok()) else {
        return html! { code.said { (text) } };
    };
    html! {
        @if !members.is_empty() {
            dl.properties aria-label="Properties" {
                @for (name, value) in members {
                    (fact(&name, html! {
                        @if let Ok(Shape::Text(text)) = Shape::of(value) { "\"" (text) "\"" }
                        @else { (value.get()) }
                    }))
                }
            }
        }
    }
}
