mod commands;

use std::{ffi::OsString, process::ExitCode};

use clap::{Parser, Subcommand};
use greenroom_adapters::{
    program,
    settings::Settings,
    telemetry::{self, Metrics},
    wiring::{self, Ports},
};
use greenroom_domain::{Actor, Role};
use greenroom_worker::Worker;

use self::commands::{Output, check, dead_letters, destinations, sync, sync_runs};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Greenroom's worker, and the operator's commands.
#[derive(Parser)]
#[command(version, after_help = program::AFTER_HELP)]
struct Cli {
    /// The TOML settings file
    #[arg(long, global = true, env = "GREENROOM_CONFIG", value_name = "FILE")]
    config: Option<OsString>,
    /// Print the result as the API shows it
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Deliver events, and run scheduled and requested syncs, until SIGTERM or Ctrl-C
    Run,
    /// Sync the catalog once, in the foreground
    Sync(sync::Command),
    /// See the sync's runs; cancel or abandon one
    #[command(subcommand)]
    SyncRuns(sync_runs::Command),
    /// See each destination's state and backlog; pause, resume or remove one
    #[command(subcommand)]
    Destinations(destinations::Command),
    /// See the events that were refused, are in doubt or had nowhere to go; replay or discard them
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// Check the settings, the database and the schema, and name what is wrong
    Check,
}

#[tokio::main]
async fn main() -> ExitCode {
    // Freed memory goes back after 10 ms. The default of a second adds half to a drain's peak.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    let cli = Cli::parse();
    telemetry::start_logging("info");
    program::exit_code(run(cli).await)
}

async fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let settings = program::read_settings(cli.config.as_deref())?.check()?;
    let database = wiring::open_database(&settings).await?;
    let (ports, output) = (Ports::new(&settings, &database), Output { json: cli.json });
    let operator = Actor::new(
        format!("cli:{}", std::env::var("USER").as_deref().unwrap_or("unknown")),
        Role::Admin,
    );
    let mut status = ExitCode::SUCCESS;
    match cli.command {
        Command::Run => work(&settings, ports).await?,
        Command::Sync(command) => status = command.run(&ports.syncer(), &operator, output).await?,
        Command::SyncRuns(command) => command.run(&ports.sync_runs(), &operator, output).await?,
        Command::Destinations(command) => {
            command.run(&ports.operations(), &operator, output).await?
        }
        Command::DeadLetters(command) => {
            command.run(&ports.operations(), &operator, output).await?
        }
        Command::Check => check::run(&settings, &ports, &operator, output).await?,
    }
    database.close().await;
    Ok(status)
}

async fn work(settings: &Settings, ports: Ports) -> anyhow::Result<()> {
    let stop = program::stop_on_signal()?;
    let metrics = settings.worker.ops_listen.map(|_| Metrics::start()).transpose()?;
    Worker::start(settings, ports, metrics).await?.run(&stop).await;
    Ok(())
}
