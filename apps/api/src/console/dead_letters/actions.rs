use axum::{
    Extension,
    extract::State,
    response::{IntoResponse, Response},
};
use greenroom_domain::{
    Invalid,
    delivery::{Affected, DeadLetterFilter, DeadState, Selection},
};
use maud::{Markup, html};

use super::{LIST, filter};
use crate::{
    App,
    console::{
        Operator,
        fields::Fields,
        screen::Done,
        words::{counted, number},
    },
    problem::Answer,
};

pub async fn replay(
    State(app): State<App>,
    Extension(actor): Operator,
    fields: Fields,
) -> Answer<Response> {
    let Some(selection) = selection(&fields)? else { return Ok(nothing_selected(&fields)) };
    let may_double = match &selection {
        Selection::Matching(filter) => filter.state == Some(DeadState::InDoubt),
        Selection::Ids(ids) => {
            fields.all("in_doubt").any(|id| id.parse().is_ok_and(|id| ids.contains(&id)))
        }
    };
    let (dry_run, scope) = (may_double && !fields.is_confirmed(), scope(&selection));
    let affected = app.operations.replay(&actor, selection, dry_run).await?;
    let risk = "An event in doubt may have arrived already, and would then arrive twice.";
    Ok(conclude(&fields, affected, ("Replay", "Replayed"), risk, scope))
}

pub async fn discard(
    State(app): State<App>,
    Extension(actor): Operator,
    fields: Fields,
) -> Answer<Response> {
    let Some(selection) = selection(&fields)? else { return Ok(nothing_selected(&fields)) };
    let scope = scope(&selection);
    let affected = app.operations.discard(&actor, selection, !fields.is_confirmed()).await?;
    let risk = "A discarded event is deleted for good, and is never sent.";
    Ok(conclude(&fields, affected, ("Discard", "Discarded"), risk, scope))
}

/// A letter's own button wins over the ticks around it.
fn selection(fields: &Fields) -> Result<Option<Selection>, Invalid> {
    let name = if fields.get("only").is_some() { "only" } else { "id" };
    let (ids, filter) = (Vec::from_iter(fields.all(name).map(String::from)), filter(fields)?);
    if ids.is_empty() && filter == DeadLetterFilter::default() {
        return Ok(None);
    }
    Selection::parse((!ids.is_empty()).then_some(&ids), filter).map(Some)
}

fn nothing_selected(fields: &Fields) -> Response {
    Done::new(fields.back(LIST), "Select some dead letters first.").into_response()
}

fn scope(selection: &Selection) -> Markup {
    html! {
        @if let Selection::Matching(_) = selection {
            code.said { (selection) }
            p.quiet.small { "More that match and arrive before you confirm are included." }
        }
    }
}

/// A dry run leads to the question, and a real one back to the list.
fn conclude(
    fields: &Fields,
    Affected { count, skipped, left_in_doubt, dry_run }: Affected,
    (verb, past): (&str, &str),
    risk: &str,
    scope: Markup,
) -> Response {
    let letters = counted(count, "dead letter");
    if dry_run && count > 0 {
        let consequences = html! { p { (risk) } (scope) };
        return fields.ask(&format!("{verb} {letters}?"), consequences, verb).into_response();
    }
    let mut notice = format!("{past} {letters}.");
    if skipped > 0 {
        notice +=
            &format!(" Skipped {}: already gone, or of a removed destination.", number(skipped));
    }
    if left_in_doubt > 0 {
        notice += &format!(
            " Left {} in doubt: filter on that state to act on them.",
            number(left_in_doubt)
        );
    }
    Done::new(fields.back(LIST), notice).into_response()
}
