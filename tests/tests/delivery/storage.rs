//! The storage ports, on whichever database the suite runs on.

use std::{sync::Arc, task::Poll, time::Duration};

use futures::future::join_all;
use greenroom_adapters::db::Database;
use greenroom_domain::{
    Actor, PageRequest, Role,
    delivery::{
        Batch, BatchLimits, DeadLetterFilter, DeadState, Demand, Event, EventFilter, History,
        NewDeadLetter, NewEvent, Outcome, Parcel, Publisher, Settlement, Trace,
        ports::{DeadLetters, Inspector, Outbox, Queue, Upkeep},
    },
};
use sea_orm::{ConnectionTrait, TransactionTrait};

use crate::{
    clients::events,
    rig::{TestDatabase, assert_says, eventually, sorted},
};

const TO: &str = "vendor";
const HOUR: Duration = Duration::from_secs(3_600);

fn batch(size: usize) -> Batch {
    Batch { events: events(size), ..Batch::default() }
}

async fn holding(batches: Vec<Batch>) -> (TestDatabase, Database) {
    let database = TestDatabase::new().await;
    let store = database.store();
    store.store(Outcome::waiting(TO, batches)).await.unwrap();
    (database, store)
}

/// Leases up to `requests` requests of ten events.
async fn lease(store: &Database, requests: usize, lease: Duration) -> Vec<Parcel> {
    let (destination, limits) = (TO.into(), BatchLimits { events: 10, bytes: 1 << 20 });
    let (bytes, rows) = (1 << 20, requests * 10);
    let demand = Demand { destination, limits, requests, bytes, rows, newest_first: false, lease };
    store.lease(demand).await.unwrap()
}

/// Settles each as delivered, and says whether that applied.
async fn deliver(store: &Database, parcels: &[Parcel]) -> Vec<bool> {
    let settlement = |Parcel { token, rows, batch, .. }| {
        let outcome = Outcome { delivered: batch.events.len(), ..Outcome::at(TO) };
        Settlement { token, rows, outcome }
    };
    store.settle(parcels.iter().cloned().map(settlement).collect()).await.unwrap()
}

/// Pending, delivered and dead.
async fn totals(store: &Database) -> [i64; 3] {
    let totals = store.backlog().await.unwrap().totals;
    [totals[0].pending, totals[0].delivered, totals[0].dead]
}

async fn submit(store: &Database, ids: &[&str]) -> usize {
    let (kind, user_id) = (String::from("a"), String::from("u"));
    let event = NewEvent { kind, user_id, ..NewEvent::default() };
    let events =
        ids.iter().map(|id| NewEvent { id: Some((*id).into()), ..event.clone() }).collect();
    let (publisher, actor) =
        (Publisher::new(Arc::new(store.clone())), Actor::new("p", Role::Publisher));
    publisher.submit(&actor, events, &Trace::default()).await.unwrap().repeated
}

#[tokio::test]
async fn a_leased_row_and_one_that_is_not_due_go_to_no_one() {
    let (_database, store) = holding(vec![batch(10), Batch { delay: HOUR, ..batch(1) }]).await;
    let held = lease(&store, 5, HOUR).await;
    assert_eq!((held.len(), &held[0].batch.events), (1, &events(10)));
    assert_eq!(lease(&store, 5, HOUR).await, []);
    assert_eq!(deliver(&store, &held).await, [true]);
    assert_eq!(deliver(&store, &held).await, [false]);
    assert_eq!(totals(&store).await, [1, 10, 0]);
}

#[tokio::test]
async fn a_stale_token_settles_and_renews_nothing() {
    let (_database, store) = holding(vec![batch(10)]).await;
    let stale = lease(&store, 1, Duration::ZERO).await.remove(0);
    let second = lease(&store, 1, Duration::ZERO).await.remove(0);
    assert!(second.lease_expired && second.batch.history.may_have_applied);

    store.renew(vec![stale.token], stale.rows.clone(), HOUR).await.unwrap();
    let current = lease(&store, 1, HOUR).await.remove(0);
    assert_eq!(current.batch.history.attempts, 2, "each lease that ran out counts");
    assert_eq!(deliver(&store, &[stale, second, current]).await, [false, false, true]);
    assert_eq!(totals(&store).await, [0, 10, 0]);
}

