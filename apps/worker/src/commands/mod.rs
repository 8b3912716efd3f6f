//! The operator's commands. They parse and print; each action is one of the domain's use cases.

pub mod check;
pub mod dead_letters;
pub mod destinations;
mod output;
pub mod sync;
pub mod sync_runs;

pub use self::output::Output;
