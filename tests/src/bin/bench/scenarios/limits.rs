//! How closely requests follow a rate limit, by their arrival at a slow vendor.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::join_all;
use greenroom_stand_ins::{Keep, Server};
use greenroom_tests::braze_settings;

use super::sync::Catalog;
use crate::{
    bench::{Bench, Samples},
    fill,
    rig::Receiver,
    table::Goal,
};

const LATENCY: Duration = Duration::from_millis(100);
const WINDOW: Duration = Duration::from_secs(3);
/// How long a run lasts at the limit. `--scale` leaves it, because it must outlast the window.
const SECONDS: usize = 5;
const BRAZE_EVENTS_A_REQUEST: usize = 75;
const TMDB_ITEMS_A_PAGE: usize = 20;

pub async fn drain(bench: &Bench) -> Result<()> {
    const LIMIT: usize = 100;
    let round = async || {
        let (rig, events) = (bench.rig().await?, SECONDS * LIMIT * BRAZE_EVENTS_A_REQUEST);
        slow_down(&rig.braze);
        let settings = braze_settings(&rig.braze, &format!("rate_limit = {LIMIT}"));
        let _workers = join_all([(); 3].map(|()| rig.deployment.worker(&settings))).await;
        fill::events(&rig, fill::EVENT, events).await?;
        rig.settled(&[Receiver::Braze], events).await?;
        extreme_rates(&rig.braze)
    };
    report(bench, "Three workers drain to a slow Braze", LIMIT, bench.repeat(round).await?);
    Ok(())
}

pub async fn sync(bench: &Bench) -> Result<()> {
    const LIMIT: usize = 40;
    let round = async || {
        let mut catalog = Catalog::of(SECONDS * LIMIT * TMDB_ITEMS_A_PAGE).await?;
        catalog.rate_limit = LIMIT;
        slow_down(&catalog.tmdb);
        catalog.sync(&bench.rig().await?, "created").await?;
        extreme_rates(&catalog.tmdb)
    };
    report(bench, "Sync from a slow TMDB", LIMIT, bench.repeat(round).await?);
    Ok(())
}

fn slow_down(vendor: &Server) {
    vendor.set_latency(LATENCY);
    vendor.keep(Keep::Everything);
}

/// "Never above" is judged by the worst run, and not by the median.
fn report(bench: &Bench, work: &str, limit: usize, [slowest, busiest]: [Samples; 2]) {
    for (window, rate, goal) in [
        ("slowest", slowest.median(), Goal::AtLeast(0.9)),
        ("busiest", busiest.max(), Goal::AtMost(1.0)),
    ] {
        let work = format!("{work}, rate-limited: the {window} {} s", WINDOW.as_secs());
        bench.table.compare(&work, "requests/s", [rate, limit as f64], goal);
    }
}

fn extreme_rates(vendor: &Server) -> Result<[f64; 2]> {
    let arrivals = vendor.requests().iter().map(|request| request.at).collect();
    let counts = fewest_and_most(arrivals).context("the run was shorter than the window")?;
    Ok(counts.map(|count| count as f64 / WINDOW.as_secs_f64()))
}

/// The emptiest window opens just after an arrival, and the fullest just before one.
fn fewest_and_most(mut arrivals: Vec<Instant>) -> Option<[usize; 2]> {
    arrivals.sort();
    let last = *arrivals.last()?;
    let from =
        |place: usize| arrivals[place..].partition_point(|at| *at < arrivals[place] + WINDOW);
    let whole = (0..arrivals.len()).filter(|place| arrivals[*place] + WINDOW <= last);
    Some([whole.map(from).min()? - 1, (0..arrivals.len()).map(from).max()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_and_a_burst_are_found_wherever_they_lie() {
        let start = Instant::now();
        let at =
            |times: &[u64]| times.iter().map(|ms| start + Duration::from_millis(*ms)).collect();
        let arrivals = at(&[0, 900, 1_800, 2_700, 5_600, 6_500, 6_501, 6_502, 6_503]);
        assert_eq!(fewest_and_most(arrivals), Some([1, 5]));
        assert_eq!(fewest_and_most(at(&[0, 2_999])), None);
    }
}
