use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{EventFilter, History, RawEvent};
use crate::{Invalid, names::named_enum, text};

named_enum! {
    "state": pub enum DeadState {
        /// The destination refused it, or it is malformed.
        Rejected = "rejected",
        /// It may have arrived, at a destination that must never get it twice.
        InDoubt = "in_doubt",
        /// No destination subscribes to it.
        Unrouted = "unrouted",
    }
}

/// One event at one destination, parked until an operator replays or discards it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DeadLetter {
    #[serde(serialize_with = "as_text")]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub id: i64,
    /// Null for an event that never reached one.
    pub destination: Option<String>,
    pub state: DeadState,
    pub reason: String,
    pub attempts: u32,
    /// Some attempt had an unclear outcome.
    pub may_have_arrived: bool,
    pub request_id: Option<String>,
    pub created_at: DateTime<Utc>,
    pub event: RawEvent,
}

impl DeadLetter {
    /// Whether it stays suspect when it is replayed, so that a destination which must never get it
    /// twice parks it in doubt. Whoever replays one that is in doubt has taken that risk.
    pub fn keeps_its_doubt(&self) -> bool {
        self.may_have_arrived && self.state != DeadState::InDoubt
    }
}

fn as_text<S: serde::Serializer>(id: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewDeadLetter {
    pub state: DeadState,
    pub reason: String,
    pub attempts: u32,
    pub may_have_arrived: bool,
    pub event: RawEvent,
}

impl NewDeadLetter {
    const MAX_REASON: usize = 500;

    /// Of an event that was never sent.
    pub fn new(state: DeadState, reason: &str, event: impl Into<RawEvent>) -> Self {
        Self::after(History::default(), state, reason, event)
    }

    pub(super) fn after(
        history: History,
        state: DeadState,
        reason: &str,
        event: impl Into<RawEvent>,
    ) -> Self {
        Self {
            state,
            reason: text::one_line(reason, Self::MAX_REASON),
            attempts: history.attempts,
            may_have_arrived: history.may_have_applied || state == DeadState::InDoubt,
            event: event.into(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DeadLetterFilter {
    pub event: EventFilter,
    pub state: Option<DeadState>,
    pub reason: Option<String>,
    /// A state to leave out.
    pub except: Option<DeadState>,
}

/// The dead letters that an operator's action is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selection {
    Ids(Vec<i64>),
    Matching(DeadLetterFilter),
}

impl Selection {
    const MAX_IDS: usize = 1_000;

    /// Takes ids or a filter, and not both. Neither is refused too: it would mean everything.
    pub fn parse(ids: Option<&[String]>, filter: DeadLetterFilter) -> Result<Self, Invalid> {
        match (ids, filter == DeadLetterFilter::default()) {
            (None, false) => Ok(Self::Matching(filter)),
            (None, true) => Err(Invalid::new(
                "ids",
                "must be given, or else a filter such as a destination or a state",
            )),
            (Some(_), false) => Err(Invalid::new("ids", "cannot be combined with a filter")),
            (Some(ids), true) if !(1..=Self::MAX_IDS).contains(&ids.len()) => {
                Err(Invalid::new("ids", format!("must have from 1 to {} ids", Self::MAX_IDS)))
            }
            (Some(ids), true) => {
                let ids = ids.iter().map(|id| id.parse()).collect::<Result<_, _>>();
                ids.map(Self::Ids).map_err(|_| Invalid::new("ids", "must be ids of dead letters"))
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReasonGroup {
    pub destination: Option<String>,
    pub state: DeadState,
    pub reason: String,
    pub count: u64,
    pub latest_at: DateTime<Utc>,
}

impl std::fmt::Display for Selection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let filter = match self {
            Self::Ids(ids) => return write!(f, "ids {ids:?}"),
            Self::Matching(filter) => filter,
        };
        let parts = [
            (
                "destination",
                filter
                    .event
                    .destination
                    .as_deref()
                    .map(|name| if name.is_empty() { "(none)" } else { name }),
            ),
            ("event", filter.event.event_id.as_deref()),
            ("user", filter.event.user_id.as_deref()),
            ("state", filter.state.map(DeadState::as_str)),
            ("reason", filter.reason.as_deref()),
        ];
        let given: Vec<_> = parts
            .iter()
            .filter_map(|(name, value)| Some(format!("{name} {}", (*value)?)))
            .collect();
        write!(f, "all with {}", given.join(", "))
    }
}
