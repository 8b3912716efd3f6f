use async_trait::async_trait;
use sea_orm::{ConnectionTrait, DbBackend, DbErr};
use sea_orm_migration::{MigrationName, MigrationTrait, SchemaManager};

/// A migration that creates one table. On MySQL, which cannot roll DDL back, that is one statement,
/// and it can be run again after a crash.
#[derive(Clone, Copy)]
pub struct CreateTable {
    pub migration: &'static str,
    pub table: &'static str,
    /// In MySQL's words. What SQLite spells otherwise is one of [`SPELLINGS`].
    pub columns: &'static str,
    /// The name and the columns of each index.
    pub indexes: &'static [(&'static str, &'static str)],
}

/// A placeholder, MySQL's spelling and SQLite's.
const SPELLINGS: &[(&str, &str, &str)] = &[
    ("{serial}", "BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT"),
    ("{chosen_id}", "BIGINT NOT NULL PRIMARY KEY", "INTEGER PRIMARY KEY"),
    (
        "{now_us}",
        "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
        "CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS INTEGER) * 1000",
    ),
    (
        "{occurred_at_us}",
        "UNIX_TIMESTAMP(occurred_at) * 1000000",
        // SQLite's defaults cannot read another column. It has no session zone either, so there
        // the text can wait to be converted until it is read.
        "NULL",
    ),
];

impl CreateTable {
    fn statements(&self, backend: DbBackend) -> Vec<String> {
        let name = self.table;
        let on_mysql = backend == DbBackend::MySql;
        let columns =
            SPELLINGS.iter().fold(self.columns.to_owned(), |text, (word, mysql, sqlite)| {
                text.replace(word, if on_mysql { mysql } else { sqlite })
            });
        if on_mysql {
            let indexes: String = self
                .indexes
                .iter()
                .map(|(index, key)| format!(", INDEX {index} ({key})"))
                .collect();
            // This collation compares byte for byte, trailing spaces included.
            return vec![format!(
                "CREATE TABLE IF NOT EXISTS {name} ({columns}{indexes})
                 ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin"
            )];
        }
        let indexes = self
            .indexes
            .iter()
            .map(|(index, key)| format!("CREATE INDEX IF NOT EXISTS {index} ON {name} ({key})"));
        [format!("CREATE TABLE IF NOT EXISTS {name} ({columns})")]
            .into_iter()
            .chain(indexes)
            .collect()
    }
}

impl MigrationName for CreateTable {
    fn name(&self) -> &str {
        self.migration
    }
}

#[async_trait]
impl MigrationTrait for CreateTable {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        for statement in self.statements(manager.get_database_backend()) {
            manager.get_connection().execute_unprepared(&statement).await?;
        }
        Ok(())
    }
}
