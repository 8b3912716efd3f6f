//! A deployment with little or nothing to do.

use std::{
    collections::HashMap,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use greenroom_stand_ins::Keep;
use tokio::time::sleep;

use super::sync::Catalog;
use crate::{
    bench::{Bench, Samples},
    http::Repeater,
    load::{Caller, milliseconds},
    rig::VENDORS,
    usage,
};

const IDLE_FOR: Duration = Duration::from_secs(10);

pub async fn latency(bench: &Bench) -> Result<()> {
    for (when, creates, gap_ms) in
        [("under light load", 100, 0..80), ("after a quiet spell", 15, 1_200..1_400)]
    {
        let p99 = p99_to_arrival(bench, creates, gap_ms).await?;
        bench.table.under(&format!("p99 from commit to arrival, {when}"), "ms", p99, 200.0);
    }
    Ok(())
}

async fn p99_to_arrival(bench: &Bench, creates: usize, gap_ms: Range<u64>) -> Result<f64> {
    // Uneven gaps, so that creates do not keep step with the worker's polling.
    let mut gaps = fastrand::Rng::with_seed(1);
    let round = async || {
        let rig = bench.rig().await?;
        rig.braze.keep(Keep::Everything);
        rig.mixpanel.keep(Keep::Everything);
        let settings = rig.settings(VENDORS, "");
        let (api, _worker) =
            tokio::join!(rig.deployment.api(&settings), rig.deployment.worker(&settings));
        let mut creator = Repeater::creators(&api, 1).await?.remove(0);
        let mut asked = HashMap::new();
        for _ in 0..creates {
            sleep(Duration::from_millis(gaps.u64(gap_ms.clone()))).await;
            let at = Instant::now();
            creator.call().await?;
            asked.insert(creator.json()?["id"].take(), at);
        }
        rig.settled(VENDORS, creates).await?;
        let waits = [rig.braze.events(), rig.mixpanel.events()]
            .into_iter()
            .flatten()
            .map(|event| Some(milliseconds(event.at - *asked.get(&event.property("content_id"))?)));
        Ok([waits.collect::<Option<Samples>>().context("an event of no create arrived")?.p99()])
    };
    let [p99] = bench.medians(round).await?;
    Ok(p99)
}

pub async fn idle(bench: &Bench) -> Result<()> {
    let (rig, catalog) = (bench.rig().await?, Catalog::of(1).await?);
    let worker = rig.deployment.worker(&(rig.settings(VENDORS, "") + &catalog.settings())).await;
    let totals = async || {
        let questions =
            "SELECT CAST(variable_value AS SIGNED) FROM performance_schema.global_status
                         WHERE variable_name = 'Questions'";
        anyhow::Ok((usage::cpu_seconds(worker.id())?, rig.database().number(questions).await))
    };
    sleep(Duration::from_secs(2)).await;
    let round = async || {
        let (cpu_before, queries_before) = totals().await?;
        sleep(IDLE_FOR).await;
        let (cpu, queries) = totals().await?;
        let workers_queries = (queries - queries_before - 1) as f64;
        Ok([(cpu - cpu_before) * 100.0, workers_queries].map(|sum| sum / IDLE_FOR.as_secs_f64()))
    };
    let [cpu, queries] = bench.medians(round).await?;
    bench.table.under("An idle worker's CPU", "% of a core", cpu, 1.0);
    bench.table.under("An idle worker's queries", "queries/s", queries, 30.0);
    Ok(())
}
