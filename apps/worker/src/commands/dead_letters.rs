use clap::{Args, Subcommand};
use greenroom_domain::{
    Actor, Error, Page, PageRequest,
    delivery::{
        Affected, DeadLetter, DeadLetterFilter, DeadState, EventFilter, Operations, Selection,
    },
};

use super::output::{Output, more, table, time};

#[derive(Subcommand)]
pub enum Command {
    /// Show dead letters, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// How many to show, up to 500
        #[arg(long)]
        limit: Option<usize>,
        /// Where the last page ended
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Send them again, each to its own destination; those in doubt only when named by id or state
    Replay(Which),
    /// Delete them for good; those in doubt only when named by id or state
    Discard(Which),
}

#[derive(Args)]
pub struct Filter {
    /// Only this destination's
    #[arg(long, value_name = "NAME")]
    destination: Option<String>,
    /// rejected, in_doubt or unrouted
    #[arg(long)]
    state: Option<DeadState>,
    /// Only this event's
    #[arg(long, value_name = "ID")]
    event_id: Option<String>,
    /// Only this user's
    #[arg(long, value_name = "ID")]
    user_id: Option<String>,
}

#[derive(Args)]
pub struct Which {
    /// Dead letters' ids, in place of a filter
    ids: Vec<String>,
    #[command(flatten)]
    filter: Filter,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
}

impl From<Filter> for DeadLetterFilter {
    fn from(Filter { destination, state, event_id, user_id }: Filter) -> Self {
        Self { event: EventFilter { destination, event_id, user_id }, state, ..Self::default() }
    }
}

impl Which {
    fn parse(self) -> Result<(Selection, bool), Error> {
        let ids = Some(&*self.ids).filter(|ids| !ids.is_empty());
        Ok((Selection::parse(ids, self.filter.into())?, self.dry_run))
    }
}

impl Command {
    pub async fn run(
        self,
        operations: &Operations,
        operator: &Actor,
        output: Output,
    ) -> anyhow::Result<()> {
        match self {
            Self::List { filter, limit, cursor } => {
                let page = PageRequest::parse(limit, cursor.as_deref()).map_err(Error::from)?;
                output.show(
                    &operations.list_dead_letters(operator, &filter.into(), &page).await?,
                    letters,
                )
            }
            Self::Replay(which) => {
                let (selection, dry_run) = which.parse()?;
                output.show(&operations.replay(operator, selection, dry_run).await?, |done| {
                    summary(done, "replayed")
                })
            }
            Self::Discard(which) => {
                let (selection, dry_run) = which.parse()?;
                output.show(&operations.discard(operator, selection, dry_run).await?, |done| {
                    summary(done, "discarded")
                })
            }
        }
    }
}

fn letters(page: &Page<DeadLetter>) -> String {
    if page.items.is_empty() {
        return "No dead letters.".into();
    }
    let row = |letter: &DeadLetter| {
        let DeadLetter { id, destination, state, reason, created_at, event, .. } = letter.clone();
        [
            id.to_string(),
            time(Some(created_at)),
            destination.unwrap_or("-".into()),
            state.to_string(),
            event.kind,
            event.id,
            event.user_id,
            reason,
        ]
    };
    let header = ["ID", "SINCE", "DESTINATION", "STATE", "TYPE", "EVENT", "USER", "REASON"];
    table(header, page.items.iter().map(row)) + &more(page.next_cursor.as_ref())
}

fn summary(Affected { count, skipped, left_in_doubt, dry_run }: &Affected, verb: &str) -> String {
    let mut text = format!("{count} {}{verb}.", if *dry_run { "would be " } else { "" });
    if *skipped > 0 {
        text += &format!(" {skipped} skipped: already gone, or their destination was removed.");
    }
    if *left_in_doubt > 0 {
        text += &format!(" {left_in_doubt} in doubt were left: they take --state in_doubt.");
    }
    text
}
