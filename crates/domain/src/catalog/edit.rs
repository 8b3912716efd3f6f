//! What an administrator may write to the catalog.

use chrono::NaiveDate;
use uuid::Uuid;

use super::{Details, Entry, Field, ItemKey, ItemType, Source};
use crate::{
    Invalid, text,
    time::{self, Timestamp},
};

#[derive(Debug, Clone)]
pub struct NewItem {
    /// Only `manual`, which is the default.
    pub source: Option<Source>,
    pub item_type: ItemType,
    /// Made up if it is left out.
    pub external_id: Option<String>,
    pub title: String,
    pub description: String,
    pub thumbnail_url: Option<String>,
    pub tags: Vec<String>,
    /// For a movie or a series.
    pub release_date: Option<NaiveDate>,
    /// For a sports event.
    pub starts_at: Option<Timestamp>,
}

impl NewItem {
    pub(super) fn check(self) -> Result<(ItemKey, Details), Invalid> {
        if self.source.is_some_and(|source| source != Source::Manual) {
            return Err(Invalid::new("source", "must be manual: only a sync adds the others"));
        }
        let external_id = self.external_id.unwrap_or_else(|| Uuid::now_v7().to_string());
        let key = ItemKey { source: Source::Manual, item_type: self.item_type, external_id };
        key.check()?;
        let date = date_of(self.item_type, Some(self.release_date), Some(self.starts_at))?;
        let mut details = Details {
            title: self.title,
            description: self.description,
            description_is_stopgap: false,
            thumbnail_url: self.thumbnail_url,
            tags: self.tags,
            date: date.flatten(),
        };
        details.tidy()?;
        check_thumbnail(&details)?;
        Ok((key, details))
    }
}

/// The fields to change. `Some(None)` clears an optional one.
#[derive(Debug, Clone, Default)]
pub struct Correction {
    pub title: Option<String>,
    pub description: Option<String>,
    pub thumbnail_url: Option<Option<String>>,
    pub tags: Option<Vec<String>>,
    pub release_date: Option<Option<NaiveDate>>,
    pub starts_at: Option<Option<Timestamp>>,
    /// Fields that are to count as corrected no longer.
    pub follow_source: Vec<Field>,
}

impl Correction {
    /// Only a field whose value changes counts as corrected, so a form may send them all.
    pub fn apply(self, entry: &Entry) -> Result<Entry, Invalid> {
        let old = &entry.details;
        let date = date_of(entry.key.item_type, self.release_date, self.starts_at)?;
        let mut new = Details {
            title: self.title.unwrap_or_else(|| old.title.clone()),
            description: self.description.unwrap_or_else(|| old.description.clone()),
            description_is_stopgap: old.description_is_stopgap,
            thumbnail_url: self.thumbnail_url.unwrap_or_else(|| old.thumbnail_url.clone()),
            tags: self.tags.unwrap_or_else(|| old.tags.clone()),
            date: date.unwrap_or(old.date),
        };
        new.tidy()?;
        if new.thumbnail_url != old.thumbnail_url {
            check_thumbnail(&new)?;
        }
        let changes = [
            (Field::Title, new.title != old.title),
            (Field::Description, new.description != old.description),
            (Field::ThumbnailUrl, new.thumbnail_url != old.thumbnail_url),
            (Field::Tags, new.tags != old.tags),
            (Field::Date, new.date != old.date),
        ];
        let mut corrected = entry.corrected.clone();
        corrected.extend(changes.iter().filter(|(_, changed)| *changed).map(|(field, _)| field));
        corrected.retain(|field| !self.follow_source.contains(field));
        Ok(Entry { details: new, corrected, ..entry.clone() })
    }
}

fn check_thumbnail(details: &Details) -> Result<(), Invalid> {
    details.thumbnail_url.iter().try_for_each(|url| text::check_url("thumbnail_url", url))
}

/// The one of the two dates that this type of item has.
fn date_of(
    item_type: ItemType,
    release_date: Option<Option<NaiveDate>>,
    starts_at: Option<Option<Timestamp>>,
) -> Result<Option<Option<Timestamp>>, Invalid> {
    match (item_type, release_date, starts_at) {
        (ItemType::Sport, Some(Some(_)), _) => {
            Err(Invalid::new("release_date", "is not for a sports event: give starts_at"))
        }
        (ItemType::Sport, _, start) => Ok(start),
        (_, _, Some(Some(_))) => {
            Err(Invalid::new("starts_at", "is only for a sports event: give release_date"))
        }
        (_, day, _) => Ok(day.map(|day| day.map(time::midnight))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::item::tests::{details, entry};

    fn none() -> Correction {
        Correction::default()
    }

    #[test]
    fn only_changed_fields_count_as_corrected_until_they_are_released() {
        let (title, tags) = (Some("old title".into()), Some(vec!["new".into()]));
        let correction = Correction { title, tags, thumbnail_url: Some(None), ..none() };
        let corrected = correction.apply(&entry(details("old"))).unwrap();
        assert_eq!(corrected.corrected, [Field::ThumbnailUrl, Field::Tags].into());
        assert_eq!(corrected.details.thumbnail_url, None);
        let release = Correction { follow_source: vec![Field::Tags], ..none() };
        assert_eq!(release.apply(&corrected).unwrap().corrected, [Field::ThumbnailUrl].into());
    }

    #[test]
    fn a_bad_correction_names_its_field() {
        let too_many = (0..51).map(|tag| tag.to_string()).collect();
        for (field, correction) in [
            ("title", Correction { title: Some(" ".into()), ..none() }),
            ("tags", Correction { tags: Some(vec![]), ..none() }),
            ("tags", Correction { tags: Some(too_many), ..none() }),
            ("thumbnail_url", Correction { thumbnail_url: Some(Some("data:,".into())), ..none() }),
            ("starts_at", Correction { starts_at: Some(Some(time::now())), ..none() }),
        ] {
            assert_eq!(correction.apply(&entry(details("old"))).unwrap_err().field, field);
        }
    }
}
