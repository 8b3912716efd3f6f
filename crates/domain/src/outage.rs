//! Background work outlasts a database that is away.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::Result;

/// The wait before storage is tried again.
pub const AFTER_FAILURE: Duration = Duration::from_millis(500);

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
            _ => {}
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
        let wait = log.note(step().await).unwrap_or(AFTER_FAILURE);
        if !wait.is_zero() {
            stop.run_until_cancelled(tokio::time::sleep(wait)).await;
        }
    }
}
