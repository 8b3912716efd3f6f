//! A courier on a paused clock, with a mock vendor and a queue in memory.

use std::sync::Mutex;

use super::*;
use crate::{
    Error, Failure,
    FailureKind::{self, *},
    delivery::{
        Batch, BatchLimits, Candidate, DeadState, Destination, Event, Health, Outcome, Standing,
        fixtures::{Calls, batch, destination, failure, lines, vendor},
        ports::MockQueue,
    },
};

const HOUR: Duration = Duration::from_secs(3_600);

#[derive(Default)]
struct Stored {
    due: Vec<(Instant, Uuid, Batch)>,
    dead: Vec<(DeadState, String)>,
    settlements_to_fail: usize,
}

impl Stored {
    fn add(&mut self, outcome: Outcome) {
        self.due.extend(
            outcome
                .waiting
                .into_iter()
                .map(|batch| (Instant::now() + batch.delay, Uuid::new_v4(), batch)),
        );
        self.dead
            .extend(outcome.dead_letters.into_iter().map(|letter| (letter.state, letter.event.id)));
    }

    fn lease(&mut self, demand: &Demand) -> Vec<Parcel> {
        self.due.sort_by_key(|(due, ..)| *due);
        let due = self.due.iter().filter(|(due, ..)| *due <= Instant::now()).take(demand.rows);
        let candidate = |(_, id, batch): &(_, Uuid, Batch)| Candidate {
            id: *id,
            events: batch.events.len(),
            bytes: batch.bytes(),
            history: batch.history,
            lease_expired: false,
        };
        let groups = demand.group(due.map(candidate).collect());
        let mut take = |row: &Candidate| {
            self.due.remove(self.due.iter().position(|(_, id, _)| *id == row.id).unwrap()).2.events
        };
        groups
            .iter()
            .map(|rows| Parcel::new(Uuid::nil(), rows, rows.iter().flat_map(&mut take).collect()))
            .collect()
    }
}

struct Rig {
    stored: Arc<Mutex<Stored>>,
    standing: Arc<Mutex<Standing>>,
    calls: Calls,
    limits: BatchLimits,
    published: usize,
}

impl Rig {
    async fn start(
        mut destination: Destination,
        fails: impl FnMut(&[Arc<Event>]) -> Option<Failure> + Send + 'static,
    ) -> Self {
        fastrand::seed(7);
        let (vendor, calls) = vendor(fails);
        let (stored, limits) = (Arc::<Mutex<Stored>>::default(), destination.subscription.limits);
        destination.vendor = vendor;

        let (mut queue, leased, settled) = (MockQueue::new(), stored.clone(), stored.clone());
        queue.expect_lease().returning(move |demand| Ok(leased.lock().unwrap().lease(&demand)));
        queue.expect_renew().returning(|_, _, _| Ok(()));
        queue.expect_settle().returning(move |settlements| {
            let mut stored = settled.lock().unwrap();
            if let Some(left) = stored.settlements_to_fail.checked_sub(1) {
                stored.settlements_to_fail = left;
                return Err(Error::Unavailable("away".into()));
            }
            settlements.iter().for_each(|settlement| stored.add(settlement.outcome.clone()));
            Ok(vec![true; settlements.len()])
        });

        let (lines, standing) = lines(destination).await;
        tokio::spawn(async move {
            Courier::run_all(
                &lines,
                Arc::new(queue),
                Duration::from_secs(30),
                &CancellationToken::new(),
            )
            .await
        });
        Self { stored, standing, calls, limits, published: 0 }
    }

    /// Their ids go on counting from the last.
    async fn publish_and_wait(&mut self, events: usize, wait: Duration) {
        let events = batch(self.published + events).events.split_off(self.published);
        self.published += events.len();
        self.stored.lock().unwrap().add(Outcome::waiting("vendor", self.limits.pack(events)));
        sleep(wait).await;
    }

    fn dead(&self) -> Vec<(DeadState, String)> {
        self.stored.lock().unwrap().dead.clone()
    }

    fn health(&self) -> Health {
        self.standing.lock().unwrap().health
    }
}

fn one_at_a_time() -> Destination {
    let mut destination = destination();
    destination.subscription.limits.events = 1;
    destination
}

fn poisoned(id: &'static str, kind: FailureKind) -> impl FnMut(&[Arc<Event>]) -> Option<Failure> {
    move |events| failure(kind).filter(|_| events.iter().any(|event| event.id == id))
}

