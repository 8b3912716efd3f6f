//! The events that the run publishes. Everything about one follows from its place.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

const USERS: u32 = 100;

/// Names a change, whichever id its event was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Change {
    Published(Place),
    Content { id: Uuid, version: i64 },
}

impl Change {
    /// The change that an event with these properties reports.
    pub fn reported_by(properties: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Properties {
            publication: Option<u32>,
            index: Option<u32>,
            content_id: Option<Uuid>,
            version: Option<i64>,
        }
        let found: Properties = serde_json::from_str(properties).ok()?;
        Some(match found.publication.zip(found.index) {
            Some((publication, index)) => Self::Published(Place { publication, index }),
            None => Self::Content { id: found.content_id?, version: found.version? },
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub publication: u32,
    pub index: u32,
}

impl Place {
    pub fn all(publication: u32, events: u32) -> impl Iterator<Item = Self> {
        (0..events).map(move |index| Self { publication, index })
    }

    pub fn id(self) -> String {
        format!("e-{}-{}", self.publication, self.index)
    }

    pub fn kind(self) -> &'static str {
        match (self.publication + self.index) % 25 {
            0 => "receipt.issued",
            1 => "order.placed",
            _ => "track.played",
        }
    }

    pub fn user(self) -> String {
        user(self.publication * 7 + self.index)
    }

    pub fn properties(self) -> Value {
        json!({ "publication": self.publication, "index": self.index })
    }

    pub fn json(self) -> Value {
        json!({ "id": self.id(), "type": self.kind(), "user_id": self.user(), "properties": self.properties() })
    }
}

pub fn user(number: u32) -> String {
    format!("user-{}", number % USERS)
}

/// Stands for text that millions of records need only compare.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
