use std::assert_matches;

use tokio::time::Instant;

use super::{Step::*, *};
use crate::{
    Actor, Role,
    catalog::Source::{SportsDb, Tmdb},
    time,
};

const HOUR: Duration = Duration::from_secs(3_600);

#[tokio::test(start_paused = true)]
async fn a_bad_record_costs_only_itself() {
    let written = Rig::default().run([source(Tmdb, [Untitled(0..30), Valid(0..250)])]).await;
    assert_eq!(written.ending(), (RunStatus::Completed, ""));
    let sizes: Vec<_> = written.chunks.iter().map(|chunk| chunk.items.len()).collect();
    assert_eq!(sizes, [100, 100, 50]);
    let failure = &written.chunks[0].failures[29];
    assert_eq!(failure.external_id.as_deref(), Some("29"));
    assert_eq!(failure.reason, "title must not be blank");
}

#[tokio::test(start_paused = true)]
async fn a_source_whose_every_record_fails_fails_the_run_from_twenty_up() {
    let written = Rig::default().run([source(Tmdb, [Untitled(0..19)])]).await;
    assert_eq!(written.ending().0, RunStatus::Completed);
    let written = Rig::default().run([source(Tmdb, [Untitled(0..20)])]).await;
    let error = "tmdb: all 20 records failed: the format has probably changed";
    assert_eq!((written.ending(), written.succeeded()), ((RunStatus::Failed, error), vec![]));
    assert_eq!(written.chunks[0].failures.len(), 20);
}

#[tokio::test(start_paused = true)]
async fn a_failed_request_stops_its_source_and_the_others_finish() {
    let broken = source(Tmdb, [Valid(0..120), Request(FailureKind::Uncertain), Valid(120..140)]);
    let written = Rig::default().run([broken, source(SportsDb, [Wait(HOUR), Valid(0..5)])]).await;
    assert_eq!(written.ending(), (RunStatus::Failed, "tmdb: page 2, after 3 attempts: no luck"));
    assert_eq!((written.items_of(Tmdb), written.items_of(SportsDb)), (120, 5));
    assert_eq!(written.succeeded(), [SportsDb]);
}

#[tokio::test(start_paused = true)]
async fn after_a_failed_chunk_no_later_one_is_stored() {
    let mut rig = Rig::default();
    rig.accept_chunks(2);
    rig.store.expect_store_chunk().once().returning(|_, _, _| away());
    let written = rig.run([source(Tmdb, [Valid(0..900)]), source(SportsDb, [Wait(HOUR)])]).await;
    let error = "tmdb: storing a chunk: the database is unavailable: connection lost";
    assert_eq!((written.ending(), written.chunks.len()), ((RunStatus::Failed, error), 2));
}

#[tokio::test(start_paused = true)]
async fn a_panic_fails_the_run_with_its_cause() {
    let written = Rig::default().run([source(Tmdb, [Valid(0..3), Panic])]).await;
    assert_eq!(written.ending(), (RunStatus::Failed, "tmdb: unexpected panic: a bug"));
    assert_eq!(written.items_of(Tmdb), 3);
}

#[tokio::test(start_paused = true)]
async fn a_source_that_never_ends_is_cut_off() {
    let written = Rig::default().run([source(Tmdb, [Endless])]).await;
    let error = "tmdb: it has not ended after 10000 records (sync.max_records)";
    assert_eq!((written.ending(), written.items_of(Tmdb)), ((RunStatus::Failed, error), 20));
}

