//! `greenroom-worker sync`, from its start to its exit.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use greenroom_stand_ins::{Keep, Tmdb, TmdbData};
use greenroom_tests::Process;
use tokio::time::sleep;

use crate::{
    baseline::catalog::Items,
    bench::Bench,
    rig::Rig,
    table::{Goal, grouped},
    usage::{self, CpuSplit},
};

const PATIENCE: Duration = Duration::from_secs(1_800);

/// A TMDB with so many movies.
pub struct Catalog {
    pub tmdb: Tmdb,
    pub rate_limit: usize,
    items: usize,
}

#[derive(Clone, Copy)]
pub struct Synced {
    rate: f64,
    peak_megabytes: f64,
}

impl Catalog {
    pub async fn of(items: usize) -> Result<Self> {
        let tmdb = Tmdb::start(0, TmdbData::generated(items.try_into()?, 0)).await?;
        tmdb.keep(Keep::Counts);
        Ok(Self { tmdb, rate_limit: 0, items })
    }

    pub fn settings(&self) -> String {
        let (url, token, limit) = (self.tmdb.url(), Tmdb::TOKEN, self.rate_limit);
        format!(
            "[sources.tmdb]\nurl = '{url}'\ntoken = '{token}'\nrate_limit = {limit}\n\
             lists = ['discover/movie']\n"
        )
    }

    /// Fails unless the run counts every item as `outcome`, and the catalog has each once.
    pub async fn sync(&self, rig: &Rig, outcome: &str) -> Result<Synced> {
        let mut command = rig.deployment.command("greenroom-worker", &self.settings());
        let (cpu, started) = (CpuSplit::start()?, Instant::now());
        let mut worker = Process::start(command.args(["sync", "--json"]));
        // /proc forgets a process when it exits, so the last look before that has to do.
        let (mut peak_megabytes, mut cpu_seconds) = (0.0, 0.0);
        while worker.is_running() {
            ensure!(started.elapsed() < PATIENCE, "the sync does not end");
            peak_megabytes = usage::peak_megabytes(worker.id()).unwrap_or(peak_megabytes);
            cpu_seconds = usage::cpu_seconds(worker.id())?;
            sleep(Duration::from_millis(10)).await;
        }
        let seconds = started.elapsed().as_secs_f64();
        cpu.show(cpu_seconds, seconds)?;
        let run = worker.finish().await.json();
        ensure!(run[outcome] == self.items, "{} should be {outcome}: {run}", self.items);
        rig.expect_rows("catalog_items", self.items).await?;
        Ok(Synced { rate: self.items as f64 / seconds, peak_megabytes })
    }
}

pub async fn first_and_again(bench: &Bench) -> Result<()> {
    let catalog = Catalog::of(bench.size(50_000)).await?;
    let round = async || {
        let rig = bench.rig().await?;
        let first = catalog.sync(&rig, "created").await?.rate;
        let again = catalog.sync(&rig, "existing").await?.rate;
        let items = Items::stored_in(&rig).await?;
        drop(rig);
        let bare = bench.rig().await?;
        let rates = [first, items.sync(&bare).await?, again, items.sync(&bare).await?];
        bare.expect_rows("catalog_items", catalog.items).await?;
        Ok(rates)
    };
    let [first, bare_first, again, bare_again] = bench.medians(round).await?;
    for (which, rates) in [("First sync", [first, bare_first]), ("Re-sync", [again, bare_again])] {
        let work = format!("{which} of {} items", grouped(catalog.items));
        bench.table.compare(&work, "items/s", rates, Goal::AtLeast(0.8));
    }
    Ok(())
}

pub async fn a_million(bench: &Bench) -> Result<()> {
    let sync = async |items| Catalog::of(items).await?.sync(&bench.rig().await?, "created").await;
    let (few, stock) = (bench.size(100_000), bench.large().await?);
    let [baseline] = bench.medians(async || Ok([sync(few).await?.rate])).await?;
    // The first run is the one that fills the catalog for the scenarios that follow.
    let mut first = Some(*stock.catalog().await?);
    let round = async || {
        let synced = match first.take() {
            Some(synced) => synced,
            None => sync(stock.rows).await?,
        };
        Ok([synced.rate, synced.peak_megabytes])
    };
    let [rates, peaks] = bench.repeat(round).await?;
    let (few, many) = (grouped(few), grouped(stock.rows));
    let work = format!("First sync of {many} items, beside {few}");
    bench.table.compare(&work, "items/s", [rates.median(), baseline], Goal::AtLeast(0.8));
    bench.table.memory(&format!("a sync of {many} items"), peaks.max());
    Ok(())
}
