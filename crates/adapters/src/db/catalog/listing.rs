//! A page of the catalog.
//!
//! Both indexes, of items and of tags, are in list order within each source and type. So a page is
//! the best of a few short index ranges, whatever the filters and however far the cursor. A search
//! for a rare title would read them to their ends, so it goes by id.

use std::ops::RangeInclusive;

use greenroom_domain::{
    PageRequest,
    catalog::{Entry, ItemId, ItemQuery, ItemType, Position, Source},
};
use sea_orm::Value;

use super::{
    entries::{COLUMNS, EntryRow},
    titles,
};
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
    let narrowed = match (&query.title_part, &query.external_id) {
        (Some(part), None) if !others_leave_few(db, query, below).await? => {
            titles::narrow(db, part, page.rows_to_read()).await?
        }
        _ => None,
    };
    let scopes = match narrowed {
        Some(ids) if ids.is_empty() => return Ok(Vec::new()),
        Some(ids) => vec![Scope::Ids(ids)],
        None => shelves(query),
    };
    let limit = page.rows_to_read() as i64;
    let (ranges, mut values) = ranges(db.dialect(), query, &scopes, below, limit);
    values.push(limit.into());
    let join = db.dialect().then_join();
    let sql = format!(
        "SELECT {COLUMNS} FROM ({ranges} {ORDER}) AS page
         {join} catalog_items i ON i.id = page.id {join} catalog_details d ON d.id = page.id
         ORDER BY page.rank_us DESC, page.id DESC"
    );
    db.rows(sql, values).await?.into_iter().map(EntryRow::into_entry).collect()
}

/// Whether the filters besides the title leave fewer items than there are blocks of titles, each of
/// which takes about as long to read.
async fn others_leave_few(db: &impl Sql, query: &ItemQuery, below: Position) -> DbResult<bool> {
    if !query.is_partial() {
        return Ok(false);
    }
    let others = ItemQuery { title_part: None, ..query.clone() };
    let blocks = titles::blocks(db).await?;
    let (ranges, values) = ranges(db.dialect(), &others, &shelves(query), below, blocks);
    let left =
        db.column::<i64>(format!("SELECT COUNT(*) FROM ({ranges}) AS ranges"), values).await?;
    Ok(left.first().is_some_and(|left| *left < blocks))
}

fn shelves(query: &ItemQuery) -> Vec<Scope> {
    query.shelves.iter().map(|shelf| Scope::Shelf(*shelf)).collect()
}

/// The first `limit` positions of each scope.
fn ranges(
    dialect: Dialect,
    query: &ItemQuery,
    scopes: &[Scope],
    below: Position,
    limit: i64,
) -> (String, Vec<Value>) {
    let (mut ranges, mut values) = (Vec::new(), Vec::new());
    for (number, scope) in scopes.iter().enumerate() {
        let (select, bound) = range(dialect, query, scope, below);
        ranges.push(format!("SELECT * FROM ({select} {ORDER}) AS range{number}"));
        values.extend(bound.into_iter().chain([limit.into()]));
    }
    (ranges.join(" UNION ALL "), values)
}

/// The part of the catalog that one range covers.
enum Scope {
    Shelf((Source, ItemType)),
    Ids(Vec<RangeInclusive<ItemId>>),
}

/// The positions in `scope` that pass the filters. `lead` is the table that is searched.
fn range(
    dialect: Dialect,
    query: &ItemQuery,
    scope: &Scope,
    below: Position,
) -> (String, Vec<Value>) {
    let (lead, tables) = tables(dialect, query, scope);
    let on_shelf = |(source, item_type): &(Source, ItemType)| {
        format!("{lead}.source = '{source}' AND {lead}.type = '{item_type}'")
    };
    let (within, ids) = match scope {
        Scope::Shelf(shelf) => (on_shelf(shelf), Vec::new()),
        Scope::Ids(ranges) => {
            // Repeating ranges keeps the number of distinct statements small.
            let count = ranges.len().next_power_of_two();
            let ids = ranges.iter().cycle().take(count).flat_map(|ids| [*ids.start(), *ids.end()]);
            let shelves = Vec::from_iter(query.shelves.iter().map(on_shelf)).join(" OR ");
            let ranges = vec!["i.id BETWEEN ? AND ?"; count].join(" OR ");
            (format!("({ranges}) AND ({shelves})"), ids.collect())
        }
    };
    let filters = Conditions::default()
        .and(&format!("{lead}.rank_us >= ?"), Some(*query.ranks.start()))
        .and("i.external_id = ?", query.external_id.as_deref())
        .and("t.tag = ?", query.tag.as_deref())
        .and("INSTR(i.folded_title, ?) > 0", query.title_part.as_deref());
    let (rank, id) = (format!("{lead}.rank_us"), format!("{lead}.id"));
    let (before_cursor, cursor) = dialect.pair_below(&rank, &id, (below.rank, below.id));
    let sql = format!(
        "SELECT {rank} AS rank_us, {id} AS id FROM {tables}
         WHERE {} AND {before_cursor} AND {within}",
        filters.sql()
    );
    let numbers = cursor.into_iter().chain(ids).map(Value::from);
    (sql, filters.values.into_iter().chain(numbers).collect())
}

/// The alias of the table to search, and the tables in the order in which they are read.
fn tables(dialect: Dialect, query: &ItemQuery, scope: &Scope) -> (&'static str, String) {
    let (join, tags) = (dialect.then_join(), dialect.by_key("catalog_tags t"));
    let by_index = |index| format!("catalog_items i {}", dialect.by_index(index));
    let items = match (scope, &query.external_id, &query.tag, &query.title_part) {
        (Scope::Ids(_), ..) => dialect.by_id_alone("catalog_items i"),
        (_, Some(_), ..) => by_index("catalog_identity"),
        (_, None, None, _) => by_index("items_by_rank"),
        (_, None, Some(_), None) => return ("t", tags),
        (_, None, Some(_), Some(_)) => {
            return ("t", format!("{tags} {join} catalog_items i ON i.id = t.id"));
        }
    };
    let same = "(t.source, t.type, t.rank_us, t.id) = (i.source, i.type, i.rank_us, i.id)";
    ("i", if query.tag.is_some() { format!("{items} {join} {tags} ON {same}") } else { items })
}
