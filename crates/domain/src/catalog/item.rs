use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDate};
use serde::Serialize;

use super::{Field, ItemType, Source};
use crate::{
    Invalid,
    text::{self, MAX_DESCRIPTION, MAX_EXTERNAL_ID, MAX_TAG, MAX_TITLE, MAX_URL},
    time::{self, Timestamp},
};

pub type ItemId = i64;

const MAX_TAGS: usize = 50;

/// An item's identity. A movie and a series may share an external id.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ItemKey {
    pub source: Source,
    pub item_type: ItemType,
    pub external_id: String,
}

impl ItemKey {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        if !self.source.types().contains(&self.item_type) {
            return Err(Invalid::new("type", format!("is not one that {} has", self.source)));
        }
        text::check_required("external_id", &self.external_id, MAX_EXTERNAL_ID)
    }
}

/// What a source or an administrator says about an item.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Details {
    pub title: String,
    pub description: String,
    /// The source's own description was blank, and this one is composed or in another language.
    pub description_is_stopgap: bool,
    pub thumbnail_url: Option<String>,
    pub tags: Vec<String>,
    /// When an event starts, or midnight UTC of a release day.
    pub date: Option<Timestamp>,
}

impl Details {
    /// Applies the limits, merges repeated tags, and takes a blank thumbnail as none.
    pub(super) fn tidy(&mut self) -> Result<(), Invalid> {
        text::check_required("title", &self.title, MAX_TITLE)?;
        text::check_required("description", &self.description, MAX_DESCRIPTION)?;
        self.thumbnail_url.take_if(|url| text::is_blank(url));
        if let Some(url) = &self.thumbnail_url {
            text::check_length("thumbnail_url", url, MAX_URL)?;
        }
        if self.date.is_some_and(|date| !(1..=9999).contains(&date.year())) {
            return Err(Invalid::new("date", "must be in the years 1 to 9999"));
        }
        self.tags = distinct_tags(&self.tags)?;
        Ok(())
    }
}

fn distinct_tags(given: &[String]) -> Result<Vec<String>, Invalid> {
    let mut tags = Vec::<String>::new();
    for tag in given.iter().map(|tag| tag.trim()) {
        text::check_required("tags", tag, MAX_TAG)?;
        if tags.iter().all(|known| known != tag) {
            tags.push(tag.to_owned());
        }
        if tags.len() > MAX_TAGS {
            return Err(Invalid::new("tags", format!("must be at most {MAX_TAGS} in number")));
        }
    }
    if tags.is_empty() {
        return Err(Invalid::new("tags", "must not be empty"));
    }
    Ok(tags)
}

/// An item as it is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub id: ItemId,
    pub key: ItemKey,
    pub details: Details,
    pub corrected: BTreeSet<Field>,
    pub last_synced_at: Option<Timestamp>,
}

impl Entry {
    /// This entry after following its source, if that changes it. Corrections stay, and what the
    /// source now lacks never replaces what it once had.
    pub fn refreshed(&self, latest: &Details) -> Option<Self> {
        let follows = |field| !self.corrected.contains(&field);
        let mut details = self.details.clone();
        if follows(Field::Title) {
            details.title.clone_from(&latest.title);
        }
        if follows(Field::Description)
            && (details.description_is_stopgap || !latest.description_is_stopgap)
        {
            details.description.clone_from(&latest.description);
            details.description_is_stopgap = latest.description_is_stopgap;
        }
        if follows(Field::ThumbnailUrl) && latest.thumbnail_url.is_some() {
            details.thumbnail_url.clone_from(&latest.thumbnail_url);
        }
        if follows(Field::Tags) {
            details.tags.clone_from(&latest.tags);
        }
        if follows(Field::Date) {
            // A source that has forgotten the time of day gives midnight.
            let is_vaguer = |new: &Timestamp| {
                details.date.is_some_and(|old| *new == time::midnight(old.date_naive()))
            };
            details.date = latest.date.filter(|new| !is_vaguer(new)).or(details.date);
        }
        (details != self.details).then(|| Self { details, ..self.clone() })
    }
}

