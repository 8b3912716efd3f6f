//! The catalog, as a wall of posters.

use axum::extract::State;
use greenroom_domain::{
    catalog::{Item, ItemFilter, ItemType, Source},
    text,
};
use maud::{Markup, html};

use super::{
    fields::Fields,
    screen::Screen,
    sync_runs,
    widgets::{Tone, choice, empty, heading, pill},
};
use crate::{App, problem::Answer};

pub const LIST: &str = "/console/catalog";

pub fn url(item: &Item) -> String {
    format!("{LIST}/{}", item.id)
}

pub async fn search(State(app): State<App>, fields: Fields) -> Answer<Screen> {
    let text = |name| fields.get(name).map(String::from);
    let filter = ItemFilter {
        source: fields.parse("source")?,
        item_type: fields.parse("type")?,
        external_id: text("external_id"),
        tag: text("tag"),
        q: text("q"),
        ..ItemFilter::default()
    };
    let is_filtered =
        ["q", "source", "type", "tag", "external_id"].into_iter().any(|name| text(name).is_some());
    let items = app.catalog.list(filter, fields.page(36)?).await?;
    let sources = Source::ALL.iter().map(|source| (source, source_name(*source)));
    let types = ItemType::ALL.iter().map(|kind| (kind, type_name(*kind)));
    let body = html! {
        (heading("Catalog", "Movies, series and sports events, latest first. Open one to correct it.", html! {}))
        form.filters role="search" action=(LIST) {
            input.grow type="search" name="q" value=[fields.get("q")] placeholder="Search titles" aria-label="Title";
            input.short name="tag" value=[fields.get("tag")] placeholder="Tag" aria-label="Tag";
            input.short name="external_id" value=[fields.get("external_id")] placeholder="External id" aria-label="External id";
            (choice("source", "Any source", sources, fields.get("source")))
            (choice("type", "Any type", types, fields.get("type")))
            button.primary { "Search" }
        }
        @if !items.items.is_empty() {
            section {
                ul.posters { @for item in &items.items { li { (tile(item)) } } }
                (fields.pager(items.next_cursor.as_deref()))
            }
        } @else if is_filtered {
            (empty("Nothing matches", html! { a href=(LIST) { "Show everything" } }))
        } @else {
            (empty("The catalog is empty", html! { a href=(sync_runs::LIST) { "Start a sync" } " to fill it." }))
        }
        (attribution())
    };
    Ok(Screen::new("Catalog", body))
}

fn tile(item: &Item) -> Markup {
    let day = item.release_date.or(item.starts_at.map(|start| start.date_naive()));
    html! {
        a href=(url(item)) {
            (poster(item))
            strong { (item.title) }
            span.quiet.small { (type_name(item.item_type)) @if let Some(day) = day { " · " (day) } }
            @if !item.corrected.is_empty() { (pill(Tone::Busy, "corrected")) }
        }
    }
}

/// A source may give any text as a thumbnail, and only a web address becomes an image.
pub fn poster(item: &Item) -> Markup {
    html! {
        span.poster.wide[item.item_type == ItemType::Sport] {
            span aria-hidden="true" { (text::cut(item.title.trim(), 1)) }
            @if let Some(url) = item.thumbnail_url.as_ref().filter(|url| text::is_web_url(url)) {
                img src=(url) alt="" loading="lazy";
            }
        }
    }
}

pub fn attribution() -> Markup {
    html! {
        p.attribution.quiet.small {
            "This product uses " a href="https://www.themoviedb.org" { "TMDB" }
            " and the TMDB APIs but is not endorsed, certified, or otherwise approved by TMDB. "
            "Sports data comes from " a href="https://www.thesportsdb.com" { "TheSportsDB" } "."
        }
    }
}

pub fn source_name(source: Source) -> &'static str {
    match source {
        Source::Tmdb => "TMDB",
        Source::SportsDb => "TheSportsDB",
        Source::Manual => "Added by hand",
    }
}

pub fn type_name(kind: ItemType) -> &'static str {
    match kind {
        ItemType::Movie => "Movie",
        ItemType::Tv => "Series",
        ItemType::Sport => "Sport",
    }
}
