/// An enum whose variants have one name each: in JSON, in storage and on the command line.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident as $field:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+
    }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::ALL.iter().copied().find(|known| known.as_str() == text).ok_or_else(|| {
                    let names = [$($text),+].join(", ");
                    crate::Invalid::new($field, format!("must be one of {names}"))
                })
            }
        }
    };
}
pub(super) use named;

named! {
    /// Where an item came from.
    Source as "source" {
        Tmdb = "tmdb",
        SportsDb = "sportsdb",
        Manual = "manual",
    }
}

named! {
    ItemType as "type" {
        Movie = "movie",
        Tv = "tv",
        Sport = "sport",
    }
}

named! {
    /// A part of an item that an administrator can correct. `date` is its `release_date` or `starts_at`.
    Field as "field" {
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
