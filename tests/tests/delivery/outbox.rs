//! The default guarantee: what is committed arrives, whatever happens to vendors and workers.

use chrono::{DateTime, SubsecRound, Utc};
use sea_orm::{ConnectionTrait, TransactionTrait};

use crate::rig::*;

const RECEIPT: &str = "INSERT INTO outbox_events (type, user_id, properties)
    VALUES ('receipt.issued', 'u-17', '{\"amount\": 12000.10}')";

#[tokio::test]
async fn a_commit_reaches_each_vendor_once_under_its_own_names() {
    let rig = Rig::new().await;
    let renamed = "rename = { 'program.created' = 'Program Created' }";
    let (api, _worker) = rig.start(&(rig.to_braze(renamed) + &rig.to_mixpanel(""))).await;
    let program = save(&api, "밤의 라디오 🎙").await;
    rig.drained().await;

    assert_eq!(rig.copies(), [1, 1, 0]);
    let (braze, mixpanel) = (&rig.braze.events()[0], &rig.mixpanel.events()[0]);
    assert_eq!([&braze.name, &mixpanel.name], ["Program Created", "program.created"]);
    assert_eq!((&braze.id, braze.time), (&mixpanel.id, mixpanel.time));
    for event in [braze, mixpanel] {
        assert_eq!(event.user_id, "creator-1");
        assert_eq!(event.property("content_id"), program);
        assert_eq!(event.property("title"), "밤의 라디오 🎙");
    }
}

#[tokio::test]
async fn a_publisher_that_rolls_back_publishes_nothing() {
    let rig = Rig::new().await;
    let _worker = rig.worker(&rig.to_both()).await;
    let transaction = rig.database.sql.begin().await.unwrap();
    transaction.execute_unprepared(RECEIPT).await.unwrap();
    transaction.rollback().await.unwrap();
    assert!(rig.database.is_drained().await);

    rig.insert("('kept', 'a', 'u', NULL)").await;
    rig.drained().await;
    assert_eq!([ids(rig.braze.events()), ids(rig.mixpanel.events())], [["kept"]; 2]);
}

#[tokio::test]
async fn a_hanging_vendor_holds_up_neither_saves_nor_other_vendors() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_both()).await;
    rig.braze.fail(Fault::Hang);
    save(&api, "First").await;
    eventually("Braze hangs", async || rig.braze.in_flight() > 0).await;
    for _ in 0..19 {
        save(&api, "Another").await;
    }
    eventually("only Mixpanel has all", async || rig.copies() == [0, 20, 0]).await;

    rig.braze.heal();
    rig.drained().await;
    assert_eq!(ids(rig.braze.events()), ids(rig.mixpanel.events()));
}

#[tokio::test]
async fn events_outlast_an_absent_worker_and_a_killed_one() {
    let rig = Rig::new().await;
    let api = rig.api(&rig.to_both()).await;
    publish(&api, 0..200).await;
    assert_eq!(destination(&api, "braze").await["pending"], 200);

    rig.braze.fail(Fault::Hang);
    rig.mixpanel.fail(Fault::AcceptThenHang);
    let doomed = rig.worker(&(rig.to_both() + SHORT_LEASE)).await;
    eventually("all hang", async || [rig.braze.in_flight(), rig.mixpanel.in_flight()] == [3, 1])
        .await;
    doomed.kill();
    rig.braze.heal();
    rig.mixpanel.heal();

    let _worker = rig.worker(&rig.to_both()).await;
    rig.drained().await;
    assert_eq!([rig.braze.event_count(), rig.braze.unique_count()], [200, 200]);
    assert!(rig.mixpanel.event_count() >= 400);
    assert_eq!(rig.mixpanel.deduplicated().len(), 200);
    rig.assert_figures(&api, "mixpanel", 0, 0).await;
}

