use clap::Subcommand;
use greenroom_domain::{
    Actor, Page,
    delivery::{DestinationStatus, Operations},
};

use super::output::{Output, table, time};

#[derive(Subcommand)]
pub enum Command {
    /// Show each destination's state, backlog and last error
    List,
    /// Stop sending to it, in every process and across restarts; what is stored for it waits
    Pause { name: String },
    /// End a pause, and try what is waiting now
    Resume { name: String },
    /// Remove one that no running process has in its settings; its backlog becomes dead letters
    Remove { name: String },
}

impl Command {
    pub async fn run(
        self,
        operations: &Operations,
        operator: &Actor,
        output: Output,
    ) -> anyhow::Result<()> {
        let one = |status: &DestinationStatus| statuses(std::slice::from_ref(status));
        match self {
            Self::List => output.show(&Page::whole(operations.overview(operator).await?.destinations), |page| statuses(&page.items)),
            Self::Pause { name } => output.show(&operations.pause(operator, &name).await?, one),
            Self::Resume { name } => output.show(&operations.resume(operator, &name).await?, one),
            Self::Remove { name } => output.show(&operations.remove(operator, &name).await?, |removal| match removal.parked {
                0 => format!("Removed {name}."),
                parked => format!("Removed {name}. Its {parked} waiting events are now dead letters: see `dead-letters list --destination {name}`."),
            }),
        }
    }
}

fn statuses(statuses: &[DestinationStatus]) -> String {
    if statuses.is_empty() {
        return "No destinations: an API or a worker records those in its settings when it starts."
            .into();
    }
    let row = |status: &DestinationStatus| {
        [
            status.name.clone(),
            status.guarantee.to_string(),
            status.state.to_string(),
            status.workers.to_string(),
            status.pending.to_string(),
            time(status.oldest_pending_at),
            status.dead_letters.to_string(),
            status.pause_reason.clone().or(status.last_error.clone()).unwrap_or_default(),
        ]
    };
    table(
        [
            "NAME",
            "GUARANTEE",
            "STATE",
            "WORKERS",
            "PENDING",
            "OLDEST",
            "DEAD",
            "PAUSE OR LAST ERROR",
        ],
        statuses.iter().map(row),
    )
}
