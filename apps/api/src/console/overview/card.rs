//! One destination.

use greenroom_domain::{
    delivery::{DestinationState, DestinationStatus, Guarantee, Trend},
    time,
};
use maud::{Markup, html};

use super::{
    plot::{self, Range},
    pulse::Reading,
};
use crate::console::{
    dead_letters, destinations,
    fields::link,
    widgets::{Tone, ago, fact, pill},
    words::{number, span},
};

pub fn render(
    status: &DestinationStatus,
    is_in_use: bool,
    trend: &Trend,
    range: Range,
    recent: &[Reading],
    back: &str,
) -> Markup {
    let tone = match status.state {
        _ if status.is_unserved() => Tone::Warn,
        DestinationState::Healthy => Tone::Good,
        DestinationState::Retrying | DestinationState::Paused => Tone::Warn,
        DestinationState::Blocked => Tone::Bad,
    };
    let button = |verb, label| destinations::button(&status.name, verb, "compact", label, back);
    let oldest = status.oldest_pending_at.map(|oldest| span(time::now() - oldest));
    let letters = link(dead_letters::LIST, [("destination", &*status.name)]);
    html! {
        article id={ "to-" (status.name) } class={ "card destination " (tone) } {
            header {
                h3 { (status.name) }
                (pill(tone, status.state.as_str()))
                @if status.is_unserved() { (pill(Tone::Bad, "no worker")) }
                p.quiet.small.grow {
                    (status.kind) " · "
                    abbr title=(promise(status.guarantee)) { (status.guarantee.as_str().replace('_', " ")) }
                    " · " (status.events.as_slice().join(", "))
                }
                .actions {
                    @if !is_in_use { (button("remove", "Remove…")) }
                    @match status.state {
                        DestinationState::Paused => (button("resume", "Resume")),
                        _ => (button("pause", "Pause")),
                    }
                }
            }
            dl.figures {
                .lead {
                    dt { "Backlog" }
                    dd { span.backlog { (number(status.pending)) } (plot::spark(recent)) }
                }
                (fact("Oldest", oldest.as_deref().unwrap_or("–")))
                (fact("Dead letters", html! {
                    @if status.dead_letters == 0 { "0" }
                    @else { a href=(letters) { (number(status.dead_letters)) } }
                }))
            }
            (plot::backlog(trend, status.pending, range))
            (plot::outcomes(trend, range))
            @if let Some((error, at)) = status.last_error.as_ref().zip(status.last_error_at) {
                footer {
                    span.quiet {
                        "Last error, " (ago(at))
                        @if let Some(end) = status.held_until { "; it asked us to wait another " (span(end - time::now())) }
                    }
                    code { (error) }
                }
            }
        }
    }
}

fn promise(guarantee: Guarantee) -> &'static str {
    match guarantee {
        Guarantee::Outbox => "Stored with the change, and retried until it is accepted",
        Guarantee::RetryQueue => "Sent from memory, and stored if that fails",
        Guarantee::BestEffort => "Sent from memory, and dropped if that fails",
    }
}