#[tokio::test(start_paused = true)]
async fn shutdown_interrupts_at_once_even_in_a_backoff() {
    let (rig, start, delay) = (Rig::default(), Instant::now(), Duration::from_millis(1_500));
    let stop = rig.stop.clone();
    let run = rig.run([source(Tmdb, [Valid(0..7), Request(FailureKind::Uncertain)])]);
    let (written, ()) = tokio::join!(run, async {
        sleep(delay).await;
        stop.cancel();
    });
    assert_eq!((written.ending(), start.elapsed()), ((RunStatus::Interrupted, ""), delay));
    assert_eq!(written.items_of(Tmdb), 7, "a slow source's records do not wait for a full chunk");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_ended_from_outside_stops_and_records_nothing() {
    let mut fenced = Rig::default();
    fenced.store.expect_store_chunk().once().returning(|_, _, _| Ok(None));
    let mut waiting = Rig::default();
    waiting.store.expect_heartbeat().times(2).returning(|_, _| Ok(false));
    for (rig, first) in [(fenced, Valid(0..100)), (waiting, Wait(HOUR))] {
        let written = rig.run([source(Tmdb, [first, Valid(100..900)])]).await;
        assert_eq!((written.chunks, written.endings), (vec![], vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_outlasts_lost_heartbeats_and_its_end_waits_for_the_database() {
    let mut rig = Rig::default();
    rig.store.expect_heartbeat().times(3).returning(|_, _| away());
    rig.runs.expect_end_run().times(100).returning(|_, _| away());
    let written = rig.run([source(Tmdb, [Wait(LEASE), Valid(0..1)])]).await;
    assert_eq!(written.ending().0, RunStatus::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_opening_got_no_answer_is_closed() {
    let mut rig = Rig::default();
    let idle = Agenda { now: time::now(), active: None, last_fired: None, owes_catch_up: false };
    rig.runs.expect_agenda().return_const(Ok(idle));
    rig.runs.expect_open_run().once().returning(|_| away());
    let (written, stop) = (rig.written.clone(), rig.stop.clone());
    let syncer = rig.syncer([source(Tmdb, [Valid(0..1)])]);
    let outcome =
        syncer.sync(&Actor::new("ops", Role::Admin), None, &stop, Default::default()).await;
    assert_matches!(outcome, Err(Error::Unavailable(_)));
    assert_eq!(written.lock().unwrap().ending().0, RunStatus::Failed);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_one_request_is_asked_for_holds_the_others() {
    let (tmdb, start) = (source(Tmdb, []), Instant::now());
    let once = crate::RetryPolicy { attempts: 1, ..crate::RetryPolicy::SYNC };
    let (feed, _pages) = Feed::open(&tmdb, once, CancellationToken::new(), Default::default());
    let throttled = Failure::new(FailureKind::Throttled, "slow down").with_retry_after(Some(LEASE));
    feed.request("one", || async { Err::<(), _>(throttled.clone()) }).await.unwrap_err();
    assert_eq!(feed.request("another", || async { Ok(start.elapsed()) }).await, Ok(LEASE));
}

#[tokio::test(start_paused = true)]
async fn chunks_overlap_and_commit_in_order_and_none_after_one_that_failed() {
    const STEP: Duration = Duration::from_millis(10);
    let (start, commits) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
    let store = |chunk: Chunk, turn: Turn| {
        let commits = commits.clone();
        // As a transaction does, this goes on when its caller has gone.
        let transaction = tokio::spawn(async move {
            let claiming = turn.to_claim().await;
            sleep(STEP).await;
            drop(claiming);
            // The first is the slowest to write.
            sleep(STEP * if start.elapsed() == STEP { 2 } else { 0 }).await;
            if !turn.to_commit().await {
                return Ok(None);
            }
            sleep(STEP * 2).await;
            let first = chunk.items[0].0.external_id.clone();
            commits.lock().unwrap().push((first.clone(), start.elapsed()));
            if first == "200" { away() } else { Ok(Some(chunk.counts(0))) }
        });
        async { transaction.await.unwrap() }
    };
    let (config, stop) = (SyncConfig::new(LEASE), CancellationToken::new());
    let sources = vec![source(Tmdb, [Valid(0..900)])];
    let ending = pipeline::pump(sources, &config, &stop, &Default::default(), 32, store).await;
    assert_eq!(ending.unwrap().status, RunStatus::Failed);
    sleep(HOUR).await;
    let tried = [("0", 5), ("100", 7), ("200", 9)].map(|(id, steps)| (id.into(), STEP * steps));
    assert_eq!(*commits.lock().unwrap(), tried);
}
