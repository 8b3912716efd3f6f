//! What all scenarios share: the options, the table, and the databases that are slow to fill.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use tokio::sync::OnceCell;
use url::Url;

use crate::{rig::Rig, stock::Stock, table::Table};

#[derive(clap::Args)]
pub struct Options {
    /// A MySQL server on this machine, whose user may do everything.
    #[arg(long, env = "TEST_DATABASE_URL", hide_env_values = true, value_parser = loopback)]
    server: String,
    /// Each figure is the median of so many runs.
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,

    /// Multiplies the sizes. Try 0.02 for a quick look.
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
}

fn loopback(server: &str) -> Result<String> {
    let is_local = matches!(Url::parse(server)?.host_str(), Some("127.0.0.1" | "localhost"));
    ensure!(is_local, "it must be on 127.0.0.1");
    Ok(server.into())
}

pub struct Bench {
    options: Options,
    pub table: Table,
    small: OnceCell<Stock>,
    large: OnceCell<Stock>,
}

impl Bench {
    pub fn new(options: Options) -> Self {
        Self { options, table: Table::default(), small: OnceCell::new(), large: OnceCell::new() }
    }

    /// A size after `--scale`, which leaves enough for a few pages of a list.
    pub fn size(&self, full: usize) -> usize {
        ((full as f64 * self.options.scale) as usize).max(full.min(300))
    }

    pub async fn rig(&self) -> Result<Rig> {
        Rig::new(&self.options.server).await
    }

    pub async fn small(&self) -> Result<&Stock> {
        self.small.get_or_try_init(|| self.stock(10_000)).await
    }

    pub async fn large(&self) -> Result<&Stock> {
        self.large.get_or_try_init(|| self.stock(1_000_000)).await
    }

    async fn stock(&self, rows: usize) -> Result<Stock> {
        Ok(Stock::new(self.rig().await?, self.size(rows)))
    }

    /// Each figure of `round` over all runs. A round times both sides, so that they take turns.
    pub async fn repeat<const N: usize>(
        &self,
        mut round: impl AsyncFnMut() -> Result<[f64; N]>,
    ) -> Result<[Samples; N]> {
        let mut rounds = Vec::new();
        for run in 1..=self.options.runs.get() {
            let figures = round().await?;
            eprintln!("  run {run}: {figures:.1?}");
            rounds.push(figures);
        }
        Ok(std::array::from_fn(|place| rounds.iter().map(|figures| figures[place]).collect()))
    }

    pub async fn medians<const N: usize>(
        &self,
        round: impl AsyncFnMut() -> Result<[f64; N]>,
    ) -> Result<[f64; N]> {
        Ok(self.repeat(round).await?.map(|samples| samples.median()))
    }
}

/// One or more measurements, in rising order.
pub struct Samples(Vec<f64>);

impl FromIterator<f64> for Samples {
    fn from_iter<Values: IntoIterator<Item = f64>>(values: Values) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Samples {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn median(&self) -> f64 {
        f64::midpoint(self.0[(self.count() - 1) / 2], self.0[self.count() / 2])
    }

    pub fn p99(&self) -> f64 {
        self.0[(self.count() * 99).div_ceil(100) - 1]
    }

    pub fn max(&self) -> f64 {
        self.0[self.count() - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_do_not_depend_on_the_order_of_arrival() {
        let samples: Samples = (1..=200).rev().map(f64::from).collect();
        assert_eq!((samples.median(), samples.p99(), samples.max()), (100.5, 198.0, 200.0));
        assert_eq!(Samples::from_iter([9.0, 1.0, 2.0]).median(), 2.0);
    }
}