#[tokio::test]
async fn a_renewed_lease_is_kept() {
    let (_database, store) = holding(vec![batch(10)]).await;
    let held = lease(&store, 1, Duration::ZERO).await;
    store.renew(vec![held[0].token], held[0].rows.clone(), HOUR).await.unwrap();
    assert_eq!(lease(&store, 1, HOUR).await, []);
    assert_eq!(deliver(&store, &held).await, [true]);
}

#[tokio::test]
async fn small_rows_are_merged_unless_they_were_split_or_may_have_arrived() {
    let with = |history| Batch { history, ..batch(1) };
    let split = with(History { was_split: true, ..History::default() });
    let doubtful = with(History { may_have_applied: true, ..History::default() });
    let (_database, store) =
        holding(vec![batch(3), split, batch(3), doubtful, batch(3), batch(3)]).await;
    let parcels = lease(&store, 9, HOUR).await;
    assert_eq!(sorted(parcels.iter().map(|parcel| parcel.batch.events.len())), [1, 1, 3, 9]);
}

#[tokio::test]
async fn a_merged_parcel_that_lost_one_row_settles_none() {
    let (database, store) = holding(vec![batch(3), batch(3)]).await;
    let merged = lease(&store, 1, Duration::ZERO).await;
    assert_eq!((merged[0].rows.len(), lease(&store, 1, HOUR).await[0].rows.len()), (2, 1));
    assert_eq!(deliver(&store, &merged).await, [false]);
    assert_eq!(database.count("outbox_payloads").await, 2);
}

#[tokio::test]
async fn rivals_never_lease_the_same_row_even_on_a_pool_of_one() {
    for max_connections in [1, 8] {
        let (database, _) = holding(vec![batch(10); 24]).await;
        let mut config = database.config();
        config.max_connections = max_connections;
        let store = &Database::open(&config);
        let rival = async |id: &str| {
            submit(store, &[id]).await;
            store.route(100).await.unwrap();
            while let held @ [first, ..] = &lease(store, 2, HOUR).await[..] {
                store.renew(vec![first.token], first.rows.clone(), HOUR).await.unwrap();
                assert!(!deliver(store, held).await.contains(&false));
            }
            store.fold_tallies().await.unwrap();
        };
        join_all(["a", "b", "c"].map(rival)).await;
        assert!(database.is_drained().await);
        assert_eq!(
            database.number("SELECT CAST(SUM(delivered) AS SIGNED) FROM tallies").await,
            240
        );
    }
}

#[tokio::test]
async fn keys_compare_byte_for_byte() {
    let (_database, store) = holding(vec![]).await;
    let keys = ["a", "A", "á", "a "];
    for key in keys {
        assert_eq!(submit(&store, &[key]).await, 0, "{key:?}");
        let event = Event { id: key.into(), user_id: key.into(), ..Event::clone(&events(1)[0]) };
        let dead_letters = vec![NewDeadLetter::new(DeadState::Rejected, "no", &event)];
        store.store(Outcome { dead_letters, ..Outcome::at(TO) }).await.unwrap();
    }
    assert_eq!(submit(&store, &keys).await, 4);
    for key in keys.map(|key| Some(key.to_owned())) {
        let by_id = EventFilter { event_id: key.clone(), ..EventFilter::default() };
        assert_eq!(store.waiting(&by_id, 9).await.unwrap().len(), 1, "{key:?}");
        for event in [by_id, EventFilter { user_id: key.clone(), ..EventFilter::default() }] {
            let filter = DeadLetterFilter { event, ..DeadLetterFilter::default() };
            let found = DeadLetters::list(&store, &filter, &PageRequest::first(9)).await.unwrap();
            assert_eq!(found.items.len(), 1, "{key:?}");
        }
    }
}

