//! Rate limits, as time: a request that is allowed 40 times a second costs 25 ms of a timeline.

use std::{
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use tokio::{sync::Mutex, time::Instant};

use crate::Result;

/// Hands out stretches of time that never overlap.
#[async_trait]
pub trait Timeline: Send + Sync {
    /// Reserves the next `length`, and says how long it is until that stretch begins.
    async fn reserve(&self, length: Duration) -> Result<Duration>;
}

/// The timeline of a limit that only one pacer draws on, so its next stretch is always free.
pub struct LocalTimeline;

#[async_trait]
impl Timeline for LocalTimeline {
    async fn reserve(&self, _length: Duration) -> Result<Duration> {
        Ok(Duration::ZERO)
    }
}

/// Spaces requests evenly, with no burst after a quiet spell.
pub struct Pacer {
    timeline: Box<dyn Timeline>,
    reserved: Mutex<Stretch>,
    waiting: AtomicU32,
}

struct Stretch {
    next: Instant,
    left: Duration,
}

impl Pacer {
    /// Requests bunch up on their way to the vendor, so they leave a little under the limit.
    const MARGIN: f64 = 1.035;
    /// A turn may be taken this late, because timers are coarser than the fastest limits.
    const SLACK: Duration = Duration::from_millis(20);
    /// Waiting requests reserve up to this much at once, which spares a shared timeline.
    const BULK: Duration = Duration::from_millis(100);

    pub fn new(timeline: impl Timeline + 'static) -> Self {
        let reserved = Mutex::new(Stretch { next: Instant::now(), left: Duration::ZERO });
        Self { timeline: Box::new(timeline), reserved, waiting: AtomicU32::new(0) }
    }

    /// What `units` cost under a limit of `per_second`.
    pub fn cost(units: usize, per_second: f64) -> Duration {
        Duration::from_secs_f64(units as f64 * Self::MARGIN / per_second)
    }

    /// Waits for the turn of a request. Turns are given in the order asked.
    pub async fn turn(&self, cost: Duration) -> Result<()> {
        if cost.is_zero() {
            return Ok(());
        }
        let _counted = Waiting::join(&self.waiting);
        let mut stretch = self.reserved.lock().await;
        loop {
            let missed = stretch.next.elapsed().saturating_sub(Self::SLACK);
            stretch.next += missed;
            stretch.left = stretch.left.saturating_sub(missed);
            if stretch.left < cost {
                // Whole turns only: nobody could use a remainder.
                let fitting = Self::BULK.div_duration_f64(cost) as u32;
                let length = cost * self.waiting.load(Ordering::Relaxed).min(fitting).max(1);
                let wait = self.timeline.reserve(length).await?;
                if !wait.is_zero() {
                    stretch.next = stretch.next.max(Instant::now() + wait);
                }
                stretch.left = length;
            }
            tokio::time::sleep_until(stretch.next).await;
            // A process that was stalled has missed its turn, which another may since have used.
            if stretch.next.elapsed() <= Self::SLACK * 2 {
                stretch.next += cost;
                stretch.left -= cost;
                return Ok(());
            }
        }
    }
}

struct Waiting<'a>(&'a AtomicU32);

impl<'a> Waiting<'a> {
    fn join(count: &'a AtomicU32) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self(count)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures::future::join_all;

    use super::*;

    #[derive(Clone)]
    struct Shared(Arc<Mutex<Instant>>);

    #[async_trait]
    impl Timeline for Shared {
        async fn reserve(&self, length: Duration) -> Result<Duration> {
            let mut free = self.0.lock().await;
            let wait = free.saturating_duration_since(Instant::now());
            *free = Instant::now() + wait + length;
            Ok(wait)
        }
    }

    /// The most turns in any three seconds, out of 1,000 asked for at once under 100 a second.
    async fn busiest_three_seconds(pacers: &[Pacer]) -> usize {
        tokio::time::sleep(Duration::from_secs(10)).await;
        let turns = pacers.iter().cycle().take(1_000).map(|pacer| async {
            pacer.turn(Pacer::cost(1, 100.0)).await.unwrap();
            Instant::now()
        });
        let times = join_all(turns).await;
        let window = |from: &Instant| *from..=*from + Duration::from_secs(3);
        times
            .iter()
            .map(|from| times.iter().filter(|at| window(from).contains(at)).count())
            .max()
            .unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn turns_come_close_to_the_limit_and_never_over_it() {
        let turns = busiest_three_seconds(&[Pacer::new(LocalTimeline)]).await;
        assert!((280..=300).contains(&turns), "{turns}");
    }

    #[tokio::test(start_paused = true)]
    async fn pacers_on_one_timeline_share_the_limit() {
        let timeline = Shared(Arc::new(Mutex::new(Instant::now())));
        let pacers = [(); 3].map(|()| Pacer::new(timeline.clone()));
        let turns = busiest_three_seconds(&pacers).await;
        assert!((280..=300).contains(&turns), "{turns}");
    }
}
