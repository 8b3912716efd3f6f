//! What one destination received, against what was committed.

use std::collections::{HashMap, HashSet};

use greenroom_stand_ins::{Fault as Misbehaviour, Request};
use sqlx::MySqlPool;

use super::{
    ARRIVED, COUNTED_ONCE, LEDGER, NEVER_TWICE, NOTHING_ELSE, TRACED,
    causes::{Cause, Causes},
    changes::Committed,
    leases::{Lease, Leases},
    rows,
};
use crate::faults::{
    Report,
    events::{Change, digest},
    journal::{Micros, SECOND, Span, clock, micros, time_of},
    plan::{Fault, Node, VENDOR_TIMEOUT},
    stage::Stage,
    vendors::{Arrival, Destination},
};

/// From a request's arrival to its sender having read the reply, at most.
const IN_FLIGHT: Micros = SECOND / 2;

#[derive(Debug)]
pub struct Letter {
    destination: String,
    state: String,
    reason: String,
    event_id: String,
    user_id: String,
    change: Option<Change>,
    /// From the event's time to the letter's.
    span: Span,
}

impl Letter {
    pub async fn all(sql: &MySqlPool) -> Vec<Self> {
        let all = "SELECT destination, state, reason, event_id, user_id, properties, occurred_us,
                          created_us FROM dead_letters";
        let all: Vec<(_, _, _, _, _, String, _, _)> = rows(sql, all).await;
        all.into_iter()
            .map(|(destination, state, reason, event_id, user_id, properties, from, to)| {
                let (change, span) = (Change::reported_by(&properties), Span { from, to });
                Self { destination, state, reason, event_id, user_id, change, span }
            })
            .collect()
    }
}

pub struct Deliveries<'a> {
    stage: &'a Stage,
    to: Destination,
    causes: &'a Causes,
    leases: Leases,
    /// By worker.
    requests: Vec<Vec<Request>>,
}

impl<'a> Deliveries<'a> {
    pub fn new(stage: &'a Stage, to: Destination, causes: &'a Causes, leases: Leases) -> Self {
        let requests = stage.vendors.inlets(to).map(|inlet| inlet.server.requests()).collect();
        Self { stage, to, causes, leases, requests }
    }

    pub async fn check(&self, committed: &Committed, letters: &[Letter], report: &mut Report) {
        let (name, slot) = (self.to.name(), self.to as usize);
        let mut arrived = HashMap::<Change, Vec<Arrival>>::new();
        for copy in self.stage.vendors.inlets(self.to).flat_map(|inlet| inlet.arrivals.all()) {
            let is_expected = |change: &Change| {
                let expected = committed.get(change);
                expected.is_some_and(|it| it.wanted[slot] && it.kind_and_user == copy.kind_and_user)
            };
            match copy.change.filter(is_expected) {
                Some(change) => arrived.entry(change).or_default().push(copy),
                None => report.fail(NOTHING_ELSE, format!("{name} got {:?}", copy.change)),
            }
        }
        report.count(format!("events received: {name}"), arrived.len());
        for (change, copies) in arrived.iter_mut().filter(|(_, copies)| copies.len() > 1) {
            copies.sort_by_key(|copy| copy.at);
            self.check_repeats(change, copies, report);
        }

        let in_doubt = self.check_letters(letters, report);
        let mut owed = 0;
        for (change, _) in committed.iter().filter(|(_, expected)| expected.wanted[slot]) {
            match (arrived.contains_key(change), in_doubt.contains(change)) {
                (true, false) => owed += 1,
                (true, true) => report.count("events in doubt that had arrived", 1),
                (false, true) => report.count("events in doubt that had not arrived", 1),
                (false, false) => report.fail(ARRIVED, format!("{name} lacks {change:?}")),
            }
        }
        let delivered =
            "SELECT CAST(COALESCE(SUM(delivered), 0) AS SIGNED) FROM tallies WHERE destination = ?";
        let delivered = sqlx::query_scalar(delivered).bind(name).fetch_one(&self.stage.sql);
        let delivered: i64 = delivered.await.unwrap();
        if delivered != owed {
            report.fail(LEDGER, format!("{name} counts {delivered} delivered, and has {owed}"));
        }
    }

