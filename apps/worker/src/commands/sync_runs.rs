use clap::Subcommand;
use greenroom_domain::{
    Actor, Error, PageRequest,
    catalog::sync::{RunId, SyncRun, SyncRuns},
};

use super::output::{Output, more, table, time};

#[derive(Subcommand)]
pub enum Command {
    /// Show runs, newest first, and each source's last success
    List {
        /// How many to show, up to 500
        #[arg(long)]
        limit: Option<usize>,
        /// Where the last page ended
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Stop a queued or running sync; what it has stored stays
    Cancel {
        /// The run's id, as `sync-runs list` shows it
        id: RunId,
    },
    /// Give up a run whose process is gone, so that another can start
    Abandon {
        /// The run's id, as `sync-runs list` shows it
        id: RunId,
    },
}

impl Command {
    pub async fn run(
        self,
        runs: &SyncRuns,
        operator: &Actor,
        output: Output,
    ) -> anyhow::Result<()> {
        let one = |run: &SyncRun| rows(std::slice::from_ref(run));
        match self {
            Self::List { limit, cursor } => {
                let page = PageRequest::parse(limit, cursor.as_deref()).map_err(Error::from)?;
                let successes = runs.last_successes(operator).await?.into_iter().map(|success| {
                    format!(
                        "\n{} last succeeded at {}",
                        success.source,
                        time(Some(success.last_success_at))
                    )
                });
                output.show(&runs.list(operator, page).await?, |page| {
                    rows(&page.items)
                        + &more(page.next_cursor.as_ref())
                        + &String::from_iter(successes)
                })
            }
            Self::Cancel { id } => output.show(&runs.cancel(operator, id).await?, one),
            Self::Abandon { id } => output.show(&runs.abandon(operator, id).await?, one),
        }
    }
}

fn rows(runs: &[SyncRun]) -> String {
    if runs.is_empty() {
        return "No sync runs: `greenroom-worker sync` starts one.".into();
    }
    let row = |run: &SyncRun| {
        [
            run.id.to_string(),
            format!("{}{}", run.status, if run.stale { " (stale)" } else { "" }),
            run.trigger.to_string(),
            time(run.started_at),
            run.counts.fetched.to_string(),
            run.counts.created.to_string(),
            run.counts.failed.to_string(),
            run.error.clone().unwrap_or_default(),
        ]
    };
    table(
        ["ID", "STATUS", "TRIGGER", "STARTED", "FETCHED", "CREATED", "FAILED", "ERROR"],
        runs.iter().map(row),
    )
}
