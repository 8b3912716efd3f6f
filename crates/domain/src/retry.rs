use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::Failure;

/// When to call an outside service again. Delivery and the sync share it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RetryPolicy {
    /// Counts the first call.
    pub attempts: u32,
    pub delay: Duration,
    pub multiplier: f64,
    pub max_delay: Duration,
}

/// Why [`RetryPolicy::run`] has no result.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GaveUp {
    /// The failure was not transient, or was the last attempt's.
    Failed { failure: Failure, attempts: u32 },
    /// Shutdown came during a wait. This is neither a failure nor a success.
    Interrupted,
}

impl RetryPolicy {
    pub const DELIVERY: Self = Self {
        attempts: 3,
        delay: Duration::from_millis(500),
        multiplier: 2.0,
        max_delay: Duration::from_secs(60),
    };

    pub const SYNC: Self = Self {
        attempts: 3,
        delay: Duration::from_secs(1),
        multiplier: 2.0,
        max_delay: Duration::from_secs(4),
    };

    /// The wait after `attempts` failed calls. Jitter lengthens it, by a fifth at most.
    pub fn backoff(&self, attempts: u32) -> Duration {
        let growth = self.multiplier.powf(f64::from(attempts.saturating_sub(1)));
        let jitter = 1.0 + fastrand::f64() / 5.0;
        Duration::try_from_secs_f64(self.delay.as_secs_f64() * growth * jitter)
            .map_or(self.max_delay, |wait| wait.min(self.max_delay))
    }

    /// The backoff, but never sooner than the service asked.
    pub fn wait_after(&self, attempts: u32, failure: &Failure) -> Duration {
        self.backoff(attempts).max(failure.retry_after.unwrap_or_default())
    }

    /// Calls until it passes or may not be repeated. `stop` ends a wait, and not a call in flight.
    pub async fn run<T, Call: Future<Output = Result<T, Failure>>>(
        &self,
        stop: &CancellationToken,
        mut call: impl FnMut() -> Call,
    ) -> Result<T, GaveUp> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let failure = match call().await {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            if !failure.kind.is_transient() || attempts >= self.attempts {
                return Err(GaveUp::Failed { failure, attempts });
            }
            let wait = self.wait_after(attempts, &failure);
            tracing::debug!(attempts, ?wait, %failure, "trying again");
            stop.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or(GaveUp::Interrupted)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tokio::time::Instant;

    use super::*;
    use crate::FailureKind;

    /// When each call was made, in milliseconds, and how the run ended.
    async fn calls_failing_with(failure: Failure, stop: &CancellationToken) -> (Vec<u128>, GaveUp) {
        let (start, mut calls) = (Instant::now(), Vec::new());
        let call = || {
            calls.push(start.elapsed().as_millis());
            std::future::ready(Err::<(), _>(failure.clone()))
        };
        let ended = RetryPolicy::SYNC.run(stop, call).await.unwrap_err();
        (calls, ended)
    }

    #[tokio::test(start_paused = true)]
    async fn a_transient_failure_gets_three_attempts_one_then_two_seconds_apart() {
        let failure = Failure::new(FailureKind::Uncertain, "timed out");
        let (calls, ended) = calls_failing_with(failure.clone(), &CancellationToken::new()).await;
        assert_eq!(ended, GaveUp::Failed { failure, attempts: 3 });
        assert!((1_000..=1_201).contains(&calls[1]), "{calls:?}");
        assert!((2_000..=2_401).contains(&(calls[2] - calls[1])), "{calls:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_permanent_failure_is_not_tried_again() {
        let failure = Failure::new(FailureKind::Refused, "bad page");
        assert_eq!(calls_failing_with(failure, &CancellationToken::new()).await.0, [0]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_service_may_ask_for_longer_than_the_cap() {
        let failure = Failure::new(FailureKind::Throttled, "slow down")
            .with_retry_after(Some(Duration::from_secs(60)));
        let (calls, _) = calls_failing_with(failure, &CancellationToken::new()).await;
        assert_eq!(calls, [0, 60_000, 120_000]);
    }

    #[tokio::test(start_paused = true)]
    async fn shutdown_interrupts_a_wait() {
        let stop = CancellationToken::new();
        stop.cancel();
        let failure = Failure::new(FailureKind::Unreachable, "refused");
        assert_eq!(calls_failing_with(failure, &stop).await, (vec![0], GaveUp::Interrupted));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn backoff_is_never_short_and_never_past_the_cap(attempts in prop_oneof![1..12_u32, 1..=u32::MAX]) {
            let policy = RetryPolicy::DELIVERY;
            let planned = (0.5 * 2_f64.powf(f64::from(attempts - 1))).min(60.0);
            let wait = policy.backoff(attempts).as_secs_f64();
            prop_assert!(planned <= wait && wait <= (planned * 1.2).min(60.0), "{wait}");
        }
    }
}
