//! The one way to run a transaction.

use std::time::Duration;

use futures::future::BoxFuture;
use greenroom_domain::{Error, Result, RetryPolicy};
use sea_orm::{
    DatabaseTransaction, SqliteTransactionMode, TransactionOptions, TransactionTrait, Value,
};
use tokio::sync::MutexGuard;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Database, DbError, DbResult, Sql};

pub type Txn = DatabaseTransaction;

const REPEATS: RetryPolicy = RetryPolicy {
    attempts: 6,
    delay: Duration::from_millis(4),
    multiplier: 3.0,
    max_delay: Duration::from_millis(200),
};

/// Past this, the connection is taken to be dead though it was never closed.
const TIME_LIMIT: Duration = Duration::from_secs(120);

impl Database {
    /// Runs `work` and commits it.
    ///
    /// - It is repeated after a deadlock, or a connection that broke before COMMIT was sent.
    /// - A COMMIT whose outcome is unknown is never repeated: that is [`Error::Unavailable`].
    /// - It runs in a task of its own, so a caller that goes away cannot leave it half open. It is
    ///   not repeated after that: a minute later, it would lease rows for nobody.
    pub(super) async fn transaction<In, Out, Work>(&self, input: In, work: Work) -> Result<Out>
    where
        In: Send + Sync + 'static,
        Out: Send + 'static,
        Work: for<'a> Fn(&'a Txn, &'a In) -> BoxFuture<'a, DbResult<Out>> + Send + Sync + 'static,
    {
        let (database, given_up) = (self.clone(), CancellationToken::new());
        let _caller = given_up.clone().drop_guard();
        let repeated = async move {
            let _writer = database.writer_turn().await;
            let mut attempts = 0;
            loop {
                attempts += 1;
                match database.run_once(&input, &work).await {
                    Err(DbError::Contended(cause) | DbError::Disconnected(cause))
                        if attempts < REPEATS.attempts && !given_up.is_cancelled() =>
                    {
                        tracing::info!(cause, attempts, "repeating a transaction");
                        tokio::time::sleep(REPEATS.backoff(attempts)).await;
                    }
                    outcome => return Ok(outcome?),
                }
            }
        };
        tokio::spawn(tokio::time::timeout(TIME_LIMIT, repeated).in_current_span())
            .await
            .map_err(|panic| Error::Unexpected(panic.to_string()))?
            .map_err(|_| Error::Unavailable("a transaction got no answer".into()))?
    }

    async fn run_once<In, Out>(
        &self,
        input: &In,
        work: impl for<'a> Fn(&'a Txn, &'a In) -> BoxFuture<'a, DbResult<Out>>,
    ) -> DbResult<Out> {
        let options = TransactionOptions {
            sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
            ..TransactionOptions::default()
        };
        let txn = self.pool.begin_with_options(options).await?;
        // On an early return, dropping `txn` rolls it back.
        let output = work(&txn, input).await?;
        txn.commit()
            .await
            .map_err(|error| Error::Unavailable(format!("COMMIT failed: {error}")))?;
        Ok(output)
    }

    pub(super) async fn writer_turn(&self) -> Option<MutexGuard<'_, ()>> {
        Some(self.sqlite_writer.as_ref()?.lock().await)
    }

    /// One statement that commits by itself, so that a frozen process cannot sit on its locks.
    /// It is repeated after a deadlock. Returns how many rows it matched.
    pub(super) async fn write(&self, sql: impl Into<String>, values: Vec<Value>) -> Result<u64> {
        let (sql, _writer) = (sql.into(), self.writer_turn().await);
        let mut attempts = 0;
        loop {
            attempts += 1;
            match self.pool.run(&sql, values.clone()).await {
                Err(DbError::Contended(_)) if attempts < REPEATS.attempts => {
                    tokio::time::sleep(REPEATS.backoff(attempts)).await;
                }
                outcome => return Ok(outcome?),
            }
        }
    }
}
