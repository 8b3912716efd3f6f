//! Movies, series and sports events: the items, and the sync that brings them in.

mod edit;
mod item;
mod items;
mod names;
mod query;
pub mod sync;

pub use edit::{Correction, NewItem};
pub use item::{Details, Entry, Item, ItemId, ItemKey};
pub use items::{Catalog, ItemStore};
pub use names::{Field, ItemType, Source};
pub use query::{ItemFilter, ItemQuery, Position, fold_case};
