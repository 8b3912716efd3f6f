//! Which conditions need a person, and how soon.

use chrono::TimeDelta;

use crate::{
    catalog::sync::{RunStatus, SyncRun},
    delivery::{DestinationState, DestinationStatus, Guarantee, Overview},
    time::Timestamp,
};

/// An event that has waited this long is no longer in a passing delay.
pub const LATE_AFTER: TimeDelta = TimeDelta::minutes(5);

/// The most urgent sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Work has stopped.
    Stuck,
    /// Something waits for a decision, and loses nothing by waiting.
    Decide,
    /// It will probably pass by itself.
    Watch,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Concern<'a> {
    NoWorker,
    /// Workers are running, but none has this destination in its settings.
    Unserved(&'a DestinationStatus),
    Blocked(&'a DestinationStatus),
    Paused(&'a DestinationStatus),
    /// Its oldest event has waited for [`LATE_AFTER`].
    Late(&'a DestinationStatus),
    Retrying(&'a DestinationStatus),
    InDoubt(&'a DestinationStatus),
    /// How many there are in all, besides those of an [`InDoubt`](Self::InDoubt).
    DeadLetters(u64),
    StaleRun(&'a SyncRun),
    FailedRun(&'a SyncRun),
}

impl Concern<'_> {
    pub fn urgency(&self) -> Urgency {
        match self {
            Self::NoWorker
            | Self::Unserved(_)
            | Self::Blocked(_)
            | Self::Late(_)
            | Self::StaleRun(_) => Urgency::Stuck,
            Self::Paused(_) | Self::InDoubt(_) | Self::DeadLetters(_) | Self::FailedRun(_) => {
                Urgency::Decide
            }
            Self::Retrying(_) => Urgency::Watch,
        }
    }

    pub fn needs_a_person(&self) -> bool {
        self.urgency() != Urgency::Watch
    }
}

/// The most urgent first. A failed run counts only until another one is started.
pub fn concerns<'a>(
    overview: &'a Overview,
    latest_run: Option<&'a SyncRun>,
    now: Timestamp,
) -> Vec<Concern<'a>> {
    let has_workers = overview.workers().next().is_some();
    let mut concerns = Vec::from_iter((!has_workers).then_some(Concern::NoWorker));
    let mut dead_letters = overview.other_dead_letters;
    for status in &overview.destinations {
        concerns.extend(hold_up(status, has_workers, now));
        concerns.extend((status.in_doubt > 0).then_some(Concern::InDoubt(status)));
        dead_letters += status.dead_letters.saturating_sub(status.in_doubt);
    }
    concerns.extend(latest_run.and_then(|run| match run.status {
        _ if run.stale => Some(Concern::StaleRun(run)),
        RunStatus::Failed => Some(Concern::FailedRun(run)),
        _ => None,
    }));
    concerns.extend((dead_letters > 0).then_some(Concern::DeadLetters(dead_letters)));
    concerns.sort_by_key(Concern::urgency);
    concerns
}

/// The one cause of a destination's backlog: its symptoms are not listed beside it.
fn hold_up(status: &DestinationStatus, has_workers: bool, now: Timestamp) -> Option<Concern<'_>> {
    let is_late = status.oldest_pending_at.is_some_and(|oldest| now - oldest >= LATE_AFTER);
    match status.state {
        _ if has_workers && status.is_unserved() => Some(Concern::Unserved(status)),
        DestinationState::Paused => Some(Concern::Paused(status)),
        DestinationState::Blocked => Some(Concern::Blocked(status)),
        _ if !has_workers => None,
        _ if is_late => Some(Concern::Late(status)),
        DestinationState::Retrying
            if status.pending > 0 || status.guarantee != Guarantee::Outbox =>
        {
            Some(Concern::Retrying(status))
        }
        DestinationState::Retrying | DestinationState::Healthy => None,
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::{
        catalog::sync::{Counts, Trigger},
        delivery::{Patterns, Process, ProcessRole},
    };

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn braze(state: DestinationState, waited: TimeDelta) -> DestinationStatus {
        DestinationStatus {
            name: "braze".into(),
            kind: "braze".into(),
            guarantee: Guarantee::Outbox,
            events: Patterns::content(),
            state,
            pause_reason: None,
            held_until: None,
            pending: 10,
            oldest_pending_at: Some(NOW - waited),
            dead_letters: 0,
            in_doubt: 0,
            last_error: None,
            last_error_at: None,
            workers: 1,
        }
    }

    fn overview(role: ProcessRole, destinations: &[DestinationStatus]) -> Overview {
        let process = Process {
            id: Uuid::nil(),
            role,
            name: "host:1".into(),
            version: "1".into(),
            destinations: Default::default(),
            started_at: NOW,
        };
        let destinations = destinations.to_vec();
        Overview { destinations, unrouted: 0, other_dead_letters: 0, processes: vec![process] }
    }

    fn run(status: RunStatus, stale: bool) -> SyncRun {
        SyncRun {
            id: Uuid::nil(),
            status,
            stale,
            error: None,
            counts: Counts::default(),
            expected: 0,
            warnings: Vec::new(),
            source: None,
            trigger: Trigger::Schedule,
            requested_by: None,
            scheduled_for: None,
            created_at: NOW,
            started_at: None,
            finished_at: None,
        }
    }

    #[test]
    fn a_backlog_needs_a_person_only_once_it_is_late() {
        for state in [DestinationState::Healthy, DestinationState::Retrying] {
            let recent =
                overview(ProcessRole::Worker, &[braze(state, LATE_AFTER - TimeDelta::seconds(1))]);
            assert!(!concerns(&recent, None, NOW).iter().any(Concern::needs_a_person));

            let late = overview(ProcessRole::Worker, &[braze(state, LATE_AFTER)]);
            assert_eq!(concerns(&late, None, NOW), [Concern::Late(&late.destinations[0])]);
        }
    }

    #[test]
    fn a_cause_is_named_without_its_symptoms() {
        let late = |state| braze(state, LATE_AFTER);
        let unserved = DestinationStatus { workers: 0, ..late(DestinationState::Healthy) };
        let all = [late(DestinationState::Paused), late(DestinationState::Blocked), unserved];
        let [paused, blocked, unserved] = &all;

        assert_eq!(
            concerns(&overview(ProcessRole::Worker, &all), None, NOW),
            [Concern::Blocked(blocked), Concern::Unserved(unserved), Concern::Paused(paused)]
        );
        assert_eq!(
            concerns(&overview(ProcessRole::Api, &all), None, NOW),
            [Concern::NoWorker, Concern::Blocked(blocked), Concern::Paused(paused)]
        );
    }

    #[test]
    fn events_in_doubt_are_not_counted_again_as_dead_letters() {
        let healthy = braze(DestinationState::Healthy, TimeDelta::zero());
        let status = [DestinationStatus { dead_letters: 5, in_doubt: 2, ..healthy }];
        let overview = Overview { other_dead_letters: 4, ..overview(ProcessRole::Worker, &status) };
        assert_eq!(
            concerns(&overview, None, NOW),
            [Concern::InDoubt(&status[0]), Concern::DeadLetters(7)]
        );
    }

    #[test]
    fn only_a_stale_or_a_failed_run_needs_a_person() {
        let quiet = overview(ProcessRole::Worker, &[]);
        let stale = run(RunStatus::Running, true);
        assert_eq!(concerns(&quiet, Some(&stale), NOW), [Concern::StaleRun(&stale)]);
        for status in RunStatus::ALL {
            let run = run(*status, false);
            let expected = (*status == RunStatus::Failed).then_some(Concern::FailedRun(&run));
            assert_eq!(concerns(&quiet, Some(&run), NOW), Vec::from_iter(expected));
        }
    }
}
