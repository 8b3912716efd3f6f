//! What the run did and saw, as it happened. The checker reads it afterwards.

use std::{
    sync::{LazyLock, Mutex},
    time::{Duration, Instant, SystemTime},
};

use super::plan::{Fault, Node};

/// Microseconds since 1970, which is also how the database tells the time.
pub type Micros = i64;

pub const SECOND: Micros = 1_000_000;

pub fn micros(duration: Duration) -> Micros {
    duration.as_micros() as Micros
}

pub fn now() -> Micros {
    micros(SystemTime::UNIX_EPOCH.elapsed().unwrap())
}

pub fn time_of(instant: Instant) -> Micros {
    static ANCHOR: LazyLock<(Instant, Micros)> = LazyLock::new(|| (Instant::now(), now()));
    let (anchor, time) = *ANCHOR;
    time + micros(instant.saturating_duration_since(anchor))
        - micros(anchor.saturating_duration_since(instant))
}

/// The time of day in UTC, as the processes' logs have it.
pub fn clock(time: Micros) -> String {
    chrono::DateTime::from_timestamp_micros(time).unwrap().format("%T%.3f").to_string()
}

#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub from: Micros,
    pub to: Micros,
}

impl Span {
    pub fn since(from: Micros) -> Self {
        Self { from, to: now() }
    }

    pub fn around(time: Micros, margin: Micros) -> Self {
        Self { from: time - margin, to: time + margin }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.from <= other.to && other.from <= self.to
    }

    pub fn contains(self, time: Micros) -> bool {
        (self.from..=self.to).contains(&time)
    }

    pub fn length(self) -> Micros {
        self.to - self.from
    }
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} to {}", clock(self.from), clock(self.to))
    }
}

#[derive(Debug, Clone)]
pub struct Injected {
    pub fault: Fault,
    /// From just before it began until it was undone.
    pub span: Span,
    /// The part of `span` in which the database was surely out of reach.
    pub away: Option<Span>,
}

/// What a client may conclude from the answer to a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Acknowledged,
    /// Also a transaction that the client rolled back.
    Refused,
    /// After a 503, or a connection that broke.
    Unknown,
}

/// Events that were published together, over HTTP or by SQL.
#[derive(Debug, Clone, Copy)]
pub struct Publication {
    pub number: u32,
    pub events: u32,
    pub by_sql: bool,
    pub answer: Answer,
}

#[derive(Debug, Clone)]
pub struct StudioWrite {
    /// The title that it set, which no other write uses, or the id that it deleted.
    pub mark: String,
    pub answer: Answer,
}

#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub node: Node,
    pub span: Span,
    pub status: Option<u16>,
}

#[derive(Default)]
pub struct Journal {
    pub faults: Log<Injected>,
    /// When the machine itself held things up, which is a fault that nobody planned.
    pub stalls: Log<Span>,
    pub publications: Log<Publication>,
    pub studio_writes: Log<StudioWrite>,
    pub calls: Log<Call>,
    /// What was seen to be wrong on the spot: a check's name, and the evidence.
    pub violations: Log<(&'static str, String)>,
    /// Things worth counting for the report, once for each time that they happened.
    pub notes: Log<&'static str>,
}

pub struct Log<T>(Mutex<Vec<T>>);

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Log<T> {
    pub fn add(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}
