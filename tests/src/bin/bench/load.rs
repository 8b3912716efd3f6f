//! Callers that each make one call after another, the same for HTTP and for bare SQL.

use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use futures::future::try_join_all;

use crate::bench::Samples;

#[async_trait]
pub trait Caller: Send + 'static {
    async fn call(&mut self) -> Result<()>;
}

pub struct Load {
    pub milliseconds: Samples,
    pub started: Instant,
    elapsed: Duration,
}

impl Load {
    /// Warms every caller up, and then shares `calls` among them.
    pub async fn warm<C: Caller>(callers: Vec<C>, calls: usize) -> Result<Self> {
        let warm_up = callers.len() * Self::WARM_UP;
        Self::cold(run(callers, warm_up).await?.0, calls).await
    }

    /// The calls of each caller that [`Self::warm`] does not time.
    pub const WARM_UP: usize = 3;

    pub async fn cold<C: Caller>(callers: Vec<C>, calls: usize) -> Result<Self> {
        let started = Instant::now();
        let (_callers, times) = run(callers, calls).await?;
        let elapsed = started.elapsed();
        Ok(Self { milliseconds: times.into_iter().flatten().collect(), started, elapsed })
    }

    pub fn calls_a_second(&self) -> f64 {
        self.milliseconds.count() as f64 / self.elapsed.as_secs_f64()
    }
}

async fn run<C: Caller>(callers: Vec<C>, calls: usize) -> Result<(Vec<C>, Vec<Vec<f64>>)> {
    let count = callers.len();
    let tasks = callers.into_iter().enumerate().map(|(place, mut caller)| {
        tokio::spawn(async move {
            let mut times = Vec::new();
            for _ in (place..calls).step_by(count) {
                let started = Instant::now();
                caller.call().await?;
                times.push(milliseconds(started.elapsed()));
            }
            anyhow::Ok((caller, times))
        })
    });
    try_join_all(tasks).await?.into_iter().collect()
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn rate(count: usize, since: Instant) -> f64 {
    count as f64 / since.elapsed().as_secs_f64()
}
