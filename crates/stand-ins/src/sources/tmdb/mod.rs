//! Version 3 of TMDB's API: lists, discovery, genres, details, changes and images.

mod generated;
mod paging;
mod problem;
mod query;
mod recorded;
mod service;
mod title;
mod words;

use std::{io, ops::RangeInclusive, path::PathBuf, sync::Arc};

use chrono::NaiveDate;
use serde_json::Value;

use self::{
    generated::Generated,
    paging::{Page, Paging},
    query::Query,
    recorded::Recorded,
    service::Service,
    words::Language,
};
use super::edits::Edit;
use crate::{Server, lock, server::deref_to_server};

const RELEASED: RangeInclusive<NaiveDate> = NaiveDate::from_ymd_opt(1950, 1, 1).expect("a date")
    ..=NaiveDate::from_ymd_opt(2025, 12, 31).expect("a date");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TmdbKind {
    Movie,
    Tv,
}

impl TmdbKind {
    fn pick<T>(self, movie: T, tv: T) -> T {
        match self {
            Self::Movie => movie,
            Self::Tv => tv,
        }
    }

    fn from_path(segment: &str) -> Option<Self> {
        [Self::Movie, Self::Tv].into_iter().find(|kind| kind.path() == segment)
    }

    fn path(self) -> &'static str {
        self.pick("movie", "tv")
    }

    fn date_field(self) -> &'static str {
        self.pick("primary_release_date", "first_air_date")
    }
}

/// What the TMDB stand-in serves.
#[derive(Clone, Debug)]
pub enum TmdbData {
    /// Titles computed from their ids, which run from 1 for movies and series alike.
    /// Title 1 is the most popular and the newest.
    Generated { movies: u32, series: u32, gaps: bool, released: RangeInclusive<NaiveDate> },
    /// A folder of `tmdb-{movie,tv}-list-*.json` and `tmdb-{movie,tv}-genres-*.json` replies.
    Recorded(PathBuf),
}

impl TmdbData {
    /// Complete titles, all first made in English, released from 1950 to 2025.
    pub fn generated(movies: u32, series: u32) -> Self {
        Self::Generated { movies, series, gaps: false, released: RELEASED }
    }

    /// Gives generated titles the gaps of real ones, by `id % 20`:
    ///
    /// | Remainder | Gap |
    /// |---|---|
    /// | 0 | adult |
    /// | 1, 3, 6, 8, 11, 13, 16, 18 | no Korean overview |
    /// | 2 and 12, 4 and 14, 6 and 16 | first made in Korean, Japanese, French |
    /// | 7, 17 | no poster; 17 has no backdrop either |
    /// | 9 | no genres |
    /// | 13 | no date |
    ///
    /// Genres 18 and 35 have no Korean name. Other languages have no genre names or overviews.
    pub fn with_gaps(mut self) -> Self {
        if let Self::Generated { gaps, .. } = &mut self {
            *gaps = true;
        }
        self
    }

    /// Spreads generated titles evenly over these days, both included.
    pub fn released_between(mut self, first: NaiveDate, last: NaiveDate) -> Self {
        if let Self::Generated { released, .. } = &mut self {
            *released = first.min(last)..=first.max(last);
        }
        self
    }

    fn catalog(&self, kind: TmdbKind) -> io::Result<Box<dyn Catalog>> {
        Ok(match self {
            Self::Generated { movies, series, gaps, released } => Box::new(Generated {
                kind,
                count: u64::from(*kind.pick(movies, series)),
                gaps: *gaps,
                released: released.clone(),
            }),
            Self::Recorded(folder) => Box::new(Recorded::read(folder, kind)?),
        })
    }
}

/// The titles of one kind, as list rows.
trait Catalog: Send + Sync {
    fn page(&self, query: &Query, paging: Paging) -> Page;
    fn row(&self, id: u64, language: Language) -> Option<Value>;
    fn genres(&self, language: Language) -> Vec<Value>;
}

/// Answers under `/3`, and at the root as well so that its URL can be a client's base URL.
#[derive(Clone)]
pub struct Tmdb {
    server: Server,
    service: Arc<Service>,
}

deref_to_server!(Tmdb);

impl Tmdb {
    /// The read access token, for `Authorization: Bearer`.
    pub const TOKEN: &'static str = "stand-in-tmdb-read-access-token";
    /// For `?api_key=`.
    pub const API_KEY: &'static str = "0123456789abcdef0123456789abcdef";

    /// Port 0 takes any free port.
    pub async fn start(port: u16, data: TmdbData) -> io::Result<Self> {
        let service = Service::new(data.catalog(TmdbKind::Movie)?, data.catalog(TmdbKind::Tv)?);
        let service = Arc::new(service);
        Ok(Self { server: Server::start(port, service.clone())?, service })
    }

    /// Starts each page of generated titles with the last row of the page before.
    /// Lists get longer, and no title is skipped.
    pub fn set_drift(&self, drift: bool) {
        lock(&self.service.paging).drift = drift;
    }

    /// Makes lists of generated titles start over at their end, always with more pages to come
    /// and with no cap.
    pub fn set_endless_paging(&self, endless: bool) {
        lock(&self.service.paging).endless = endless;
    }

    /// Puts the members of `patch`, nulls too, over the title's own in every language.
    /// A patch that is no object replaces the row. Filters and sorting do not see edits.
    pub fn edit(&self, kind: TmdbKind, id: u64, patch: Value) {
        lock(&self.service.shelf(kind).edits).add(id, Edit::Patch(patch));
    }

    /// Leaves a key out of the title's row.
    pub fn omit(&self, kind: TmdbKind, id: u64, field: &str) {
        lock(&self.service.shelf(kind).edits).add(id, Edit::Omit(field.to_owned()));
    }
}
