//! Greenroom's database schema, embedded in the binaries.
//!
//! Every time is a count of microseconds since 1970, UTC, in a column named `…_us`, so that no
//! server's or session's time zone can shift it.

mod catalog;
mod delivery;
mod studio;
mod table;

use sea_orm_migration::{MigrationTrait, MigratorTrait};

pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        [studio::TABLES, delivery::TABLES, catalog::TABLES]
            .concat()
            .into_iter()
            .map(|table| Box::new(table) as _)
            .collect()
    }
}
