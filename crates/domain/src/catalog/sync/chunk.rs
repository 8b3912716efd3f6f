use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    mem,
};

use super::{Counts, FailedRecord, OnExisting};
use crate::{
    Invalid,
    catalog::{Details, ItemKey, ItemType, Source},
    text::{self, MAX_EXTERNAL_ID},
};

/// One row of a source's reply, in the catalog's terms and not yet validated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Record {
    Mapped {
        item_type: ItemType,
        external_id: String,
        details: Details,
    },
    /// The settings, or the rule against adult titles, leave it out.
    Filtered,
    Unreadable {
        item_type: ItemType,
        external_id: Option<String>,
        reason: String,
    },
}

/// What one transaction stores: valid items of one source, each key once, in the source's order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chunk {
    pub source: Source,
    pub on_existing: OnExisting,
    pub items: Vec<(ItemKey, Details)>,
    pub failures: Vec<FailedRecord>,
    pub skipped: u64,
    pub filtered: u64,
    /// The source has been read to its end, so storing this is its success.
    pub completes_source: bool,
}

impl Chunk {
    pub const MAX_ITEMS: usize = 100;

    pub fn new(source: Source, on_existing: OnExisting) -> Self {
        let (items, failures) = (Vec::new(), Vec::new());
        Self {
            source,
            on_existing,
            items,
            failures,
            skipped: 0,
            filtered: 0,
            completes_source: false,
        }
    }

    /// Its counts, given how many of its items the catalog already knows.
    pub fn counts(&self, existing: usize) -> Counts {
        let (items, failed) = (self.items.len() as u64, self.failures.len() as u64);
        Counts {
            fetched: items + failed + self.skipped + self.filtered,
            created: items - existing as u64,
            existing: existing as u64,
            skipped: self.skipped,
            filtered: self.filtered,
            failed,
        }
    }
}

/// Sorts one source's records into chunks.
pub(super) struct Sorter {
    chunk: Chunk,
    /// Hashes of the keys, which take 18 MB for a million. Two keys collide in one such run of 30
    /// million, and then one item waits for the next run, which hashes otherwise.
    seen: HashSet<u64>,
    hasher: RandomState,
    pub records: u64,
    pub failed: u64,
}

impl Sorter {
    const MAX_REASON: usize = 200;
    /// Fewer records than this may all be bad by chance.
    const TELLING_SAMPLE: u64 = 20;

    pub fn new(source: Source, on_existing: OnExisting) -> Self {
        let chunk = Chunk::new(source, on_existing);
        Self { chunk, seen: HashSet::new(), hasher: RandomState::new(), records: 0, failed: 0 }
    }

    /// Returns the chunk that this record filled, if it did.
    pub fn push(&mut self, record: Record) -> Option<Chunk> {
        self.records += 1;
        match record {
            Record::Filtered => self.chunk.filtered += 1,
            Record::Unreadable { item_type, external_id, reason } => {
                self.fail(item_type, external_id.as_deref(), &reason);
            }
            Record::Mapped { item_type, external_id, mut details } => {
                let key = ItemKey { source: self.chunk.source, item_type, external_id };
                if let Err(invalid) = validate(&key, &mut details) {
                    self.fail(item_type, Some(&key.external_id), &invalid.to_string());
                } else if self.seen.insert(self.hasher.hash_one(&key)) {
                    self.chunk.items.push((key, details));
                } else {
                    self.chunk.skipped += 1;
                }
            }
        }
        let full = self.chunk.items.len().max(self.chunk.failures.len()) == Chunk::MAX_ITEMS;
        full.then(|| self.take())
    }

    fn fail(&mut self, item_type: ItemType, external_id: Option<&str>, reason: &str) {
        self.failed += 1;
        let external_id = external_id.filter(|id| !text::is_blank(id));
        self.chunk.failures.push(FailedRecord {
            source: self.chunk.source,
            item_type,
            external_id: external_id.map(|id| text::cut(id, MAX_EXTERNAL_ID).to_owned()),
            reason: text::one_line(reason, Self::MAX_REASON),
        });
    }

    pub fn is_empty(&self) -> bool {
        self.chunk.counts(0).fetched == 0
    }

    pub fn take(&mut self) -> Chunk {
        let next = Chunk::new(self.chunk.source, self.chunk.on_existing);
        mem::replace(&mut self.chunk, next)
    }

    pub fn suspects_new_format(&self) -> bool {
        self.seen.is_empty() && self.failed >= Self::TELLING_SAMPLE
    }
}

fn validate(key: &ItemKey, details: &mut Details) -> Result<(), Invalid> {
    if key.source == Source::Manual {
        return Err(Invalid::new("source", "must not be manual in a sync"));
    }
    key.check()?;
    details.tidy()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::catalog::item::tests::details;

    fn mapped(item_type: ItemType, id: &str, title: &str) -> Record {
        let details = Details { title: title.into(), ..details("any") };
        Record::Mapped { item_type, external_id: id.into(), details }
    }

    #[test]
    fn a_key_that_breaks_a_rule_fails_its_record() {
        let long = "9".repeat(101);
        for (source, item_type, id, reason) in [
            (Source::Manual, ItemType::Tv, "1", "source must not be manual in a sync"),
            (Source::Tmdb, ItemType::Sport, "1", "type is not one that tmdb has"),
            (Source::Tmdb, ItemType::Tv, " ", "external_id must not be blank"),
            (Source::Tmdb, ItemType::Tv, &long, "external_id must be at most 100 characters"),
        ] {
            let mut sorter = Sorter::new(source, OnExisting::Touch);
            sorter.push(mapped(item_type, id, "title"));
            assert_eq!(sorter.take().failures[0].reason, reason);
        }
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 64, ..crate::seeded() })]

        #[test]
        fn every_record_is_counted_once_and_the_first_valid_one_of_a_key_stays(
            rows in proptest::collection::vec((0..8_u8, any::<bool>(), 0..150_u8), 0..700),
        ) {
            let (mut kept, mut expected) = (Vec::new(), Counts::default());
            let (mut sorter, mut chunks) = (Sorter::new(Source::Tmdb, OnExisting::Touch), Vec::new());
            for (place, (fate, is_movie, id)) in rows.into_iter().enumerate() {
                let item_type = if is_movie { ItemType::Movie } else { ItemType::Tv };
                let (id, title) = (id.to_string(), place.to_string());
                let is_repeat = kept.iter().any(|(kind, known, _)| (*kind, known) == (item_type, &id));
                let (record, count) = match fate {
                    0 => (Record::Filtered, &mut expected.filtered),
                    1 => (mapped(item_type, &id, " "), &mut expected.failed),
                    2 => (Record::Unreadable { item_type, external_id: None, reason: title }, &mut expected.failed),
                    _ if is_repeat => (mapped(item_type, &id, &title), &mut expected.skipped),
                    _ => {
                        kept.push((item_type, id.clone(), title.clone()));
                        (mapped(item_type, &id, &title), &mut expected.created)
                    }
                };
                *count += 1;
                expected.fetched += 1;
                chunks.extend(sorter.push(record));
            }
            chunks.push(sorter.take());

            let mut counts = Counts::default();
            for chunk in &chunks {
                prop_assert!(chunk.items.len() <= 100 && chunk.failures.len() <= 100);
                counts += chunk.counts(0);
            }
            prop_assert_eq!(counts, expected);
            let stored = chunks.into_iter().flat_map(|chunk| chunk.items);
            let stored = stored.map(|(key, details)| (key.item_type, key.external_id, details.title));
            prop_assert_eq!(stored.collect::<Vec<_>>(), kept);
        }
    }
}
