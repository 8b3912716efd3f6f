use std::{fmt, ops::RangeInclusive, str::FromStr};

use chrono::{DateTime, NaiveDate, TimeDelta};

use unicode_normalization::UnicodeNormalization;

use super::{Entry, ItemId, ItemType, Source};
use crate::{
    Invalid,
    text::{self, MAX_TITLE},
    time::{self, Timestamp},
};

/// Filters as a user writes them. An item must pass all that are given; empty text is no filter.
#[derive(Debug, Clone, Default)]
pub struct ItemFilter {
    pub source: Option<Source>,
    pub item_type: Option<ItemType>,
    pub external_id: Option<String>,
    /// One tag, exactly.
    pub tag: Option<String>,
    /// Text that the title contains, in any case.
    pub q: Option<String>,
    /// The earliest `release_date` or `starts_at`: a day (UTC) or an RFC 3339 time.
    pub from: Option<String>,
    /// The latest, likewise. A day counts to its end.
    pub to: Option<String>,
}

/// Checked filters, for storage.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ItemQuery {
    /// Each source and type that passes.
    pub shelves: Vec<(Source, ItemType)>,
    pub external_id: Option<String>,
    pub tag: Option<String>,
    /// After [`fold_case`].
    pub title_part: Option<String>,
    /// Of [`Position::rank`].
    pub ranks: RangeInclusive<i64>,
}

impl ItemQuery {
    /// Whether a source, type, tag or date keeps any item out.
    pub fn is_partial(&self) -> bool {
        let all_shelves: usize = Source::ALL.iter().map(|source| source.types().len()).sum();
        self.shelves.len() < all_shelves
            || self.tag.is_some()
            || self.ranks != (Position::UNDATED..=i64::MAX)
    }
}

impl ItemFilter {
    pub fn check(self) -> Result<ItemQuery, Invalid> {
        let given = |text: Option<String>| text.filter(|text| !text::is_blank(text));
        let title_part = given(self.q);
        text::check_length("q", title_part.as_deref().unwrap_or_default(), MAX_TITLE)?;
        let from = given(self.from).map(|text| span("from", &text)).transpose()?;
        let to = given(self.to).map(|text| span("to", &text)).transpose()?;
        let lowest = if to.is_some() { Position::UNDATED + 1 } else { Position::UNDATED };
        let shelves = Source::ALL
            .iter()
            .filter(|source| self.source.is_none_or(|wanted| wanted == **source))
            .flat_map(|source| source.types().iter().map(|item_type| (*source, *item_type)))
            .filter(|(_, item_type)| self.item_type.is_none_or(|wanted| wanted == *item_type));
        Ok(ItemQuery {
            shelves: shelves.collect(),
            external_id: given(self.external_id),
            tag: given(self.tag).map(|tag| tag.trim().to_owned()),
            title_part: title_part.map(|part| fold_case(part.trim())),
            ranks: from.map_or(lowest, |span| *span.start())
                ..=to.map_or(i64::MAX, |span| *span.end()),
        })
    }
}

/// The microseconds that a day or an instant covers.
fn span(field: &str, text: &str) -> Result<RangeInclusive<i64>, Invalid> {
    if let Ok(day) = text.parse::<NaiveDate>() {
        let start = time::midnight(day).timestamp_micros();
        return Ok(start..=start + TimeDelta::days(1).num_seconds() * 1_000_000 - 1);
    }
    // An offset's `+` arrives as a space unless it was escaped.
    DateTime::parse_from_rfc3339(text)
        .or_else(|_| DateTime::parse_from_rfc3339(&text.replace(' ', "+")))
        .map(|time| time.timestamp_micros()..=time.timestamp_micros())
        .map_err(|_| Invalid::new(field, "must be a day such as 2027-01-31, or an RFC 3339 time"))
}

/// A title as it is searched. Folding here makes every database agree on what matches.
pub fn fold_case(title: &str) -> String {
    // Turkish İ lowers to an i with a dot of its own, and Greek has two small sigmas.
    let lower = title.nfc().flat_map(char::to_lowercase).filter(|letter| *letter != '\u{307}');
    lower.map(|letter| if letter == 'ς' { 'σ' } else { letter }).take(MAX_TITLE).collect()
}

/// A place in the catalog's one order, which is descending: latest date first, undated items last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The date in microseconds, or [`Self::UNDATED`].
    pub rank: i64,
    pub id: ItemId,
}

impl Position {
    pub const UNDATED: i64 = -1 << 62;

    pub fn of(entry: &Entry) -> Self {
        let rank = entry.details.date.as_ref().map_or(Self::UNDATED, Timestamp::timestamp_micros);
        Self { rank, id: entry.id }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.rank, self.id)
    }
}

impl FromStr for Position {
    type Err = std::num::ParseIntError;

    fn from_str(cursor: &str) -> Result<Self, Self::Err> {
        let (rank, id) = cursor.split_once('_').unwrap_or_default();
        Ok(Self { rank: rank.parse()?, id: id.parse()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranks(from: &str, to: &str) -> Result<RangeInclusive<i64>, Invalid> {
        let filter =
            ItemFilter { from: Some(from.into()), to: Some(to.into()), ..ItemFilter::default() };
        Ok(filter.check()?.ranks)
    }

    #[test]
    fn a_day_counts_to_its_end_and_a_time_may_have_an_offset() {
        assert_eq!(ranks("1970-01-01", "1970-01-01"), Ok(0..=86_399_999_999));
        assert_eq!(
            ranks("1970-01-01T09:00:00+09:00", "1970-01-01T09:00:01 09:00"),
            Ok(0..=1_000_000)
        );
        assert_eq!(ranks("", "soon").unwrap_err().field, "to");
    }

    #[test]
    fn titles_match_however_their_letters_are_cased_and_composed() {
        for (one, other) in
            [("İstanbul", "istanbul"), ("ΟΔΟΣ", "οδος"), ("한", "\u{1112}\u{1161}\u{11ab}")]
        {
            assert_eq!(fold_case(one), fold_case(other));
        }
    }

    #[test]
    fn any_date_filter_leaves_undated_items_out() {
        assert!(ranks("", "").unwrap().contains(&Position::UNDATED));
        assert!(!ranks("", "2027-01-01").unwrap().contains(&Position::UNDATED));
    }
}
