use greenroom_domain::{Error, Result};
use greenroom_migrations::Migrator;
use sea_orm::{ConnectionTrait, DatabaseConnection};
use sea_orm_migration::MigratorTrait;
use sqlx::{Connection, MySqlConnection};

use super::{Database, DatabaseConfig, DbResult, Dialect, Sql, sql::within_a_minute};

impl Database {
    /// Brings the schema up to date, and returns how many migrations that took. Two at once take turns.
    pub async fn migrate(config: &DatabaseConfig) -> Result<usize> {
        // With one connection, the one that holds the lock is the one that does the work.
        let mut config = config.clone();
        config.max_connections = 1;
        let database = Self::open(&config);
        database.check_connection().await?;
        let applied = match database.dialect {
            Dialect::MySql => migrate_under_named_lock(&database.pool).await.map_err(Error::from),
            Dialect::Sqlite => {
                database
                    .transaction((), |txn, ()| {
                        Box::pin(async move {
                            let pending = pending_migrations(txn).await?;
                            Migrator::up(txn, None).await?;
                            Ok(pending)
                        })
                    })
                    .await
            }
        };
        database.close().await;
        applied
    }

    pub async fn pending_migrations(&self) -> Result<usize> {
        Ok(pending_migrations(&self.pool).await?)
    }

    /// Says why the database cannot be reached. The pool would only say that it timed out.
    pub async fn check_connection(&self) -> Result<()> {
        if self.dialect == Dialect::Sqlite {
            return self.ping().await;
        }
        let options = self.pool.get_mysql_connection_pool().connect_options();
        let attempt = async { MySqlConnection::connect_with(&options).await?.close().await };
        let cause = match tokio::time::timeout(std::time::Duration::from_secs(10), attempt).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer in 10 s".into(),
        };
        Err(Error::Unavailable(format!("{}:{}: {cause}", options.get_host(), options.get_port())))
    }

    /// Not the driver's ping. If its caller gives up, that leaves its reply unread, and each later
    /// statement on the connection gets the reply to the one before.
    pub async fn ping(&self) -> Result<()> {
        Ok(within_a_minute(self.pool.execute_unprepared("SELECT 1")).await.map(drop)?)
    }

    /// Says goodbye to the server, unless it is away and would make that slow.
    pub async fn close(&self) {
        let _ =
            tokio::time::timeout(std::time::Duration::from_secs(2), self.pool.close_by_ref()).await;
    }
}

/// The lock is freed when the connection closes.
async fn migrate_under_named_lock(connection: &DatabaseConnection) -> DbResult<usize> {
    let lock = "SELECT GET_LOCK(LEFT(CONCAT('greenroom.', DATABASE()), 64), 30)";
    while connection.column::<i64>(lock, vec![]).await? != [1] {
        tracing::info!("waiting for another migration to finish");
    }
    let pending = pending_migrations(connection).await?;
    if pending > 0 {
        Migrator::up(connection, None).await?;
    }
    Ok(pending)
}

/// Only reads, so it needs no DDL privilege. Migrations that this binary does not know are
/// ignored, because during a deploy the old binaries run on the new schema.
async fn pending_migrations(connection: &impl ConnectionTrait) -> DbResult<usize> {
    let tables: Vec<String> = connection.column(connection.dialect().table_names(), vec![]).await?;
    let applied: Vec<String> = if tables.iter().any(|name| name == "seaql_migrations") {
        connection.column("SELECT version FROM seaql_migrations", vec![]).await?
    } else {
        Vec::new()
    };
    let is_applied = |name: &str| applied.iter().any(|version| version == name);
    Ok(Migrator::migrations().iter().filter(|migration| !is_applied(migration.name())).count())
}
