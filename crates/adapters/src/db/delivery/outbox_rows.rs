//! Reads rows of `outbox_events`. Any program may have written them, so nothing in one is trusted.

use std::collections::HashMap;

use greenroom_domain::{
    delivery::{Claim, NewEvent, OutboxRow, Trace},
    text::{self, MAX_ID},
    time,
};
use sea_orm::{ConnectionTrait, FromQueryResult, QueryResult, Value};

use super::names;
use crate::db::{DbResult, Dialect, Sql, dialect::Lock, transaction::Txn};

/// Longer properties are read in a second step, once it is known how many fit the budget.
const INLINE_BYTES: usize = 1_536;

struct Stored {
    id: i64,
    size: usize,
    row: OutboxRow,
}

/// Locks the oldest rows that no one else holds, within a claim's budgets.
pub async fn claim(txn: &Txn, max_rows: usize) -> DbResult<(Vec<i64>, Vec<OutboxRow>)> {
    let dialect = txn.dialect();
    let tail = format!("ORDER BY id LIMIT {max_rows} {}", dialect.lock(Lock::SkipLocked));
    let mut claimed = read(txn, INLINE_BYTES, &tail, vec![]).await?;

    let mut bytes = 0;
    let within_budget = claimed.iter().take_while(|stored| {
        bytes += stored.size;
        bytes <= Claim::MAX_BYTES
    });
    claimed.truncate(within_budget.count().max(1));

    let mut large: Vec<_> =
        claimed.iter_mut().filter(|stored| stored.size > INLINE_BYTES).collect();
    let mut properties =
        read_properties(txn, large.iter().map(|stored| stored.id.into()).collect()).await?;
    for stored in &mut large {
        stored.row.event.properties = properties.remove(&stored.id);
    }
    Ok(claimed.into_iter().map(|stored| (stored.id, stored.row)).unzip())
}

async fn read_properties(txn: &Txn, ids: Vec<Value>) -> DbResult<HashMap<i64, String>> {
    #[derive(FromQueryResult)]
    struct Row {
        id: i64,
        properties: Vec<u8>,
    }

    let (column, table) =
        (txn.dialect().bytes("properties"), txn.dialect().by_key("outbox_events"));
    let select = format!("SELECT id, {column} AS properties FROM {table} WHERE id IN");
    let rows: Vec<Row> = txn.rows_in(&select, ids, "").await?;
    Ok(rows
        .into_iter()
        .map(|row| (row.id, String::from_utf8_lossy_owned(row.properties)))
        .collect())
}

/// For looking only: properties over the limit are left out.
pub async fn find(
    connection: &impl ConnectionTrait,
    tail: &str,
    values: Vec<Value>,
) -> DbResult<Vec<OutboxRow>> {
    let rows =
        read(connection, greenroom_domain::delivery::properties::MAX_BYTES, tail, values).await?;
    Ok(rows.into_iter().map(|stored| stored.row).collect())
}

async fn read(
    connection: &impl ConnectionTrait,
    inline_bytes: usize,
    tail: &str,
    values: Vec<Value>,
) -> DbResult<Vec<Stored>> {
    let sql = format!("{} {tail}", select(connection.dialect(), inline_bytes));
    connection.raw_rows(sql, values).await?.into_iter().map(|row| decode(&row)).collect()
}

fn select(dialect: Dialect, inline_bytes: usize) -> String {
    let [event_id, kind, user_id, properties, served, request_id, traceparent] =
        ["event_id", "type", "user_id", "properties", "served", "request_id", "traceparent"]
            .map(|name| dialect.bytes(name));
    format!(
        "SELECT id, {event_id}, {kind}, {user_id}, LENGTH({properties}),
                CASE WHEN LENGTH({properties}) <= {inline_bytes} THEN {properties} END,
                CAST({} AS SIGNED), CAST(created_us AS SIGNED), admitted = TRUE, {served}, {request_id}, {traceparent}
         FROM outbox_events",
        dialect.occurred_us()
    )
}

fn decode(row: &QueryResult) -> DbResult<Stored> {
    let number = |index| row.try_get_by_index::<Option<i64>>(index);
    // MySQL's columns are this short. On SQLite, one character more still fails the domain's check.
    let short = |index| {
        DbResult::Ok(lossy(row, index)?.map(|mut name| {
            name.truncate(text::cut(&name, MAX_ID + 1).len());
            name
        }))
    };
    let event = NewEvent {
        id: short(1)?,
        kind: short(2)?.unwrap_or_default(),
        user_id: short(3)?.unwrap_or_default(),
        properties: lossy(row, 5)?,
        occurred_at: number(6)?.map(time::from_micros),
    };
    let outbox_row = OutboxRow {
        event,
        created_at: time::from_micros(number(7)?.unwrap_or_default()),
        admitted: number(8)? == Some(1),
        served: names(&lossy(row, 9)?.unwrap_or_default()),
        trace: Trace::new(lossy(row, 10)?, lossy(row, 11)?),
    };
    Ok(Stored {
        id: row.try_get_by_index(0)?,
        size: number(4)?.unwrap_or_default() as usize,
        row: outbox_row,
    })
}

fn lossy(row: &QueryResult, index: usize) -> DbResult<Option<String>> {
    Ok(row.try_get_by_index::<Option<Vec<u8>>>(index)?.map(String::from_utf8_lossy_owned))
}
