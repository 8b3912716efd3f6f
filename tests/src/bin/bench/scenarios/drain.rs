//! A worker starts on a full outbox.

use std::time::Instant;

use anyhow::{Result, ensure};
use greenroom_tests::Process;

use crate::{
    baseline::queue,
    bench::Bench,
    fill::{self, Backlog},
    http::Repeater,
    load::{Load, rate},
    rig::{Receiver, Rig, VENDORS},
    table::{Goal, grouped},
    usage::{self, CpuSplit},
};

struct Drained {
    rate: f64,
    peak_megabytes: f64,
}

async fn drain(bench: &Bench, receivers: &[Receiver], backlog: Backlog) -> Result<Drained> {
    let (rig, events) = (bench.rig().await?, backlog.events);
    backlog.publish(&rig, fill::EVENT).await?;
    let (cpu, started) = (CpuSplit::start()?, Instant::now());
    let worker = rig.deployment.worker(&rig.settings(receivers, "")).await;
    let seconds = (rig.settled(receivers, events).await? - started).as_secs_f64();
    cpu.show(usage::cpu_seconds(worker.id())?, seconds)?;
    let peak_megabytes = usage::peak_megabytes(worker.id())?;
    Ok(Drained { rate: events as f64 / seconds, peak_megabytes })
}

/// Both rates, and the worker's peak memory.
async fn beside_the_usual_queue(
    bench: &Bench,
    receivers: &[Receiver],
    backlog: Backlog,
) -> Result<([f64; 2], f64)> {
    let round = async || {
        let ours = drain(bench, receivers, backlog).await?;
        let usual = queue::drain(bench.rig().await?, backlog, receivers.len()).await?;
        Ok([ours.rate, usual, ours.peak_megabytes])
    };
    let [ours, usual, peaks] = bench.repeat(round).await?;
    Ok(([ours.median(), usual.median()], peaks.max()))
}

pub async fn to_vendors(bench: &Bench) -> Result<()> {
    let events = bench.size(100_000);
    let (rates, _) = beside_the_usual_queue(bench, VENDORS, Backlog::of(events)).await?;
    let work = format!("Drain {} events to Braze and Mixpanel", grouped(events));
    bench.table.compare(&work, "events/s", rates, Goal::AtLeast(2.0));
    Ok(())
}

pub async fn large_events(bench: &Bench) -> Result<()> {
    for (full, extra_kilobytes) in [(30_000, 1), (5_000, 30)] {
        let backlog = Backlog { events: bench.size(full), extra_kilobytes };
        let (rates, peak) = beside_the_usual_queue(bench, VENDORS, backlog).await?;
        let events = format!("{} events of {extra_kilobytes}.3 kB", grouped(backlog.events));
        bench.table.compare(&format!("Drain {events}"), "events/s", rates, Goal::None);
        bench.table.memory(&format!("a worker that drains {events}"), peak);
    }
    Ok(())
}

pub async fn to_a_webhook(bench: &Bench) -> Result<()> {
    for events in [500, 10_000].map(|full| bench.size(full)) {
        let (rates, _) =
            beside_the_usual_queue(bench, &[Receiver::Webhook], Backlog::of(events)).await?;
        let work = format!("Drain {} events to a webhook, one a request", grouped(events));
        bench.table.compare(&work, "events/s", rates, Goal::None);
    }
    Ok(())
}

pub async fn a_million(bench: &Bench) -> Result<()> {
    let (few, many) = (bench.size(100_000), bench.size(1_000_000));
    let [baseline] =
        bench.medians(async || Ok([drain(bench, VENDORS, Backlog::of(few)).await?.rate])).await?;
    let round = async || {
        drain(bench, VENDORS, Backlog::of(many)).await.map(|it| [it.rate, it.peak_megabytes])
    };
    let [rates, peaks] = bench.repeat(round).await?;
    let (few, many) = (grouped(few), grouped(many));
    let work = format!("Drain {many} events, beside {few}");
    bench.table.compare(&work, "events/s", [rates.median(), baseline], Goal::AtLeast(0.8));
    bench.table.memory(&format!("a worker that drains {many} events"), peaks.max());
    Ok(())
}

pub async fn during_an_outage(bench: &Bench) -> Result<()> {
    let (stock, events) = (bench.large().await?, bench.size(100_000));
    let mut worker_peak = stock.backlog().await?;
    let mut waiting = stock.rows;
    let round = async || {
        let (ours, worker) = mixpanels_rate(&stock.rig, &stock.settings(), events).await?;
        worker_peak = worker_peak.max(usage::peak_megabytes(worker.id())?);
        worker.stop().await;
        waiting += events;
        ensure!(stock.queued_for_braze().await == waiting, "Braze's backlog is not {waiting}");

        let rig = bench.rig().await?;
        let (healthy, _worker) = mixpanels_rate(&rig, &rig.settings(VENDORS, ""), events).await?;
        rig.settled(VENDORS, events).await?;
        Ok([ours, healthy])
    };
    let rates = bench.medians(round).await?;
    let backlog = grouped(stock.rows);
    let work = format!("Mixpanel's rate while Braze is down with {backlog} waiting");
    bench.table.compare(&work, "events/s", rates, Goal::AtLeast(0.9));
    bench.table.memory(&format!("a worker with {backlog} events waiting"), worker_peak);

    let api = stock.rig.deployment.api(&stock.settings()).await;
    Load::cold(Repeater::creators(&api, 32).await?, bench.size(2_000)).await?;
    Load::cold(Repeater::publishers(&api, 4, 1_000).await?, 12).await?;
    api.admin.get("/v1/destinations").await.expect(200);
    let api_peak = usage::peak_megabytes(api.process.id())?;
    bench.table.memory(&format!("a busy API with {backlog} events waiting"), api_peak);
    stock.rig.database().execute("TRUNCATE contents; TRUNCATE outbox_events").await;
    Ok(())
}

async fn mixpanels_rate(rig: &Rig, settings: &str, events: usize) -> Result<(f64, Process)> {
    fill::events(rig, fill::EVENT, events).await?;
    let (before, _) = rig.counts(Receiver::Mixpanel);
    let started = Instant::now();
    let worker = rig.deployment.worker(settings).await;
    rig.arrived(&[Receiver::Mixpanel], before + events).await?;
    Ok((rate(events, started), worker))
}