    /// Every copy but one must have been disturbed: its own reply or its own lease was lost.
    fn check_repeats(&self, change: &Change, copies: &[Arrival], report: &mut Report) {
        let (name, first) = (self.to.name(), copies[0]);
        let evidence = || {
            let sent =
                copies.iter().map(|copy| format!("worker{} {}", copy.worker, clock(copy.at)));
            format!("{name} got {change:?} from {}", sent.collect::<Vec<_>>().join(", "))
        };
        // Mixpanel merges copies with the same id, time, name and user. The last two are checked.
        if copies.iter().any(|copy| (copy.id, copy.occurred_at) != (first.id, first.occurred_at)) {
            report.fail(COUNTED_ONCE, evidence());
        }
        if self.to == Destination::Receipts {
            return report.fail(NEVER_TWICE, evidence());
        }
        let mut leases = self.leases.get(&first.id).cloned().unwrap_or_default();
        let cause = |copy: &Arrival| {
            let (sender, flight) = (Node::Worker(copy.worker), Span::around(copy.at, IN_FLIGHT));
            let is_its = |lease: &Lease| lease.holder == sender && lease.span.from <= copy.at;
            self.lost_reply(copy)
                // A lease explains one copy, and no more.
                .or_else(|| leases.remove(leases.iter().rposition(is_its)?).lost_to)
                .or_else(|| self.outage(flight))
                .or_else(|| self.causes.freeze(sender, flight))
                .or_else(|| self.causes.stall(Span::around(copy.at, micros(VENDOR_TIMEOUT))))
        };
        let causes: Vec<_> = copies.iter().filter_map(cause).take(copies.len() - 1).collect();
        if causes.len() < copies.len() - 1 {
            report.fail(TRACED, evidence());
        }
        causes.iter().for_each(|cause| report.count(format!("repeats: {cause}"), 1));
    }

    fn lost_reply(&self, copy: &Arrival) -> Option<Cause> {
        let fault = &self.requests[copy.worker][copy.request].fault;
        matches!(fault, Some(Misbehaviour::DropReply | Misbehaviour::AcceptThenHang))
            .then_some("the request's reply was lost")
    }

    fn outage(&self, span: Span) -> Option<Cause> {
        self.causes.find(span, |fault| *fault == Fault::Destination(self.to, Misbehaviour::Down))
    }

    /// Returns the changes that are listed as in doubt.
    fn check_letters(&self, letters: &[Letter], report: &mut Report) -> HashSet<Change> {
        let mut in_doubt = HashSet::new();
        // An event that reached no destination's queue is missed by each that wants it.
        for letter in letters.iter().filter(|it| [self.to.name(), ""].contains(&&*it.destination)) {
            let Letter { state, event_id, reason, span, .. } = letter;
            let cause = match (self.to, &**state) {
                (Destination::Receipts, "in_doubt") => {
                    in_doubt.extend(letter.change);
                    self.cause_of_doubt(letter)
                }
                (Destination::Braze, "rejected") => {
                    let block = Fault::BrazeBlocksUser(letter.user_id.clone());
                    self.causes.find(*span, |fault| *fault == block)
                }
                _ => None,
            };
            match cause {
                Some(cause) => report.count(format!("dead letters, {state}: {cause}"), 1),
                None => report.fail(
                    TRACED,
                    format!("{}: {event_id} is {state}, {span}: {reason}", letter.destination),
                ),
            }
        }
        in_doubt
    }

    /// A lease on the event ran out, or its last holder met an answer that settles nothing.
    fn cause_of_doubt(&self, letter: &Letter) -> Option<Cause> {
        let leases = self.leases.get(&digest(&letter.event_id))?;
        let Lease { holder: holder @ Node::Worker(worker), span, .. } = *leases.last()? else {
            return None;
        };
        let is_unclear = |request: &Request| {
            let is_clear = matches!(
                request.fault,
                None | Some(Misbehaviour::Throttle { .. } | Misbehaviour::RefuseCredentials)
            );
            !is_clear && span.contains(time_of(request.at))
        };
        let unclear = || self.requests[worker].iter().any(is_unclear);
        (leases.iter().find_map(|lease| lease.lost_to))
            .or_else(|| unclear().then_some("destination misbehaves"))
            .or_else(|| self.outage(span))
            .or_else(|| self.causes.freeze(holder, span))
            .or_else(|| self.causes.stall(span))
    }
}
