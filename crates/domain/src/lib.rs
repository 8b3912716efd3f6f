//! Greenroom's rules: types, events, use cases and the ports that they need.
//!
//! Nothing here knows SQL, HTTP or a vendor's protocol.

mod actor;
pub mod attention;
pub mod catalog;
pub mod delivery;
mod error;
mod failure;
mod names;
mod outage;
mod pace;
mod page;
mod retry;
pub mod studio;
pub mod text;
pub mod time;

pub use actor::{Actor, Role};
pub use error::{Error, Invalid, Result};
pub use failure::{Failure, FailureKind};
pub use pace::{LocalTimeline, Pacer, Timeline};
pub use page::{Page, PageRequest};
pub use retry::{GaveUp, RetryPolicy};

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
