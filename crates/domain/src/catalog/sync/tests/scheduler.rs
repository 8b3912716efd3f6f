use uuid::Uuid;

use super::{Step::Valid, *};
use crate::{catalog::Source::Tmdb, time};

type Active = Arc<Mutex<Option<ActiveRun>>>;

fn run_that_is(status: RunStatus, silent_for: Duration) -> Active {
    let run = ActiveRun { id: Uuid::nil(), status, source: None, runner: None, silent_for };
    Arc::new(Mutex::new(Some(run)))
}

/// Lets a worker look at `active` for ten seconds, in which it may ask for the agenda `polls` times.
async fn work(
    mut rig: Rig,
    active: Active,
    polls: Range<usize>,
    adjust: impl Fn(&mut Syncer),
) -> Written {
    let (written, stop) = (rig.written.clone(), rig.stop.clone());
    let seen = written.clone();
    rig.runs.expect_agenda().times(polls).returning(move || {
        let active =
            active.lock().unwrap().clone().filter(|_| seen.lock().unwrap().endings.is_empty());
        Ok(Agenda { now: time::now(), active, last_fired: None, owes_catch_up: false })
    });
    rig.store.expect_purge_runs().once().return_const(Ok(false));
    let mut syncer = rig.syncer([source(Tmdb, [Valid(0..3)])]);
    adjust(&mut syncer);
    tokio::join!(Scheduler::new(syncer).run(&stop), async {
        sleep(Duration::from_secs(10)).await;
        stop.cancel();
    });
    std::mem::take(&mut written.lock().unwrap())
}

#[tokio::test(start_paused = true)]
async fn an_idle_worker_asks_about_once_a_second() {
    work(Rig::default(), Active::default(), 10..12, |_| ()).await;
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_answer_was_lost_is_taken_up_again() {
    let (mut rig, active) = (Rig::default(), run_that_is(RunStatus::Queued, Duration::ZERO));
    let claimed = active.clone();
    rig.store.expect_claim_run().once().returning(move |_, runner| {
        let mut run = claimed.lock().unwrap();
        let run = run.as_mut().unwrap();
        (run.status, run.runner) = (RunStatus::Running, Some(runner));
        away()
    });
    rig.store.expect_claim_run().once().return_const(Ok(true));
    let written = work(rig, active, 1..99, |_| ()).await;
    assert_eq!((written.ending().0, written.items_of(Tmdb)), (RunStatus::Completed, 3));
}

#[tokio::test(start_paused = true)]
async fn a_worker_without_sources_takes_a_run_only_when_no_other_has() {
    let no_sources = |syncer: &mut Syncer| syncer.sources.clear();
    let fresh = run_that_is(RunStatus::Queued, LEASE / 2);
    assert_eq!(work(Rig::default(), fresh, 1..99, no_sources).await.endings, []);

    let mut rig = Rig::default();
    rig.store.expect_claim_run().once().return_const(Ok(true));
    let written = work(rig, run_that_is(RunStatus::Queued, LEASE * 2), 1..99, no_sources).await;
    assert_eq!(
        written.ending(),
        (RunStatus::Failed, "sources must have a table in the settings, such as [sources.tmdb]")
    );
}

#[tokio::test(start_paused = true)]
async fn a_stale_run_is_abandoned_only_when_the_settings_say_so() {
    for (abandon_after, endings) in [(None, 0), (Some(LEASE * 4), 0), (Some(LEASE * 2), 1)] {
        let stale = run_that_is(RunStatus::Running, LEASE * 3);
        let adjust = |syncer: &mut Syncer| syncer.config.abandon_after = abandon_after;
        let written = work(Rig::default(), stale, 1..99, adjust).await;
        let found = written.endings.iter().map(|ending| (ending.status, ending.if_silent_for));
        assert_eq!(Vec::from_iter(found), vec![(RunStatus::Abandoned, abandon_after); endings]);
    }
}
