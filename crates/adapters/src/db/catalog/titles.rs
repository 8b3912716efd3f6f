//! Narrows a title search. Reading titles a hundred to a row is many times quicker than one to a
//! row, and costs a sync one row a chunk, where an index of words would cost it several an item.

use std::ops::RangeInclusive;

use greenroom_domain::catalog::{Entry, ItemId, fold_case};
use sea_orm::FromQueryResult;

use super::entries::run_on_rows;
use crate::db::{
    DbResult, Sql,
    sql::{row, values},
    transaction::Txn,
};

const MAX_BLOCKS: usize = 512;
/// An estimate that reads one row.
const BLOCKS: &str = "SELECT COALESCE(MAX(id), 0) FROM catalog_titles";

/// Makes these entries' titles findable, in a block for each run of consecutive ids.
pub async fn append(txn: &Txn, entries: &[&Entry]) -> DbResult<()> {
    let blocks = entries.chunk_by(|entry, next| entry.id + 1 == next.id).map(|run| {
        let titles: Vec<_> = run.iter().map(|entry| fold_case(&entry.details.title)).collect();
        row![run[0].id, run[run.len() - 1].id, titles.join("\n").into_bytes()]
    });
    let target = "catalog_titles (first_id, last_id, titles)";
    run_on_rows(txn, blocks, |rows| format!("INSERT INTO {target} VALUES {rows}")).await
}

pub async fn blocks(db: &impl Sql) -> DbResult<i64> {
    Ok(db.column(BLOCKS, Vec::new()).await?.pop().unwrap_or_default())
}

/// The ids outside which no title has `part`. `None` if so many have it that reading the catalog in
/// order comes to `wanted` of them sooner.
pub async fn narrow(
    db: &impl Sql,
    part: &str,
    wanted: u64,
) -> DbResult<Option<Vec<RangeInclusive<ItemId>>>> {
    #[derive(FromQueryResult)]
    struct Block {
        first_id: i64,
        last_id: i64,
        blocks: i64,
    }

    let sql = format!(
        "SELECT first_id, last_id, ({BLOCKS}) AS blocks
         FROM catalog_titles WHERE INSTR(titles, ?) > 0 LIMIT {}",
        MAX_BLOCKS + 1
    );
    let found: Vec<Block> = db.rows(sql, values![part.as_bytes()]).await?;
    // In order, a page takes about `wanted / found` of the catalog; by id, `found / blocks` of it.
    let blocks = found.first().map_or(0, |block| block.blocks.cast_unsigned());
    let is_rare = found.len() <= MAX_BLOCKS.min((wanted * blocks).isqrt() as usize);
    Ok(is_rare.then(|| found.iter().map(|block| block.first_id..=block.last_id).collect()))
}
