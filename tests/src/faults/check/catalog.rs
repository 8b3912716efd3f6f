//! The syncs' writes in the order that the database took them, and the catalog that they left.

use std::collections::{HashMap, HashSet};

use sqlx::MySqlPool;
use uuid::Uuid;

use super::{CATALOG, ONE_SYNC, rows};
use crate::faults::Report;

/// What must not exist, and the query that names each case of it.
const FLAWS: [(&str, &str); 8] = [
    (
        "a duplicate",
        "SELECT CONCAT(source, ' ', type, ' ', external_id) FROM catalog_items
         GROUP BY source, type, external_id HAVING COUNT(*) > 1",
    ),
    (
        "an item without its details, its tags or its title",
        "SELECT i.external_id FROM catalog_items i LEFT JOIN catalog_details d USING (id)
         LEFT JOIN (SELECT id, COUNT(*) AS tags FROM catalog_tags GROUP BY id) t USING (id)
         WHERE NOT (JSON_LENGTH(d.tags) <=> COALESCE(t.tags, 0) AND LOWER(d.title) <=> i.folded_title)",
    ),
    (
        "a movie that differs from its source",
        "SELECT i.external_id FROM catalog_items i JOIN catalog_details d USING (id)
         WHERE i.type = 'movie' AND NOT (d.title = CONCAT('Movie ', i.external_id)
           AND d.description = CONCAT('About ', i.external_id) AND JSON_LENGTH(d.tags) > 0)",
    ),
    (
        "details without an item",
        "SELECT title FROM catalog_details WHERE id NOT IN (SELECT id FROM catalog_items)",
    ),
    (
        "a tag without an item",
        "SELECT tag FROM catalog_tags WHERE id NOT IN (SELECT id FROM catalog_items)",
    ),
    (
        "more items than a title search covers",
        "SELECT CAST(COUNT(*) AS CHAR) FROM catalog_items
         HAVING COUNT(*) > (SELECT COALESCE(SUM(last_id - first_id + 1), 0) FROM catalog_titles)",
    ),
    (
        "a completed run whose counts do not add up",
        "SELECT HEX(id) FROM sync_runs
         WHERE status = 'completed' AND fetched <> created + existing + skipped + filtered + failed",
    ),
    (
        "a number of items that the runs did not create",
        "SELECT CAST(COUNT(*) AS CHAR) FROM catalog_items
         HAVING COUNT(*) <> (SELECT SUM(created) FROM sync_runs)",
    ),
];

pub async fn check(sql: &MySqlPool, report: &mut Report) {
    for (flaw, query) in FLAWS {
        for (case,) in rows::<(String,)>(sql, query).await {
            report.fail(CATALOG, format!("{flaw}: {case}"));
        }
    }
    let figures = "SELECT CONCAT('syncs: ', status), COUNT(*) FROM sync_runs GROUP BY status
                   UNION ALL SELECT 'catalog items', COUNT(*) FROM catalog_items";
    for (name, count) in rows::<(String, i64)>(sql, figures).await {
        report.count(name, count as usize);
    }
    check_turns(sql, report).await;
}

/// A chunk's transaction writes items and then counts them on its run. So each item's write belongs
/// to the next count on its connection, and the writes of one run must follow those of the last.
async fn check_turns(sql: &MySqlPool, report: &mut Report) {
    type Row = (u64, i64, String, Option<Uuid>, Option<String>, Option<i64>);
    let writes = "SELECT seq, connection, who, run, status, items FROM witness.syncs ORDER BY seq";
    let mut uncounted = HashMap::<i64, Vec<u64>>::new();
    let (mut writer, mut last_write, mut earlier_runs) = (None, 0, HashSet::new());

    for (seq, connection, who, run, status, items) in rows::<Row>(sql, writes).await {
        let Some(run) = run else {
            uncounted.entry(connection).or_default().push(seq);
            continue;
        };
        let written = uncounted.remove(&connection).unwrap_or_default();
        report.count("catalog items written by syncs", written.len());
        if status.as_deref() != Some("running") || items != Some(written.len() as i64) {
            let wrote = written.len();
            report.fail(
                ONE_SYNC,
                format!("run {run}, {status:?}, wrote {wrote} and counted {items:?}"),
            );
        }
        let this = Some((run, who));
        let began = written.first().copied().unwrap_or(seq);
        if this != writer && (began < last_write || !earlier_runs.insert(run)) {
            report.fail(ONE_SYNC, format!("{this:?} wrote at the same time as {writer:?}"));
        }
        (writer, last_write) = (this, seq);
    }
    for written in uncounted.values() {
        report.fail(ONE_SYNC, format!("{} items were written by no run", written.len()));
    }
}
