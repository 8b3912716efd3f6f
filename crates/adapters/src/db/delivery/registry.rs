use std::time::Duration;

use async_trait::async_trait;
use greenroom_domain::{
    Result,
    delivery::{BatchLimits, Report, Standing, Subscription, ports::Registry},
};
use sea_orm::{ConnectionTrait, FromQueryResult};

use super::{parse, upkeep::live_processes};
use crate::db::{
    Database, DbError, DbResult, Sql,
    sql::{duration, micros, values},
};

#[derive(FromQueryResult)]
pub struct SubscriptionRow {
    name: String,
    kind: String,
    guarantee: String,
    patterns: String,
    batch_events: i64,
    batch_bytes: i64,
}

impl TryFrom<SubscriptionRow> for Subscription {
    type Error = DbError;

    fn try_from(row: SubscriptionRow) -> DbResult<Self> {
        let patterns = serde_json::from_str(&row.patterns).map_err(DbError::corrupt)?;
        Ok(Self {
            name: row.name,
            kind: row.kind,
            guarantee: parse(&row.guarantee)?,
            patterns,
            limits: BatchLimits {
                events: row.batch_events as usize,
                bytes: row.batch_bytes as usize,
            },
        })
    }
}

const SUBSCRIPTION: [&str; 6] =
    ["name", "kind", "guarantee", "patterns", "batch_events", "batch_bytes"];

pub async fn subscriptions(connection: &impl ConnectionTrait) -> DbResult<Vec<Subscription>> {
    let rows: Vec<SubscriptionRow> = connection
        .rows(format!("SELECT {} FROM destinations", SUBSCRIPTION.join(", ")), vec![])
        .await?;
    let live = live_processes(connection).await?;
    rows.into_iter().map(|row| Ok(Subscription::try_from(row)?.widened_by(&live))).collect()
}

#[async_trait]
impl Registry for Database {
    async fn record(&self, subscription: &Subscription) -> Result<()> {
        let Subscription { name, kind, guarantee, patterns, limits } = subscription.clone();
        let (columns, or_update) =
            (SUBSCRIPTION.join(", "), self.dialect.or_update("name", &SUBSCRIPTION[1..]));
        let patterns = serde_json::Value::from(patterns.as_slice()).to_string();
        let values = values![
            name,
            kind,
            guarantee.as_str(),
            patterns,
            limits.events as i64,
            limits.bytes as i64
        ];
        self.write(
            format!("INSERT INTO destinations ({columns}) VALUES (?, ?, ?, ?, ?, ?) {or_update}"),
            values,
        )
        .await
        .map(drop)
    }

    async fn standings(&self) -> Result<Vec<Standing>> {
        #[derive(FromQueryResult)]
        struct Row {
            name: String,
            health: String,
            pause_reason: Option<String>,
            held_us: i64,
            due_in_us: Option<i64>,
        }

        let now = self.dialect.now_us();
        let sql = format!(
            "SELECT name, health, pause_reason, held_until_us - {now} AS held_us,
                    (SELECT due_us FROM outbox_batches WHERE destination = name ORDER BY destination, due_us LIMIT 1) - {now} AS due_in_us
             FROM destinations"
        );
        let standing = |row: Row| {
            Ok(Standing {
                name: row.name,
                paused: row.pause_reason.is_some(),
                health: parse(&row.health)?,
                held_for: duration(row.held_us),
                has_due_batches: row.due_in_us.is_some_and(|due_in| due_in <= 0),
            })
        };
        self.pool.rows(sql, vec![]).await?.into_iter().map(standing).collect()
    }

    async fn report(&self, destination: &str, report: &Report) -> Result<()> {
        let (now, greatest) = (self.dialect.now_us(), self.dialect.greatest());
        let sql = format!(
            "UPDATE destinations SET
                 health = COALESCE(?, health),
                 last_error = COALESCE(?, last_error),
                 last_error_us = CASE WHEN ? THEN {now} ELSE last_error_us END,
                 held_until_us = {greatest}(held_until_us, {now} + ?),
                 pause_reason = COALESCE(pause_reason, ?)
             WHERE name = ?"
        );
        let Report { health, error, hold_for, pause } = report.clone();
        let (health, has_error) = (health.map(|health| health.to_string()), error.is_some());
        self.write(
            sql,
            values![
                health,
                error,
                has_error,
                micros(hold_for.unwrap_or_default()),
                pause,
                destination
            ],
        )
        .await
        .map(drop)
    }

    async fn reserve_turn(&self, destination: &str, length: Duration) -> Result<Duration> {
        let _writer = self.writer_turn().await;
        let wait = self.dialect.reserve_turn(&self.pool, destination, micros(length)).await?;
        Ok(duration(wait))
    }

    async fn resume(&self, destination: &str) -> Result<()> {
        let now = self.dialect.now_us();
        let make_due = format!(
            "UPDATE outbox_batches SET due_us = {now} WHERE destination = ? AND due_us > {now} AND lease_token IS NULL"
        );
        self.write(make_due, values![destination]).await?;
        self.write(
            "UPDATE destinations SET pause_reason = NULL, health = 'healthy', held_until_us = 0 WHERE name = ?",
            values![destination],
        )
        .await
        .map(drop)
    }

    async fn remove(&self, destination: &str) -> Result<()> {
        self.write("DELETE FROM destinations WHERE name = ?", values![destination]).await.map(drop)
    }
}
