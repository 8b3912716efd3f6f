//! TMDB's routes.

use std::sync::Mutex;

use axum::{
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use chrono::{Days, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Catalog, Tmdb, TmdbKind,
    paging::{Page, Paging},
    problem::Problem,
    query::{self, Query},
    title::Title,
    words::Language,
};
use crate::{
    lock,
    server::{Call, Vendor, reply},
    sources::{
        artwork::{self, Shape},
        edits::{self, Edits},
    },
};

const IMAGES: &str = "/t/p/";
const POSTER_SIZES: [&str; 7] = ["w92", "w154", "w185", "w342", "w500", "w780", "original"];
const BACKDROP_SIZES: [&str; 4] = ["w300", "w780", "w1280", "original"];
const MAX_APPENDS: usize = 20;
const MAX_CHANGE_DAYS: i64 = 14;
const CHANGES_PER_PAGE: usize = 100;

pub struct Service {
    movies: Shelf,
    series: Shelf,
    pub paging: Mutex<Paging>,
}

/// The titles of one kind, as edited.
pub struct Shelf {
    kind: TmdbKind,
    catalog: Box<dyn Catalog>,
    pub edits: Mutex<Edits>,
}

impl Vendor for Service {
    fn name(&self) -> &'static str {
        "tmdb"
    }

    fn answer(&self, call: &Call) -> Response {
        let authorized = call.credentials("Bearer") == Some(Tmdb::TOKEN)
            || call.param("api_key") == Some(Tmdb::API_KEY);
        if !authorized {
            self.refuse_credentials()
        } else if call.head.method != Method::GET {
            self.error(StatusCode::METHOD_NOT_ALLOWED)
        } else {
            self.route(call).into_response()
        }
    }

    fn error(&self, status: StatusCode) -> Response {
        Problem::usual_for(status).into_response()
    }

    fn image(&self, path: &str) -> Option<Response> {
        let (size, file) = path.strip_prefix(IMAGES)?.split_once('/')?;
        if !POSTER_SIZES.contains(&size) && !BACKDROP_SIZES.contains(&size) {
            return Some(reply::page(StatusCode::BAD_REQUEST));
        }
        let shape = if file.ends_with("-wide.svg") { Shape::Wide } else { Shape::Poster };
        let name = pictured(file).map_or_default(|title| title.name(Language::English));
        let words: Vec<_> = name.split(' ').collect();
        let lines: Vec<_> = words.chunks(2).map(|pair| pair.join(" ")).collect();
        Some(artwork::picture(file, shape, &lines))
    }
}

impl Service {
    pub(super) fn new(movies: Box<dyn Catalog>, series: Box<dyn Catalog>) -> Self {
        let shelf = |kind, catalog| Shelf { kind, catalog, edits: Mutex::default() };
        Self {
            movies: shelf(TmdbKind::Movie, movies),
            series: shelf(TmdbKind::Tv, series),
            paging: Mutex::default(),
        }
    }

    pub fn shelf(&self, kind: TmdbKind) -> &Shelf {
        kind.pick(&self.movies, &self.series)
    }

    fn route(&self, call: &Call) -> Result<Response, Problem> {
        let paging = *lock(&self.paging);
        let page = || paging.requested_page(call);
        let shelf =
            |kind| TmdbKind::from_path(kind).map(|kind| self.shelf(kind)).ok_or(Problem::NOT_FOUND);
        let path = call.path().trim_prefix("/3");
        Ok(match path.split('/').collect::<Vec<_>>()[..] {
            ["", "configuration"] => ok(configuration(&call.origin)),
            ["", "genre", kind, "list"] => {
                ok(json!({ "genres": shelf(kind)?.catalog.genres(Language::of(call)) }))
            }
            ["", "discover", kind] => {
                let shelf = shelf(kind)?;
                ok(shelf.list(&Query::discover(call, page()?, shelf.kind)?, paging))
            }
            ["", kind, "changes"] => ok(shelf(kind)?.changes(call, page()?)?),
            ["", kind, list] if shelf(kind)?.has_list(list) => {
                ok(shelf(kind)?.list(&Query::popular(call, page()?), paging))
            }
            ["", kind, id] => ok(shelf(kind)?.details(call, id)?),
            _ => return Err(Problem::NOT_FOUND),
        })
    }
}

