use std::collections::HashMap;

use chrono::NaiveDate;
use greenroom_domain::{
    catalog::{
        Details, ItemType,
        sync::{Halt, Record},
    },
    time,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::Api;
use crate::sources::reply::{self, filled};

/// A row of a list. Movies and series name their title and date differently.
#[derive(Deserialize)]
struct Row {
    id: Option<u64>,
    title: Option<String>,
    name: Option<String>,
    release_date: Option<String>,
    first_air_date: Option<String>,
    overview: Option<String>,
    poster_path: Option<String>,
    backdrop_path: Option<String>,
    genre_ids: Option<Vec<u64>>,
    original_language: Option<String>,
    adult: Option<bool>,
}

/// Turns the rows of one type into records.
pub struct Mapper {
    item_type: ItemType,
    genres: HashMap<u64, String>,
    image_base: String,
    original_languages: Vec<String>,
}

impl Mapper {
    pub async fn load(api: &Api, item_type: ItemType, image_base: &str) -> Result<Self, Halt> {
        let config = api.config();
        let mut genres = api.genres(item_type, &config.fallback_language).await?;
        if config.language != config.fallback_language {
            genres.extend(api.genres(item_type, &config.language).await?);
        }
        let original_languages = config.original_languages.clone();
        Ok(Self { item_type, genres, image_base: image_base.into(), original_languages })
    }

    pub fn record(&self, row: &RawValue) -> Record {
        reply::decode(row).and_then(|row| self.map(row)).unwrap_or_else(|reason| {
            let external_id = reply::salvage_id(row, "id");
            Record::Unreadable { item_type: self.item_type, external_id, reason }
        })
    }

    fn map(&self, row: Row) -> Result<Record, String> {
        let languages = &self.original_languages;
        let wanted = languages.is_empty()
            || row.original_language.is_some_and(|language| languages.contains(&language));
        if row.adult == Some(true) || !wanted {
            return Ok(Record::Filtered);
        }
        let (title, day, day_field) = match self.item_type {
            ItemType::Movie => (row.title, row.release_date, "release_date"),
            _ => (row.name, row.first_air_date, "first_air_date"),
        };
        let day = filled(day).map(|day| day.parse::<NaiveDate>()).transpose();
        let day = day.map_err(|_| format!("{day_field} is not a date"))?;
        let image = |size, path| Some(format!("{}{size}{}", self.image_base, filled(path)?));
        let genres = row.genre_ids.iter().flatten();
        let details = Details {
            title: title.unwrap_or_default(),
            description: filled(row.overview).unwrap_or_default(),
            description_is_stopgap: false,
            thumbnail_url: image("w500", row.poster_path)
                .or_else(|| image("w780", row.backdrop_path)),
            tags: genres.filter_map(|id| self.genres.get(id).cloned()).collect(),
            date: day.map(time::midnight),
        };
        let external_id = row.id.map_or_default(|id| id.to_string());
        Ok(Record::Mapped { item_type: self.item_type, external_id, details })
    }
}

pub fn is_undated(row: &RawValue) -> bool {
    reply::decode::<Row>(row)
        .is_ok_and(|row| filled(row.release_date.or(row.first_air_date)).is_none())
}

/// The overview of each row that can be read, by id.
pub fn overviews(rows: &[reply::RawRow]) -> HashMap<u64, Option<String>> {
    let rows = rows.iter().filter_map(|row| reply::decode::<Row>(row).ok());
    rows.filter_map(|row| Some((row.id?, filled(row.overview)))).collect()
}
