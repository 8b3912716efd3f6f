//! Logs and metrics. Both are global, so only a `main` sets them up.

use std::{
    io::{IsTerminal, stderr},
    time::Duration,
};

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tracing_subscriber::{
    EnvFilter, Layer, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

/// To standard error: JSON, or on a terminal text for people. `RUST_LOG` adjusts `default_level`,
/// and no level hides the audit trail or the error that ends a process.
pub fn start_logging(default_level: &str) {
    let asked = std::env::var("RUST_LOG").unwrap_or_default();
    let always = "greenroom_domain::actor=info,greenroom_adapters::program=info";
    let with = |asked: &str| EnvFilter::try_new(format!("{default_level},{asked},{always}"));
    let levels = with(&asked.replace(' ', "")).or_else(|_| with("")).unwrap_or_default();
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

const HELP: [(&str, &str); 22] = [
    ("database_up", "1 if this scrape could read the database"),
    ("dead_letters", "Dead letters that wait for a decision"),
    ("dead_letters_total", "Events that this process parked"),
    ("delivery_request_seconds", "Time taken by calls to a destination"),
    ("delivery_requests_total", "Calls to a destination"),
    ("destination_state", "1 for the destination's present state"),
    ("events_delivered_total", "Events that a destination accepted"),
    ("events_dropped_total", "Events lost under an in-memory guarantee"),
    ("events_published_total", "Events committed through the API"),
    ("http_request_seconds", "Time taken to answer a request"),
    ("http_requests_total", "Requests answered"),
    ("in_doubt_events", "Parked events that may have arrived"),
    ("live_workers", "Workers heard from in the last 15 s"),
    ("oldest_pending_seconds", "Age of a destination's backlog"),
    ("pending_events", "Stored events that a destination has yet to accept"),
    ("sync_active", "1 while a sync run is queued or running"),
    ("sync_last_success_timestamp_seconds", "When a source was last read in full"),
    ("sync_records_total", "Records from a source, by what became of them"),
    ("sync_requests_total", "Calls to a source"),
    ("sync_runs_total", "Sync runs that this process ended"),
    ("sync_stale", "1 while the running sync has no heartbeat"),
    ("unrouted_events", "Stored events that no worker has picked up"),
];

impl Metrics {
    /// Until this is called, recording a metric does nothing.
    pub fn start() -> anyhow::Result<Self> {
        let handle = PrometheusBuilder::new()
            .set_buckets(&SECONDS)?
            // Gauges are set before each scrape, so one that is not belongs to something removed.
            .idle_timeout(metrics_util::MetricKindMask::GAUGE, Some(Duration::from_secs(60)))
            .install_recorder()?;
        for (name, help) in HELP {
            // The exporter keeps descriptions by name, whatever the metric's kind.
            metrics::describe_gauge!(format!("greenroom_{name}"), help);
        }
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
