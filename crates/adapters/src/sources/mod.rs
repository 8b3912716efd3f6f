//! The clients of the services that the catalog is synced from.

mod reply;
mod sportsdb;
mod tmdb;

pub use sportsdb::{SportsDb, SportsDbConfig};
pub use tmdb::{Credential, List, Tmdb, TmdbConfig};
