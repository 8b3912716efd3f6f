//! Which changes the database committed, and whether that agrees with what clients were told.

use std::collections::{HashMap, HashSet};

use sqlx::MySqlPool;
use uuid::Uuid;

use super::{ANSWERS, rows};
use crate::faults::{
    Report,
    events::{Change, Place, digest},
    journal::{Answer, Journal, Publication},
    vendors::Destination,
};

pub struct Expected {
    pub kind_and_user: u64,
    /// By destination.
    pub wanted: [bool; 4],
}

pub type Committed = HashMap<Change, Expected>;

fn expected(kind: &str, user: &str) -> Expected {
    Expected {
        kind_and_user: digest((kind, user)),
        wanted: Destination::ALL.map(|to| to.wants(kind)),
    }
}

pub async fn committed(journal: &Journal, sql: &MySqlPool, report: &mut Report) -> Committed {
    let mut committed = Committed::new();
    publications(journal, sql, &mut committed, report).await;
    contents(journal, sql, &mut committed, report).await;
    committed
}

async fn publications(
    journal: &Journal,
    sql: &MySqlPool,
    committed: &mut Committed,
    report: &mut Report,
) {
    let orders: HashSet<(u32,)> =
        rows(sql, "SELECT publication FROM witness.orders").await.into_iter().collect();
    let remembered =
        "SELECT CAST(SUBSTRING_INDEX(SUBSTRING(event_id, 3), '-', 1) AS SIGNED), COUNT(*)
                      FROM seen_ids WHERE event_id LIKE 'e-%' GROUP BY 1";
    let remembered: HashMap<i64, i64> = rows(sql, remembered).await.into_iter().collect();

    for Publication { number, events, by_sql, answer } in journal.publications.all() {
        let ids = remembered.get(&number.into()).copied().unwrap_or(0);
        let is_stored = if by_sql { orders.contains(&(number,)) } else { ids > 0 };
        if ids != 0 && ids != i64::from(events) {
            report.fail(ANSWERS, format!("publication {number} has {ids} of its {events} ids"));
        }
        let way = if by_sql { "SQL" } else { "HTTP" };
        compare(report, way, &format!("publication {number}"), answer, is_stored);
        if is_stored {
            report.count(format!("events committed: {way}"), events as usize);
            committed
                .extend(Place::all(number, events).map(|place| {
                    (Change::Published(place), expected(place.kind(), &place.user()))
                }));
        }
    }
}

async fn contents(
    journal: &Journal,
    sql: &MySqlPool,
    committed: &mut Committed,
    report: &mut Report,
) {
    let changes: Vec<(Uuid, i64, String, String, Option<String>)> =
        rows(sql, "SELECT id, version, type, user_id, title FROM witness.contents").await;
    report.count("events committed: studio", changes.len());
    let mut marks = HashSet::new();
    for (id, version, kind, user, title) in changes {
        let mark = title.unwrap_or_else(|| id.to_string());
        let known = committed.insert(Change::Content { id, version }, expected(&kind, &user));
        if known.is_some() || !marks.insert(mark.clone()) {
            report.fail(ANSWERS, format!("{mark:?} was committed twice"));
        }
    }
    for write in journal.studio_writes.all() {
        compare(report, "studio", &write.mark, write.answer, marks.contains(&write.mark));
    }
    let orphans = "SELECT child.id FROM contents child LEFT JOIN contents parent
                   ON parent.id = child.parent_id WHERE child.parent_id IS NOT NULL AND parent.id IS NULL";
    for (id,) in rows::<(Uuid,)>(sql, orphans).await {
        report.fail(ANSWERS, format!("{id} outlived its parent"));
    }
}

fn compare(report: &mut Report, way: &str, write: &str, answer: Answer, is_stored: bool) {
    let outcome = match (answer, is_stored) {
        (Answer::Acknowledged, true) => "acknowledged",
        (Answer::Refused, false) => "refused or rolled back",
        (Answer::Unknown, true) => "unknown, and committed",
        (Answer::Unknown, false) => "unknown, and not committed",
        _ => return report.fail(ANSWERS, format!("{write} was {answer:?}; stored: {is_stored}")),
    };
    report.count(format!("writes {outcome}: {way}"), 1);
}
