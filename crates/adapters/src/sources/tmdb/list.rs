use std::{collections::BTreeMap, fmt, ops::RangeInclusive};

use chrono::NaiveDate;
use greenroom_domain::catalog::ItemType;
use url::form_urlencoded;

const EARLIEST: NaiveDate = NaiveDate::from_ymd_opt(1800, 1, 1).expect("a date");
const LATEST: NaiveDate = NaiveDate::from_ymd_opt(2199, 12, 31).expect("a date");

const MOVIE_LISTS: &[&str] = &["popular", "top_rated", "now_playing", "upcoming"];
const TV_LISTS: &[&str] = &["popular", "top_rated", "airing_today", "on_the_air"];

/// TMDB ignores a parameter that it does not know, so a misspelt filter is caught here.
const FILTERS: &str = "sort_by include_adult vote_average.gte vote_average.lte vote_count.gte
    vote_count.lte watch_region with_companies with_genres with_keywords with_origin_country
    with_original_language with_runtime.gte with_runtime.lte with_watch_monetization_types
    with_watch_providers without_companies without_genres without_keywords without_watch_providers";
const MOVIE_FILTERS: &str = "region year primary_release_year primary_release_date.gte
    primary_release_date.lte release_date.gte release_date.lte certification certification.gte
    certification.lte certification_country include_video with_cast with_crew with_people
    with_release_type";
const TV_FILTERS: &str = "timezone first_air_date_year first_air_date.gte first_air_date.lte
    air_date.gte air_date.lte include_null_first_air_dates screened_theatrically with_name_translation
    with_networks with_status with_type";

/// A list or a discover query, written as in a URL: `discover/movie?with_genres=18`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct List {
    pub(super) item_type: ItemType,
    pub(super) path: String,
    pub(super) filters: BTreeMap<String, String>,
}

impl List {
    /// The error continues a sentence whose subject is the setting.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let path = path.trim().trim_matches('/');
        let (item_type, known) = match path.split_once('/') {
            Some(("discover", "movie")) => (ItemType::Movie, [FILTERS, MOVIE_FILTERS]),
            Some(("discover", "tv")) => (ItemType::Tv, [FILTERS, TV_FILTERS]),
            Some(("movie", name)) if MOVIE_LISTS.contains(&name) => {
                (ItemType::Movie, ["region", ""])
            }
            Some(("tv", name)) if TV_LISTS.contains(&name) => (ItemType::Tv, ["timezone", ""]),
            _ => {
                let (movies, series) = (MOVIE_LISTS.join(","), TV_LISTS.join(","));
                return Err(format!(
                    "has {path:?}, which is none of movie/{{{movies}}}, tv/{{{series}}} and discover/{{movie,tv}}"
                ));
            }
        };
        let mut filters = BTreeMap::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
            if !known.iter().flat_map(|names| names.split_whitespace()).any(|known| known == name) {
                return Err(format!("has the filter {name:?}, which {path} does not take"));
            }
            let is_day = value.parse().is_ok_and(|day: NaiveDate| day.to_string() == value);
            if name.contains("date.") && !is_day {
                return Err(format!("has a {name} that is not a day such as 2027-01-31"));
            }
            if filters.insert(name.clone(), value).is_some() {
                return Err(format!(
                    "has {name} twice: join values with a comma for all, or | for any"
                ));
            }
        }
        let list = Self { item_type, path: path.to_owned(), filters };
        if list.days().is_empty() {
            return Err(format!("has a {} whose end is before its start", list.date_field()));
        }
        Ok(list)
    }

    pub(super) fn is_discover(&self) -> bool {
        self.path.starts_with("discover/")
    }

    fn date_field(&self) -> &'static str {
        if self.item_type == ItemType::Movie { "primary_release_date" } else { "first_air_date" }
    }

    fn bound(&self, side: &str) -> Option<NaiveDate> {
        self.filters.get(&format!("{}.{side}", self.date_field()))?.parse().ok()
    }

    pub(super) fn admits_undated(&self) -> bool {
        let asked_for =
            self.filters.get("include_null_first_air_dates").is_some_and(|is| is == "true");
        (self.item_type == ItemType::Movie || asked_for)
            && self.bound("gte").or(self.bound("lte")).is_none()
    }

    pub(super) fn days(&self) -> RangeInclusive<NaiveDate> {
        self.bound("gte").unwrap_or(EARLIEST)..=self.bound("lte").unwrap_or(LATEST)
    }

    pub(super) fn between(&self, first: NaiveDate, last: NaiveDate) -> Self {
        let field = self.date_field();
        self.with(format!("{field}.gte"), first).with(format!("{field}.lte"), last)
    }

    pub(super) fn oldest_first(&self) -> Self {
        self.with("sort_by".into(), format!("{}.asc", self.date_field()))
    }

    fn with(&self, filter: String, value: impl ToString) -> Self {
        let mut list = self.clone();
        list.filters.insert(filter, value.to_string());
        list
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        self.filters.iter().enumerate().try_for_each(|(place, (name, value))| {
            write!(f, "{}{name}={value}", if place == 0 { '?' } else { '&' })
        })
    }
}
