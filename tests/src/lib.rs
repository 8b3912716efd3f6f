//! The harness that the tests, the benchmarks and the fault run share: databases of their own, and
//! the real binaries as processes. It panics on anything unexpected, with what it saw.
#![allow(clippy::unwrap_used)]

#[cfg(unix)]
pub mod faults;

mod client;
mod database;
mod deployment;
mod process;
mod wait;

pub use client::{Client, Reply};
pub use database::TestDatabase;
pub use deployment::{
    Api, Deployment, SECRET, braze_settings, mixpanel_settings, token, webhook_settings,
};
pub use process::{Finished, Process, binary};
pub use wait::{eventually, eventually_within};
