//! Looks for the fault behind something that happened.

use crate::faults::{
    journal::{Injected, Span},
    plan::{Fault, Node},
};

pub struct Causes {
    pub faults: Vec<Injected>,
    pub stalls: Vec<Span>,
}

pub type Cause = &'static str;

impl Causes {
    /// The kind of a fault that was in force during `span` and that `fits`.
    pub fn find(&self, span: Span, fits: impl Fn(&Fault) -> bool) -> Option<Cause> {
        let mut during = self.faults.iter().filter(|injected| injected.span.overlaps(span));
        during.find(|injected| fits(&injected.fault)).map(|injected| injected.fault.kind())
    }

    pub fn stall(&self, span: Span) -> Option<Cause> {
        self.stalls.iter().any(|stall| stall.overlaps(span)).then_some("the machine stalled")
    }

    pub fn freeze(&self, node: Node, span: Span) -> Option<Cause> {
        self.find(span, |fault| *fault == Fault::Freeze(node))
    }

    /// What kept `holder` from renewing a lease, or from learning that it had one. A connection
    /// that is merely cut is no cause: the next one works.
    pub fn of_expiry(&self, holder: Node, taken: Span, last_term: Span) -> Option<Cause> {
        let cannot_renew = |fault: &Fault| match *fault {
            Fault::Kill(node) | Fault::Freeze(node) => node == holder,
            Fault::Silence(node) | Fault::BlackHole(node) => node == holder,
            Fault::RestartMySql { .. } => true,
            _ => false,
        };
        let hides_commit = |fault: &Fault| match *fault {
            Fault::CutAfterCommit(node) | Fault::CutConnections(node) => node == holder,
            _ => false,
        };
        // One that stops while it takes over a row of the holder's keeps that row locked for a lease.
        let holds_locks = |fault: &Fault| {
            matches!(
                fault,
                Fault::Freeze(Node::Worker(_))
                    | Fault::Silence(Node::Worker(_))
                    | Fault::BlackHole(Node::Worker(_))
            )
        };
        self.find(last_term, cannot_renew)
            .or_else(|| self.find(taken, hides_commit))
            .or_else(|| self.stall(last_term))
            .or_else(|| self.find(last_term, holds_locks).map(|_| "another worker stood still"))
    }
}
