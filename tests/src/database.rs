use greenroom_adapters::db::{Database, DatabaseConfig};
use sea_orm::{ConnectOptions, ConnectionTrait, DatabaseConnection, Statement};
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection};
use tempfile::TempDir;
use url::Url;
use uuid::Uuid;

/// A database that no other test sees: on the MySQL server of `TEST_DATABASE_URL`, or else a
/// SQLite file. It is deleted when this is dropped.
pub struct TestDatabase {
    pub url: String,
    /// For looking at what is stored, and for writing as another program would.
    pub sql: DatabaseConnection,
    place: Place,
}

enum Place {
    MySql { server: String, name: String },
    Sqlite { _folder: TempDir },
}

impl TestDatabase {
    pub async fn new() -> Self {
        Self::empty().await.migrated().await
    }

    /// For a test that is marked ignored because it means nothing on SQLite.
    pub async fn mysql() -> Self {
        let server =
            std::env::var("TEST_DATABASE_URL").expect("this needs MySQL: set TEST_DATABASE_URL");
        Self::empty_on(&server).await.migrated().await
    }

    /// Without the schema.
    pub async fn empty() -> Self {
        match std::env::var("TEST_DATABASE_URL") {
            Ok(server) if !server.is_empty() => Self::empty_on(&server).await,
            _ => {
                let folder = TempDir::new().unwrap();
                let url = format!("sqlite://{}", folder.path().join("greenroom.db").display());
                let mut options = ConnectOptions::new(&url);
                options.map_sqlx_sqlite_opts(|options| {
                    options.create_if_missing(true).busy_timeout(std::time::Duration::from_secs(30))
                });
                Self { sql: connect(options).await, url, place: Place::Sqlite { _folder: folder } }
            }
        }
    }

    pub async fn empty_on(server: &str) -> Self {
        let name = format!("greenroom_test_{}", Uuid::new_v4().simple());
        run_on_server(server, format!("CREATE DATABASE {name}"))
            .await
            .expect("a MySQL server that lets this user create databases");
        let mut url = Url::parse(server).unwrap();
        url.set_path(&name);
        let place = Place::MySql { server: server.into(), name };
        Self { sql: connect(ConnectOptions::new(url.as_str())).await, url: url.into(), place }
    }

    pub async fn migrated(self) -> Self {
        Database::migrate(&self.config()).await.unwrap();
        self
    }

    pub fn is_mysql(&self) -> bool {
        matches!(self.place, Place::MySql { .. })
    }

    pub fn config(&self) -> DatabaseConfig {
        DatabaseConfig::parse(&self.url).unwrap()
    }

    /// Greenroom's own storage adapter on this database.
    pub fn store(&self) -> Database {
        Database::open(&self.config())
    }

    pub async fn execute(&self, sql: &str) {
        self.sql.execute_unprepared(sql).await.unwrap();
    }

    /// The one whole number that `query` gives.
    pub async fn number(&self, query: &str) -> i64 {
        let statement = Statement::from_string(self.sql.get_database_backend(), query);
        self.sql.query_one_raw(statement).await.unwrap().unwrap().try_get_by_index(0).unwrap()
    }

    /// `rows` is a table, with a WHERE clause if wanted.
    pub async fn count(&self, rows: &str) -> i64 {
        self.number(&format!("SELECT COUNT(*) FROM {rows}")).await
    }

    /// Whether no event is stored on its way anywhere.
    pub async fn is_drained(&self) -> bool {
        self.number(
            "SELECT EXISTS (SELECT 1 FROM outbox_events) + EXISTS (SELECT 1 FROM outbox_batches)",
        )
        .await
            == 0
    }
}

async fn connect(mut options: ConnectOptions) -> DatabaseConnection {
    options.max_connections(8).min_connections(0).connect_lazy(true).sqlx_logging(false);
    sea_orm::Database::connect(options).await.unwrap()
}

async fn run_on_server(server: &str, sql: String) -> sqlx::Result<()> {
    let mut connection = MySqlConnection::connect(server).await?;
    connection.execute(AssertSqlSafe(sql)).await?;
    connection.close().await
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        let Place::MySql { server, name } = &self.place else { return };
        // A transaction that a failed test left open must not hang the run.
        let drop =
            run_on_server(server, format!("SET lock_wait_timeout = 2; DROP DATABASE {name}"));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()
                    .unwrap()
                    .block_on(drop)
                    .ok()
            });
        });
    }
}
