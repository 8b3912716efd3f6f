//! Times the release binaries beside the database's own limit. docs/performance.md has the method.

mod baseline;
mod bench;
mod fill;
mod http;
mod load;
mod rig;
mod scenarios;
mod stock;
mod table;
mod usage;

use std::{panic::AssertUnwindSafe, process::ExitCode, time::Instant};

use anyhow::anyhow;
use clap::{Parser, ValueEnum};
use futures::FutureExt;

use self::{
    bench::{Bench, Options},
    scenarios::Scenario,
};

/// The product's allocator, so that neither baselines nor stand-ins are slowed by a worse one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Prints a Markdown table of Greenroom's speed. It runs the binaries that lie beside it.
#[derive(Parser)]
#[command(name = "greenroom-bench")]
struct Arguments {
    /// All, unless some are named. They always run in the order shown here.
    scenarios: Vec<Scenario>,
    #[command(flatten)]
    options: Options,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { scenarios, options } = Arguments::parse();
    let bench = Bench::new(options);
    bench.table.start();
    for scenario in Scenario::value_variants() {
        if !scenarios.is_empty() && !scenarios.contains(scenario) {
            continue;
        }
        eprintln!("{scenario:?}");
        let started = Instant::now();
        // The harness panics on what it does not expect, and that must not cost the other rows.
        let outcome = AssertUnwindSafe(scenario.run(&bench)).catch_unwind().await;
        if let Err(cause) = outcome.unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            bench.table.void(&format!("{scenario:?}"), &cause);
        }
        eprintln!("  took {:.0?}", started.elapsed());
    }
    if bench.table.has_void() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
