//! Finds items by their source, type and external id, deleted or not.
//!
//! Each statement names the whole key. With a part left open MySQL trusts its statistics, which call
//! a table that was just filled nearly empty, and then reads the whole index for each chunk.

use std::collections::HashMap;

use greenroom_domain::{
    catalog::{ItemId, ItemKey, ItemType, Source},
    time::Timestamp,
};
use sea_orm::{FromQueryResult, Value};

use crate::db::{DbResult, Sql, sql::key_list};

type Shelf = (Source, ItemType);

/// The external ids of each source and type.
fn by_shelf(keys: &[&ItemKey]) -> HashMap<Shelf, Vec<Value>> {
    let mut shelves = HashMap::<_, Vec<_>>::new();
    for ItemKey { source, item_type, external_id } in keys {
        shelves.entry((*source, *item_type)).or_default().push(external_id.into());
    }
    shelves
}

/// The table, and a condition that ends in `IN`.
fn on_shelf(db: &impl Sql, (source, item_type): Shelf) -> (String, String) {
    (
        format!("catalog_items {}", db.dialect().by_index("catalog_identity")),
        format!("source = '{source}' AND type = '{item_type}' AND external_id IN"),
    )
}

/// The id of each key that is stored.
pub async fn look_up(db: &impl Sql, keys: &[&ItemKey]) -> DbResult<Vec<Option<ItemId>>> {
    #[derive(FromQueryResult)]
    struct Row {
        id: i64,
        external_id: String,
    }

    let mut found = HashMap::<Shelf, HashMap<_, _>>::new();
    for (shelf, external_ids) in by_shelf(keys) {
        let (table, condition) = on_shelf(db, shelf);
        let select = format!("SELECT id, external_id FROM {table} WHERE {condition}");
        let rows: Vec<Row> = db.rows_in(&select, external_ids, "").await?;
        found.insert(shelf, rows.into_iter().map(|row| (row.external_id, row.id)).collect());
    }
    let id = |key: &&ItemKey| found[&(key.source, key.item_type)].get(&key.external_id).copied();
    Ok(keys.iter().map(id).collect())
}

/// Sets when they were last synced, which locks them, and returns how many are stored.
pub async fn touch(db: &impl Sql, keys: &[&ItemKey], now: Timestamp) -> DbResult<usize> {
    let mut stored = 0;
    for (shelf, external_ids) in by_shelf(keys) {
        let ((table, condition), (list, mut values)) =
            (on_shelf(db, shelf), key_list(external_ids));
        values.insert(0, now.timestamp_micros().into());
        let update = format!("UPDATE {table} SET last_synced_us = ? WHERE {condition} {list}");
        stored += db.run(update, values).await? as usize;
    }
    Ok(stored)
}
