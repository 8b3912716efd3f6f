//! What the catalog's routes take. The limits here are for the description; the domain applies them.

use chrono::NaiveDate;
use greenroom_domain::{
    Invalid, PageRequest,
    catalog::{Correction, Field, ItemFilter, ItemType, NewItem, Position, Source},
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::body::{IdText, List, Time, given};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CatalogQuery {
    #[param(inline)]
    source: Option<Source>,
    #[serde(rename = "type")]
    #[param(inline)]
    item_type: Option<ItemType>,
    external_id: Option<String>,
    /// One tag, exactly.
    tag: Option<String>,
    /// Text that the title contains, in any case.
    #[param(max_length = 255)]
    q: Option<String>,
    /// The earliest `release_date` or `starts_at`: a day (UTC) or an RFC 3339 time.
    #[param(example = "2020-01-01")]
    from: Option<String>,
    /// The latest, likewise. A day counts to its end.
    #[param(example = "2030-12-31")]
    to: Option<String>,
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<usize>,
    cursor: Option<String>,
}

impl CatalogQuery {
    pub fn parse(self) -> Result<(ItemFilter, PageRequest<Position>), Invalid> {
        let Self { source, item_type, external_id, tag, q, from, to, limit, cursor } = self;
        let filter = ItemFilter { source, item_type, external_id, tag, q, from, to };
        Ok((filter, PageRequest::parse(limit, cursor.as_deref())?))
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCatalogItem {
    /// Only `manual`, which is the default.
    source: Option<Source>,
    #[serde(rename = "type")]
    item_type: ItemType,
    /// At most 100 characters. One is made if it is left out.
    external_id: Option<IdText>,
    #[schema(min_length = 1, max_length = 255, example = "The Quiet Lighthouse")]
    title: String,
    #[schema(min_length = 1, max_length = 2000, example = "A keeper's last winter.")]
    description: String,
    /// An http or https URL.
    #[schema(max_length = 2048, example = "https://example.com/poster.jpg")]
    thumbnail_url: Option<String>,
    #[schema(value_type = Vec<String>, min_items = 1, max_items = 50, example = json!(["Drama"]))]
    tags: List<String>,
    /// For a movie or a series.
    release_date: Option<NaiveDate>,
    /// For a sports event.
    #[schema(value_type = Option<String>, format = DateTime)]
    starts_at: Option<Time>,
}

impl From<NewCatalogItem> for NewItem {
    fn from(body: NewCatalogItem) -> Self {
        Self {
            source: body.source,
            item_type: body.item_type,
            external_id: body.external_id.map(|id| id.0),
            title: body.title,
            description: body.description,
            thumbnail_url: body.thumbnail_url,
            tags: body.tags.0,
            release_date: body.release_date,
            starts_at: body.starts_at.map(|time| time.0),
        }
    }
}

/// A field that is left out stays as it is, and null clears an optional one.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CatalogCorrection {
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, min_length = 1, max_length = 255)]
    title: Option<String>,
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, min_length = 1, max_length = 2000)]
    description: Option<String>,
    #[serde(default, deserialize_with = "given")]
    #[schema(max_length = 2048)]
    thumbnail_url: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Vec<String>>, nullable = false, min_items = 1, max_items = 50)]
    tags: Option<List<String>>,
    #[serde(default, deserialize_with = "given")]
    release_date: Option<Option<NaiveDate>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, format = DateTime)]
    starts_at: Option<Option<Time>>,
    /// Fields that are to count as corrected no longer, so that a refresh may change them again.
    #[serde(default)]
    follow_source: Vec<Field>,
}

impl From<CatalogCorrection> for Correction {
    fn from(body: CatalogCorrection) -> Self {
        Self {
            title: body.title,
            description: body.description,
            thumbnail_url: body.thumbnail_url,
            tags: body.tags.map(|tags| tags.0),
            release_date: body.release_date,
            starts_at: body.starts_at.map(|start| start.map(|time| time.0)),
            follow_source: body.follow_source,
        }
    }
}