impl Shelf {
    /// Every list holds all titles, by popularity.
    fn has_list(&self, name: &str) -> bool {
        let own = self.kind.pick(["now_playing", "upcoming"], ["airing_today", "on_the_air"]);
        matches!(name, "popular" | "top_rated") || own.contains(&name)
    }

    fn list(&self, query: &Query, paging: Paging) -> Page {
        let mut page = self.catalog.page(query, paging);
        let edits = lock(&self.edits);
        page.results.iter_mut().for_each(|row| edits.apply(row, "id"));
        page
    }

    fn details(&self, call: &Call, id: &str) -> Result<Value, Problem> {
        if call.param("append_to_response").is_some_and(|all| all.split(',').count() > MAX_APPENDS)
        {
            return Err(Problem::TOO_MANY_APPENDS);
        }
        let (id, language) = (id.parse().map_err(|_| Problem::BAD_ID)?, Language::of(call));
        let mut details = self.catalog.row(id, language).ok_or(Problem::NOT_FOUND)?;
        lock(&self.edits).apply(&mut details, "id");

        // Unlike the genre list, details fall back to English.
        let known =
            [self.catalog.genres(language), self.catalog.genres(Language::English)].concat();
        let genres: Vec<_> = (details["genre_ids"].as_array().into_iter().flatten())
            .filter_map(|id| known.iter().find(|it| it["id"] == *id && !it["name"].is_null()))
            .collect();
        let more = match self.kind {
            TmdbKind::Movie => json!({
                "genres": genres, "status": "Released", "tagline": "", "homepage": "",
                "runtime": 85 + id % 60, "imdb_id": null, "belongs_to_collection": null,
            }),
            TmdbKind::Tv => json!({
                "genres": genres, "status": "Ended", "tagline": "", "homepage": "",
                "seasons": [{ "season_number": 1, "episode_count": 8 }], "number_of_seasons": 1,
                "number_of_episodes": 8, "episode_run_time": [45], "last_air_date": null,
            }),
        };
        edits::omit(&mut details, "genre_ids");
        if let (Value::Object(details), Value::Object(more)) = (&mut details, more) {
            details.extend(more);
        }
        Ok(details)
    }

    /// The edited titles, whatever the days asked for.
    fn changes(&self, call: &Call, page: u64) -> Result<Page, Problem> {
        let end = query::date(call, "end_date")?.unwrap_or_else(|| Utc::now().date_naive());
        let start = query::date(call, "start_date")?.unwrap_or(end - Days::new(1));
        if (end - start).num_days() > MAX_CHANGE_DAYS {
            return Err(Problem::RANGE_TOO_LONG);
        }
        let ids: Vec<u64> = lock(&self.edits).ids().flat_map(str::parse).collect();
        let shown = ids.chunks(CHANGES_PER_PAGE).nth(page as usize - 1).unwrap_or_default();
        Ok(Page {
            page,
            results: shown.iter().map(|id| json!({ "id": id, "adult": false })).collect(),
            total_pages: ids.len().div_ceil(CHANGES_PER_PAGE) as u64,
            total_results: ids.len() as u64,
        })
    }
}

fn ok(body: impl Serialize) -> Response {
    reply::json(StatusCode::OK, body)
}

fn configuration(origin: &str) -> Value {
    let base_url = format!("{origin}{IMAGES}");
    json!({
        "change_keys": ["adult", "genres", "images", "name", "overview", "title"],
        "images": {
            "base_url": base_url,
            "secure_base_url": base_url,
            "poster_sizes": POSTER_SIZES,
            "backdrop_sizes": BACKDROP_SIZES,
            "logo_sizes": ["w92", "w154", "w185", "w300", "w500", "original"],
            "profile_sizes": ["w185", "original"],
            "still_sizes": ["w92", "w185", "w300", "original"],
        },
    })
}

/// The generated title that a file name such as `movie-7.svg` belongs to.
fn pictured(file: &str) -> Option<Title> {
    let mut parts = file.split(['-', '.']);
    let kind = TmdbKind::from_path(parts.next()?)?;
    let id = parts.next()?.parse::<u32>().ok().filter(|id| *id > 0)?;
    Some(Title { kind, id: id.into(), gaps: false })
}
