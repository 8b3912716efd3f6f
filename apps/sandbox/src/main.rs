mod demo;
mod playground;
mod sample;
mod vendors;

use std::{ffi::OsString, process::ExitCode};

use clap::{Parser, Subcommand};
use greenroom_adapters::{program, settings::Layers, telemetry};

use self::vendors::{CatalogData, Vendors};

/// All of Greenroom in one process, on a SQLite file, with local stand-ins for the vendors.
///
/// It reads the usual settings, where there are any. A vendor that has settings is used for real.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The TOML settings file
    #[arg(long, env = "GREENROOM_CONFIG", value_name = "FILE")]
    config: Option<OsString>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run only the stand-ins, and print settings that point at them
    StandIns(CatalogData),
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    telemetry::start_logging("warn");
    program::exit_code(run(cli).await)
}

async fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let stop = program::stop_on_signal()?;
    match cli.command {
        None => demo::run(program::read_settings(cli.config.as_deref())?, &stop).await?,
        Some(Command::StandIns(data)) => {
            let mut vendors = Vendors::start_missing(&Layers::default()).await?;
            vendors.start_sources(data).await?;
            program::print(vendors.settings_file());
            stop.cancelled().await;
        }
    }
    Ok(ExitCode::SUCCESS)
}
