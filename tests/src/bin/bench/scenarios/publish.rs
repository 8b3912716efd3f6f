//! Writes through the API.

use anyhow::Result;
use futures::future::try_join_all;
use greenroom_stand_ins::Fault;

use crate::{
    baseline::inserts::{Creator, Publisher},
    bench::Bench,
    http::Repeater,
    load::{Caller, Load, rate},
    rig::{Rig, VENDORS},
    table::{Goal, grouped},
};

const CREATORS: usize = 32;
const PUBLISHERS: usize = 4;
const FULL_REQUEST: usize = 1_000;

/// Events a second into an outbox that no worker drains, and which is left empty.
async fn store(rig: &Rig, callers: Vec<impl Caller>, calls: usize, each: usize) -> Result<f64> {
    let warm_up = callers.len() * Load::WARM_UP;
    let load = Load::warm(callers, calls).await?;
    rig.expect_rows("outbox_events", (warm_up + calls) * each).await?;
    rig.database().execute("TRUNCATE contents; TRUNCATE outbox_events").await;
    Ok(load.calls_a_second() * each as f64)
}

pub async fn creates(bench: &Bench) -> Result<()> {
    let (rig, calls) = (bench.rig().await?, bench.size(12_000));
    let api = rig.deployment.api(&rig.settings(VENDORS, "")).await;
    let round = async || {
        let ours = store(&rig, Repeater::creators(&api, CREATORS).await?, calls, 1).await?;
        let bare = try_join_all((0..CREATORS).map(|n| Creator::connect(&rig, n))).await?;
        Ok([ours, store(&rig, bare, calls, 1).await?])
    };
    let work = format!("Creates through the API, {CREATORS} connections");
    bench.table.compare(&work, "creates/s", bench.medians(round).await?, Goal::AtLeast(0.8));
    Ok(())
}

pub async fn events(bench: &Bench) -> Result<()> {
    let (rig, calls) = (bench.rig().await?, bench.size(120_000).div_ceil(FULL_REQUEST));
    let api = rig.deployment.api(&rig.settings(VENDORS, "")).await;
    let round = async || {
        let publishers = Repeater::publishers(&api, PUBLISHERS, FULL_REQUEST).await?;
        let ours = store(&rig, publishers, calls, FULL_REQUEST).await?;
        let bare = (0..PUBLISHERS).map(|_| Publisher::connect(&rig, FULL_REQUEST));
        Ok([ours, store(&rig, try_join_all(bare).await?, calls, FULL_REQUEST).await?])
    };
    let work = format!("`POST /v1/events`, {} a request", grouped(FULL_REQUEST));
    bench.table.compare(&work, "events/s", bench.medians(round).await?, Goal::AtLeast(0.7));
    Ok(())
}

pub async fn while_vendors_hang(bench: &Bench) -> Result<()> {
    let calls = bench.size(20_000);
    let p99 = async |hang: bool| {
        let rig = bench.rig().await?;
        if hang {
            rig.braze.fail(Fault::Hang);
            rig.mixpanel.fail(Fault::Hang);
        }
        let settings = rig.settings(VENDORS, "");
        let (api, _worker) =
            tokio::join!(rig.deployment.api(&settings), rig.deployment.worker(&settings));
        let load = Load::warm(Repeater::creators(&api, CREATORS).await?, calls).await?;
        rig.braze.heal();
        rig.mixpanel.heal();
        rig.settled(VENDORS, CREATORS * Load::WARM_UP + calls).await?;
        anyhow::Ok(load.milliseconds.p99())
    };
    let times = bench.medians(async || Ok([p99(true).await?, p99(false).await?])).await?;
    bench.table.compare("p99 of a create while both vendors hang", "ms", times, Goal::AtMost(1.1));
    Ok(())
}

const GUARANTEES: [&str; 4] = [
    r#"guarantee = "outbox""#,
    r#"guarantee = "retry_queue""#,
    r#"guarantee = "best_effort""#,
    r#"duplicates = "never""#,
];

pub async fn guarantees(bench: &Bench) -> Result<()> {
    let (few, many) = (bench.size(500), bench.size(30_000).next_multiple_of(FULL_REQUEST));
    let loads = [(few, 1), (many, FULL_REQUEST)];
    let round = async || {
        let mut rates = Vec::new();
        for guarantee in GUARANTEES {
            rates.extend(publish_and_deliver(bench, guarantee, loads).await?);
        }
        Ok(std::array::from_fn(|place| rates[place]))
    };
    let rates: [f64; GUARANTEES.len() * 2] = bench.medians(round).await?;
    for (place, (events, each)) in loads.into_iter().enumerate() {
        for (guarantee, own) in GUARANTEES.iter().zip(rates.chunks(loads.len())).skip(1) {
            let (events, each) = (grouped(events), grouped(each));
            let work =
                format!("`{guarantee}` beside the outbox: {events} events, {each} a request");
            bench.table.compare(&work, "events/s", [own[place], rates[place]], Goal::None);
        }
    }
    Ok(())
}

/// Events a second from the first request to the last arrival, for each load: so many events, so
/// many a request.
async fn publish_and_deliver(
    bench: &Bench,
    guarantee: &str,
    loads: [(usize, usize); 2],
) -> Result<Vec<f64>> {
    let rig = bench.rig().await?;
    // With room for the whole burst, since a full queue would drop or store the rest.
    let room: usize = loads.iter().map(|(events, _)| events).sum();
    let settings = rig.settings(VENDORS, &format!("{guarantee}\nqueue_size = {room}"));
    let (api, _worker) =
        tokio::join!(rig.deployment.api(&settings), rig.deployment.worker(&settings));
    let (mut rates, mut published) = (Vec::new(), 0);
    for (events, each) in loads {
        let publishers = Repeater::publishers(&api, PUBLISHERS, each).await?;
        let started = Load::cold(publishers, events / each).await?.started;
        published += events;
        rig.arrived(VENDORS, published).await?;
        rates.push(rate(events, started));
        rig.settled(VENDORS, published).await?;
    }
    Ok(rates)
}
