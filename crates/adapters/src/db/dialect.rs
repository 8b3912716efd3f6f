//! Everything that the repositories say differently to MySQL and to SQLite.

use sea_orm::ConnectionTrait;

use super::{
    DbResult, Sql,
    sql::{values, within_a_minute},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    MySql,
    Sqlite,
}

/// How a read locks its rows. SQLite needs none of these: its transactions run one at a time.
#[derive(Debug, Clone, Copy)]
pub enum Lock {
    Update,
    SkipLocked,
    ShareOrSkip,
}

impl Dialect {
    fn pick<T>(self, mysql: T, sqlite: T) -> T {
        match self {
            Self::MySql => mysql,
            Self::Sqlite => sqlite,
        }
    }

    /// The database's clock, in microseconds. Leases are compared with no other.
    pub fn now_us(self) -> &'static str {
        self.pick(
            "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
            "(CAST(unixepoch('subsec') * 1000 + 0.5 AS INTEGER) * 1000)",
        )
    }

    pub fn lock(self, lock: Lock) -> &'static str {
        let clause = match lock {
            Lock::ShareOrSkip => "FOR SHARE SKIP LOCKED",
            Lock::Update => "FOR UPDATE",
            Lock::SkipLocked => "FOR UPDATE SKIP LOCKED",
        };
        self.pick(clause, "")
    }

    /// Names a table whose rows are picked by key. Left to itself, MySQL scans a small table, and
    /// so waits for rows that other transactions hold.
    pub fn by_key(self, table: &str) -> String {
        format!("{table}{}", self.pick(" FORCE INDEX (PRIMARY)", ""))
    }

    /// As [`Self::by_key`], where SQLite too would be tempted by another index.
    pub fn by_id_alone(self, table: &str) -> String {
        self.pick(self.by_key(table), format!("{table} NOT INDEXED"))
    }

    /// DELETE takes no FORCE INDEX, and MySQL 8.4 ignores one in its form for several tables.
    pub fn delete_by_key(self, table: &str) -> String {
        let hint = self.pick(format!("/*+ INDEX({table} PRIMARY) */"), String::new());
        format!("DELETE {hint} FROM {table}")
    }

    /// Deletes `count` consecutive ids. Without the limit, MySQL would also wait for the row after them.
    pub fn delete_range(self, table: &str, first: i64, count: usize) -> String {
        let (delete, last) = (self.delete_by_key(table), first + count as i64 - 1);
        let limit = self.pick(format!("ORDER BY id LIMIT {count}"), String::new());
        format!("{delete} WHERE id BETWEEN {first} AND {last} {limit}")
    }

    /// Pins MySQL to an index, which also spares it sampling the index for each value of a list.
    pub fn by_index(self, index: &str) -> String {
        self.pick(format!("FORCE INDEX ({index})"), String::new())
    }

    /// A join that reads its left side first.
    pub fn then_join(self) -> &'static str {
        self.pick("STRAIGHT_JOIN", "CROSS JOIN")
    }

    /// `(first, second) < (?, ?)`, in the form for which an index is searched and not scanned.
    pub fn pair_below(self, first: &str, second: &str, (a, b): (i64, i64)) -> (String, Vec<i64>) {
        self.pick(
            (format!("({first} < ? OR ({first} = ? AND {second} < ?))"), vec![a, a, b]),
            (format!("({first}, {second}) < (?, ?)"), vec![a, b]),
        )
    }

    /// The right side of `(a, b) IN`, in the form for which an index is searched and not scanned.
    pub fn row_list(self, rows: &str) -> String {
        self.pick(format!("({rows})"), format!("(SELECT * FROM (VALUES {rows}))"))
    }

    /// `which` is a condition with an ORDER BY and a LIMIT.
    pub fn delete_limited(self, table: &str, which: &str) -> String {
        self.pick(
            format!("DELETE FROM {table} WHERE {which}"),
            format!("DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE {which})"),
        )
    }

    /// Adds `length_us` to a destination's timeline and returns the wait until it starts, in one
    /// statement. MySQL has no RETURNING, but hands back what is passed to `LAST_INSERT_ID`.
    pub async fn reserve_turn(
        self,
        connection: &impl ConnectionTrait,
        destination: &str,
        length_us: i64,
    ) -> DbResult<i64> {
        let (now, greatest) = (self.now_us(), self.greatest());
        let wait = format!("{greatest}(next_turn_us - {now}, 0)");
        let update = |wait| {
            format!("UPDATE destinations SET next_turn_us = {now} + {wait} + ? WHERE name = ?")
        };
        match self {
            Self::MySql => {
                let statement = connection.statement(
                    update(format!("LAST_INSERT_ID({wait})")),
                    values![length_us, destination],
                );
                Ok(within_a_minute(connection.execute_raw(statement))
                    .await?
                    .last_insert_id()
                    .cast_signed())
            }
            Self::Sqlite => {
                let sql = format!("{} RETURNING next_turn_us - {now} - ?", update(wait));
                Ok(connection
                    .column(sql, values![length_us, destination, length_us])
                    .await?
                    .pop()
                    .unwrap_or(0))
            }
        }
    }

    pub fn greatest(self) -> &'static str {
        self.pick("GREATEST", "MAX")
    }

    /// Ends an INSERT so that it overwrites `columns` of the row that has its `key`.
    pub fn or_update(self, key: &str, columns: &[&str]) -> String {
        let assignments: Vec<_> =
            columns.iter().map(|name| format!("{name} = excluded.{name}")).collect();
        let clause = self.pick(
            "AS excluded ON DUPLICATE KEY UPDATE".into(),
            format!("ON CONFLICT ({key}) DO UPDATE SET"),
        );
        format!("{clause} {}", assignments.join(", "))
    }

    /// The time that an outbox row's publisher gave, if any. One that cannot be read is 0.
    pub fn occurred_us(self) -> &'static str {
        self.pick(
            "COALESCE(occurred_us, IF(occurred_at IS NULL, NULL, 0))",
            "COALESCE(occurred_us, CAST(unixepoch(occurred_at, 'subsec') * 1000 + 0.5 AS INTEGER) * 1000,
                      IIF(occurred_at IS NULL, NULL, 0))",
        )
    }

    /// A text column as bytes. SQLite lets any program store anything, in any column.
    pub fn bytes(self, column: &str) -> String {
        self.pick(column.into(), format!("CAST({column} AS BLOB)"))
    }

    pub fn table_names(self) -> &'static str {
        self.pick(
            "SELECT CAST(table_name AS CHAR) AS name FROM information_schema.tables WHERE table_schema = DATABASE()",
            "SELECT name FROM sqlite_schema",
        )
    }
}
