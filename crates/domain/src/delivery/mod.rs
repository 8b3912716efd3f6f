//! How an event gets from a commit to its destinations.
//!
//! ```text
//! commit ─ Publisher ─┬─ outbox row ─ Router ─ batches ─ Courier ─┐
//!                     └─ memory ───── Listener ───────────────────┴─ Line ─ Vendor
//! ```

mod batch;
mod courier;
mod dead_letter;
mod destination;
mod event;
#[cfg(test)]
mod fixtures;
mod health;
mod line;
mod lines;
mod listener;
mod operations;
mod outcome;
pub mod ports;
mod presence;
pub mod properties;
mod publisher;
mod router;
mod routing;
mod seen;
mod status;
mod trend;
mod verdict;

pub use batch::{Batch, BatchLimits, Candidate, Demand, History, Parcel};
pub use courier::Courier;
pub use dead_letter::{
    DeadLetter, DeadLetterFilter, DeadState, NewDeadLetter, ReasonGroup, Selection,
};
pub use destination::{Destination, Duplicates, Guarantee, Patterns, RateLimit, Subscription};
pub use event::{Event, NewEvent, RawEvent, Trace};
pub use health::Health;
pub use line::{Report, Standing};
pub use lines::Lines;
pub use listener::Listeners;
pub use operations::{Affected, Operations, Removal, Whereabouts};
pub use outcome::{Delivery, Outcome, Settlement};
pub use presence::{Presence, Process, ProcessRole};
pub use properties::Properties;
pub use publisher::{Accepted, OutboxEntry, Publication, Publisher, Submission};
pub use router::Router;
pub use routing::{Claim, OutboxRow, Routed};
pub use seen::{Fingerprint, SeenId};
pub use status::{
    Backlog, DestinationRecord, DestinationState, DestinationStatus, EventFilter, Overview, Tally,
    Unrouted, WaitingEvent,
};
pub use trend::{Trend, TrendPoint};
pub use verdict::{Receipt, Verdict};
