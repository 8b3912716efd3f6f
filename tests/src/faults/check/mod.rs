//! Compares the clients' record, the database and what the stand-ins received. It uses none of
//! Greenroom's code.

mod availability;
mod catalog;
mod causes;
mod changes;
mod delivery;
mod leases;

use sqlx::{FromRow, MySqlPool, mysql::MySqlRow};

pub use self::delivery::Letter;
use self::{causes::Causes, delivery::Deliveries};
use super::{Report, stage::Stage, vendors::Destination};

pub const ANSWERS: &str = "what clients were told agrees with the database";
const ARRIVED: &str = "every committed change reached each destination";
const NOTHING_ELSE: &str = "nothing arrived that was not committed";
const COUNTED_ONCE: &str = "copies of an event are alike, so Mixpanel counts it once";
const NEVER_TWICE: &str = "the `never` destination saw no event twice";
const TRACED: &str = "every repeat, dead letter and expired lease traces to a fault";
const LEASES: &str = "only a lease's holder settles it, and none is taken early";
pub const LEDGER: &str = "the ledger agrees with the tables";
const ONE_SYNC: &str = "no two syncs wrote at once";
const CATALOG: &str = "the catalog has no duplicate and no half-written item";
pub const RECOVERY: &str = "every process recovers without a restart";
const PROMPT: &str = "without the database, the answer is 503 within 5 s";

pub const ALL: [&str; 12] = [
    ANSWERS,
    ARRIVED,
    NOTHING_ELSE,
    COUNTED_ONCE,
    NEVER_TWICE,
    TRACED,
    LEASES,
    LEDGER,
    ONE_SYNC,
    CATALOG,
    RECOVERY,
    PROMPT,
];

pub async fn everything(stage: &Stage, letters: &[Letter], report: &mut Report) {
    let (journal, sql) = (&stage.journal, &stage.sql);
    let causes = Causes { faults: journal.faults.all(), stalls: journal.stalls.all() };
    causes.faults.iter().for_each(|it| report.count(format!("faults: {}", it.fault.kind()), 1));
    report.count("stalls of the machine", causes.stalls.len());
    journal.notes.all().into_iter().for_each(|note| report.count(note, 1));
    journal.violations.all().into_iter().for_each(|(check, evidence)| report.fail(check, evidence));

    let committed = changes::committed(journal, sql, report).await;
    for to in Destination::ALL {
        let leases = leases::check(sql, to, &causes, report).await;
        Deliveries::new(stage, to, &causes, leases).check(&committed, letters, report).await;
    }
    catalog::check(sql, report).await;
    availability::check(&journal.calls.all(), &causes, report);
}

async fn rows<Row>(sql: &MySqlPool, query: &'static str) -> Vec<Row>
where
    Row: for<'r> FromRow<'r, MySqlRow> + Send + Unpin,
{
    sqlx::query_as(query).fetch_all(sql).await.unwrap()
}