#[tokio::test(start_paused = true)]
async fn a_poison_event_is_split_out_of_its_batch_with_no_other_traffic() {
    for (kind, events) in
        [(Refused, 75), (Uncertain, 75), (TooLarge, 75), (Refused, 2), (Uncertain, 2)]
    {
        let mut rig = Rig::start(destination(), poisoned("1", kind)).await;
        rig.publish_and_wait(events, HOUR).await;
        assert_eq!(rig.dead(), [(DeadState::Rejected, "1".into())], "{kind:?} in {events}");
        assert_eq!((rig.calls.accepted().len(), rig.health()), (events - 1, Health::Healthy));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lone_event_is_parked_only_once_others_have_passed() {
    let mut rig = Rig::start(one_at_a_time(), poisoned("0", Declined)).await;
    rig.publish_and_wait(1, HOUR / 6).await;
    assert_eq!((rig.dead(), rig.health()), (vec![], Health::Blocked));

    rig.publish_and_wait(20, Duration::from_secs(1)).await;
    assert_eq!(rig.calls.accepted().len(), 20, "the bad event must not hold up new ones");
    sleep(HOUR / 6).await;
    assert_eq!(rig.dead(), [], "ten minutes may be a hiccup");
    sleep(HOUR / 4).await;
    assert_eq!(rig.dead(), [(DeadState::Rejected, "0".into())]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_probed_parks_nothing_and_ends_by_itself() {
    let blocked = [Misconfigured, Refused, Garbled, Declined];
    for kind in blocked.into_iter().chain([Unreachable, Throttled, Uncertain]) {
        let outage = Instant::now() + Duration::from_secs(5)..Instant::now() + HOUR / 4;
        let mut rig = Rig::start(destination(), move |_| {
            failure(kind).filter(|_| outage.contains(&Instant::now()))
        })
        .await;
        rig.publish_and_wait(2_000, Duration::from_secs(10)).await;
        let before = rig.calls.times().len();

        rig.publish_and_wait(2_000, HOUR / 5).await;
        assert!(
            rig.calls.times().len() - before < 40,
            "{kind:?}: {} requests",
            rig.calls.times().len() - before
        );
        assert_eq!(
            rig.health(),
            if blocked.contains(&kind) { Health::Blocked } else { Health::Retrying }
        );

        sleep(HOUR / 10).await;
        assert_eq!(
            (rig.dead(), rig.calls.accepted().len(), rig.health()),
            (vec![], 4_000, Health::Healthy),
            "{kind:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_vendor_that_fails_half_at_random_makes_no_dead_letter() {
    for seed in 0..8 {
        for (destination, kind) in [
            (one_at_a_time(), Uncertain),
            (one_at_a_time(), Declined),
            (destination(), Refused),
            (destination(), Uncertain),
        ] {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut rig =
                Rig::start(destination, move |_| failure(kind).filter(|_| random.bool())).await;
            rig.publish_and_wait(300, Duration::ZERO).await;
            let deadline = Instant::now() + HOUR / 4;
            while rig.calls.accepted().len() < 300 && Instant::now() < deadline {
                sleep(Duration::from_secs(5)).await;
            }
            assert_eq!(
                (rig.dead(), rig.calls.accepted().len()),
                (vec![], 300),
                "seed {seed}, {kind:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_sooner_than_the_vendor_asked() {
    let mut throttle = failure(Throttled).map(|failure| failure.with_retry_after(Some(HOUR / 6)));
    let mut rig = Rig::start(destination(), move |_| throttle.take()).await;
    rig.publish_and_wait(1, Duration::from_secs(1)).await;
    rig.publish_and_wait(100, HOUR / 5).await;
    let times = rig.calls.times();
    assert!(times[1] - times[0] >= HOUR / 6);
    assert_eq!(rig.calls.accepted().len(), 101);
}

#[tokio::test(start_paused = true)]
async fn three_doubts_in_a_row_pause_a_never_destination() {
    let never = Destination { duplicates: Duplicates::Never, concurrency: 1, ..one_at_a_time() };
    let mut rig = Rig::start(never, |_| failure(Uncertain)).await;
    rig.publish_and_wait(50, HOUR / 6).await;
    assert_eq!(rig.dead(), ["0", "1", "2"].map(|id| (DeadState::InDoubt, id.into())));
    assert!(rig.standing.lock().unwrap().paused);
    assert_eq!((rig.calls.times().len(), rig.stored.lock().unwrap().due.len()), (3, 47));
}

#[tokio::test(start_paused = true)]
async fn a_settlement_that_fails_is_repeated_and_its_request_is_not() {
    let mut rig = Rig::start(one_at_a_time(), |_| None).await;
    rig.stored.lock().unwrap().settlements_to_fail = 20;
    rig.publish_and_wait(200, Duration::from_secs(20)).await;
    assert_eq!((rig.calls.times().len(), rig.calls.accepted().len()), (200, 200));
    assert_eq!(rig.stored.lock().unwrap().settlements_to_fail, 0);
}

#[tokio::test(start_paused = true)]
async fn rows_of_light_traffic_go_out_in_full_batches() {
    let rig = Rig::start(destination(), |_| None).await;
    let singles = BatchLimits { events: 1, bytes: 0 }.pack(batch(3_000).events);
    rig.stored.lock().unwrap().add(Outcome::waiting("vendor", singles));
    sleep(Duration::from_secs(5)).await;
    assert_eq!(rig.calls.accepted().len(), 3_000);
    assert!(rig.calls.times().len() <= 45, "{} requests", rig.calls.times().len());
}

#[tokio::test(start_paused = true)]
async fn a_parcel_whose_lease_ran_out_is_not_sent() {
    let (lines, _) = lines(destination()).await;
    let parcel = Parcel {
        token: Uuid::nil(),
        rows: vec![Uuid::nil()],
        batch: batch(2),
        lease_expired: false,
    };
    let lease = Lease::until(Instant::now() + Duration::from_secs(30));
    let errand = Errand::prepare(parcel.clone(), lease.clone(), &destination()).ok().unwrap();
    sleep(Duration::from_secs(31)).await;
    lease.extend(Instant::now() + HOUR);
    // This destination's mock panics if it is called.
    assert_eq!(
        errand.run(&lines.all[0], &CancellationToken::new()).await.outcome.waiting,
        [parcel.batch]
    );
}