#[tokio::test]
async fn three_workers_share_a_backlog_with_no_loss_and_no_duplicate() {
    let rig = Rig::new().await;
    let settings = rig.to_both() + &rig.to_webhook("concurrency = 2");
    let api = rig.api(&settings).await;
    rig.webhook.set_latency(std::time::Duration::from_millis(10));
    let start = || rig.worker(&settings);
    let workers = <[_; 3]>::from(tokio::join!(start(), start(), start()));

    let mut total = 0;
    eventually("each worker has had a share", async || {
        if rig.queued("webhook").await < 300 {
            publish(&api, total..total + 400).await;
            total += 400;
        }
        workers.iter().all(|worker| !worker.logged("sent").is_empty())
    })
    .await;
    rig.drained().await;
    assert_eq!(rig.copies(), [total; 3]);
    let unique =
        [rig.braze.unique_count(), rig.mixpanel.unique_count(), rig.webhook.unique_count()];
    assert_eq!(unique, [total; 3]);
}

#[tokio::test]
async fn a_backlog_goes_out_in_full_batches() {
    let rig = Rig::new().await;
    let api = rig.api(&rig.to_both()).await;
    for start in [0, 1_000, 2_000] {
        publish(&api, start..start + 1_000).await;
    }
    let _worker = rig.worker(&rig.to_both()).await;
    rig.drained().await;
    assert_eq!(rig.copies(), [3_000, 3_000, 0]);
    assert_eq!([rig.braze.request_count(), rig.mixpanel.request_count()], [40, 2]);
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn an_open_transaction_holds_up_only_its_own_event() {
    let rig = Rig::on(TestDatabase::mysql().await).await;
    let (api, _worker) = rig.start(&rig.to_both()).await;
    let open = rig.database.sql.begin().await.unwrap();
    open.execute_unprepared(RECEIPT).await.unwrap();
    // Each is most of a small table, which tempts MySQL to scan it.
    for numbers in [0..1, 1..4, 4..14, 14..114, 114..1_000] {
        publish(&api, numbers.clone()).await;
        rig.drained().await;
        assert_eq!(rig.copies(), [numbers.end, numbers.end, 0]);
    }

    open.commit().await.unwrap();
    rig.drained().await;
    assert_eq!(rig.copies(), [1_001, 1_001, 0]);
}

#[tokio::test]
async fn a_row_written_in_seoul_arrives_with_the_right_time_and_digits() {
    let rig = Rig::new().await;
    let before = Utc::now().trunc_subsecs(0);
    let session = rig.database.sql.begin().await.unwrap();
    // SQLite has no session zone, so there the offset is part of the value.
    let (zone, offset) = match rig.database.is_mysql() {
        true => ("SET time_zone = '+09:00';", ""),
        false => ("", "+09:00"),
    };
    let dated = format!(
        "INSERT INTO outbox_events (type, user_id, occurred_at)
         VALUES ('dated', 'u-17', '2024-05-04 18:30:00.250{offset}')"
    );
    session.execute_unprepared(&format!("{zone} {RECEIPT}; {dated}")).await.unwrap();
    session.commit().await.unwrap();
    let after = Utc::now();

    let _worker = rig.worker(&rig.to_all()).await;
    rig.drained().await;
    for events in [rig.braze.events(), rig.mixpanel.events(), rig.webhook.events()] {
        let named = |name| events.iter().find(|event| event.name == name).unwrap();
        assert!((before..=after).contains(&named("receipt.issued").time), "{events:?}");
        assert_says(&named("receipt.issued").properties, "12000.10");
        assert_eq!(
            named("dated").time,
            "2024-05-04T09:30:00.250Z".parse::<DateTime<Utc>>().unwrap()
        );
    }
}

#[tokio::test]
async fn malformed_and_huge_rows_become_dead_letters_and_block_nothing() {
    let rig = Rig::new().await;
    let huge = format!(r#"'a', 'u', '{{"text": "{}"}}'"#, "x".repeat(5 << 20));
    let deep = format!(r#"'a', 'u', '{{"a": {}{}}}'"#, "[".repeat(5_000), "]".repeat(5_000));
    let rows = [
        ("cut", "'a', 'u', '{\"a\":'", "valid JSON"),
        ("list", "'a', 'u', '[1]'", "JSON object"),
        ("huge", &huge, "32 KiB"),
        ("deep", &deep, "8 levels"),
        ("typeless", "' ', 'u', '{}'", "type"),
        ("userless", "'a', '', '{}'", "user_id"),
    ];
    for (id, rest, _) in rows {
        rig.insert(&format!("('{id}', {rest}), ('after-{id}', 'a', 'u', NULL)")).await;
    }
    let (api, _worker) = rig.start(&rig.to_both()).await;
    rig.drained().await;

    assert_eq!(rig.copies(), [rows.len(), rows.len(), 0]);
    for (id, _, reason) in rows {
        let found = api.admin.list(&format!("/v1/dead-letters?event_id={id}")).await;
        assert_eq!(found[0]["state"], "rejected");
        assert_says(&found[0]["reason"], reason);
    }
}

#[tokio::test]
async fn a_worker_that_lacks_a_destination_loses_none_of_its_events() {
    let rig = Rig::new().await;
    let api = rig.api(&rig.to_both()).await;
    let _narrow = rig.worker(&rig.to_mixpanel("")).await;
    publish(&api, 0..5).await;
    eventually("Mixpanel has all", async || rig.copies() == [0, 5, 0]).await;
    rig.assert_figures(&api, "braze", 5, 0).await;
    let check = rig.operate(&rig.to_mixpanel(""), &["check"]).await;
    assert_says(check.stdout, "braze is recorded in the database but not in these settings");

    let _complete = rig.worker(&rig.to_both()).await;
    rig.drained().await;
    assert_eq!(rig.copies(), [5, 5, 0]);
}

#[tokio::test]
async fn a_request_that_outlasts_its_lease_is_not_sent_by_another_worker() {
    let rig = Rig::new().await;
    let settings = rig.to_webhook("timeout = '1m'") + "[worker]\nlease = '4s'";
    rig.webhook.set_latency(std::time::Duration::from_secs(5));
    let _workers = tokio::join!(rig.worker(&settings), rig.worker(&settings));
    rig.insert("(NULL, 'a', 'u', NULL)").await;
    rig.drained().await;
    assert_eq!([rig.webhook.request_count(), rig.webhook.event_count()], [1, 1]);
}

/// On SQLite a frozen process can hold the one write lock.
#[tokio::test]
#[ignore = "needs MySQL"]
async fn a_frozen_worker_is_relieved_and_changes_nothing_when_it_wakes() {
    let rig = Rig::on(TestDatabase::mysql().await).await;
    rig.webhook.fail_next(1, Fault::Hang);
    let mut frozen = rig.worker(&(rig.to_webhook("timeout = '1m'") + SHORT_LEASE)).await;
    rig.insert("(NULL, 'a', 'u', NULL)").await;
    eventually("it is sending", async || rig.webhook.in_flight() == 1).await;
    frozen.signal("STOP");
    let (api, _relief) = rig.start(&rig.to_webhook("")).await;
    rig.drained().await;

    rig.webhook.heal();
    frozen.signal("CONT");
    frozen.wait_for_log("a lease was lost").await;
    rig.assert_figures(&api, "webhook", 0, 0).await;
    assert_eq!(rig.copies(), [0, 0, 1]);
}

#[tokio::test]
async fn a_worker_with_a_typo_in_its_events_loses_none_that_a_running_process_wants() {
    let rig = Rig::new().await;
    let to = |events| rig.to_braze("") + &rig.to_webhook(&format!("events = ['{events}']"));
    let api = rig.api(&to("receipt.*")).await;
    publish(&api, 0..5).await;
    let _mistaken = rig.worker(&to("reciept.*")).await;
    rig.drained().await;
    assert_eq!(rig.copies(), [5, 0, 5]);
}
