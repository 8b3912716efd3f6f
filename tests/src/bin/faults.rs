use std::process::ExitCode;

use clap::Parser;
use greenroom_tests::faults::{Options, run};

#[tokio::main]
async fn main() -> ExitCode {
    // Dropping the run ends every process that it started, frozen ones too.
    let report = tokio::select! {
        report = run(Options::parse()) => report,
        _ = tokio::signal::ctrl_c() => return ExitCode::FAILURE,
    };
    print!("{report}");
    if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
