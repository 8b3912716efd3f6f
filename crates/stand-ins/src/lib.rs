//! Local stand-ins for the services that Greenroom depends on.
//!
//! Each one is a strict imitation of its vendor on a loopback port, and shares no wire type with
//! Greenroom's clients. Each dereferences to [`Server`], which can be told to misbehave.

mod destinations;
mod fault;
mod history;
mod server;
mod sources;

pub use destinations::{Braze, Mixpanel, RateLimitHeaders, Received, Webhook};
pub use fault::{Fault, UnknownFault};
pub use history::Keep;
pub use server::{Request, Server};
pub use sources::{SportsData, SportsDb, Tmdb, TmdbData, TmdbKind};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one test's thread must not hide the stand-in's record from the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
