//! Plain SQL through sea-orm, for statements whose locks and plans matter. Outside text always
//! travels as a bound value.

use std::{
    fmt::{Display, Write},
    str::FromStr,
    time::Duration,
};

use greenroom_domain::{Error, PageRequest};
use sea_orm::{
    ConnectionTrait, DbBackend, DbErr, FromQueryResult, QueryResult, Statement, TryGetable, Value,
};
use uuid::Uuid;

use super::{DbError, DbResult, Dialect};

/// A statement's bound values, from anything that converts to one.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$(sea_orm::Value::from($value)),*] };
}
pub(super) use values;

/// One row of a multi-row insert.
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$(sea_orm::Value::from($value)),*] };
}
pub(super) use row;

pub trait Sql: ConnectionTrait {
    fn dialect(&self) -> Dialect {
        if self.get_database_backend() == DbBackend::MySql {
            Dialect::MySql
        } else {
            Dialect::Sqlite
        }
    }

    fn statement(&self, sql: impl Into<String>, values: Vec<Value>) -> Statement {
        Statement::from_sql_and_values(self.get_database_backend(), sql, values)
    }

    /// Returns how many rows the statement matched.
    async fn run(&self, sql: impl Into<String>, values: Vec<Value>) -> DbResult<u64> {
        Ok(within_a_minute(self.execute_raw(self.statement(sql, values))).await?.rows_affected())
    }

    async fn raw_rows(
        &self,
        sql: impl Into<String>,
        values: Vec<Value>,
    ) -> DbResult<Vec<QueryResult>> {
        within_a_minute(self.query_all_raw(self.statement(sql, values))).await
    }

    async fn rows<Row: FromQueryResult>(
        &self,
        sql: impl Into<String>,
        values: Vec<Value>,
    ) -> DbResult<Vec<Row>> {
        let rows = self.raw_rows(sql, values).await?;
        rows.into_iter().map(|row| Ok(Row::from_query_result(&row, "")?)).collect()
    }

    /// The first column of each row.
    async fn column<T: TryGetable>(
        &self,
        sql: impl Into<String>,
        values: Vec<Value>,
    ) -> DbResult<Vec<T>> {
        let rows = self.raw_rows(sql, values).await?;
        rows.into_iter().map(|row| Ok(row.try_get_by_index(0)?)).collect()
    }

    /// The database's clock, in microseconds.
    async fn clock_us(&self) -> DbResult<i64> {
        let now = self.column(format!("SELECT {}", self.dialect().now_us()), vec![]).await?.pop();
        now.ok_or_else(|| DbError::corrupt("the clock"))
    }

    /// Runs `select`, which ends in `IN`, for any number of keys, with `tail` after the list.
    async fn rows_in<Row: FromQueryResult>(
        &self,
        select: &str,
        keys: Vec<Value>,
        tail: &str,
    ) -> DbResult<Vec<Row>> {
        let mut found = Vec::new();
        for keys in keys.chunks(MAX_ROWS) {
            let (list, keys) = key_list(keys.to_vec());
            found.extend(self.rows(format!("{select} {list} {tail}"), keys).await?);
        }
        Ok(found)
    }

    /// Inserts any number of rows into `target`, a table with its list of columns.
    async fn insert<const WIDTH: usize>(
        &self,
        target: &str,
        rows: Vec<[Value; WIDTH]>,
    ) -> DbResult<()> {
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            let count = statement_rows(rows.as_slice());
            let list = vec![placeholders(WIDTH); count].join(",");
            let values = rows.by_ref().take(count).flatten().collect();
            self.run(format!("INSERT INTO {target} VALUES {list}"), values).await?;
        }
        Ok(())
    }

    /// Runs `statement`, which ends in `IN`, on the rows with these ids. Ids are written into the
    /// text, which spares the server a prepared statement for each length of list.
    async fn run_on_ids(&self, statement: &str, ids: &[impl Id]) -> DbResult<u64> {
        let mut matched = 0;
        for ids in ids.chunks(MAX_IDS) {
            let sql = format!("{statement} {}", literals(ids));
            matched += within_a_minute(self.execute_unprepared(&sql)).await?.rows_affected();
        }
        Ok(matched)
    }

    async fn delete_ids(&self, table: &str, ids: &[impl Id]) -> DbResult<u64> {
        self.run_on_ids(&format!("{} WHERE id IN", self.dialect().delete_by_key(table)), ids).await
    }

    /// As [`Self::delete_ids`], but a run of consecutive ids goes as a range, which is quicker.
    async fn delete_serials(&self, table: &str, mut ids: Vec<i64>) -> DbResult<()> {
        ids.sort_unstable();
        let mut scattered = Vec::new();
        for run in ids.chunk_by(|id, next| id + 1 == *next) {
            if run.len() < SHORTEST_RANGE {
                scattered.extend_from_slice(run);
                continue;
            }
            let sql = self.dialect().delete_range(table, run[0], run.len());
            within_a_minute(self.execute_unprepared(&sql)).await?;
        }
        self.delete_ids(table, &scattered).await.map(drop)
    }
}

