//! What the studio's routes take. The limits here are for the description; the domain applies them.

use greenroom_domain::studio::{Draft, Patch};
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::body::{IdText, given};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewProgram {
    #[schema(min_length = 1, max_length = 255, example = "Night Shift Radio")]
    title: String,
    #[schema(max_length = 2000)]
    description: Option<String>,
    producer_id: Option<IdText>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEpisode {
    #[schema(min_length = 1, max_length = 255, example = "The lighthouse")]
    title: String,
    #[schema(max_length = 2000)]
    description: Option<String>,
    /// An http or https URL.
    #[schema(max_length = 2048, example = "https://example.com/1.mp3")]
    audio_url: Option<String>,
    #[schema(minimum = 1, example = 1800000)]
    duration_ms: Option<i64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewClip {
    #[schema(min_length = 1, max_length = 255, example = "The storm")]
    title: String,
    #[schema(minimum = 0, example = 0)]
    start_ms: i64,
    /// After `start_ms`, and within the episode where its duration is known.
    #[schema(minimum = 1, example = 30000)]
    end_ms: i64,
}

/// A field that is left out stays as it is, and null clears it.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProgramPatch {
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, min_length = 1, max_length = 255)]
    title: Option<String>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, max_length = 2000)]
    description: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<IdText>)]
    producer_id: Option<Option<IdText>>,
}

/// A field that is left out stays as it is, and null clears it.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EpisodePatch {
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, min_length = 1, max_length = 255)]
    title: Option<String>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, max_length = 2000)]
    description: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, max_length = 2048)]
    audio_url: Option<Option<String>>,
    /// It must cover the episode's clips.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<i64>, minimum = 1)]
    duration_ms: Option<Option<i64>>,
}

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClipPatch {
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, min_length = 1, max_length = 255)]
    title: Option<String>,
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, minimum = 0)]
    start_ms: Option<i64>,
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, minimum = 1)]
    end_ms: Option<i64>,
}

impl NewProgram {
    pub fn draft(self) -> Draft {
        let Self { title, description, producer_id } = self;
        Draft::Program { title, description, producer_id: producer_id.map(|id| id.0) }
    }
}

impl NewEpisode {
    pub fn draft(self, program_id: Uuid) -> Draft {
        let Self { title, description, audio_url, duration_ms } = self;
        Draft::Episode { program_id, title, description, audio_url, duration_ms }
    }
}

impl NewClip {
    pub fn draft(self, episode_id: Uuid) -> Draft {
        let Self { title, start_ms, end_ms } = self;
        Draft::Clip { episode_id, title, start_ms, end_ms }
    }
}

impl From<ProgramPatch> for Patch {
    fn from(ProgramPatch { title, description, producer_id }: ProgramPatch) -> Self {
        Self {
            title,
            description,
            producer_id: producer_id.map(|id| id.map(|id| id.0)),
            ..Self::default()
        }
    }
}

impl From<EpisodePatch> for Patch {
    fn from(EpisodePatch { title, description, audio_url, duration_ms }: EpisodePatch) -> Self {
        Self { title, description, audio_url, duration_ms, ..Self::default() }
    }
}

impl From<ClipPatch> for Patch {
    fn from(ClipPatch { title, start_ms, end_ms }: ClipPatch) -> Self {
        Self { title, start_ms, end_ms, ..Self::default() }
    }
}
