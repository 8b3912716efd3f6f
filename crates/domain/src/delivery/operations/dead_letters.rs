//! Reviewing dead letters, and replaying or discarding them.

use serde::Serialize;

use super::{CHUNK, Operations};
use crate::{
    Actor, Invalid, Page, PageRequest, Result, Role,
    delivery::{DeadLetter, DeadLetterFilter, DeadState, EventFilter, ReasonGroup, Selection},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Affected {
    /// How many dead letters were replayed or discarded, or in a dry run would be.
    pub count: u64,
    /// Those that were picked and left: already gone, or of a destination that was removed.
    pub skipped: u64,
    /// Those that match and were left, because they are in doubt and that state was not named.
    pub left_in_doubt: u64,
    pub dry_run: bool,
}

impl Operations {
    pub async fn list_dead_letters(
        &self,
        actor: &Actor,
        filter: &DeadLetterFilter,
        page: &PageRequest<i64>,
    ) -> Result<Page<DeadLetter>> {
        actor.require(Role::Admin)?;
        self.dead_letters.list(filter, page).await
    }

    pub async fn dead_letter_reasons(
        &self,
        actor: &Actor,
        filter: &DeadLetterFilter,
    ) -> Result<Vec<ReasonGroup>> {
        actor.require(Role::Admin)?;
        self.dead_letters.reasons(filter).await
    }

    /// Each goes to its own destination only, with its original id and time.
    pub async fn replay(
        &self,
        actor: &Actor,
        selection: Selection,
        dry_run: bool,
    ) -> Result<Affected> {
        let replay = |ids| self.dead_letters.replay(ids, dry_run);
        self.act_on(actor, "replay dead letters", selection, dry_run, replay).await
    }

    pub async fn discard(
        &self,
        actor: &Actor,
        selection: Selection,
        dry_run: bool,
    ) -> Result<Affected> {
        let discard = |ids| self.dead_letters.discard(ids, dry_run);
        self.act_on(actor, "discard dead letters", selection, dry_run, discard).await
    }

    async fn act_on<Done: Future<Output = Result<u64>>>(
        &self,
        actor: &Actor,
        action: &str,
        selection: Selection,
        dry_run: bool,
        act: impl Fn(Vec<i64>) -> Done,
    ) -> Result<Affected> {
        actor.require(Role::Admin)?;
        if let Selection::Matching(filter) = &selection {
            self.check_destination(filter).await?;
        }
        // Logged first, because an action that is cut short has still done its first chunks.
        if !dry_run {
            actor.did(action, &selection);
        }
        let mut left_in_doubt = 0;
        let (picked, count) = match selection {
            Selection::Ids(ids) => (ids.len() as u64, act(ids).await?),
            Selection::Matching(named) if named.state.is_some() => {
                self.in_chunks(&named, act).await?
            }
            // Replaying an event that is in doubt may double it, and discarding one may lose it.
            Selection::Matching(filter) => {
                let doubts = DeadLetterFilter { state: Some(DeadState::InDoubt), ..filter.clone() };
                (left_in_doubt, _) = self.in_chunks(&doubts, |_| async { Ok(0) }).await?;
                let others = DeadLetterFilter { except: doubts.state, ..filter };
                self.in_chunks(&others, act).await?
            }
        };
        Ok(Affected { count, skipped: picked - count, left_in_doubt, dry_run })
    }

    /// Returns how many match, and the sum of what `act` returned. It goes newest first, so that an
    /// event which is replayed and dies again is not picked again.
    async fn in_chunks<Done: Future<Output = Result<u64>>>(
        &self,
        filter: &DeadLetterFilter,
        act: impl Fn(Vec<i64>) -> Done,
    ) -> Result<(u64, u64)> {
        let (mut page, mut picked, mut done) = (PageRequest::first(CHUNK), 0, 0);
        loop {
            let ids = self.dead_letters.ids(filter, &page).await?.items;
            let Some(last) = ids.last() else { return Ok((picked, done)) };
            page.after = Some(*last);
            picked += ids.len() as u64;
            done += act(ids).await?;
        }
    }

    /// A mistyped name must not look like a destination that has no dead letters. One that was
    /// removed is known for as long as it has some.
    async fn check_destination(&self, filter: &DeadLetterFilter) -> Result<()> {
        let Some(name) = filter.event.destination.clone().filter(|name| !name.is_empty()) else {
            return Ok(());
        };
        if self.registry.standings().await?.iter().any(|known| known.name == name) {
            return Ok(());
        }
        let event = EventFilter { destination: Some(name), ..EventFilter::default() };
        let its_own = DeadLetterFilter { event, ..DeadLetterFilter::default() };
        if self.dead_letters.ids(&its_own, &PageRequest::first(1)).await?.items.is_empty() {
            return Err(Invalid::new("destination", "is not a known one").into());
        }
        Ok(())
    }
}