/// A movie, a series or a sports event.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CatalogItem))]
pub struct Item {
    pub id: String,
    pub source: Source,
    #[serde(rename = "type")]
    pub item_type: ItemType,
    pub external_id: String,
    pub title: String,
    pub description: String,
    pub thumbnail_url: Option<String>,
    pub tags: Vec<String>,
    /// Of a movie or a series.
    pub release_date: Option<NaiveDate>,
    /// Of a sports event.
    pub starts_at: Option<chrono::DateTime<chrono::Utc>>,
    /// The fields that an administrator has corrected, which no sync changes.
    pub corrected: Vec<Field>,
    /// When its source last listed it.
    pub last_synced_at: Option<chrono::DateTime<chrono::Utc>>,
}

impl From<Entry> for Item {
    fn from(Entry { id, key, details, corrected, last_synced_at }: Entry) -> Self {
        let is_event = key.item_type == ItemType::Sport;
        Self {
            id: id.to_string(),
            source: key.source,
            item_type: key.item_type,
            external_id: key.external_id,
            title: details.title,
            description: details.description,
            thumbnail_url: details.thumbnail_url,
            tags: details.tags,
            release_date: details.date.filter(|_| !is_event).map(|date| date.date_naive()),
            starts_at: details.date.filter(|_| is_event),
            corrected: corrected.into_iter().collect(),
            last_synced_at,
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::time;

    pub fn details(word: &str) -> Details {
        Details {
            title: format!("{word} title"),
            description: format!("{word} description"),
            description_is_stopgap: false,
            thumbnail_url: Some(format!("https://example.com/{word}.jpg")),
            tags: vec![word.into()],
            date: Some(time::from_micros(word.len() as i64)),
        }
    }

    pub fn entry(details: Details) -> Entry {
        let key =
            ItemKey { source: Source::Tmdb, item_type: ItemType::Movie, external_id: "7".into() };
        Entry { id: 1, key, details, corrected: BTreeSet::new(), last_synced_at: None }
    }

    #[test]
    fn a_refresh_follows_the_source_except_where_corrected() {
        let mut stored = entry(details("old"));
        assert_eq!(stored.refreshed(&details("old")), None);
        assert_eq!(stored.refreshed(&details("newer")).unwrap().details, details("newer"));
        stored.corrected.extend(Field::ALL);
        assert_eq!(stored.refreshed(&details("newer")), None);
    }

    #[test]
    fn what_the_source_now_lacks_replaces_nothing() {
        let sparse = Details {
            description: "composed".into(),
            description_is_stopgap: true,
            thumbnail_url: None,
            date: None,
            ..details("old")
        };
        assert_eq!(entry(details("old")).refreshed(&sparse), None);
    }

    #[test]
    fn a_stopgap_description_gives_way_to_any_other() {
        let stopgap = |word| Details { description_is_stopgap: true, ..details(word) };
        for latest in [stopgap("newer"), details("newer")] {
            assert_eq!(entry(stopgap("old")).refreshed(&latest).unwrap().details, latest);
        }
    }

    /// Blank, short, or within a character of `limit`.
    fn text_near(limit: usize) -> impl Strategy<Value = String> {
        prop_oneof![
            1 => "[ \t\u{3000}]{0,2}",
            6 => "[ab]",
            3 => (limit - 1..=limit + 1).prop_map(|length| "한".repeat(length)),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn details_pass_exactly_when_every_limit_holds(
            title in text_near(255),
            description in text_near(2_000),
            thumbnail_url in proptest::option::of(text_near(2_048)),
            tags in proptest::collection::vec(text_near(50), 0..4),
        ) {
            let fits = |text: &str, max| !text.trim().is_empty() && text.chars().count() <= max;
            let valid = fits(&title, 255)
                && fits(&description, 2_000)
                && thumbnail_url.as_ref().is_none_or(|url| url.chars().count() <= 2_048)
                && !tags.is_empty()
                && tags.iter().all(|tag| fits(tag, 50));
            let distinct: BTreeSet<_> = tags.iter().cloned().collect();
            let mut details = Details { title, description, thumbnail_url, tags, ..Details::default() };
            prop_assert_eq!(details.tidy().is_ok(), valid);
            if valid {
                details.tags.sort();
                prop_assert_eq!(details.tags, Vec::from_iter(distinct));
            }
        }
    }
}
