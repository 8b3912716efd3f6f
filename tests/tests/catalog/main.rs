//! The catalog and its sync, on SQLite, or on MySQL where `TEST_DATABASE_URL` is set.
#![allow(clippy::unwrap_used)]

mod binaries;
mod items;
mod rig;
mod runs;
mod settings;
mod sportsdb;
mod storing;
mod tmdb;
