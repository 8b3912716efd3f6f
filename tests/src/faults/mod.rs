//! The fault run: the real binaries on real MySQL, under steady work while things break, and then
//! a check that nothing was lost. docs/fault-run.md describes the method.

mod check;
mod creator;
mod events;
mod inject;
mod journal;
mod mysql;
mod operator;
mod plan;
mod proxy;
mod publishers;
mod report;
mod stage;
mod vendors;

use std::{
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use fastrand::Rng;
use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

pub use self::report::Report;
use self::{
    check::Letter,
    creator::Creator,
    journal::now,
    plan::{GAP, Node},
    publishers::{HttpPublisher, Pace, SqlPublisher},
    stage::Stage,
    vendors::Destination,
};

/// Breaks things under two APIs and three workers, and checks that nothing is lost.
#[derive(Debug, Clone, Copy, clap::Parser)]
#[command(name = "greenroom-faults")]
pub struct Options {
    /// Decides the faults, their order and lengths, and the writers' choices
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// How many published events must be acknowledged, at least
    #[arg(long, default_value_t = 5_000, value_parser = clap::value_parser!(u32).range(100..=20_000_000))]
    pub events: u32,
    /// How many faults to inject, one a second
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=20_000))]
    pub faults: u32,
}

/// How long anything may take to come right once the faults are over.
const PATIENCE: Duration = Duration::from_secs(90);

/// Tasks that each repeat one step. A step is never dropped halfway, so its record is whole.
#[derive(Default)]
struct Crew {
    tasks: JoinSet<()>,
    done: CancellationToken,
}

/// Adds a task that runs `$step` until the crew is dismissed, with its own handles to `$shared`.
macro_rules! repeat {
    ($crew:ident, [$($shared:ident),*], $step:expr) => {{
        let done = $crew.done.clone();
        $(let $shared = $shared.clone();)*
        $crew.tasks.spawn(async move {
            while !done.is_cancelled() {
                $step;
            }
        });
    }};
}

impl Crew {
    async fn dismiss(self) {
        self.done.cancel();
        self.tasks.join_all().await;
    }
}

pub async fn run(options: Options) -> Report {
    let folder = TempDir::with_prefix("greenroom-faults-").unwrap().keep();
    let stage = Arc::new(Stage::start(&folder).await);
    let (mut rng, started) = (Rng::with_seed(options.seed), Instant::now());
    let plan = plan::plan(&mut rng, options.faults as usize);
    let pace = f64::from(options.events) / (GAP * options.faults).as_secs_f64();
    let pace = Arc::new(Pace::new(pace));

    let operators = operators(&stage, &mut rng);
    let writers = writers(&stage, &pace, &mut rng).await;
    inject::inject_all(&stage, &plan).await;
    await_recovery(&stage).await;
    while let so_far = pace.acknowledged()
        && so_far < options.events.into()
        && require(&stage, "more events are acknowledged", async || pace.acknowledged() > so_far)
            .await
    {}
    writers.dismiss().await;
    let letters = drain_and_replay(&stage).await;
    operators.dismiss().await;
    shut_down(&stage).await;

    let mut report = Report::new(options, started.elapsed());
    check::everything(&stage, &letters, &mut report).await;
    if report.passed() {
        fs::remove_dir_all(folder).unwrap();
    } else {
        report.keep_evidence(&stage.journal, folder);
    }
    report
}

fn operators(stage: &Arc<Stage>, rng: &mut Rng) -> Crew {
    let mut crew = Crew::default();
    let (mut one, mut other) = (rng.fork(), rng.fork());
    repeat!(crew, [stage], operator::resume_receipts(&stage, &mut one).await);
    repeat!(crew, [stage], operator::tend_syncs(&stage, &mut other).await);
    repeat!(crew, [stage], operator::watch_processor(&stage).await);
    repeat!(crew, [stage], operator::watch_disk(&stage).await);
    repeat!(crew, [stage], tokio::join!(operator::audit_tallies(&stage), sleep(GAP * 2)));
    // Probes do not wait for one another, so every outage meets some at its very start.
    repeat!(crew, [stage], {
        let stage = stage.clone();
        tokio::spawn(async move { operator::probe(&stage).await });
        sleep(GAP / 2).await
    });
    crew
}

