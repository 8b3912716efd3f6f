use crate::names::named_enum;

named_enum! {
    /// Where an item came from.
    "source": pub enum Source {
        Tmdb = "tmdb",
        SportsDb = "sportsdb",
        Manual = "manual",
    }
}

named_enum! {
    #[derive(PartialOrd, Ord)]
    "type": pub enum ItemType {
        Movie = "movie",
        Tv = "tv",
        Sport = "sport",
    }
}

named_enum! {
    /// A part of an item that an administrator can correct. `date` is its `release_date` or `starts_at`.
    #[derive(PartialOrd, Ord)]
    "field": pub enum Field {
        Title = "title",
        Description = "description",
        ThumbnailUrl = "thumbnail_url",
        Tags = "tags",
        Date = "date",
    }
}

impl Source {
    /// The types of item that it can hold.
    pub fn types(self) -> &'static [ItemType] {
        match self {
            Self::Tmdb => &[ItemType::Movie, ItemType::Tv],
            Self::SportsDb => &[ItemType::Sport],
            Self::Manual => ItemType::ALL,
        }
    }
}
