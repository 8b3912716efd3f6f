//! The services that the catalog is synced from.

mod artwork;
mod edits;
mod recordings;
mod sportsdb;
mod tmdb;

pub use sportsdb::{SportsData, SportsDb};
pub use tmdb::{Tmdb, TmdbData, TmdbKind};