async fn writers(stage: &Arc<Stage>, pace: &Arc<Pace>, rng: &mut Rng) -> Crew {
    let mut crew = Crew::default();
    for number in 0..4 {
        let (mut creator, mut http) =
            (Creator::new(number, rng.fork()), HttpPublisher::new(rng.fork()));
        repeat!(crew, [stage], creator.write(&stage).await);
        repeat!(crew, [stage, pace], http.publish(&stage, &pace).await);
    }
    let mut shop = SqlPublisher::new(stage, rng.fork()).await;
    repeat!(crew, [stage, pace], shop.publish(&stage, &pace).await);
    crew
}

/// With the faults over and the writers still at work, every process must do its job again.
async fn await_recovery(stage: &Stage) {
    let (healed, inlets) = (now(), Destination::ALL.map(|to| stage.vendors.inlets(to)));
    let inlets = inlets.map(|all| all.map(|it| (it, it.arrivals.count())).collect::<Vec<_>>());
    require(stage, "every process answers", async || operator::probe(stage).await).await;
    let idle = || {
        let named = Destination::ALL.iter().zip(&inlets).flat_map(|(to, inlets)| {
            let idle = inlets.iter().map(|(inlet, before)| inlet.arrivals.count() == *before);
            idle.enumerate().filter(|(_, idle)| *idle).map(|(n, _)| (Node::Worker(n), to.name()))
        });
        named.collect::<Vec<_>>()
    };
    wait_until(async || idle().is_empty()).await;
    for (worker, to) in idle() {
        stage.journal.violations.add((check::RECOVERY, format!("{worker} sends {to} nothing")));
    }
    let completed = "SELECT 1 FROM sync_runs WHERE status = 'completed' AND started_us > ?";
    require(stage, "a new sync completes", async || {
        sqlx::query(completed).bind(healed).fetch_optional(&stage.sql).await.unwrap().is_some()
    })
    .await;
}

/// Returns the dead letters as they were before the rejected ones were sent again.
async fn drain_and_replay(stage: &Stage) -> Vec<Letter> {
    drain(stage).await;
    let letters = Letter::all(&stage.sql).await;
    let replay = stage.request(Node::Api(0), Method::POST, "/v1/dead-letters/replay").unwrap();
    stage.send(Node::Api(0), replay.json(&json!({ "state": "rejected" }))).await;
    drain(stage).await;
    operator::audit_tallies(stage).await;
    letters
}

/// Waits for as long as the backlog shrinks.
async fn drain(stage: &Stage) {
    let backlog = async || -> i64 {
        let rows = "SELECT CAST((SELECT COUNT(*) FROM outbox_events) * 4
                      + (SELECT COALESCE(SUM(events), 0) FROM outbox_batches) AS SIGNED)";
        sqlx::query_scalar(rows).fetch_one(&stage.sql).await.unwrap()
    };
    while let left @ 1.. = backlog().await {
        if !require(stage, "the backlog shrinks", async || backlog().await < left).await {
            return;
        }
    }
}

async fn shut_down(stage: &Stage) {
    futures::future::join_all(stage.seats.iter().map(async |(node, seat)| {
        let process = seat.process.lock().await.take().unwrap();
        let code = stage.retire(*node, process, "TERM").await;
        if code != Some(0) {
            let evidence = format!("{node} answered SIGTERM with the exit status {code:?}");
            stage.journal.violations.add((check::RECOVERY, evidence));
        }
    }))
    .await;
}

async fn require(stage: &Stage, what: &str, holds: impl AsyncFnMut() -> bool) -> bool {
    let held = wait_until(holds).await;
    if !held {
        let evidence = format!("waited {PATIENCE:?} in vain until {what}");
        stage.journal.violations.add((check::RECOVERY, evidence));
    }
    held
}

/// Unlike [`crate::eventually`] it does not panic, so that the checker still has its say.
async fn wait_until(mut holds: impl AsyncFnMut() -> bool) -> bool {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        if holds().await {
            return true;
        }
        sleep(Duration::from_millis(100)).await;
    }
    false
}
