//! Storage on MySQL or SQLite. [`Database`] implements every storage port, one file per port.

mod catalog;
mod connect;
mod delivery;
mod dialect;
mod error;
mod schema;
mod sql;
mod studio;
mod transaction;

use std::sync::Arc;

use sea_orm::DatabaseConnection;
use tokio::sync::Mutex;

pub use self::connect::DatabaseConfig;
use self::{dialect::Dialect, error::DbError, sql::Sql};

#[derive(Clone)]
pub struct Database {
    pool: DatabaseConnection,
    dialect: Dialect,
    max_connections: u32,
    creations: Arc<studio::Creations>,
    census: Arc<delivery::Census>,
    /// SQLite has one writer at a time. Queueing here is fair, and its own busy-wait is not.
    sqlite_writer: Option<Arc<Mutex<()>>>,
}

type DbResult<T> = Result<T, DbError>;
