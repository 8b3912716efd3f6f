//! `best_effort` and `retry_queue`: sending from the API's memory.

use std::time::Duration;

use greenroom_tests::{Client, Reply};
use reqwest::Method;

use crate::rig::*;

const ONE_AT_A_TIME: &str = "concurrency = 1\ntimeout = '5m'\n";

#[tokio::test]
async fn best_effort_needs_no_worker_and_writes_no_row() {
    let rig = Rig::new().await;
    let api = rig.api(&(rig.to_braze(BEST_EFFORT) + &rig.to_mixpanel(BEST_EFFORT))).await;
    rig.braze.fail(Fault::Hang);
    save(&api, "Light").await;
    eventually("Braze hangs", async || rig.braze.in_flight() == 1).await;
    eventually("Mixpanel does not wait for Braze", async || rig.copies() == [0, 1, 0]).await;
    rig.braze.heal();
    eventually("Braze has it", async || rig.copies() == [1, 1, 0]).await;
    assert!(rig.database.is_drained().await);
}

#[tokio::test]
async fn best_effort_tries_three_times_and_then_warns_once() {
    let rig = Rig::new().await;
    let mut api = rig.api(&rig.to_braze(&format!("{BEST_EFFORT}retry = {{}}"))).await;
    rig.braze.fail(Fault::Status(503));
    let request = api.creator.request(Method::POST, "/v1/programs").header("x-request-id", "r-42");
    let program = Reply::to(request.json(&json!({ "title": "Lost" }))).await.expect(201);

    let warning = api.process.wait_for_log(LOST).await;
    let id = program["id"].as_str().unwrap();
    assert_eq!(
        warning["message"],
        format!("{LOST} target=braze contentType=PROGRAM contentId={id}")
    );
    assert_eq!([&warning["level"], &warning["request_id"]], ["WARN", "r-42"]);
    assert_says(&warning["cause"], "503");
    assert_eq!(api.process.stop().await.stderr.matches(LOST).count(), 1);

    let [first, second, third] = &rig.braze.requests()[..] else { panic!("not three attempts") };
    assert!(second.at - first.at >= Duration::from_millis(500));
    assert!(third.at - second.at >= Duration::from_secs(1));
    assert!(rig.database.is_drained().await);
}

#[tokio::test]
async fn overflow_fails_no_save_and_is_dropped_and_counted_or_else_stored() {
    let rig = Rig::new().await;
    let small = format!("{ONE_AT_A_TIME}queue_size = 2\n");
    let settings = rig.to_braze(&(small.clone() + BEST_EFFORT))
        + &rig.to_mixpanel(&(small + RETRY_QUEUE))
        + "[api]\nops_listen = '127.0.0.1:0'";
    let api = rig.api(&settings).await;
    rig.braze.fail(Fault::Hang);
    rig.mixpanel.fail(Fault::Hang);
    for _ in 0..5 {
        save(&api, "One of five").await;
    }

    assert_eq!(api.process.logged(LOST).len(), 3);
    let ops = Client::new(&api.process.url_of("api.ops_listen"), String::new());
    let dropped = r#"greenroom_events_dropped_total{destination="braze",cause="queue_full"} 3"#;
    assert_says(ops.get("/metrics").await.text, dropped);
    assert_eq!(destination(&api, "mixpanel").await["pending"], 3);

    rig.braze.heal();
    rig.mixpanel.heal();
    api.process.stop().await;
    let _worker = rig.worker(&settings).await;
    rig.drained().await;
    assert_eq!(rig.copies(), [2, 5, 0]);
}

#[tokio::test]
async fn while_paused_best_effort_drops_and_retry_queue_stores() {
    let rig = Rig::new().await;
    let settings = rig.to_braze(BEST_EFFORT) + &rig.to_mixpanel(RETRY_QUEUE);
    let earlier = rig.api(&settings).await;
    for name in ["braze", "mixpanel"] {
        act(&earlier, &format!("destinations/{name}/pause"), json!({})).await;
    }
    let (mut api, _worker) = rig.start(&settings).await;
    save(&api, "Unheard").await;
    assert_says(&api.process.wait_for_log(LOST).await["cause"], "paused");
    rig.until_queued("mixpanel", 1).await;
    assert_eq!(rig.copies(), [0, 0, 0]);

    for name in ["braze", "mixpanel"] {
        act(&api, &format!("destinations/{name}/resume"), json!({})).await;
    }
    rig.drained().await;
    assert_eq!(rig.copies(), [0, 1, 0]);
}

#[tokio::test]
async fn shutdown_sends_what_is_in_memory() {
    let rig = Rig::new().await;
    let lines = format!("{ONE_AT_A_TIME}{BEST_EFFORT}");
    let api = rig.api(&(rig.to_webhook(&lines) + "[api]\nshutdown_grace = '50s'")).await;
    rig.webhook.set_latency(Duration::from_millis(100));
    publish(&api, 0..5).await;
    api.process.stop().await;
    assert_eq!(rig.copies(), [0, 0, 5]);
}

#[tokio::test]
async fn what_is_left_after_the_grace_period_is_logged_or_else_stored() {
    let rig = Rig::new().await;
    let settings = rig.to_braze(&format!("{ONE_AT_A_TIME}{BEST_EFFORT}"))
        + &rig.to_webhook(&format!("{ONE_AT_A_TIME}{RETRY_QUEUE}"))
        + "[api]\nshutdown_grace = '100ms'";
    let api = rig.api(&settings).await;
    rig.braze.fail(Fault::Hang);
    rig.webhook.fail(Fault::Hang);
    publish(&api, 0..4).await;
    eventually("the webhook hangs", async || rig.webhook.in_flight() == 1).await;
    let log = api.process.stop().await.stderr;
    assert_eq!(log.matches(&format!("{LOST} target=braze")).count(), 4, "{log}");
    assert_eq!([rig.queued("braze").await, rig.queued("webhook").await], [0, 4]);

    rig.webhook.heal();
    let _worker = rig.worker(&settings).await;
    rig.drained().await;
    assert_eq!(rig.copies(), [0, 0, 4]);
}

#[tokio::test]
async fn a_refused_event_costs_no_other_event_in_memory() {
    let rig = Rig::new().await;
    let api = rig.api(&(rig.to_braze(RETRY_QUEUE) + &rig.to_mixpanel(BEST_EFFORT))).await;
    rig.braze.block_user("user-of-e-3");
    rig.mixpanel.fail_when("user-of-e-3", Fault::Status(400));
    publish(&api, 0..8).await;
    rig.until_parked(1).await;
    assert_eq!(letters(&api).await, ["braze rejected e-3"]);
    assert_eq!(api.process.stop().await.stderr.matches(LOST).count(), 1);
    assert_eq!(rig.copies(), [7, 7, 0]);
}
