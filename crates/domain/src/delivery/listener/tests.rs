//! Listeners on a paused clock, with a mock vendor and mock storage.

use std::{assert_matches, sync::Mutex};

use tokio::{task::JoinHandle, time::sleep};

use super::*;
use crate::{
    Error, Failure,
    FailureKind::*,
    delivery::{
        Destination, Event, Subscription,
        fixtures::{Calls, batch, destination, failure, lines, subscription, vendor},
        ports::{MockOutbox, MockQueue},
    },
};

const MINUTE: Duration = Duration::from_secs(60);

struct Rig {
    publisher: Publisher,
    subscription: Subscription,
    calls: Calls,
    stored: Arc<Mutex<Vec<Batch>>>,
    stop: CancellationToken,
    running: JoinHandle<()>,
}

impl Rig {
    /// Storage fails its first two calls.
    async fn start(
        guarantee: Guarantee,
        fails: impl FnMut(&[Arc<Event>]) -> Option<Failure> + Send + 'static,
    ) -> Self {
        let (vendor, calls) = vendor(fails);
        let subscription = Subscription { guarantee, ..subscription("vendor") };
        let (lines, _) =
            lines(Destination { vendor, subscription: subscription.clone(), ..destination() })
                .await;

        let (mut queue, stored) = (MockQueue::new(), Arc::<Mutex<Vec<Batch>>>::default());
        let kept = stored.clone();
        queue.expect_store().times(..=2).returning(|_| Err(Error::Unavailable("away".into())));
        queue.expect_store().returning(move |outcome| {
            kept.lock().unwrap().extend(outcome.waiting);
            Ok(())
        });
        let (listeners, publisher) =
            Listeners::new(&lines, Arc::new(MockOutbox::new()), &(Arc::new(queue) as _));
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let running =
            tokio::spawn(async move { listeners.run(&stopped, Duration::from_secs(10)).await });
        Self { publisher, subscription, calls, stored, stop, running }
    }

    /// Returns how many outbox rows the commit wrote.
    async fn commit(&self, events: usize) -> usize {
        let publication = self.publisher.prepare(batch(events).events);
        let rows = publication.entries(std::slice::from_ref(&self.subscription)).len();
        self.publisher.commit(async move { Ok((rows, publication)) }).await.unwrap()
    }

    fn stored_events(&self) -> usize {
        self.stored.lock().unwrap().iter().map(|batch| batch.events.len()).sum()
    }
}

#[tokio::test(start_paused = true)]
async fn there_are_three_attempts_and_only_retry_queue_stores_what_is_left() {
    for (guarantee, stored) in [(Guarantee::BestEffort, 0), (Guarantee::RetryQueue, 1)] {
        let rig = Rig::start(guarantee, |_| failure(Uncertain)).await;
        assert_eq!(rig.commit(1).await, 0);
        sleep(MINUTE).await;
        let waits: Vec<_> =
            rig.calls.times().windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect();
        assert_matches!(waits[..], [500..=601, 1_000..=1_201]);
        assert_eq!(rig.stored_events(), stored);
        assert!(
            rig.stored
                .lock()
                .unwrap()
                .iter()
                .all(|batch| batch.history.attempts == 3 && batch.history.may_have_applied)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_rollback_reaches_no_listener_and_frees_its_seats() {
    let rig = Rig::start(Guarantee::RetryQueue, |_| None).await;
    let publication = rig.publisher.prepare(batch(100).events);
    let rolled_back = async move {
        drop(publication);
        Err::<((), _), _>(Error::Unavailable("away".into()))
    };
    assert!(rig.publisher.commit(rolled_back).await.is_err());
    assert_eq!(rig.commit(1).await, 0);
    sleep(MINUTE).await;
    assert_eq!(rig.calls.accepted(), ["0"]);
}

#[tokio::test(start_paused = true)]
async fn what_overflows_goes_to_the_outbox_or_under_best_effort_nowhere() {
    for (guarantee, rows) in [(Guarantee::BestEffort, 0), (Guarantee::RetryQueue, 30)] {
        let rig = Rig::start(guarantee, |_| None).await;
        assert_eq!(rig.commit(130).await, rows);
        sleep(MINUTE).await;
        assert_eq!(rig.calls.accepted().len(), 100);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_event_costs_best_effort_no_other() {
    let poisoned = |events: &[Arc<Event>]| {
        failure(Refused).filter(|_| events.iter().any(|event| event.id == "7"))
    };
    let rig = Rig::start(Guarantee::BestEffort, poisoned).await;
    rig.commit(50).await;
    sleep(MINUTE).await;
    assert_eq!(rig.calls.accepted().len(), 49);
}

#[tokio::test(start_paused = true)]
async fn shutdown_interrupts_a_long_wait_and_stores_the_events() {
    let mut rig = Rig::start(Guarantee::RetryQueue, |_| {
        failure(Throttled).map(|failure| failure.with_retry_after(Some(MINUTE)))
    })
    .await;
    // Lets storage get over its two failures.
    rig.commit(1).await;
    sleep(MINUTE * 4).await;

    rig.commit(80).await;
    rig.stop.cancel();
    tokio::time::timeout(Duration::from_secs(11), &mut rig.running).await.unwrap().unwrap();
    assert_eq!(rig.stored_events(), 81);
}
