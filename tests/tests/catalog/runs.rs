//! The record of runs: one at a time, on schedule, and not kept for ever.

use std::{assert_matches, time::Duration};

use futures::future::join_all;
use greenroom_domain::{
    Error, PageRequest,
    catalog::{
        ItemType, Source,
        sync::{
            Chunk, Ending, FailedRecord, NewRun, RunId, RunStatus, RunStore, SyncStore, Trigger,
        },
    },
    time,
};
use uuid::Uuid;

use crate::rig::{LEASE, Rig, admin, chunk};

fn scheduled(trigger: Trigger, micros: i64) -> NewRun {
    NewRun { scheduled_for: Some(time::from_micros(micros)), ..NewRun::queued(trigger) }
}

async fn end(rig: &Rig, id: RunId, status: RunStatus) {
    assert_eq!(rig.db.end_run(id, &Ending::new(status, None)).await, Ok(true));
}

fn failing(records: usize, reason: &str) -> Chunk {
    let record = |id: usize| FailedRecord {
        source: Source::Tmdb,
        item_type: ItemType::Tv,
        external_id: Some(id.to_string()),
        reason: reason.into(),
    };
    Chunk { failures: (0..records).map(record).collect(), ..chunk([]) }
}

#[tokio::test]
async fn of_many_at_once_one_starts_and_the_others_are_told_which() {
    let (rig, admin) = (Rig::new().await, admin());
    let outcomes = join_all([(); 8].map(|()| rig.runs.request(&admin, None))).await;
    let [winner] = Vec::from_iter(outcomes.iter().flatten())[..] else { panic!("{outcomes:?}") };
    let told =
        Error::Conflict(format!("sync run {} is queued, and only one may be active", winner.id));
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Err(told.clone())).count(), 7);

    let workers = [(); 4].map(|()| Uuid::new_v4());
    let claims = async || join_all(workers.map(|worker| rig.db.claim_run(winner.id, worker))).await;
    let first = claims().await;
    assert_eq!(first.iter().filter(|claim| **claim == Ok(true)).count(), 1);
    assert_eq!(claims().await, first);
}

#[tokio::test]
async fn an_ended_run_keeps_its_ending() {
    let rig = Rig::new().await;
    let id = rig.runs.request(&admin(), None).await.unwrap().id;
    let run = rig.runs.cancel(&admin(), id).await.unwrap();
    assert_eq!(run.error.as_deref(), Some("cancelled by ops"));
    assert_eq!(rig.db.claim_run(id, Uuid::new_v4()).await, Ok(false));
    assert_matches!(rig.runs.abandon(&admin(), id).await, Err(Error::Conflict(_)));
    assert_eq!(rig.run(id).await, run);
}

#[tokio::test]
async fn a_run_that_is_heard_from_is_not_abandoned_for_silence() {
    let rig = Rig::new().await;
    let id = rig.running().await;
    let after =
        |limit| Ending { if_silent_for: Some(limit), ..Ending::new(RunStatus::Abandoned, None) };
    assert_eq!(rig.db.end_run(id, &after(LEASE)).await, Ok(false));
    assert_eq!(rig.db.end_run(id, &after(Duration::ZERO)).await, Ok(true));
}

#[tokio::test]
async fn an_instant_fires_once_and_is_caught_up_once() {
    let rig = Rig::new().await;
    let owed = async || rig.db.agenda().await.unwrap().owes_catch_up;
    for (trigger, status, owed_after) in [
        (Trigger::Schedule, RunStatus::Interrupted, true),
        (Trigger::CatchUp, RunStatus::Interrupted, true),
        (Trigger::CatchUp, RunStatus::Completed, false),
    ] {
        let run = scheduled(trigger, 5);
        assert_eq!((rig.db.open_run(&run).await, owed().await), (Ok(true), false));
        end(&rig, run.id, status).await;
        assert_eq!(owed().await, owed_after);
    }
    for trigger in [Trigger::Schedule, Trigger::CatchUp] {
        assert_eq!(rig.db.open_run(&scheduled(trigger, 5)).await, Ok(false));
    }
    assert_eq!(rig.db.agenda().await.unwrap().last_fired, Some(time::from_micros(5)));
    let since = rig.db.schedule_known_since("0 3 * * * UTC").await.unwrap();
    assert_eq!(rig.db.schedule_known_since("0 3 * * * UTC").await, Ok(since));
}

#[tokio::test]
async fn failed_records_are_grouped_and_paged_by_reason() {
    let rig = Rig::new().await;
    let (admin, run) = (admin(), rig.running().await);
    rig.store(run, failing(2, "rare")).await;
    rig.store(run, failing(3, "usual")).await;
    let reasons = rig.runs.failure_reasons(&admin, run).await.unwrap();
    assert_eq!(
        Vec::from_iter(reasons.iter().map(|it| (&*it.reason, it.records))),
        [("usual", 3), ("rare", 2)]
    );

    let usual = |page| rig.runs.failures(&admin, run, Some("usual".into()), page);
    let first = usual(PageRequest::first(2)).await.unwrap();
    let rest =
        usual(PageRequest::parse(None, first.next_cursor.as_deref()).unwrap()).await.unwrap();
    assert_eq!([first.items, rest.items].concat(), failing(3, "usual").failures);
}

#[tokio::test]
async fn old_runs_are_purged_in_batches_except_the_active_and_the_last_scheduled() {
    let rig = Rig::new().await;
    let big = rig.running().await;
    for _ in 0..7 {
        rig.store(big, failing(100, "any")).await;
    }
    end(&rig, big, RunStatus::Completed).await;
    let nightly = [scheduled(Trigger::Schedule, 1), scheduled(Trigger::Schedule, 2)];
    for run in &nightly {
        rig.db.open_run(run).await.unwrap();
        end(&rig, run.id, RunStatus::Completed).await;
    }
    let active = rig.running().await;

    assert_eq!(rig.db.purge_runs(LEASE).await, Ok(false));
    assert_eq!(rig.db.purge_runs(Duration::ZERO).await, Ok(true));
    assert_eq!(rig.failures(big).await.len(), 200);
    while rig.db.purge_runs(Duration::ZERO).await.unwrap() {}
    let left = rig.runs.list(&admin(), PageRequest::first(9)).await.unwrap().map(|run| run.id);
    assert_eq!(left.items, [active, nightly[1].id]);
    assert_eq!(rig.db.failure_reasons(big).await, Ok(vec![]));
}
