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
    Pause {
        /// The destination's name in the settings
        name: String,
    },
    /// End a pause, or a wait that it asked for, and try what is waiting now
    Resume {
        /// The destination's name in the settings
        name: String,
    },
    /// Remove one that no running process has in its settings; its backlog becomes dead letters
    Remove {
        /// The destination's name in the settings
        name: String,
    },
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
            match status.held_until {
                None => status.state.to_string(),
                end => format!("{}, held until {}", status.state, time(end)),
            },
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
