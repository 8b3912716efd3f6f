//! A replay and a cascade delete, with no row leaving the server. Each returns its milliseconds.

use std::time::Instant;

use anyhow::Result;

use super::Bare;
use crate::{fill, load::milliseconds, rig::Rig};

/// Moves the dead letters of [`fill::dead_letters`] to the outbox, 1,000 to a transaction.
pub async fn replay(rig: &Rig, letters: usize) -> Result<f64> {
    let mut sql = Bare::connect(rig).await?;
    let started = Instant::now();
    for first in (1..=letters).step_by(1_000) {
        let chunk = format!("FROM dead_letters WHERE id BETWEEN {first} AND {first} + 999");
        sql.run(format!(
            "BEGIN;
             INSERT INTO outbox_events (event_id, type, user_id, properties, occurred_us, admitted)
             SELECT event_id, type, user_id, properties, occurred_us, TRUE {chunk};
             DELETE {chunk};
             COMMIT"
        ))
        .await?;
    }
    Ok(milliseconds(started.elapsed()))
}

/// Deletes the first program of [`fill::contents`], with an event for each row.
pub async fn cascade(rig: &Rig) -> Result<f64> {
    let mut sql = Bare::connect(rig).await?;
    let tree = format!("FROM contents WHERE x'{}' IN (id, program_id)", fill::id(1).simple());
    let started = Instant::now();
    sql.run(format!(
        "BEGIN;
         INSERT INTO outbox_events (event_id, type, user_id, properties, admitted)
         SELECT BIN_TO_UUID(id), CONCAT(kind, '.deleted'), creator_id,
                JSON_OBJECT('content_type', kind, 'content_id', BIN_TO_UUID(id),
                    'change_type', 'deleted', 'version', version + 1, 'title', title,
                    'program_id', BIN_TO_UUID(program_id), 'episode_id', BIN_TO_UUID(parent_id),
                    'actor_id', creator_id, 'cascade', TRUE),
                TRUE
         {tree};
         DELETE {tree};
         COMMIT"
    ))
    .await?;
    Ok(milliseconds(started.elapsed()))
}
