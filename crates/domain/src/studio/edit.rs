//! What a creator asks for.

use uuid::Uuid;

use super::{Content, Details, Kind};
use crate::{Actor, time};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Draft {
    Program {
        title: String,
        description: Option<String>,
        producer_id: Option<String>,
    },
    Episode {
        program_id: Uuid,
        title: String,
        description: Option<String>,
        audio_url: Option<String>,
        duration_ms: Option<i64>,
    },
    Clip {
        episode_id: Uuid,
        title: String,
        start_ms: i64,
        end_ms: i64,
    },
}

impl Draft {
    pub(super) fn parent(&self) -> Option<(Kind, Uuid)> {
        match *self {
            Self::Program { .. } => None,
            Self::Episode { program_id, .. } => Some((Kind::Program, program_id)),
            Self::Clip { episode_id, .. } => Some((Kind::Episode, episode_id)),
        }
    }

    /// What an admin adds to a creator's program is that creator's.
    pub(super) fn into_content(self, actor: &Actor, parent: Option<&Content>) -> Content {
        let (title, details) = match self {
            Self::Program { title, description, producer_id } => {
                (title, Details::Program { description, producer_id })
            }
            Self::Episode { program_id, title, description, audio_url, duration_ms } => {
                (title, Details::Episode { program_id, description, audio_url, duration_ms })
            }
            Self::Clip { episode_id, title, start_ms, end_ms } => {
                let program_id = parent.and_then(Content::program_id).unwrap_or_default();
                (title, Details::Clip { program_id, episode_id, start_ms, end_ms })
            }
        };
        let creator_id = parent.map_or(&actor.id, |parent| &parent.creator_id).clone();
        let now = time::now();
        Content {
            id: Uuid::now_v7(),
            creator_id,
            title,
            details,
            version: 1,
            created_at: now,
            updated_at: now,
        }
    }
}

/// The fields to change. `Some(None)` clears an optional one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Patch {
    pub title: Option<String>,
    pub description: Option<Option<String>>,
    pub producer_id: Option<Option<String>>,
    pub audio_url: Option<Option<String>>,
    pub duration_ms: Option<Option<i64>>,
    pub start_ms: Option<i64>,
    pub end_ms: Option<i64>,
}

impl Patch {
    pub(super) fn applied_to(&self, content: &Content) -> Content {
        fn set<T: Clone>(field: &mut T, value: &Option<T>) {
            if let Some(value) = value {
                field.clone_from(value);
            }
        }

        let mut edited = content.clone();
        set(&mut edited.title, &self.title);
        match &mut edited.details {
            Details::Program { description, producer_id } => {
                set(description, &self.description);
                set(producer_id, &self.producer_id);
            }
            Details::Episode { description, audio_url, duration_ms, .. } => {
                set(description, &self.description);
                set(audio_url, &self.audio_url);
                set(duration_ms, &self.duration_ms);
            }
            Details::Clip { start_ms, end_ms, .. } => {
                set(start_ms, &self.start_ms);
                set(end_ms, &self.end_ms);
            }
        }
        edited
    }
}
