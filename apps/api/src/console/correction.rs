//! One catalog item, and the form that corrects it.

use axum::{
    Extension,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use chrono::{NaiveDate, NaiveDateTime};
use greenroom_domain::{
    Error, Invalid,
    catalog::{Correction, Field, Item, ItemId, ItemType, Source},
    text,
};
use maud::{Markup, html};

use super::{
    Operator,
    catalog::{LIST, attribution, poster, source_name, type_name, url},
    fields::Fields,
    screen::{Done, Screen},
    widgets::{Tone, action, ago, complaint, fact, heading, hidden, pill},
};
use crate::{App, extract::Id, problem::Answer};

/// As `<input type="datetime-local">` has it.
const MINUTES: &str = "%Y-%m-%dT%H:%M";

pub async fn show(State(app): State<App>, Id(id): Id<ItemId>) -> Answer<Screen> {
    Ok(page(&app.catalog.get(id).await?, None))
}

pub async fn save(
    State(app): State<App>,
    Extension(actor): Operator,
    Id(id): Id<ItemId>,
    fields: Fields,
) -> Answer<Response> {
    let item = app.catalog.get(id).await?;
    let saved = async { app.catalog.correct(&actor, id, correction(&item, &fields)?).await };
    match saved.await {
        Ok(item) => Ok(Done::new(url(&item), "Saved.").into_response()),
        Err(Error::Invalid(invalid)) => {
            let form_as_typed = page(&item, Some((&fields, &invalid)));
            Ok((StatusCode::UNPROCESSABLE_ENTITY, form_as_typed).into_response())
        }
        Err(error) => Err(error.into()),
    }
}

pub async fn delete(
    State(app): State<App>,
    Extension(actor): Operator,
    Id(id): Id<ItemId>,
    fields: Fields,
) -> Answer<Response> {
    if !fields.is_confirmed() {
        let question = format!("Delete “{}”?", app.catalog.get(id).await?.title);
        let consequences =
            html! { p { "It leaves the catalog for good: no sync brings it back." } };
        return Ok(fields.ask(&question, consequences, "Delete").into_response());
    }
    app.catalog.delete(&actor, id).await?;
    Ok(Done::new(LIST, "The item is deleted.").into_response())
}

/// The name under which the form repeats a field as it was shown.
fn shown_as(field: Field) -> String {
    format!("shown_{field}")
}

/// Only what the operator edited. The rest may have been changed by someone else meanwhile, and
/// must not be written back as a correction.
fn correction(item: &Item, fields: &Fields) -> Result<Correction, Invalid> {
    let edited = |field: Field| {
        let typed = fields.all(field.as_str()).next()?;
        (Some(typed) != fields.all(&shown_as(field)).next()).then(|| typed.replace("\r\n", "\n"))
    };
    let tags = |lines: String| {
        lines.lines().filter(|line| !text::is_blank(line)).map(String::from).collect()
    };
    let mut correction = Correction {
        title: edited(Field::Title),
        description: edited(Field::Description),
        thumbnail_url: edited(Field::ThumbnailUrl).map(Some),
        tags: edited(Field::Tags).map(tags),
        follow_source: fields.all("follow_source").map(str::parse).collect::<Result<_, _>>()?,
        ..Correction::default()
    };
    if let Some(date) = edited(Field::Date) {
        let date = Some(date).filter(|date| !date.is_empty());
        let unreadable = |_| Invalid::new("date", "is not a valid date");
        if item.item_type == ItemType::Sport {
            let start = date.map(|date| NaiveDateTime::parse_from_str(&date, MINUTES)).transpose();
            correction.starts_at = Some(start.map_err(unreadable)?.map(|start| start.and_utc()));
        } else {
            let day = date.map(|date| date.parse::<NaiveDate>()).transpose();
            correction.release_date = Some(day.map_err(unreadable)?);
        }
    }
    Ok(correction)
}

fn page(item: &Item, refused: Option<(&Fields, &Invalid)>) -> Screen {
    let about = format!("{} · {}", type_name(item.item_type), source_name(item.source));
    let delete = action(&(url(item) + "/delete"), "danger", "Delete…", &[("back", &url(item))]);
    let body = html! {
        (heading(&item.title, &about, delete))
        .item {
            aside {
                (poster(item))
                dl.facts {
                    (fact("External id", html! { code { (item.external_id) } }))
                    @if let Some(at) = item.last_synced_at { (fact("Last synced", ago(at))) }
                }
            }
            form.card method="post" action=(url(item)) {
                @if let Some((_, invalid)) = refused { (complaint(&invalid.to_string())) }
                @for field in Field::ALL { (entry(item, *field, refused.map(|(typed, _)| typed))) }
                .actions {
                    button.primary { "Save" }
                    @if item.source != Source::Manual {
                        span.quiet.small { "No sync changes a field that you have corrected." }
                    }
                }
            }
        }
        (attribution())
    };
    Screen::new(&item.title, body)
}

/// A field's label, its type of input (none for several lines), and its stored value.
fn describe(item: &Item, field: Field) -> (&'static str, Option<&'static str>, Option<String>) {
    match field {
        Field::Title => ("Title", Some("text"), Some(item.title.clone())),
        Field::Description => ("Description", None, Some(item.description.clone())),
        Field::ThumbnailUrl => ("Poster URL", Some("text"), item.thumbnail_url.clone()),
        Field::Tags => ("Tags, one to a line", None, Some(item.tags.join("\n"))),
        Field::Date if item.item_type == ItemType::Sport => {
            let start = item.starts_at.map(|start| start.format(MINUTES).to_string());
            ("Starts at, in UTC", Some("datetime-local"), start)
        }
        Field::Date => ("Release date", Some("date"), item.release_date.map(|day| day.to_string())),
    }
}

fn entry(item: &Item, field: Field, typed: Option<&Fields>) -> Markup {
    let (label, input, stored) = describe(item, field);
    let (name, shown) = (field.as_str(), shown_as(field));
    let stored = stored.unwrap_or_default();
    let value = |name: &str| typed.and_then(|typed| typed.all(name).next()).unwrap_or(&stored);
    let follows = typed.is_some_and(|typed| typed.all("follow_source").any(|other| other == name));
    html! {
        div {
            label.field {
                span { (label) }
                @match input {
                    Some(kind) => { input type=(kind) name=(name) value=(value(name)); }
                    // A browser drops the first line break of a text area.
                    None => { textarea name=(name) rows="4" { "\n" (value(name)) } }
                }
            }
            (hidden(&shown, value(&shown)))
            @if item.source != Source::Manual && item.corrected.contains(&field) {
                label.meta.small {
                    (pill(Tone::Busy, "corrected"))
                    input type="checkbox" name="follow_source" value=(name) checked[follows];
                    "Follow the source again"
                }
            }
        }
    }
}
