use std::{str::FromStr, sync::Arc, time::Duration};

use greenroom_domain::Invalid;
use sea_orm::{DatabaseConnection, SqlxMySqlConnector, SqlxSqliteConnector};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor,
    mysql::{MySqlConnectOptions, MySqlPoolOptions, MySqlSslMode},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions},
};

use super::{Database, Dialect, Sql};

/// Where the database is. It has no `Debug`, because it holds the password.
#[derive(Clone)]
pub struct DatabaseConfig {
    target: Target,
    pub max_connections: u32,
    /// The server ends a connection that is silent this long, which frees a frozen process's locks.
    pub silence_limit: Duration,
}

#[derive(Clone)]
enum Target {
    MySql(Box<MySqlConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

impl DatabaseConfig {
    pub fn parse(url: &str) -> Result<Self, Invalid> {
        // The drivers' own errors can quote the URL.
        let invalid = |reason| Invalid::new("database.url", reason);
        let target = if url.starts_with("mysql://") {
            let options = MySqlConnectOptions::from_str(url).map_err(|_| {
                invalid(
                    "is not a valid MySQL URL: check its options, and percent-encode the password",
                )
            })?;
            if options.get_database().is_none() {
                return Err(invalid(
                    "must end in the name of a database, as in mysql://host/greenroom",
                ));
            }
            check_mysql_options(url, options.get_ssl_mode())?;
            Target::MySql(Box::new(options))
        } else if url.starts_with("sqlite:") {
            let options = SqliteConnectOptions::from_str(url)
                .map_err(|_| invalid("is not a valid SQLite URL"))?;
            Target::Sqlite(Box::new(options))
        } else {
            return Err(invalid("must start with mysql:// or sqlite://"));
        };
        Ok(Self { target, max_connections: 32, silence_limit: Duration::from_secs(30) })
    }
}

/// The driver ignores an option that it does not know or need, and a misspelt `ssl-mode` would
/// leave the connection unverified.
fn check_mysql_options(url: &str, mode: MySqlSslMode) -> Result<(), Invalid> {
    let verifies = matches!(mode, MySqlSslMode::VerifyCa | MySqlSslMode::VerifyIdentity);
    let query = url.split_once('?').map_or("", |(_, query)| query);
    for (option, value) in url::form_urlencoded::parse(query.as_bytes()) {
        let reason = match &*option {
            "ssl-ca" | "sslca" if !verifies => {
                "has ssl-ca, which needs ssl-mode=verify_identity or verify_ca".into()
            }
            "ssl-ca" | "sslca" | "ssl-cert" | "sslcert" | "ssl-key" | "sslkey" => {
                let Err(error) = std::fs::File::open(&*value) else { continue };
                format!("has {option}={value}, which cannot be read: {error}")
            }
            "ssl-mode" | "sslmode" | "tls-sni-servername" | "socket" => continue,
            "statement-cache-capacity" => continue,
            "charset" if value == "utf8mb4" => continue,
            // What is before an @ is the rest of a password.
            _ if query.contains('@') => "must have its password percent-encoded".into(),
            _ => format!(
                "has the option {option:?}, and takes only ssl-mode, ssl-ca, ssl-cert, ssl-key, \
                 tls-sni-servername, socket, statement-cache-capacity and charset=utf8mb4"
            ),
        };
        return Err(Invalid::new("database.url", reason));
    }
    Ok(())
}

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection that was in use a moment ago is trusted without a round trip.
const PING_AFTER: Duration = Duration::from_millis(500);

impl Database {
    /// Connections are made when they are needed, so this does not show that the server is there.
    pub fn open(config: &DatabaseConfig) -> Self {
        match &config.target {
            Target::MySql(options) => Self::open_mysql(MySqlConnectOptions::clone(options), config),
            Target::Sqlite(options) => {
                Self::open_sqlite(SqliteConnectOptions::clone(options), config)
            }
        }
    }

    fn open_mysql(options: MySqlConnectOptions, config: &DatabaseConfig) -> Self {
        let silence = config.silence_limit.as_secs().max(2);
        // READ COMMITTED takes no gap locks, so claiming rows never stalls a publisher's insert.
        let session: Arc<str> = format!(
            "SET SESSION transaction_isolation = 'READ-COMMITTED', autocommit = 1,
                 wait_timeout = {silence}, net_write_timeout = {silence},
                 sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'"
        )
        .into();
        let pool = MySqlPoolOptions::new()
            .max_connections(config.max_connections)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            // The pool looks once per period, so it closes a connection before the server does.
            .idle_timeout(Duration::from_secs(silence) / 3)
            .test_before_acquire(false)
            .before_acquire(|connection, age| {
                Box::pin(
                    async move { Ok(age.idle_for < PING_AFTER || connection.ping().await.is_ok()) },
                )
            })
            // A server that vanished never answers what a caller gave up on. The pool would wait
            // for that answer for ever, and be a connection short.
            .after_release(|connection, _| {
                Box::pin(async move {
                    let caught_up = tokio::time::timeout(ACQUIRE_TIMEOUT, connection.flush()).await;
                    caught_up.map_err(std::io::Error::from)??;
                    // Or each connection would keep room for the largest statement it ever ran.
                    connection.shrink_buffers();
                    Ok(true)
                })
            })
            .after_connect(move |connection, _| {
                let session = AssertSqlSafe(session.clone());
                Box::pin(async move { connection.execute(session).await.map(drop) })
            })
            .connect_lazy_with(options.charset("utf8mb4").disable_statement_logging());
        Self::on(SqlxMySqlConnector::from_sqlx_mysql_pool(pool), config.max_connections)
    }

    fn open_sqlite(options: SqliteConnectOptions, config: &DatabaseConfig) -> Self {
        let options = options
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .busy_timeout(Duration::from_secs(30))
            .disable_statement_logging();
        let max_connections = config.max_connections.min(8);
        let pool = SqlitePoolOptions::new()
            .max_connections(max_connections)
            .test_before_acquire(false)
            .connect_lazy_with(options);
        Self::on(SqlxSqliteConnector::from_sqlx_sqlite_pool(pool), max_connections)
    }

    fn on(pool: DatabaseConnection, max_connections: u32) -> Self {
        let dialect = pool.dialect();
        let sqlite_writer = (dialect == Dialect::Sqlite).then(Arc::default);
        Self {
            pool,
            dialect,
            max_connections,
            creations: Arc::default(),
            census: Arc::default(),
            sqlite_writer,
        }
    }
}
