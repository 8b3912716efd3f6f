//! What creators make: programs, their episodes, and the episodes' clips.

mod change;
mod content;
mod edit;
mod service;

pub use change::{Change, Decide, Locked, Scope, StudioStore, Write};
pub use content::{Content, Details, Kind};
pub use edit::{Draft, Patch};
pub use service::Studio;
