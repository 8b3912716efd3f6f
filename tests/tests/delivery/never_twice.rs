//! `duplicates = "never"`: what may have arrived waits for an operator.

use crate::rig::*;

#[tokio::test]
async fn what_is_known_not_to_have_arrived_is_retried() {
    let rig = Rig::new().await;
    let settings = rig.to_braze(NEVER_TWICE) + &rig.to_webhook(NEVER_TWICE);
    for vendor in [&*rig.braze, &*rig.webhook] {
        vendor.fail(Fault::Down);
    }
    let (api, _worker) = rig.start(&settings).await;
    publish(&api, 0..1).await;
    for vendor in [&*rig.braze, &*rig.webhook] {
        assert_says(until_state(&api, vendor.name(), "retrying").await, "no connection");
        // Opens the port with a fault in place, so that no request passes before its turn.
        vendor.fail(Fault::Status(429));
        eventually("it is throttled", async || vendor.request_count() > 0).await;
        vendor.fail(Fault::RefuseCredentials);
        until_state(&api, vendor.name(), "blocked").await;
        vendor.heal();
    }
    rig.drained().await;
    assert_eq!((rig.copies(), letters(&api).await), ([1, 0, 1], vec![]));
}

#[tokio::test]
async fn three_doubts_in_a_row_pause_and_a_replay_must_name_them() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_webhook(&format!("{NEVER_TWICE}concurrency = 1"))).await;
    rig.webhook.fail(Fault::Status(500));
    publish(&api, 0..10).await;
    assert_says(&until_state(&api, "webhook", "paused").await["pause_reason"], "in doubt");
    rig.until_parked(3).await;
    rig.assert_figures(&api, "webhook", 7, 3).await;
    assert_eq!(rig.webhook.request_count(), 3);

    rig.webhook.heal();
    act(&api, "destinations/webhook/resume", json!({})).await;
    let unnamed = act(&api, "dead-letters/replay", json!({ "destination": "webhook" })).await;
    rig.drained().await;
    assert_eq!([&unnamed["count"], &unnamed["left_in_doubt"]], [0, 3]);
    assert_eq!(rig.copies(), [0, 0, 7]);

    act(&api, "dead-letters/replay", json!({ "destination": "webhook", "state": "in_doubt" }))
        .await;
    rig.drained().await;
    assert_eq!([rig.webhook.event_count(), rig.webhook.unique_count()], [10, 10]);
    assert_eq!(destination(&api, "webhook").await["in_doubt"], 0);
}

#[tokio::test]
async fn a_row_first_tried_while_duplicates_were_allowed_is_not_sent_again() {
    let rig = Rig::new().await;
    let (api, lenient) = rig.start(&rig.to_webhook("")).await;
    rig.webhook.fail(Fault::Status(429));
    rig.webhook.fail_next(1, Fault::DropReply);
    publish(&api, 0..1).await;
    eventually("it has arrived", async || rig.webhook.event_count() == 1).await;
    publish(&api, 1..2).await;
    rig.until_queued("webhook", 2).await;
    lenient.stop().await;

    rig.webhook.heal();
    let _strict = rig.worker(&rig.to_webhook(NEVER_TWICE)).await;
    rig.drained().await;
    assert_eq!(letters(&api).await, ["webhook in_doubt e-0"]);
    assert_eq!(ids(rig.webhook.events()), ["e-0", "e-1"]);
}

#[tokio::test]
async fn a_timeout_and_a_page_that_is_not_the_vendors_are_in_doubt() {
    let rig = Rig::new().await;
    let impatient = format!("{NEVER_TWICE}timeout = '1s'");
    let (api, _worker) =
        rig.start(&(rig.to_braze(NEVER_TWICE) + &rig.to_webhook(&impatient))).await;
    rig.braze.fail(Fault::Garbage);
    rig.webhook.fail(Fault::Hang);
    publish(&api, 0..1).await;
    rig.drained().await;
    assert_eq!(letters(&api).await, ["braze in_doubt e-0", "webhook in_doubt e-0"]);
}

#[tokio::test]
async fn settings_that_cannot_keep_their_promise_are_refused_at_start() {
    let rig = Rig::new().await;
    for (lines, key) in [
        ([NEVER_TWICE, BEST_EFFORT], "duplicates"),
        ([NEVER_TWICE, RETRY_QUEUE], "duplicates"),
        ([BEST_EFFORT, "keep_delivered = '1d'"], "keep_delivered"),
    ] {
        for ended in rig.failed_starts(&rig.to_webhook(&lines.concat())).await {
            assert_eq!(ended.code, Some(2), "{ended:?}");
            assert_says(ended.stderr, &format!("destinations.webhook.{key}"));
        }
    }
}

#[tokio::test]
async fn a_rejected_event_that_may_have_arrived_is_in_doubt_when_it_is_replayed() {
    let rig = Rig::new().await;
    let (api, lenient) = rig.start(&rig.to_braze("")).await;
    rig.braze.fail_next(1, Fault::DropReply);
    rig.braze.block_user("user-of-e-0");
    publish(&api, 0..1).await;
    rig.until_parked(1).await;
    assert_eq!(letters(&api).await, ["braze rejected e-0"]);
    lenient.stop().await;

    rig.braze.unblock_user("user-of-e-0");
    let _strict = rig.worker(&rig.to_braze(NEVER_TWICE)).await;
    for verb in ["replay", "discard"] {
        act(&api, &format!("dead-letters/{verb}"), json!({ "destination": "braze" })).await;
        rig.drained().await;
        assert_eq!((letters(&api).await, rig.copies()[0]), (vec!["braze in_doubt e-0".into()], 0));
    }
    act(&api, "dead-letters/replay", json!({ "state": "in_doubt" })).await;
    rig.drained().await;
    assert_eq!((letters(&api).await, rig.copies()[0]), (vec![], 1));
}
