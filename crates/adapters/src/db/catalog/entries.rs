//! An entry, as rows of four tables. Each function is a fixed number of statements.

use futures::future::BoxFuture;
use greenroom_domain::{
    catalog::{Details, Entry, ItemId, ItemKey, Position, fold_case},
    time,
};
use sea_orm::{FromQueryResult, Value};

use super::{from_json, json_list, parse, titles};
use crate::db::{
    DbError, DbResult, Sql,
    dialect::Lock,
    sql::{placeholders, row},
    transaction::Txn,
};

/// Of `catalog_items i` and `catalog_details d`.
pub const COLUMNS: &str = "i.id, i.source, i.type AS item_type, i.external_id, i.rank_us,
    i.last_synced_us, d.title, d.description, d.stopgap, d.thumbnail_url, d.tags, d.corrected";

const ITEMS: &str =
    "catalog_items (id, source, type, external_id, rank_us, folded_title, last_synced_us)";
const DETAILS: &str =
    "catalog_details (id, title, description, stopgap, thumbnail_url, tags, corrected)";
const TAG_KEY: &str = "(tag, source, type, rank_us, id)";

#[derive(FromQueryResult)]
pub struct EntryRow {
    id: i64,
    source: String,
    item_type: String,
    external_id: String,
    rank_us: i64,
    last_synced_us: Option<i64>,
    title: String,
    description: String,
    stopgap: bool,
    thumbnail_url: Option<String>,
    tags: String,
    corrected: String,
}

impl EntryRow {
    pub fn into_entry(self) -> DbResult<Entry> {
        Ok(Entry {
            id: self.id,
            key: ItemKey {
                source: parse(&self.source)?,
                item_type: parse(&self.item_type)?,
                external_id: self.external_id,
            },
            details: Details {
                title: self.title,
                description: self.description,
                description_is_stopgap: self.stopgap,
                thumbnail_url: self.thumbnail_url,
                tags: from_json(&self.tags)?,
                date: (self.rank_us != Position::UNDATED).then(|| time::from_micros(self.rank_us)),
            },
            corrected: from_json(&self.corrected)?,
            last_synced_at: self.last_synced_us.map(time::from_micros),
        })
    }
}

/// Ids count up from the clock's microsecond, so they are known before the insert and keep the
/// source's order. Should two writers meet, the primary key makes one of them repeat.
pub fn first_free_id() -> ItemId {
    time::now().timestamp_micros()
}

/// The entries that are not deleted.
pub async fn read(db: &impl Sql, ids: &[ItemId], lock: Option<Lock>) -> DbResult<Vec<Entry>> {
    let dialect = db.dialect();
    let (items, join) = (dialect.by_key("catalog_items i"), dialect.then_join());
    let select = format!(
        "SELECT {COLUMNS} FROM {items} {join} catalog_details d ON d.id = i.id WHERE i.id IN"
    );
    let ids = ids.iter().copied().map(Value::from).collect();
    let rows = db.rows_in(&select, ids, lock.map_or("", |lock| dialect.lock(lock))).await?;
    rows.into_iter().map(EntryRow::into_entry).collect()
}

/// The first half of an insert: takes the ids and the keys.
pub async fn claim(txn: &Txn, entries: &[Entry]) -> DbResult<()> {
    write_items(txn, entries, "").await.map_err(DbError::raced)
}

/// The second half, which no other transaction can be in the way of.
pub async fn complete(txn: &Txn, entries: &[Entry]) -> DbResult<()> {
    write_details(txn, entries, "").await?;
    titles::append(txn, &Vec::from_iter(entries)).await
}

/// Overwrites `old`, whose rows the transaction has locked.
pub async fn replace(txn: &Txn, old: &[Entry], new: &[Entry]) -> DbResult<()> {
    delete_tags(txn, old).await?;
    let details = ["title", "description", "stopgap", "thumbnail_url", "tags", "corrected"];
    let overwrite = |columns| txn.dialect().or_update("id", columns);
    write_items(txn, new, &overwrite(&["rank_us", "folded_title"])).await?;
    write_details(txn, new, &overwrite(&details)).await?;
    let retitled = old.iter().zip(new).filter(|(old, new)| old.details.title != new.details.title);
    titles::append(txn, &Vec::from_iter(retitled.map(|(_, new)| new))).await
}

pub async fn delete_tags(txn: &Txn, entries: &[Entry]) -> DbResult<()> {
    let delete = txn.dialect().delete_by_key("catalog_tags");
    let sql = |rows: &str| format!("{delete} WHERE {TAG_KEY} IN {}", txn.dialect().row_list(rows));
    run_on_rows(txn, entries.iter().flat_map(tag_rows), sql).await
}

async fn write_items(txn: &Txn, entries: &[Entry], tail: &str) -> DbResult<()> {
    let sql = |rows: &str| format!("INSERT INTO {ITEMS} VALUES {rows} {tail}");
    run_on_rows(txn, entries.iter().map(item_row), sql).await
}

async fn write_details(txn: &Txn, entries: &[Entry], tail: &str) -> DbResult<()> {
    let sql = |rows: &str| format!("INSERT INTO {DETAILS} VALUES {rows} {tail}");
    run_on_rows(txn, entries.iter().map(details_row), sql).await?;
    let sql = |rows: &str| format!("INSERT INTO catalog_tags {TAG_KEY} VALUES {rows}");
    run_on_rows(txn, entries.iter().flat_map(tag_rows), sql).await
}

/// One statement for all the rows, or none for none. A chunk's limits keep it within the server's.
pub fn run_on_rows<const WIDTH: usize>(
    txn: &Txn,
    rows: impl Iterator<Item = [Value; WIDTH]>,
    sql: impl FnOnce(&str) -> String,
) -> BoxFuture<'_, DbResult<()>> {
    let values: Vec<_> = rows.flatten().collect();
    let sql = sql(&vec![placeholders(WIDTH); values.len() / WIDTH].join(","));
    Box::pin(async move {
        if !values.is_empty() {
            txn.run(sql, values).await?;
        }
        Ok(())
    })
}

fn item_row(entry: &Entry) -> [Value; 7] {
    row![
        entry.id,
        entry.key.source.as_str(),
        entry.key.item_type.as_str(),
        entry.key.external_id.as_str(),
        Position::of(entry).rank,
        fold_case(&entry.details.title),
        entry.last_synced_at.map(|at| at.timestamp_micros()),
    ]
}

fn details_row(Entry { id, details, corrected, .. }: &Entry) -> [Value; 7] {
    row![
        *id,
        details.title.as_str(),
        details.description.as_str(),
        details.description_is_stopgap,
        details.thumbnail_url.clone(),
        json_list(&details.tags),
        json_list(corrected),
    ]
}

fn tag_rows(entry: &Entry) -> impl Iterator<Item = [Value; 5]> {
    let (key, Position { rank, id }) = (&entry.key, Position::of(entry));
    let (source, item_type) = (key.source.as_str(), key.item_type.as_str());
    (entry.details.tags.iter()).map(move |tag| row![tag.as_str(), source, item_type, rank, id])
}
