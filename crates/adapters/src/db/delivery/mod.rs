//! Delivery's tables: the outbox, each destination's queue, dead letters and bookkeeping.

mod census;
mod dead_letters;
mod inspector;
mod outbox;
mod outbox_rows;
mod outcomes;
mod payload;
mod queue;
mod registry;
mod tallies;
mod upkeep;

pub(super) use self::{census::Census, outbox::write_publications};
use super::sql::parse;

/// Dead letters and tallies of no destination are stored under the empty name.
fn destination_name(stored: String) -> Option<String> {
    (!stored.is_empty()).then_some(stored)
}

/// Destinations' names, which hold no commas.
fn names(stored: &str) -> Vec<String> {
    stored.split(',').filter(|name| !name.is_empty()).map(String::from).collect()
}
