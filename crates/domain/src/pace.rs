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
    /// Reserves the next `length`, and says how long after the request that stretch begins.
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
    /// How long the timeline took to grant it and those before it.
    lags: [Duration; 3],
}

impl Pacer {
    /// Requests bunch up on their way to the vendor, so they leave a little under the limit.
    const MARGIN: f64 = 1.035;
    /// A turn may be taken this late, because timers are coarser than the fastest limits.
    const SLACK: Duration = Duration::from_millis(20);
    /// Waiting requests reserve up to this much at once, which spares a shared timeline. From a slow
    /// one they reserve more, or its lag would use up the whole stretch.
    const BULK: Duration = Duration::from_millis(100);
    /// A stretch may be placed this much too early, which the margin covers.
    const DOUBT: Duration = Duration::from_millis(50);

    pub fn new(timeline: impl Timeline + 'static) -> Self {
        let reserved = Mutex::new(Stretch {
            next: Instant::now(),
            left: Duration::ZERO,
            lags: Default::default(),
        });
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
                let fitting = Self::BULK.max(stretch.lags[0] * 8).div_duration_f64(cost) as u32;
                let length = cost * self.waiting.load(Ordering::Relaxed).min(fitting).max(1);
                self.reserve(&mut stretch, length).await?;
                if stretch.left < cost {
                    continue;
                }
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

    /// A stretch starts late by the timeline's usual lag, as those of all its pacers do. An unusual
    /// lag costs turns instead: if it was on the way there, the stretch's start is still another's,
    /// and if on the way back, a stretch that was moved by it would overlap the next.
    async fn reserve(&self, stretch: &mut Stretch, length: Duration) -> Result<()> {
        let asked = Instant::now();
        let wait = self.timeline.reserve(length).await?;
        let lag = asked.elapsed();
        let usual = stretch.lags.into_iter().fold(lag, Duration::min);
        // One stall among quick answers is most likely a commit's, and its stretch is short.
        let is_unsteady = stretch.lags.iter().any(|lag| *lag > Self::DOUBT);
        let excess = if is_unsteady { lag - usual } else { Duration::ZERO };
        let unsure = excess.saturating_sub(Self::DOUBT).min(length);
        let start = asked + usual + wait + unsure;
        let start = if wait.is_zero() { start - Self::SLACK } else { start };
        stretch.next = stretch.next.max(start);
        stretch.left = length - unsure;
        stretch.lags = [lag, stretch.lags[0], stretch.lags[1]];
        Ok(())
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

    /// Answers each reservation after the lag for its number.
    #[derive(Clone)]
    struct Shared(Arc<Mutex<(Instant, u64)>>, fn(u64) -> u64);

    impl Shared {
        fn lagging(milliseconds: fn(u64) -> u64) -> Self {
            Self(Arc::new(Mutex::new((Instant::now(), 0))), milliseconds)
        }
    }

    #[async_trait]
    impl Timeline for Shared {
        async fn reserve(&self, length: Duration) -> Result<Duration> {
            let mut state = self.0.lock().await;
            let (free, number) = *state;
            let wait = free.saturating_duration_since(Instant::now());
            *state = (Instant::now() + wait + length, number + 1);
            drop(state);
            tokio::time::sleep(Duration::from_millis(self.1(number))).await;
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
    async fn pacers_on_one_timeline_share_the_limit_however_it_lags() {
        for lag in [|_| 0, |_| 80, |number| if number % 17 == 0 { 400 } else { 2 }] {
            let timeline = Shared::lagging(lag);
            let pacers = [(); 3].map(|()| Pacer::new(timeline.clone()));
            let turns = busiest_three_seconds(&pacers).await;
            assert!((260..=295).contains(&turns), "{turns} at {} ms", lag(1));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_and_uneven_timeline_leaves_most_of_the_limit() {
        let pacer = Pacer::new(Shared::lagging(|number| 100 + number * 370 % 500));
        let start = Instant::now();
        let turns = (0..2_000).map(|_| pacer.turn(Pacer::cost(1, 100.0)));
        assert!(join_all(turns).await.iter().all(Result::is_ok));
        assert!((20..30).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
    }

    /// Takes a random time on the way there, and another on the way back.
    struct Distant(Shared, Mutex<fastrand::Rng>);

    #[async_trait]
    impl Timeline for Distant {
        async fn reserve(&self, length: Duration) -> Result<Duration> {
            let mut random = self.1.lock().await;
            let mut travel = || tokio::time::sleep(Duration::from_millis(random.u64(10..190)));
            travel().await;
            let wait = self.0.reserve(length).await;
            travel().await;
            wait
        }
    }

    #[tokio::test(start_paused = true)]
    async fn lags_that_differ_widely_do_not_take_pacers_over_the_limit() {
        for seed in 0..20_u64 {
            let timeline = Shared::lagging(|_| 0);
            let random = |pacer: u64| Mutex::new(fastrand::Rng::with_seed(seed * 6 + pacer));
            let pacers =
                Vec::from_iter((0..6).map(|n| Pacer::new(Distant(timeline.clone(), random(n)))));
            let turns = busiest_three_seconds(&pacers).await;
            assert!((150..=300).contains(&turns), "seed {seed}: {turns}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_timeline_that_is_slower_than_a_turn_still_gives_turns() {
        let pacer = Pacer::new(Shared::lagging(|_| 300));
        for patience in [1_201, 301, 301].map(Duration::from_millis) {
            let turn = pacer.turn(Pacer::cost(1, 1_000.0));
            tokio::time::timeout(patience, turn).await.unwrap().unwrap();
        }
    }
}
