use std::process::ExitCode;

use clap::Args;
use greenroom_adapters::program;
use greenroom_domain::{
    Actor, Error,
    catalog::{
        Source,
        sync::{Progress, RunStatus, SyncReport, Syncer},
    },
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::sync::watch;

use super::Output;

const ANOTHER_IS_ACTIVE: u8 = 3;
const REASONS_SHOWN: usize = 5;

#[derive(Args)]
pub struct Command {
    /// Only this source: tmdb or sportsdb
    #[arg(long, value_name = "NAME")]
    source: Option<Source>,
    /// Fetch and count, but write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Command {
    pub async fn run(
        self,
        syncer: &Syncer,
        operator: &Actor,
        output: Output,
    ) -> anyhow::Result<ExitCode> {
        let stop = program::stop_on_signal()?;
        let (progress, watched) = watch::channel(Progress::default());
        let sync = async {
            if self.dry_run {
                syncer.dry_run(operator, self.source, &stop, progress).await
            } else {
                syncer.sync(operator, self.source, &stop, progress).await
            }
        };
        let report = match tokio::join!(sync, show_progress(watched)).0 {
            Err(Error::Conflict(active)) => {
                tracing::error!("{active}");
                return Ok(ExitCode::from(ANOTHER_IS_ACTIVE));
            }
            report => report?,
        };
        output.show(&report.run, |_| self.summary(&report))?;
        Ok(if report.run.status == RunStatus::Completed {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    fn summary(&self, SyncReport { run, failure_reasons }: &SyncReport) -> String {
        let what = if self.dry_run { "Dry run".into() } else { format!("Sync run {}", run.id) };
        let took = run.finished_at.unwrap_or(run.created_at) - run.created_at;
        let mut lines =
            vec![format!("{what}: {} after {:.1} s", run.status, took.as_seconds_f64())];
        let counts = [("fetched", run.counts.fetched)].into_iter().chain(run.counts.outcomes());
        lines.extend(counts.map(|(name, records)| format!("  {name:<8} {records:>9}")));
        let reasons = failure_reasons.iter().take(REASONS_SHOWN);
        lines.extend(reasons.map(|failed| format!("{:>20}  {}", failed.records, failed.reason)));
        lines.extend(run.warnings.iter().map(|warning| format!("Warning: {warning}")));
        lines.extend(run.error.iter().map(|error| format!("Error: {error}")));
        lines.extend(self.dry_run.then(|| "Nothing was written.".into()));
        lines.join("\n")
    }
}

/// Draws until the run ends, and only on a terminal.
async fn show_progress(mut progress: watch::Receiver<Progress>) {
    let style = "{wide_bar} {human_pos}/{human_len}  {per_sec:0}  {eta} left  {msg} ";
    let style = ProgressStyle::with_template(style).expect("a valid template");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    while progress.changed().await.is_ok() {
        let Progress { counts, expected, .. } = *progress.borrow();
        bar.set_length(expected.max(counts.fetched));
        bar.set_position(counts.fetched);
        bar.set_message(format!("{} new, {} failed", counts.created, counts.failed));
    }
}
