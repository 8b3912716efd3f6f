//! A catalog of any size that stores nothing.
//!
//! Dates fall as the index rises, so a date window is a range of indexes. Everything else that a
//! filter can see repeats every [`PERIOD`] titles. So the nth match is found by arithmetic.

use std::ops::{Range, RangeInclusive};

use chrono::{Days, NaiveDate};
use serde_json::{Value, json};

use super::{
    Catalog, TmdbKind,
    paging::{Page, Paging},
    query::{Order, Query},
    title::{PERIOD, Title},
    words::{self, Language},
};

const GENRES_WITHOUT_KOREAN: [u32; 2] = [18, 35];

pub struct Generated {
    pub kind: TmdbKind,
    pub count: u64,
    pub gaps: bool,
    pub released: RangeInclusive<NaiveDate>,
}

impl Catalog for Generated {
    fn page(&self, query: &Query, paging: Paging) -> Page {
        let matches = self.matches(query);
        let sorted = self.sorted(&matches, query);
        let total = matches.len();
        paging.cut(query.page, total, |position| {
            let position = if query.ascending { total - 1 - position } else { position };
            let index = sorted.as_ref().map_or(matches.nth(position), |all| all[position as usize]);
            self.title(index).row(self.date(index), query.language)
        })
    }

    fn row(&self, id: u64, language: Language) -> Option<Value> {
        let index = id.checked_sub(1).filter(|index| *index < self.count)?;
        Some(self.title(index).row(self.date(index), language))
    }

    fn genres(&self, language: Language) -> Vec<Value> {
        let named = |&(id, english, korean): &words::Genre| {
            let name = match language {
                Language::Korean if self.gaps && GENRES_WITHOUT_KOREAN.contains(&id) => None,
                Language::Korean => Some(korean),
                Language::Other if self.gaps => None,
                Language::English | Language::Other => Some(english),
            };
            json!({ "id": id, "name": name })
        };
        words::genres(self.kind).iter().map(named).collect()
    }
}

impl Generated {
    fn title(&self, index: u64) -> Title {
        Title { kind: self.kind, id: index + 1, gaps: self.gaps }
    }

    fn days(&self) -> i64 {
        (*self.released.end() - *self.released.start()).num_days() + 1
    }

    fn date(&self, index: u64) -> NaiveDate {
        *self.released.end() - Days::new(index * self.days() as u64 / self.count)
    }

    /// The first index whose date lies at least `age` days before the newest.
    fn first_aged(&self, age: i64) -> u64 {
        (age.clamp(0, self.days()) as u64 * self.count).div_ceil(self.days() as u64)
    }

    fn matches(&self, query: &Query) -> Matches {
        let age = |date: &NaiveDate| (*self.released.end() - *date).num_days();
        let newest = self.first_aged(age(query.dates.end()));
        let too_old = self.first_aged(age(query.dates.start()) + 1);
        Matches {
            indexes: newest..too_old.max(newest),
            phases: (0..PERIOD).filter(|phase| self.title(*phase).passes(query)).collect(),
        }
    }

    /// The matches in descending order, unless that is their own. Only this looks at every title.
    fn sorted(&self, matches: &Matches, query: &Query) -> Option<Vec<u64>> {
        let key: fn(Title, Language) -> (u64, String) = match query.order {
            Order::Rank => return None,
            Order::Rating => |title, _| (title.rating_tenths(), String::new()),
            Order::Votes => |title, _| (title.votes(), String::new()),
            Order::Title => |title, language| (0, title.name(language)),
            Order::OriginalTitle => |title, _| (0, title.original_name()),
        };
        let mut indexes: Vec<_> = (0..matches.len()).map(|n| matches.nth(n)).collect();
        indexes.sort_by_cached_key(|index| key(self.title(*index), query.language));
        indexes.reverse();
        Some(indexes)
    }
}

/// The indexes in a range whose remainder by [`PERIOD`] is one of `phases`.
struct Matches {
    indexes: Range<u64>,
    phases: Vec<u64>,
}

impl Matches {
    fn len(&self) -> u64 {
        self.count_below(self.indexes.end) - self.count_below(self.indexes.start)
    }

    fn nth(&self, n: u64) -> u64 {
        let (n, per_period) = (n + self.count_below(self.indexes.start), self.phases.len() as u64);
        n / per_period * PERIOD + self.phases[(n % per_period) as usize]
    }

    fn count_below(&self, index: u64) -> u64 {
        let in_last_period = self.phases.partition_point(|phase| *phase < index % PERIOD);
        index / PERIOD * self.phases.len() as u64 + in_last_period as u64
    }
}
