//! Background work outlasts a database that is away.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::{Error, Result};

/// The wait before storage is tried again.
pub const AFTER_FAILURE: Duration = Duration::from_millis(500);

pub const PATIENCE: Duration = Duration::from_secs(10);

/// Bounds a short call to storage, so that a connection which died unclosed cannot hold a worker.
/// The call may still take effect, so it must be one that is safe to repeat.
pub async fn answered<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    answered_within(PATIENCE, call).await
}

pub async fn answered_within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    let answer = tokio::time::timeout(limit, call).await;
    answer.unwrap_or_else(|_| Err(Error::Unavailable(format!("no answer in {limit:?}"))))
}

/// For a loop that tries storage again and again: logs when it starts failing and when it stops,
/// and not each time.
pub struct OutageLog {
    task: &'static str,
    failing: bool,
}

impl OutageLog {
    pub fn new(task: &'static str) -> Self {
        Self { task, failing: false }
    }

    pub fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        match &result {
            Ok(_) if self.failing => tracing::info!("{} works again", self.task),
            Err(error) if !self.failing => {
                tracing::error!(%error, "{} failed, and will be tried again", self.task)
            }
            Err(error) => tracing::debug!(%error, "{} failed again", self.task),
            Ok(_) => {}
        }
        self.failing = result.is_err();
        result.ok()
    }
}

/// Runs `step` until `stop`, with the wait that it asks for between runs. A failure is outlasted.
pub async fn repeat<Step: Future<Output = Result<Duration>>>(
    task: &'static str,
    stop: &CancellationToken,
    step: impl Fn() -> Step,
) {
    let mut log = OutageLog::new(task);
    while !stop.is_cancelled() {
        let wait = log.note(answered(step()).await).unwrap_or(AFTER_FAILURE);
        if !wait.is_zero() {
            stop.run_until_cancelled(tokio::time::sleep(wait)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_step_that_gets_no_answer_is_tried_again() {
        let (stop, tries) = (CancellationToken::new(), Cell::new(0));
        let steps = repeat("a task", &stop, || {
            tries.set(tries.get() + 1);
            std::future::pending()
        });
        assert!(tokio::time::timeout(Duration::from_secs(25), steps).await.is_err());
        assert_eq!(tries.get(), 3);
    }
}