#[tokio::test]
async fn a_damaged_payload_is_parked_with_its_bytes_and_jams_nothing() {
    let (database, store) = holding(vec![batch(2)]).await;
    database.execute("UPDATE outbox_payloads SET events = x'72756262697368ff'").await;
    store.store(Outcome::waiting(TO, vec![batch(3)])).await.unwrap();
    assert_eq!(lease(&store, 1, HOUR).await[0].batch.events, events(3));

    let parked = DeadLetters::list(&store, &Default::default(), &PageRequest::first(9)).await;
    assert_says(&parked.unwrap().items[0].event.properties, "cnViYmlzaP8=");
    assert_eq!(totals(&store).await, [3, 0, 1]);
}

#[tokio::test]
async fn folding_tallies_keeps_their_sums() {
    let (database, store) = holding(vec![batch(10); 6]).await;
    for _ in 0..4 {
        deliver(&store, &lease(&store, 1, HOUR).await).await;
    }
    // The first three come from different days long past, and the last two from one recent minute.
    database.execute("UPDATE tallies SET minute = minute - id * 10000 WHERE id <= 3").await;
    let minute = chrono::Utc::now().timestamp() / 60;
    database.execute(&format!("UPDATE tallies SET minute = {minute} WHERE id > 3")).await;
    store.fold_tallies().await.unwrap();
    assert_eq!(database.count("tallies").await, 2);
    assert_eq!(totals(&store).await, [20, 40, 0]);
}

