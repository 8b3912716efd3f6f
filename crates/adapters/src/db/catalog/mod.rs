//! The catalog's items, and the sync's runs.

mod entries;
mod identity;
mod items;
mod listing;
mod runs;
mod sync;
mod titles;

use serde::{Serialize, de::DeserializeOwned};

use super::{DbError, DbResult, sql::parse};

fn from_json<T: DeserializeOwned>(json: &str) -> DbResult<T> {
    serde_json::from_str(json).map_err(DbError::corrupt)
}

fn json_list(items: impl IntoIterator<Item: Serialize>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    serde_json::to_string(&items).expect("names and text are always JSON")
}
