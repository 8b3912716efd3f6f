use greenroom_domain::{Error, Invalid};
use sea_orm::{DbErr, RuntimeErr};
use sqlx::mysql::MySqlDatabaseError;

/// What can end a piece of database work, sorted by what to do about it.
#[derive(Debug)]
pub enum DbError {
    /// A deadlock or a lost race. The transaction is rolled back, and can be run again.
    Contended(String),
    /// A unique key refused a row.
    Duplicate(String),
    /// The connection broke.
    Disconnected(String),
    Final(Error),
}

const DEADLOCK: u16 = 1213;
/// Shutting down, query interrupted, connection killed, silent for too long.
const CONNECTION_ENDED: [u16; 4] = [1053, 1317, 1927, 4031];
/// Too many connections (twice), lock wait timeout, read-only during a failover (twice), and the
/// refusals of a connection: wrong credentials (twice) and no such database.
const NOT_NOW: [u16; 8] = [1040, 1203, 1205, 1290, 1836, 1044, 1045, 1049];
const SQLITE_BUSY: [&str; 3] = ["5", "261", "517"];

impl DbError {
    /// For an insert whose keys were just seen to be free: a duplicate means that another
    /// transaction won a race, and a second run will see its rows.
    pub fn raced(self) -> Self {
        match self {
            Self::Duplicate(message) => Self::Contended(message),
            other => other,
        }
    }

    /// For a stored value that Greenroom cannot have written.
    pub fn corrupt(what: impl std::fmt::Display) -> Self {
        Self::Final(Error::Unexpected(format!("unreadable stored value: {what}")))
    }
}

impl From<&sqlx::Error> for DbError {
    fn from(error: &sqlx::Error) -> Self {
        let message = error.to_string();
        match error {
            sqlx::Error::Database(refusal) => {
                let number = refusal
                    .try_downcast_ref::<MySqlDatabaseError>()
                    .map(MySqlDatabaseError::number);
                match number {
                    _ if refusal.is_unique_violation() => Self::Duplicate(message),
                    Some(DEADLOCK) => Self::Contended(message),
                    Some(number) if CONNECTION_ENDED.contains(&number) => {
                        Self::Disconnected(message)
                    }
                    Some(number) if NOT_NOW.contains(&number) => {
                        Self::Final(Error::Unavailable(message))
                    }
                    None if refusal.code().is_some_and(|code| SQLITE_BUSY.contains(&&*code)) => {
                        Self::Contended(message)
                    }
                    _ => Self::Final(Error::Unexpected(message)),
                }
            }
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) => {
                Self::Disconnected(message)
            }
            _ => Self::Final(Error::Unexpected(message)),
        }
    }
}

impl From<DbErr> for DbError {
    fn from(error: DbErr) -> Self {
        match &error {
            DbErr::Conn(RuntimeErr::SqlxError(cause))
            | DbErr::Exec(RuntimeErr::SqlxError(cause))
            | DbErr::Query(RuntimeErr::SqlxError(cause)) => Self::from(&**cause),
            DbErr::ConnectionAcquire(_) => {
                Self::Final(Error::Unavailable("no connection could be had in time".into()))
            }
            _ => Self::Final(Error::Unexpected(error.to_string())),
        }
    }
}

impl From<Error> for DbError {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<Invalid> for DbError {
    fn from(invalid: Invalid) -> Self {
        Self::Final(invalid.into())
    }
}

impl From<DbError> for Error {
    fn from(error: DbError) -> Self {
        match error {
            DbError::Contended(message) | DbError::Disconnected(message) => {
                Self::Unavailable(message)
            }
            DbError::Duplicate(message) => Self::Unexpected(message),
            DbError::Final(error) => error,
        }
    }
}
