//! The database's own limit: the same work in bare SQL, with no HTTP, no pool and no logic.

pub mod catalog;
pub mod inserts;
pub mod moves;
pub mod queue;

use std::str::FromStr;

use anyhow::Result;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection, mysql::MySqlConnectOptions};

use crate::rig::Rig;

/// A connection with the product's driver, URL, TLS mode and isolation level.
pub struct Bare(MySqlConnection);

impl Bare {
    pub async fn connect(rig: &Rig) -> Result<Self> {
        let options = MySqlConnectOptions::from_str(&rig.database().url)?;
        let mut bare =
            Self(options.charset("utf8mb4").disable_statement_logging().connect().await?);
        bare.run("SET SESSION transaction_isolation = 'READ-COMMITTED'").await?;
        Ok(bare)
    }

    /// Returns how many rows it changed.
    pub async fn run(&mut self, sql: impl Into<String>) -> Result<usize> {
        Ok(self.0.execute(AssertSqlSafe(sql.into())).await?.rows_affected() as usize)
    }
}

/// For `IN (…)`.
fn id_list(ids: impl IntoIterator<Item = i64>) -> String {
    ids.into_iter().map(|id| id.to_string()).collect::<Vec<_>>().join(",")
}
