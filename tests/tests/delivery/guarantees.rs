//! What each guarantee does in each event, side by side in one deployment. Every array is in the
//! order of [`KINDS`].

use greenroom_stand_ins::Webhook;
use greenroom_tests::webhook_settings;

use crate::rig::*;

const KINDS: [(&str, &str); 4] =
    [("outbox", ""), ("never", NEVER_TWICE), ("queue", RETRY_QUEUE), ("effort", BEST_EFFORT)];

struct Receivers([Webhook; 4]);

impl Receivers {
    async fn start() -> (Rig, Self, String) {
        let started = futures::future::try_join_all(KINDS.map(|_| Webhook::start(0))).await;
        let receivers = Self(started.unwrap().try_into().unwrap());
        let tables = KINDS.iter().zip(&receivers.0);
        let settings =
            tables.map(|((name, lines), to)| webhook_settings(name, to, &eager(lines))).collect();
        (Rig::new().await, receivers, settings)
    }

    fn each<T>(&self, ask: impl Fn(&Webhook) -> T) -> [T; 4] {
        self.0.each_ref().map(ask)
    }

    /// The copies that each has once nothing is left in memory or in storage.
    async fn in_the_end(&self, rig: &Rig, api: Api) -> [usize; 4] {
        api.process.stop().await;
        rig.drained().await;
        self.each(Webhook::event_count)
    }
}

#[tokio::test]
async fn a_commit_arrives_once() {
    let (rig, receivers, settings) = Receivers::start().await;
    let (api, _worker) = rig.start(&settings).await;
    save(&api, "Saved").await;
    assert_eq!(receivers.in_the_end(&rig, api).await, [1, 1, 1, 1]);
}

#[tokio::test]
async fn a_row_written_by_sql_arrives_once() {
    let (rig, receivers, settings) = Receivers::start().await;
    let (api, _worker) = rig.start(&settings).await;
    rig.insert("(NULL, 'receipt.issued', 'u-17', NULL)").await;
    assert_eq!(receivers.in_the_end(&rig, api).await, [1, 1, 1, 1]);
}

#[tokio::test]
async fn a_rollback_arrives_nowhere() {
    let (rig, receivers, settings) = Receivers::start().await;
    let (api, _worker) = rig.start(&settings).await;
    let refuse = match rig.database.is_mysql() {
        true => "FOR EACH ROW SIGNAL SQLSTATE '45000'",
        false => "BEGIN SELECT RAISE(ABORT, 'refused'); END",
    };
    let trigger = format!("CREATE TRIGGER refuse BEFORE INSERT ON outbox_events {refuse}");
    rig.database.execute(&trigger).await;

    api.creator.post("/v1/programs", json!({ "title": "Undone" })).await.expect(500);
    assert!(api.creator.list("/v1/programs").await.is_empty());
    assert!(rig.database.is_drained().await);
    assert_eq!(receivers.in_the_end(&rig, api).await, [0, 0, 0, 0]);
}

#[tokio::test]
async fn when_attempts_run_out_only_best_effort_gives_up() {
    let (rig, receivers, settings) = Receivers::start().await;
    let (mut api, _worker) = rig.start(&settings).await;
    receivers.each(|receiver| receiver.fail(Fault::Status(429)));
    save(&api, "Stubborn").await;
    api.process.wait_for_log(LOST).await;
    eventually("the others go on past three attempts", async || {
        matches!(receivers.each(|receiver| receiver.request_count()), [(4..), (4..), (4..), 3])
    })
    .await;

    receivers.each(|receiver| receiver.heal());
    assert_eq!(receivers.in_the_end(&rig, api).await, [1, 1, 1, 0]);
    assert_eq!(rig.database.count("dead_letters").await, 0);
}

#[tokio::test]
async fn a_lost_reply_is_sent_again_under_the_same_id_unless_duplicates_are_forbidden() {
    let (rig, receivers, settings) = Receivers::start().await;
    let (api, _worker) = rig.start(&settings).await;
    receivers.each(|receiver| receiver.fail_next(1, Fault::DropReply));
    publish(&api, 0..1).await;
    rig.until_parked(1).await;

    assert_eq!(letters(&api).await, ["never in_doubt e-0"]);
    assert_eq!(receivers.in_the_end(&rig, api).await, [2, 1, 2, 2]);
    assert_eq!(receivers.each(Webhook::unique_count), [1, 1, 1, 1]);
}

#[tokio::test]
async fn an_api_killed_between_commit_and_send_loses_only_what_was_in_memory() {
    let (rig, receivers, settings) = Receivers::start().await;
    let api = rig.api(&settings).await;
    receivers.each(|receiver| receiver.fail(Fault::Hang));
    save(&api, "Last words").await;
    eventually("memory is sending", async || receivers.each(|it| it.in_flight()) == [0, 0, 1, 1])
        .await;
    api.process.kill();

    receivers.each(|receiver| receiver.heal());
    let (api, _worker) = rig.start(&settings).await;
    assert_eq!(receivers.in_the_end(&rig, api).await, [1, 1, 0, 0]);
}

#[tokio::test]
async fn what_a_killed_worker_was_sending_is_sent_again_or_parked_in_doubt() {
    let (rig, receivers, settings) = Receivers::start().await;
    receivers.each(|receiver| receiver.fail(Fault::AcceptThenHang));
    let doomed = rig.worker(&(settings.clone() + SHORT_LEASE)).await;
    rig.insert("('r-1', 'receipt.issued', 'u-17', NULL)").await;
    eventually("all have it", async || receivers.each(Webhook::event_count) == [1; 4]).await;
    doomed.kill();

    receivers.each(|receiver| receiver.heal());
    let (api, _worker) = rig.start(&settings).await;
    rig.drained().await;
    assert_eq!(letters(&api).await, ["never in_doubt r-1"]);
    assert_eq!(receivers.in_the_end(&rig, api).await, [2, 1, 2, 2]);
}

#[tokio::test]
async fn processes_that_disagree_about_guarantees_deliver_each_event_once() {
    let rig = Rig::new().await;
    let settings = |[braze, mixpanel, webhook]: [&str; 3]| {
        rig.to_braze(braze) + &rig.to_mixpanel(mixpanel) + &rig.to_webhook(webhook)
    };
    let first = rig.api(&settings([BEST_EFFORT, RETRY_QUEUE, ""])).await;
    let second = rig.api(&settings([RETRY_QUEUE, RETRY_QUEUE, BEST_EFFORT])).await;
    let _worker = rig.worker(&settings(["", BEST_EFFORT, RETRY_QUEUE])).await;
    let third = rig.api(&rig.to_braze(BEST_EFFORT)).await;
    for (number, api) in [first, second, third].into_iter().enumerate() {
        publish(&api, number..number + 1).await;
        api.process.stop().await;
    }
    rig.drained().await;
    let arrived = [rig.braze.events(), rig.mixpanel.events(), rig.webhook.events()].map(ids);
    assert_eq!(arrived, [["e-0", "e-1", "e-2"]; 3]);
}

#[tokio::test]
async fn changing_a_guarantee_loses_nothing_that_is_stored() {
    let rig = Rig::new().await;
    rig.braze.fail(Fault::Down);
    let (api, worker) = rig.start(&rig.to_braze("")).await;
    publish(&api, 0..3).await;
    rig.until_queued("braze", 3).await;
    worker.stop().await;
    publish(&api, 3..5).await;
    api.process.stop().await;

    rig.braze.heal();
    let _running = rig.start(&rig.to_braze(BEST_EFFORT)).await;
    rig.drained().await;
    assert_eq!(rig.copies(), [5, 0, 0]);
}
