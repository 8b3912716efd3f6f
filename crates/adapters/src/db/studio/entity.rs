//! A row of `contents`, and the content that it stands for.

use greenroom_domain::{
    studio::{Content, Details, Kind},
    time,
};
use sea_orm::entity::prelude::*;

use crate::db::{DbError, DbResult};

#[derive(Clone, Debug, Default, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "contents")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: Uuid,
    pub kind: String,
    pub creator_id: String,
    pub parent_id: Option<Uuid>,
    pub program_id: Option<Uuid>,
    pub title: String,
    pub description: Option<String>,
    pub producer_id: Option<String>,
    pub audio_url: Option<String>,
    pub duration_ms: Option<i64>,
    pub start_ms: Option<i64>,
    pub end_ms: Option<i64>,
    pub version: i64,
    pub created_us: i64,
    pub updated_us: i64,
}

#[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

pub fn contents(rows: Vec<Model>) -> DbResult<Vec<Content>> {
    rows.into_iter()
        .map(|row| content(row).ok_or_else(|| DbError::corrupt("a row of contents")))
        .collect()
}

fn content(row: Model) -> Option<Content> {
    let Model { description, producer_id, audio_url, duration_ms, .. } = row;
    let details = match row.kind.parse().ok()? {
        Kind::Program => Details::Program { description, producer_id },
        Kind::Episode => {
            Details::Episode { program_id: row.program_id?, description, audio_url, duration_ms }
        }
        Kind::Clip => Details::Clip {
            program_id: row.program_id?,
            episode_id: row.parent_id?,
            start_ms: row.start_ms?,
            end_ms: row.end_ms?,
        },
    };
    Some(Content {
        id: row.id,
        creator_id: row.creator_id,
        title: row.title,
        details,
        version: row.version,
        created_at: time::from_micros(row.created_us),
        updated_at: time::from_micros(row.updated_us),
    })
}

impl From<&Content> for Model {
    fn from(content: &Content) -> Self {
        let common = Self {
            id: content.id,
            kind: content.kind().to_string(),
            creator_id: content.creator_id.clone(),
            parent_id: content.parent_id(),
            program_id: content.program_id(),
            title: content.title.clone(),
            version: content.version,
            created_us: content.created_at.timestamp_micros(),
            updated_us: content.updated_at.timestamp_micros(),
            ..Self::default()
        };
        match content.details.clone() {
            Details::Program { description, producer_id } => {
                Self { description, producer_id, ..common }
            }
            Details::Episode { description, audio_url, duration_ms, .. } => {
                Self { description, audio_url, duration_ms, ..common }
            }
            Details::Clip { start_ms, end_ms, .. } => {
                Self { start_ms: Some(start_ms), end_ms: Some(end_ms), ..common }
            }
        }
    }
}
