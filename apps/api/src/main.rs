use std::{ffi::OsString, process::ExitCode, time::Duration};

use clap::{Parser, Subcommand};
use greenroom_adapters::{
    db::Database,
    program,
    settings::Settings,
    telemetry::{self, Metrics},
    wiring::{self, Ports},
};
use greenroom_api::{Api, sign_token};
use greenroom_domain::{Actor, Role};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Greenroom's HTTP API and operator console.
#[derive(Parser)]
#[command(version, after_help = program::AFTER_HELP)]
struct Cli {
    /// The TOML settings file
    #[arg(long, global = true, env = "GREENROOM_CONFIG", value_name = "FILE")]
    config: Option<OsString>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Bring the schema up to date; safe to run twice, or twice at once
    Migrate,
    /// Serve HTTP until SIGTERM or Ctrl-C
    Serve,
    /// Print a token signed with auth.secret
    Token {
        /// Whose token it is: a creator's id, or an operator's or service's name
        #[arg(long, value_name = "ID")]
        sub: String,
        /// creator, publisher or admin
        #[arg(long)]
        role: Role,
        /// How long it is valid, such as 15m or 30d
        #[arg(long, default_value = "1h", value_parser = humantime::parse_duration)]
        ttl: Duration,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    telemetry::start_logging("info");
    program::exit_code(run(cli).await)
}

async fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let settings = program::read_settings(cli.config.as_deref())?.check()?;
    match cli.command {
        Command::Migrate => {
            let applied = Database::migrate(settings.database()?).await?;
            program::print(format_args!("The schema is up to date: {applied} migrations applied."));
        }
        Command::Serve => serve(&settings).await?,
        Command::Token { sub, role, ttl } => {
            program::print(sign_token(&settings.auth, &Actor::new(sub, role), ttl)?)
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve(settings: &Settings) -> anyhow::Result<()> {
    settings.auth.require_a_key()?;
    let database = wiring::open_database(settings).await?;
    let stop = program::stop_on_signal()?;
    let metrics = settings.api.ops_listen.map(|_| Metrics::start()).transpose()?;
    Api::start(settings, Ports::new(settings, &database), metrics).await?.run(&stop).await;
    database.close().await;
    Ok(())
}
