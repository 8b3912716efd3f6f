//! What a list request asks for. As at TMDB, an unknown parameter is ignored.

use std::{ops::RangeInclusive, str::FromStr};

use chrono::NaiveDate;

use super::{TmdbKind, problem::Problem, words::Language};
use crate::server::Call;

pub struct Query {
    pub page: u64,
    pub language: Language,
    pub adult: bool,
    pub undated: bool,
    pub dates: RangeInclusive<NaiveDate>,
    /// A title needs every genre of one of these sets.
    pub genres: Vec<Vec<u32>>,
    pub original_languages: Option<Vec<String>>,
    pub min_votes: f64,
    pub order: Order,
    pub ascending: bool,
}

#[derive(Clone, Copy)]
pub enum Order {
    /// Popularity, revenue and date, which all fall together in generated data.
    Rank,
    Rating,
    Votes,
    Title,
    OriginalTitle,
}

impl Query {
    pub fn popular(call: &Call, page: u64) -> Self {
        Self {
            page,
            language: Language::of(call),
            adult: true,
            undated: true,
            dates: NaiveDate::MIN..=NaiveDate::MAX,
            genres: vec![Vec::new()],
            original_languages: None,
            min_votes: 0.0,
            order: Order::Rank,
            ascending: false,
        }
    }

    pub fn discover(call: &Call, page: u64, kind: TmdbKind) -> Result<Self, Problem> {
        let mut query = Self::popular(call, page);
        let dates = dates(call, kind)?;
        let lists_undated = kind == TmdbKind::Movie || flag(call, "include_null_first_air_dates");
        query.undated = lists_undated && dates == query.dates;
        query.dates = dates;
        query.adult = flag(call, "include_adult");
        if let Some(genres) = given(call, "with_genres") {
            let all_of = |set: &str| set.split(',').map(number).collect();
            query.genres = genres.split('|').map(all_of).collect::<Result<_, _>>()?;
        }
        query.original_languages = given(call, "with_original_language")
            .map(|languages| languages.split('|').map(str::to_owned).collect());
        query.min_votes = number(given(call, "vote_count.gte").unwrap_or("0"))?;
        if let Some(sort_by) = given(call, "sort_by") {
            (query.order, query.ascending) = order(sort_by, kind).ok_or(Problem::BAD_PARAMETER)?;
        }
        Ok(query)
    }
}

pub fn date(call: &Call, name: &str) -> Result<Option<NaiveDate>, Problem> {
    let parse = |text: &str| text.parse().ok().filter(|_| text.len() == "YYYY-MM-DD".len());
    given(call, name).map(|text| parse(text).ok_or(Problem::BAD_DATE)).transpose()
}

fn dates(call: &Call, kind: TmdbKind) -> Result<RangeInclusive<NaiveDate>, Problem> {
    let field = kind.date_field();
    let mut first = date(call, &format!("{field}.gte"))?.unwrap_or(NaiveDate::MIN);
    let mut last = date(call, &format!("{field}.lte"))?.unwrap_or(NaiveDate::MAX);
    if let Some(year) = given(call, kind.pick("primary_release_year", "first_air_date_year")) {
        let year = number(year)?;
        let day = |month, day| NaiveDate::from_ymd_opt(year, month, day).ok_or(Problem::BAD_DATE);
        (first, last) = (first.max(day(1, 1)?), last.min(day(12, 31)?));
    }
    Ok(first..=last)
}

fn order(sort_by: &str, kind: TmdbKind) -> Option<(Order, bool)> {
    let (field, direction) = sort_by.split_once('.')?;
    let order = match (field, kind) {
        _ if field == kind.date_field() => Order::Rank,
        ("popularity", _) | ("revenue", TmdbKind::Movie) => Order::Rank,
        ("vote_average", _) => Order::Rating,
        ("vote_count", _) => Order::Votes,
        ("title", TmdbKind::Movie) | ("name", TmdbKind::Tv) => Order::Title,
        ("original_title", TmdbKind::Movie) | ("original_name", TmdbKind::Tv) => {
            Order::OriginalTitle
        }
        _ => return None,
    };
    matches!(direction, "asc" | "desc").then_some((order, direction == "asc"))
}

fn given<'a>(call: &'a Call, name: &str) -> Option<&'a str> {
    call.param(name).filter(|value| !value.is_empty())
}

fn flag(call: &Call, name: &str) -> bool {
    call.param(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

fn number<T: FromStr>(text: &str) -> Result<T, Problem> {
    text.trim().parse().map_err(|_| Problem::BAD_PARAMETER)
}
