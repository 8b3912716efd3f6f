//! Logs and metrics. Both are global, so only a `main` sets them up.

use std::{
    io::{IsTerminal, stderr},
    time::Duration,
};

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tracing_subscriber::{
    EnvFilter, Layer, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

/// To standard error: JSON, or on a terminal text for people. `RUST_LOG` overrides `default_level`.
pub fn start_logging(default_level: &str) {
    let levels =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default_level));
    // Libraries log URLs and statements, which hold secrets, so no level turns them on.
    let ours = filter_fn(|metadata| metadata.target().starts_with("greenroom"));
    let format = fmt::layer().with_writer(stderr).with_target(false);
    let format = if stderr().is_terminal() {
        format.boxed()
    } else {
        format.json().flatten_event(true).with_span_list(false).boxed()
    };
    tracing_subscriber::registry().with(levels).with(format.with_filter(ours)).init();
}

#[derive(Clone)]
pub struct Metrics(PrometheusHandle);

const SECONDS: [f64; 13] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];

impl Metrics {
    /// Until this is called, recording a metric does nothing.
    pub fn start() -> anyhow::Result<Self> {
        let handle = PrometheusBuilder::new()
            .set_buckets(&SECONDS)?
            // Gauges are set before each scrape, so one that is not belongs to something removed.
            .idle_timeout(metrics_util::MetricKindMask::GAUGE, Some(Duration::from_secs(60)))
            .install_recorder()?;
        // Histograms buffer their samples until this runs, whether or not anyone scrapes.
        let upkeep = handle.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(5)).await;
                upkeep.run_upkeep();
            }
        });
        Ok(Self(handle))
    }

    pub fn render(&self) -> String {
        self.0.render()
    }
}