#[tokio::test]
async fn a_purge_goes_in_small_batches() {
    let (database, store) = holding(vec![]).await;
    let ids: Vec<_> = (0..700).map(|number| number.to_string()).collect();
    submit(&store, &Vec::from_iter(ids.iter().map(String::as_str))).await;
    database.execute("UPDATE seen_ids SET expires_us = 1").await;
    for expected in [(true, 200), (false, 0)] {
        assert_eq!((store.purge().await.unwrap(), database.count("seen_ids").await), expected);
    }
    assert_eq!(database.count("outbox_events").await, 700);
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn a_transaction_that_loses_a_deadlock_is_repeated() {
    let database = TestDatabase::mysql().await;
    let store = database.store();
    let see = |id: &str| format!("INSERT INTO seen_ids VALUES ('{id}', x'00', 0)");
    // InnoDB rolls back the lighter transaction, so the rival is made heavy.
    let rival = database.sql.begin().await.unwrap();
    for id in (0..20).map(|number| format!("z{number}")).chain(["b".into()]) {
        rival.execute_unprepared(&see(&id)).await.unwrap();
    }
    let close_the_circle = async {
        let waiting = "performance_schema.data_locks
                       WHERE object_schema = DATABASE() AND lock_status = 'WAITING'";
        eventually("ours has a and waits for b", async || database.count(waiting).await > 0).await;
        rival.execute_unprepared(&see("a")).await.unwrap();
        rival.rollback().await.unwrap();
    };
    assert_eq!(tokio::join!(submit(&store, &["a", "b"]), close_the_circle).0, 0);
    assert_eq!(database.count("outbox_events").await, 2);
}

/// Inserts so many rows, with `n` counting from 1. Neither database has another way in common.
async fn insert_rows(database: &TestDatabase, into: &str, select: &str, rows: usize) {
    let numbers = format!(
        "WITH RECURSIVE r (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM r WHERE i < 199)
         SELECT a.i * 200 + b.i + 1 AS n FROM r a, r b ORDER BY 1 LIMIT {rows}"
    );
    database.execute(&format!("INSERT INTO {into} SELECT {select} FROM ({numbers}) AS t")).await;
}

#[tokio::test]
async fn a_large_count_of_unrouted_events_follows_both_inserts_and_routing() {
    let database = TestDatabase::new().await;
    let store = database.store();
    let unrouted = async || -> u64 {
        store.backlog().await.unwrap().unrouted.iter().map(|rows| rows.count).sum()
    };
    let into = "outbox_events (type, user_id)";
    insert_rows(&database, into, "'a', n", 12_000).await;
    assert_eq!((unrouted().await, unrouted().await), (12_000, 12_000));
    insert_rows(&database, into, "'b', n", 7).await;
    assert_eq!((unrouted().await, unrouted().await), (12_007, 12_007));
    store.route(100).await.unwrap();
    assert_eq!(unrouted().await, 11_907);
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn routing_neither_waits_for_nor_deletes_the_rows_that_another_holds() {
    let database = TestDatabase::mysql().await;
    insert_rows(&database, "outbox_events (type, user_id)", "'a', n", 500).await;
    let rival = database.sql.begin().await.unwrap();
    for id in [1, 200, 210, 500] {
        let hold = format!("SELECT * FROM outbox_events WHERE id = {id} FOR UPDATE");
        rival.execute_unprepared(&hold).await.unwrap();
    }
    assert_eq!(database.store().route(1_000).await.unwrap().rows, 496);
    assert_eq!(database.count("outbox_events").await, 4);
}

#[tokio::test]
async fn old_tallies_are_folded_however_many_newer_ones_there_are() {
    let database = TestDatabase::new().await;
    let into = "tallies (destination, minute, pending, delivered, failed, dead, in_doubt)";
    insert_rows(&database, into, "'old', n, 0, 1, 0, 0, 0", 300).await;
    let recent = format!("n, {}, 0, 1, 0, 0, 0", chrono::Utc::now().timestamp() / 60);
    insert_rows(&database, into, &recent, 21_000).await;
    database.store().fold_tallies().await.unwrap();
    assert_eq!(database.count("tallies WHERE destination = 'old' AND delivered = 300").await, 1);
    assert_eq!(database.count("tallies").await, 21_001);
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn a_call_that_is_given_up_at_any_point_leaves_its_connection_in_step() {
    let database = TestDatabase::mysql().await;
    let mut config = database.config();
    config.max_connections = 1;
    let store = Database::open(&config);
    let write = async || store.store(Outcome::waiting(TO, vec![batch(1)])).await.unwrap();
    for polls in (1..6).cycle().take(20) {
        give_up_after(polls, store.ping()).await;
        write().await;
        give_up_after(polls, store.backlog()).await;
        write().await;
    }
    assert_eq!(totals(&store).await, [40, 0, 0]);
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn a_transaction_that_was_given_up_is_not_repeated_when_its_connection_breaks() {
    let database = TestDatabase::mysql().await;
    let store = database.store();
    store.store(Outcome::waiting(TO, vec![batch(1)])).await.unwrap();
    let Parcel { token, rows, .. } = lease(&store, 1, HOUR).await.remove(0);
    let input: Arc<[_]> = [Settlement { token, rows, outcome: Outcome::at(TO) }].into();
    let obstacle = database.sql.begin().await.unwrap();
    obstacle.execute_unprepared("SELECT * FROM outbox_batches FOR UPDATE").await.unwrap();

    let waiting =
        "information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT id, lease%'";
    tokio::select! {
        _ = store.settle(input.clone()) => panic!("the row is locked"),
        () = eventually("it waits", async || database.count(waiting).await == 1) => {}
    }
    let abandoned = database.number(&format!("SELECT CAST(id AS SIGNED) FROM {waiting}")).await;
    database.execute(&format!("KILL {abandoned}")).await;
    eventually("its task ends", async || {
        let others = format!("{waiting} AND id <> {abandoned}");
        assert_eq!(database.count(&others).await, 0, "it was repeated");
        Arc::strong_count(&input) == 1
    })
    .await;
}

async fn give_up_after(polls: usize, call: impl Future) {
    let (mut call, mut polled) = (std::pin::pin!(call), 0);
    std::future::poll_fn(|task| {
        polled += 1;
        let is_done = call.as_mut().poll(task).is_ready() || polled == polls;
        if is_done { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
