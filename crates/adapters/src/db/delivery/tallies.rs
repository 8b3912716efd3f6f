//! The ledger of each destination's figures. Writers only append; upkeep folds what they wrote.

use std::{collections::BTreeMap, time::Duration};

use greenroom_domain::{
    delivery::{Tally, Trend},
    time::{self, Timestamp},
};
use sea_orm::{ConnectionTrait, FromQueryResult};

use super::destination_name;
use crate::db::{
    DbResult, Sql,
    dialect::Lock,
    sql::{row, values},
    transaction::Txn,
};

#[derive(FromQueryResult)]
struct Row {
    id: i64,
    destination: String,
    minute: i64,
    pending: i64,
    delivered: i64,
    failed: i64,
    dead: i64,
    in_doubt: i64,
}

impl From<Row> for Tally {
    fn from(
        Row { destination, minute, pending, delivered, failed, dead, in_doubt, .. }: Row,
    ) -> Self {
        let (destination, at) =
            (destination_name(destination), time::from_micros(minute * 60_000_000));
        Self { destination, at, pending, delivered, failed, dead, in_doubt }
    }
}

fn minute(at: Timestamp) -> i64 {
    at.timestamp() / 60
}

/// Writes one row for each destination and minute.
pub async fn append(txn: &Txn, tallies: Vec<Tally>) -> DbResult<()> {
    let mut sums = BTreeMap::<_, [i64; 5]>::new();
    for Tally { destination, at, pending, delivered, failed, dead, in_doubt } in tallies {
        let sum = sums.entry((destination.unwrap_or_default(), minute(at))).or_default();
        sum.iter_mut()
            .zip([pending, delivered, failed, dead, in_doubt])
            .for_each(|(sum, more)| *sum += more);
    }
    let rows =
        sums.into_iter().filter(|(_, sum)| *sum != [0; 5]).map(|((destination, minute), sum)| {
            row![destination, minute, sum[0], sum[1], sum[2], sum[3], sum[4]]
        });
    txn.insert(
        "tallies (destination, minute, pending, delivered, failed, dead, in_doubt)",
        rows.collect(),
    )
    .await
}

/// Each destination's sums by `step` from `from` on, after one sum of all before. Without `from`,
/// that is all there is.
pub async fn sums(
    connection: &impl ConnectionTrait,
    steps: Option<(Timestamp, Duration)>,
) -> DbResult<Vec<Tally>> {
    let (from, step) =
        steps.map_or((i64::MAX, 1), |(from, step)| (minute(from), step.as_secs() as i64 / 60));
    let sums = ["pending", "delivered", "failed", "dead", "in_doubt"]
        .map(|name| format!("CAST(SUM({name}) AS SIGNED) AS {name}"));
    let sql = format!(
        "SELECT 0 AS id, destination,
                CAST(CASE WHEN minute < ? THEN 0 ELSE minute - (minute - ?) % ? END AS SIGNED) AS minute, {}
         FROM tallies GROUP BY 2, 3 ORDER BY 3",
        sums.join(", ")
    );
    Ok(connection
        .rows::<Row>(sql, values![from, from, step])
        .await?
        .into_iter()
        .map(Tally::from)
        .collect())
}

/// The newest rows hold the minutes that are being written, and the oldest those too old to plot.
const ENDS: [(&str, usize); 2] = [("DESC", 5_000), ("ASC", 500)];

/// Leaves one row for each destination and minute, and one for all minutes too old to plot.
pub async fn fold(txn: &Txn) -> DbResult<()> {
    let oldest_kept = minute(time::now() - Trend::KEPT_FOR);
    let lock = txn.dialect().lock(Lock::SkipLocked);
    let mut rows = BTreeMap::new();
    for (order, limit) in ENDS {
        let end = format!("SELECT * FROM tallies ORDER BY id {order} LIMIT {limit} {lock}");
        rows.extend(txn.rows::<Row>(end, vec![]).await?.into_iter().map(|row| (row.id, row)));
    }
    let mut groups = BTreeMap::<_, Vec<Row>>::new();
    for mut row in rows.into_values() {
        if row.minute < oldest_kept {
            row.minute = 0;
        }
        groups.entry((row.destination.clone(), row.minute)).or_default().push(row);
    }
    let folded: Vec<Row> = groups.into_values().filter(|rows| rows.len() > 1).flatten().collect();
    txn.delete_ids("tallies", &folded.iter().map(|row| row.id).collect::<Vec<_>>()).await?;
    append(txn, folded.into_iter().map(Tally::from).collect()).await
}
