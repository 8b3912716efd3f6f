use async_trait::async_trait;
use futures::FutureExt;
use greenroom_domain::{
    Result,
    delivery::{Process, ports::Upkeep},
    time,
};
use sea_orm::FromQueryResult;
use uuid::Uuid;

use super::{parse, tallies};
use crate::db::{
    Database, DbError, DbResult, Sql,
    sql::{micros, values},
};

const PURGE_AT_ONCE: u64 = 500;
const DAY_US: i64 = 24 * 60 * 60 * 1_000_000;

#[async_trait]
impl Upkeep for Database {
    async fn ping(&self) -> Result<()> {
        Self::ping(self).await
    }

    async fn beat(&self, process: &Process) -> Result<()> {
        let sql = format!(
            "INSERT INTO processes (id, role, name, version, destinations, started_us, seen_us) VALUES (?, ?, ?, ?, ?, ?, {}) {}",
            self.dialect.now_us(),
            self.dialect.or_update("id", &["seen_us"])
        );
        let Process { id, role, name, version, destinations, started_at } = process.clone();
        let values = values![
            id,
            role.as_str(),
            name,
            version,
            serde_json::json!(destinations).to_string(),
            started_at.timestamp_micros()
        ];
        self.write(sql, values).await.map(drop)
    }

    async fn leave(&self, process: Uuid) -> Result<()> {
        self.write("DELETE FROM processes WHERE id = ?", values![process]).await.map(drop)
    }

    async fn purge(&self) -> Result<bool> {
        let mut has_more = false;
        for (table, column, grace_us) in [
            ("seen_ids", "expires_us", 0),
            ("deliveries", "expires_us", 0),
            ("processes", "seen_us", DAY_US),
        ] {
            let expired = format!(
                "{column} < {} - {grace_us} ORDER BY {column} LIMIT {PURGE_AT_ONCE}",
                self.dialect.now_us()
            );
            has_more |= self.write(self.dialect.delete_limited(table, &expired), vec![]).await?
                == PURGE_AT_ONCE;
        }
        Ok(has_more)
    }

    async fn fold_tallies(&self) -> Result<()> {
        self.transaction((), |txn, ()| tallies::fold(txn).boxed()).await
    }
}

pub async fn live_processes(db: &impl Sql) -> DbResult<Vec<Process>> {
    #[derive(FromQueryResult)]
    struct Row {
        id: Uuid,
        role: String,
        name: String,
        version: String,
        destinations: String,
        started_us: i64,
    }

    let now = db.dialect().now_us();
    let sql = format!("SELECT * FROM processes WHERE seen_us > {now} - ? ORDER BY started_us");
    let process = |Row { id, role, name, version, destinations, started_us }| {
        let destinations = serde_json::from_str(&destinations).map_err(DbError::corrupt)?;
        let started_at = time::from_micros(started_us);
        Ok(Process { id, role: parse(&role)?, name, version, destinations, started_at })
    };
    db.rows(sql, values![micros(Process::LIVE_FOR)]).await?.into_iter().map(process).collect()
}
