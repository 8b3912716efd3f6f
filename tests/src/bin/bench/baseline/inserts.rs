//! The rows that the API writes for a create and for published events, by prepared statements.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use chrono::Utc;
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::Bare;
use crate::{fill, load::Caller, rig::Rig};

const INSERT_EVENTS: &str = "INSERT INTO outbox_events
    (event_id, type, user_id, properties, occurred_us, admitted, request_id) VALUES";

/// One multi-row insert a call.
pub struct Publisher {
    sql: Bare,
    insert: Arc<str>,
    kind: &'static str,
    users_and_properties: Vec<(String, String)>,
}

impl Publisher {
    pub async fn connect(rig: &Rig, events: usize) -> Result<Self> {
        let rows = vec!["(?, ?, ?, ?, ?, TRUE, ?)"; events].join(",");
        Ok(Self {
            sql: Bare::connect(rig).await?,
            insert: format!("{INSERT_EVENTS} {rows}").into(),
            kind: fill::EVENT,
            users_and_properties: fill::users_and_properties(events),
        })
    }
}

#[async_trait]
impl Caller for Publisher {
    async fn call(&mut self) -> Result<()> {
        let (now, request) = (Utc::now().timestamp_micros(), Uuid::new_v4().to_string());
        let mut insert = sqlx::query(AssertSqlSafe(self.insert.clone()));
        for (user, properties) in &self.users_and_properties {
            insert = insert.bind(Uuid::now_v7().to_string()).bind(self.kind).bind(user);
            insert = insert.bind(properties).bind(now).bind(&request);
        }
        insert.execute(&mut self.sql.0).await?;
        Ok(())
    }
}

/// One transaction a call, with a program and its event.
pub struct Creator(Publisher);

impl Creator {
    pub async fn connect(rig: &Rig, number: usize) -> Result<Self> {
        let creator = format!("creator-{number}");
        let properties = serde_json::json!({
            "content_type": "program", "content_id": Uuid::now_v7(), "change_type": "created",
            "version": 1, "title": fill::TITLE, "actor_id": creator,
        });
        Ok(Self(Publisher {
            kind: "program.created",
            users_and_properties: vec![(creator, properties.to_string())],
            ..Publisher::connect(rig, 1).await?
        }))
    }
}

#[async_trait]
impl Caller for Creator {
    async fn call(&mut self) -> Result<()> {
        let Self(publisher) = self;
        let now = Utc::now().timestamp_micros();
        publisher.sql.run("BEGIN").await?;
        sqlx::query(
            "INSERT INTO contents (id, kind, creator_id, title, description, version, created_us, updated_us)
             VALUES (?, 'program', ?, ?, ?, 1, ?, ?)",
        )
        .bind(Uuid::now_v7().as_bytes().as_slice())
        .bind(&publisher.users_and_properties[0].0)
        .bind(fill::TITLE)
        .bind(fill::DESCRIPTION)
        .bind(now)
        .bind(now)
        .execute(&mut publisher.sql.0)
        .await?;
        publisher.call().await?;
        publisher.sql.run("COMMIT").await.map(drop)
    }
}
