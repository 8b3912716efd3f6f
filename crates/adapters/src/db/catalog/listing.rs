//! A page of the catalog.
//!
//! Both indexes, of items and of tags, are in list order within each source and type. So a page is
//! the best of a few short index ranges, whatever the filters and however far the cursor.

use greenroom_domain::{
    PageRequest,
    catalog::{Entry, ItemId, ItemQuery, ItemType, Position, Source},
};
use sea_orm::Value;

use super::entries::{COLUMNS, EntryRow};
use crate::db::{DbResult, Dialect, Sql, sql::Conditions};

const ORDER: &str = "ORDER BY rank_us DESC, id DESC LIMIT ?";

pub async fn page(
    db: &impl Sql,
    query: &ItemQuery,
    page: &PageRequest<Position>,
) -> DbResult<Vec<Entry>> {
    if query.shelves.is_empty() {
        return Ok(Vec::new());
    }
    let end = Position { rank: *query.ranks.end(), id: ItemId::MAX };
    let below = page.after.map_or(end, |cursor| cursor.min(end));
    let limit = Value::from(page.rows_to_read() as i64);
    let (mut ranges, mut values) = (Vec::new(), Vec::new());
    for (number, shelf) in query.shelves.iter().enumerate() {
        let (select, bound) = range(db.dialect(), query, *shelf, below);
        ranges.push(format!("SELECT * FROM ({select} {ORDER}) AS range{number}"));
        values.extend(bound.into_iter().chain([limit.clone()]));
    }
    values.push(limit);
    let (ranges, join) = (ranges.join(" UNION ALL "), db.dialect().then_join());
    let sql = format!(
        "SELECT {COLUMNS} FROM ({ranges} {ORDER}) AS page
         {join} catalog_items i ON i.id = page.id {join} catalog_details d ON d.id = page.id
         ORDER BY page.rank_us DESC, page.id DESC"
    );
    db.rows(sql, values).await?.into_iter().map(EntryRow::into_entry).collect()
}

/// The positions of one source and type that pass the filters. `lead` is the table that is searched.
fn range(
    dialect: Dialect,
    query: &ItemQuery,
    (source, item_type): (Source, ItemType),
    below: Position,
) -> (String, Vec<Value>) {
    let join = dialect.then_join();
    let tags = dialect.by_key("catalog_tags t");
    let items = |index| format!("catalog_items i {}", dialect.by_index(index));
    let (lead, tables) = match (&query.external_id, &query.tag, &query.title_part) {
        (None, None, _) => ("i", items("items_by_rank")),
        (None, Some(_), None) => ("t", tags),
        (None, Some(_), Some(_)) => ("t", format!("{tags} {join} catalog_items i ON i.id = t.id")),
        (Some(_), None, _) => ("i", items("catalog_identity")),
        (Some(_), Some(_), _) => {
            let same = "(t.source, t.type, t.rank_us, t.id) = (i.source, i.type, i.rank_us, i.id)";
            ("i", format!("{} {join} {tags} ON {same}", items("catalog_identity")))
        }
    };
    let filters = Conditions::default()
        .and(&format!("{lead}.source = ?"), Some(source.as_str()))
        .and(&format!("{lead}.type = ?"), Some(item_type.as_str()))
        .and(&format!("{lead}.rank_us >= ?"), Some(*query.ranks.start()))
        .and("i.external_id = ?", query.external_id.as_deref())
        .and("t.tag = ?", query.tag.as_deref())
        .and("INSTR(i.folded_title, ?) > 0", query.title_part.as_deref());
    let (rank, id) = (format!("{lead}.rank_us"), format!("{lead}.id"));
    let (before_cursor, cursor) = dialect.pair_below(&rank, &id, (below.rank, below.id));
    let sql = format!(
        "SELECT {rank} AS rank_us, {id} AS id FROM {tables} WHERE {} AND {before_cursor}",
        filters.sql()
    );
    (sql, filters.values.into_iter().chain(cursor.into_iter().map(Value::from)).collect())
}
