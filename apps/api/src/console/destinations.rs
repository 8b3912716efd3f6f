//! What an operator does to a destination.

use axum::{
    Extension,
    extract::State,
    response::{IntoResponse, Response},
};
use maud::{Markup, html};

use super::{HOME, Operator, fields::Fields, screen::Done, widgets::action, words::counted};
use crate::{App, extract::Id, problem::Answer};

/// `verb` is the last part of the action's route.
pub fn button(name: &str, verb: &str, class: &str, label: &str, back: &str) -> Markup {
    action(&format!("/console/destinations/{name}/{verb}"), class, label, &[("back", back)])
}

pub async fn pause(
    State(app): State<App>,
    Extension(actor): Operator,
    Id(name): Id<String>,
    fields: Fields,
) -> Answer<Done> {
    app.operations.pause(&actor, &name).await?;
    Ok(Done::new(fields.back(HOME), format!("{name} is paused until someone resumes it.")))
}

pub async fn resume(
    State(app): State<App>,
    Extension(actor): Operator,
    Id(name): Id<String>,
    fields: Fields,
) -> Answer<Done> {
    app.operations.resume(&actor, &name).await?;
    Ok(Done::new(fields.back(HOME), format!("{name} will be tried at once.")))
}

pub async fn remove(
    State(app): State<App>,
    Extension(actor): Operator,
    Id(name): Id<String>,
    fields: Fields,
) -> Answer<Response> {
    if !fields.is_confirmed() {
        let waiting = app.operations.destination(&actor, &name).await?.pending;
        let consequences = html! {
            p {
                "It gets no more events. Its backlog of " (counted(waiting, "event"))
                " is kept as dead letters, until you discard them."
            }
        };
        return Ok(fields.ask(&format!("Remove {name}?"), consequences, "Remove").into_response());
    }
    let parked = app.operations.remove(&actor, &name).await?.parked;
    let notice = format!("Removed {name}, and parked {}.", counted(parked as u64, "event"));
    Ok(Done::new(fields.back(HOME), notice).into_response())
}
