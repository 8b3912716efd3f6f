//! Single requests that change many rows.

use anyhow::Result;
use greenroom_tests::Api;

use crate::{
    baseline::moves,
    bench::Bench,
    fill,
    http::Repeater,
    load::Load,
    rig::Receiver,
    table::{Goal, grouped},
};

const BRAZE: &[Receiver] = &[Receiver::Braze];

async fn milliseconds_of(api: &Api, route: &str, body: &str) -> Result<f64> {
    let request = Repeater::open(api, &api.admin.token, route, body).await?;
    Ok(Load::cold(vec![request], 1).await?.milliseconds.max())
}

pub async fn replay(bench: &Bench) -> Result<()> {
    for letters in [100, 30_000].map(|full| bench.size(full)) {
        let round = async || {
            let rig = bench.rig().await?;
            let settings = rig.settings(BRAZE, "");
            fill::dead_letters(&rig, letters).await?;
            let api = rig.deployment.api(&settings).await;
            let selection = r#"{"destination": "braze"}"#;
            let ours = milliseconds_of(&api, "POST /v1/dead-letters/replay", selection).await?;
            let worker = rig.deployment.worker(&settings).await;
            rig.settled(BRAZE, letters).await?;
            drop(worker);

            rig.database().execute("TRUNCATE dead_letters").await;
            fill::dead_letters(&rig, letters).await?;
            let bare = moves::replay(&rig, letters).await?;
            rig.expect_rows("outbox_events", letters).await?;
            Ok([ours, bare])
        };
        let work = format!("Replay {} dead letters", grouped(letters));
        bench.table.compare(&work, "ms", bench.medians(round).await?, Goal::None);
    }
    Ok(())
}

pub async fn cascade(bench: &Bench) -> Result<()> {
    let rig = bench.rig().await?;
    let api = rig.deployment.api(&rig.settings(BRAZE, "")).await;
    let route = format!("DELETE /v1/programs/{}", fill::id(1));
    for children in [100, 10_000].map(|full| bench.size(full)) {
        let episodes = children / 10;
        let round = async || {
            let mut times = [0.0; 2];
            for (time, is_bare) in times.iter_mut().zip([false, true]) {
                rig.database().execute("TRUNCATE contents; TRUNCATE outbox_events").await;
                fill::contents(&rig, [1, episodes, children - episodes], episodes).await?;
                *time = if is_bare {
                    moves::cascade(&rig).await?
                } else {
                    milliseconds_of(&api, &route, "").await?
                };
                rig.expect_rows("contents", 0).await?;
                rig.expect_rows("outbox_events", children + 1).await?;
            }
            Ok(times)
        };
        let work = format!("Delete a program with {} children", grouped(children));
        bench.table.compare(&work, "ms", bench.medians(round).await?, Goal::None);
    }
    Ok(())
}
