//! One invented title, computed from its id.

use chrono::NaiveDate;
use serde_json::{Value, json};

use super::{
    TmdbKind,
    query::Query,
    words::{self, ADJECTIVES, HEROES, Language, NOUNS, PLOTS},
};

/// What [`Title::passes`] looks at must repeat after this many ids.
pub const PERIOD: u64 = 100;

#[derive(Clone, Copy)]
pub struct Title {
    pub kind: TmdbKind,
    pub id: u64,
    pub gaps: bool,
}

impl Title {
    /// Every filter but the date window.
    pub fn passes(self, query: &Query) -> bool {
        let (genres, language) = (self.genres(), self.original_language());
        (query.adult || !self.is_adult())
            && (query.undated || !self.is_undated())
            && self.votes() as f64 >= query.min_votes
            && query.genres.iter().any(|set| set.iter().all(|genre| genres.contains(genre)))
            && query
                .original_languages
                .as_ref()
                .is_none_or(|any| any.iter().any(|it| it == language))
    }

    pub fn row(self, date: NaiveDate, language: Language) -> Value {
        let image = |suffix| format!("/{}-{}{suffix}.svg", self.kind.path(), self.id);
        let mut row = json!({
            "adult": self.is_adult(),
            "backdrop_path": (!self.has_gap(&[17])).then(|| image("-wide")),
            "genre_ids": self.genres(),
            "id": self.id,
            "original_language": self.original_language(),
            "overview": self.overview(language),
            "popularity": (9_000_000_000 / (self.id + 999)) as f64 / 10_000.0,
            "poster_path": (!self.has_gap(&[7, 17])).then(|| image("")),
            "softcore": false,
            "vote_average": self.rating(),
            "vote_count": self.votes(),
        });
        let date = if self.is_undated() { String::new() } else { date.to_string() };
        row[self.kind.pick("release_date", "first_air_date")] = date.into();
        row[self.kind.pick("title", "name")] = self.name(language).into();
        row[self.kind.pick("original_title", "original_name")] = self.original_name().into();
        match self.kind {
            TmdbKind::Movie => row["video"] = false.into(),
            TmdbKind::Tv => row["origin_country"] = json!([self.origin().1]),
        }
        row
    }

    /// No two titles of a kind share a name: once the words run out, sequels begin.
    pub fn name(self, language: Language) -> String {
        let (index, pairs) = (self.id - 1, (ADJECTIVES.len() * NOUNS.len()) as u64);
        let pair = ((index * 175 + self.kind.pick(0, 301)) % pairs) as usize;
        let (adjective, noun) =
            (ADJECTIVES[pair % ADJECTIVES.len()], NOUNS[pair / ADJECTIVES.len()]);
        let name = match (language, self.kind) {
            (Language::Korean, TmdbKind::Movie) => format!("{} {}", adjective.1, noun.1),
            (Language::Korean, TmdbKind::Tv) => format!("{} {} 이야기", adjective.1, noun.1),
            (_, TmdbKind::Movie) => format!("The {} {}", adjective.0, noun.0),
            (_, TmdbKind::Tv) => format!("{} {} Stories", adjective.0, noun.0),
        };
        match index / pairs {
            0 => name,
            earlier => format!("{name} {}", earlier + 1),
        }
    }

    pub fn original_name(self) -> String {
        self.name(Language::from_tag(self.original_language()))
    }

    pub fn votes(self) -> u64 {
        self.id * 37 % PERIOD * 50
    }

    pub fn rating_tenths(self) -> u64 {
        50 + self.id * 17 % 43
    }

    /// TMDB writes a whole rating without a fraction.
    fn rating(self) -> Value {
        match self.rating_tenths() {
            tenths if tenths.is_multiple_of(10) => (tenths / 10).into(),
            tenths => (tenths as f64 / 10.0).into(),
        }
    }

    fn overview(self, language: Language) -> String {
        let (hero, plot) = (self.choose(&HEROES), self.choose(&PLOTS));
        match language {
            Language::Korean if self.has_gap(&[1, 3, 6, 8, 11, 13, 16, 18]) => String::new(),
            Language::Other if self.gaps => String::new(),
            Language::Korean => format!("{} {}.", hero.1, plot.1),
            Language::English | Language::Other => format!("{} {}.", hero.0, plot.0),
        }
    }

    fn genres(self) -> Vec<u32> {
        if self.has_gap(&[9]) {
            return Vec::new();
        }
        let (all, phase) = (words::genres(self.kind), (self.id % PERIOD) as usize);
        [phase, phase + 1 + phase % 7].map(|n| all[n % all.len()].0).into()
    }

    fn original_language(self) -> &'static str {
        self.origin().0
    }

    fn origin(self) -> (&'static str, &'static str) {
        match self.id % 10 {
            2 if self.gaps => ("ko", "KR"),
            4 if self.gaps => ("ja", "JP"),
            6 if self.gaps => ("fr", "FR"),
            _ => ("en", "US"),
        }
    }

    fn is_adult(self) -> bool {
        self.has_gap(&[0])
    }

    fn is_undated(self) -> bool {
        self.has_gap(&[13])
    }

    fn has_gap(self, remainders: &[u64]) -> bool {
        self.gaps && remainders.contains(&(self.id % 20))
    }

    fn choose<T: Copy>(self, choices: &[T]) -> T {
        choices[(self.id + self.kind.pick(0, 5)) as usize % choices.len()]
    }
}
