use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use crate::{
    Actor, Error, Invalid, Result,
    names::named_enum,
    text::{MAX_DESCRIPTION, MAX_ID, MAX_TITLE, check_length, check_required, check_url},
};

named_enum! {
    "content_type": pub enum Kind {
        Program = "program",
        Episode = "episode",
        Clip = "clip",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Content {
    pub id: Uuid,
    /// The creator of the program that this is, or belongs to.
    pub creator_id: String,
    pub title: String,
    #[serde(flatten)]
    pub details: Details,
    /// Starts at 1, and rises with each change.
    pub version: i64,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Details {
    Program {
        description: Option<String>,
        producer_id: Option<String>,
    },
    Episode {
        program_id: Uuid,
        description: Option<String>,
        audio_url: Option<String>,
        duration_ms: Option<i64>,
    },
    Clip {
        program_id: Uuid,
        episode_id: Uuid,
        start_ms: i64,
        end_ms: i64,
    },
}

/// The largest whole number that every JSON reader keeps exact.
const MAX_MS: i64 = (1 << 53) - 1;

impl Content {
    pub fn kind(&self) -> Kind {
        match self.details {
            Details::Program { .. } => Kind::Program,
            Details::Episode { .. } => Kind::Episode,
            Details::Clip { .. } => Kind::Clip,
        }
    }

    pub fn parent_id(&self) -> Option<Uuid> {
        self.episode_id().or(self.program_id())
    }

    /// The program that this belongs to.
    pub fn program_id(&self) -> Option<Uuid> {
        match self.details {
            Details::Program { .. } => None,
            Details::Episode { program_id, .. } | Details::Clip { program_id, .. } => {
                Some(program_id)
            }
        }
    }

    /// The episode that this belongs to.
    pub fn episode_id(&self) -> Option<Uuid> {
        if let Details::Clip { episode_id, .. } = self.details { Some(episode_id) } else { None }
    }

    pub(super) fn duration_ms(&self) -> Option<i64> {
        if let Details::Episode { duration_ms, .. } = self.details { duration_ms } else { None }
    }

    /// Another creator's content is not found, so that ids tell nothing.
    pub(super) fn reached_by(found: Option<Self>, actor: &Actor, kind: Kind) -> Result<Self> {
        found
            .filter(|content| {
                content.kind() == kind && (content.creator_id == actor.id || actor.is_admin())
            })
            .ok_or(Error::NotFound(kind.as_str()))
    }

    /// The rules on the content itself, and on a clip's place in `parent`.
    pub(super) fn check(&self, parent: Option<&Self>) -> Result<(), Invalid> {
        check_required("title", &self.title, MAX_TITLE)?;
        let check_description = |text: &Option<String>| {
            text.iter().try_for_each(|text| check_length("description", text, MAX_DESCRIPTION))
        };
        match &self.details {
            Details::Program { description, producer_id } => {
                check_description(description)?;
                producer_id.iter().try_for_each(|id| check_required("producer_id", id, MAX_ID))
            }
            Details::Episode { description, audio_url, duration_ms, .. } => {
                check_description(description)?;
                audio_url.iter().try_for_each(|url| check_url("audio_url", url))?;
                duration_ms.iter().try_for_each(|duration| check_ms("duration_ms", *duration, 1))
            }
            Details::Clip { start_ms, end_ms, .. } => {
                check_ms("start_ms", *start_ms, 0)?;
                check_ms("end_ms", *end_ms, 1)?;
                if end_ms <= start_ms {
                    return Err(Invalid::new("end_ms", "must be after start_ms"));
                }
                match parent.and_then(Self::duration_ms) {
                    Some(duration) if *end_ms > duration => Err(Invalid::new(
                        "end_ms",
                        format!("must be within the episode, which lasts {duration} ms"),
                    )),
                    _ => Ok(()),
                }
            }
        }
    }
}

fn check_ms(field: &str, value: i64, least: i64) -> Result<(), Invalid> {
    if (least..=MAX_MS).contains(&value) {
        Ok(())
    } else {
        Err(Invalid::new(field, format!("must be from {least} to {MAX_MS}")))
    }
}
