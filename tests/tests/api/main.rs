//! The HTTP API, through the real binary.
#![cfg(test)]

mod bodies;
mod browsers;
mod key_set;
mod limits;
mod load;
mod metrics;
mod outage;
mod races;
mod renames;
mod studio;
mod support;
mod tls;
mod tokens;