impl<Connection: ConnectionTrait> Sql for Connection {}

/// The driver sets no TCP keepalive, so a server that vanished would be waited for without end.
pub async fn within_a_minute<T>(call: impl Future<Output = Result<T, DbErr>>) -> DbResult<T> {
    let silent = |_| Error::Unavailable("a statement got no answer in 60 s".into());
    Ok(tokio::time::timeout(Duration::from_secs(60), call).await.map_err(silent)??)
}

const MAX_ROWS: usize = 512;
const MAX_IDS: usize = 2_000;
/// A shorter one saves less than its own round trip costs.
const SHORTEST_RANGE: usize = 100;
const MAX_STATEMENT_BYTES: usize = 2 << 20;

pub fn placeholders(count: usize) -> String {
    format!("({})", vec!["?"; count].join(","))
}

/// The list that follows `IN`, and its values. Repeating the last key keeps the number of distinct
/// statements small.
pub fn key_list(mut keys: Vec<Value>) -> (String, Vec<Value>) {
    if let Some(last) = keys.last() {
        keys.resize(keys.len().next_power_of_two(), last.clone());
    }
    (placeholders(keys.len()), keys)
}

/// How many of these rows go in the next statement. Each count is a prepared statement of its own,
/// so large ones are powers of two.
fn statement_rows<const WIDTH: usize>(rows: &[[Value; WIDTH]]) -> usize {
    let size = |value: &Value| match value {
        Value::String(Some(text)) => text.len(),
        Value::Bytes(Some(bytes)) => bytes.len(),
        _ => 8,
    };
    let mut bytes = 0;
    let within_budget = |row: &&[Value; WIDTH]| {
        bytes += row.iter().map(size).sum::<usize>();
        bytes <= MAX_STATEMENT_BYTES
    };
    match rows.iter().take(MAX_ROWS).take_while(within_budget).count() {
        few @ ..=16 => few.max(1),
        many => 1 << many.ilog2(),
    }
}

/// A key that is safe to write into a statement's text.
pub trait Id: Sync {
    fn write_literal(&self, sql: &mut String);
}

/// The list that follows `IN`.
pub fn literals(ids: &[impl Id]) -> String {
    let mut sql = String::from("(");
    for id in ids {
        id.write_literal(&mut sql);
        sql.push(',');
    }
    sql.pop();
    sql + ")"
}

impl Id for i64 {
    fn write_literal(&self, sql: &mut String) {
        let _ = write!(sql, "{self}");
    }
}

impl Id for Uuid {
    fn write_literal(&self, sql: &mut String) {
        let _ = write!(sql, "x'{}'", self.simple());
    }
}

/// A WHERE clause built from the filters that were given.
#[derive(Default, Clone)]
pub struct Conditions {
    clauses: Vec<String>,
    pub values: Vec<Value>,
}

impl Conditions {
    /// Adds `clause`, which has one placeholder, if there is a value for it.
    pub fn and(mut self, clause: &str, value: Option<impl Into<Value>>) -> Self {
        if let Some(value) = value {
            self.clauses.push(clause.to_owned());
            self.values.push(value.into());
        }
        self
    }

    /// The clauses, and their values, that read a page by falling `id`.
    pub fn newest_first(self, page: &PageRequest<i64>) -> (String, Vec<Value>) {
        let mut all = self.and("id < ?", page.after);
        all.values.push(page.rows_to_read().cast_signed().into());
        (format!("WHERE {} ORDER BY id DESC LIMIT ?", all.sql()), all.values)
    }

    pub fn sql(&self) -> String {
        if self.clauses.is_empty() { "TRUE".into() } else { self.clauses.join(" AND ") }
    }
}

/// A stored name, as the variant that has it.
pub fn parse<T: FromStr<Err: Display>>(stored: &str) -> DbResult<T> {
    stored.parse().map_err(DbError::corrupt)
}

pub fn micros(duration: Duration) -> i64 {
    // Far below overflow when added to the present.
    duration.as_micros().min(1 << 60) as i64
}

/// A negative span, such as the time until something that is past, is zero.
pub fn duration(micros: i64) -> Duration {
    Duration::from_micros(micros.max(0) as u64)
}
