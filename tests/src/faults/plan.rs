//! Which faults come, in which order. The seed decides all of it.

use std::{fmt, time::Duration};

use fastrand::Rng;
use greenroom_stand_ins::Fault as Misbehaviour;

use super::{events, vendors::Destination};

pub const LEASE: Duration = Duration::from_secs(3);
/// Longer than a lease, so that a request which hangs depends on renewals.
pub const VENDOR_TIMEOUT: Duration = Duration::from_secs(4);
/// From the start of one fault to the start of the next. Most last longer, so they overlap.
pub const GAP: Duration = Duration::from_millis(1_000);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Api(usize),
    Worker(usize),
}

impl Node {
    pub const APIS: usize = 2;
    pub const WORKERS: usize = 3;

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::APIS).map(Self::Api).chain((0..Self::WORKERS).map(Self::Worker))
    }

    pub fn any_api(rng: &mut Rng) -> Self {
        Self::Api(rng.usize(..Self::APIS))
    }

    fn any_worker(rng: &mut Rng) -> Self {
        Self::Worker(rng.usize(..Self::WORKERS))
    }
}

/// Also the name of its MySQL account.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Api(number) => write!(f, "api{number}"),
            Self::Worker(number) => write!(f, "worker{number}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    Kill(Node),
    Freeze(Node),
    RestartMySql {
        signal: &'static str,
    },
    CutConnections(Node),
    CutBeforeCommit(Node),
    /// The server commits, and the client never hears of it.
    CutAfterCommit(Node),
    /// Nothing passes between the node and the database, and then everything does, late.
    Silence(Node),
    /// A silence after which only new connections work. The old ones never answer.
    BlackHole(Node),
    Destination(Destination, Misbehaviour),
    BrazeBlocksUser(String),
    Sources(Misbehaviour),
}

impl Fault {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Kill(_) => "process killed",
            Self::Freeze(_) => "process frozen",
            Self::RestartMySql { signal: "KILL" } => "MySQL killed",
            Self::RestartMySql { .. } => "MySQL restarted",
            Self::CutConnections(_) => "connections cut",
            Self::CutBeforeCommit(_) => "cut before COMMIT",
            Self::CutAfterCommit(_) => "cut after COMMIT",
            Self::Silence(_) => "database silent",
            Self::BlackHole(_) => "connections lost in silence",
            Self::Destination(..) => "destination misbehaves",
            Self::BrazeBlocksUser(_) => "Braze refuses a user",
            Self::Sources(_) => "sources misbehave",
        }
    }
}

/// Deals from shuffled decks, so that the first 32 faults include every kind.
pub fn plan(rng: &mut Rng, count: usize) -> Vec<(Fault, Duration)> {
    (0..).flat_map(|round| deck(rng, round)).take(count).collect()
}

fn deck(rng: &mut Rng, round: usize) -> Vec<(Fault, Duration)> {
    let mut faults = Vec::new();
    for fault in [Fault::Kill, Fault::Freeze, Fault::CutAfterCommit] {
        faults.extend([Node::any_api, Node::any_worker, Node::any_worker].map(|of| fault(of(rng))));
    }
    for fault in [Fault::CutConnections, Fault::CutBeforeCommit, Fault::Silence] {
        faults.extend([Node::any_api, Node::any_worker].map(|of| fault(of(rng))));
    }
    faults.push(Fault::CutAfterCommit(Node::any_api(rng)));
    faults.push(Fault::BlackHole(rng.choice(Node::all().collect::<Vec<_>>()).unwrap()));

    let misbehaviours = [
        Misbehaviour::Hang,
        Misbehaviour::Throttle { seconds: 1 },
        Misbehaviour::RefuseCredentials,
        Misbehaviour::Garbage,
        Misbehaviour::Status(503),
        Misbehaviour::Down,
        Misbehaviour::AcceptThenHang,
    ];
    faults.push(Fault::Sources(rng.choice(&misbehaviours).unwrap().clone()));
    for misbehaviour in misbehaviours {
        faults.push(Fault::Destination(rng.choice(Destination::ALL).unwrap(), misbehaviour));
    }
    faults.extend(Destination::ALL.map(|to| Fault::Destination(to, Misbehaviour::DropReply)));
    faults.push(Fault::BrazeBlocksUser(events::user(rng.u32(..))));
    // A restart stops everything, and would leave the other faults little to disturb.
    if round.is_multiple_of(2) {
        faults.extend(["TERM", "KILL"].map(|signal| Fault::RestartMySql { signal }));
    }

    rng.shuffle(&mut faults);
    faults.iter().map(|fault| (fault.clone(), length(rng, fault))).collect()
}

fn length(rng: &mut Rng, fault: &Fault) -> Duration {
    let lease = LEASE.as_millis() as u64;
    Duration::from_millis(rng.u64(match fault {
        Fault::Freeze(_) => lease + 100..lease + 2_000,
        // Long enough to show an answer that takes more than 5 s.
        Fault::Silence(_) | Fault::BlackHole(_) => 5_500..6_500,
        Fault::Destination(_, Misbehaviour::Hang | Misbehaviour::AcceptThenHang) => 2_000..6_000,
        Fault::CutConnections(_) => 0..1,
        _ => 500..2_500,
    }))
}
