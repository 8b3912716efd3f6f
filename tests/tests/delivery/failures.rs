//! Telling a bad event from a bad day, and keeping to what a vendor asks.

use std::time::{Duration, Instant};

use crate::rig::*;

#[tokio::test]
async fn a_partial_failure_parks_the_named_events_and_resends_none() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_both()).await;
    rig.braze.block_user("user-of-dummy");
    let nobody = json!({ "id": "nobody", "type": "a", "user_id": "anonymous" });
    submit(&api, [event("a"), event("dummy"), nobody, event("b")]).await;
    rig.drained().await;

    assert_eq!(letters(&api).await, ["braze rejected dummy", "mixpanel rejected nobody"]);
    assert_eq!(rig.copies(), [3, 3, 0]);
    assert_eq!([rig.braze.request_count(), rig.mixpanel.request_count()], [1, 1]);
}

#[tokio::test]
async fn transient_failures_and_a_proxys_page_are_retried_until_they_pass() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_all()).await;
    for vendor in [&*rig.braze, &*rig.mixpanel, &*rig.webhook] {
        for fault in [Fault::Garbage, Fault::Status(500), Fault::Down, Fault::Status(408)] {
            vendor.fail_next(1, fault);
        }
    }
    publish(&api, 0..1).await;
    rig.drained().await;
    assert_eq!((rig.copies(), letters(&api).await), ([1, 1, 1], vec![]));
}

#[tokio::test]
async fn a_request_that_is_too_large_is_split_until_it_fits() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_both()).await;
    rig.braze.set_max_body(1_000);
    rig.mixpanel.set_max_body(1_000);
    publish(&api, 0..60).await;
    rig.drained().await;
    assert_eq!((rig.copies(), letters(&api).await), ([60, 60, 0], vec![]));
}

#[tokio::test]
async fn wrong_credentials_block_with_a_reason_lose_nothing_and_recover_by_themselves() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_all()).await;
    let cases = [
        (&*rig.braze, Fault::RefuseCredentials, "HTTP 401"),
        (&*rig.mixpanel, Fault::Status(404), "HTTP 404"),
        (&*rig.webhook, Fault::Status(410), "HTTP 410"),
    ];
    cases.iter().for_each(|(vendor, fault, _)| vendor.fail(fault.clone()));
    publish(&api, 0..5).await;
    for (vendor, _, reason) in cases {
        assert_says(&until_state(&api, vendor.name(), "blocked").await["last_error"], reason);
        rig.assert_figures(&api, vendor.name(), 5, 0).await;
        vendor.heal();
        until_state(&api, vendor.name(), "healthy").await;
    }
    rig.drained().await;
    assert_eq!(rig.copies(), [5, 5, 5]);
}

#[tokio::test]
async fn a_destination_that_is_down_is_probed_and_not_hammered() {
    let rig = Rig::new().await;
    let lines = "concurrency = 2\nretry = { delay = '200ms', max_delay = '200ms' }";
    let (api, _worker) = rig.start(&rig.to_webhook(lines)).await;
    rig.webhook.fail(Fault::Status(503));
    publish(&api, 0..100).await;
    eventually("it is probed", async || rig.webhook.request_count() >= 11).await;
    // Five failures make an outage, and by then one more may be on its way.
    for pair in rig.webhook.requests()[6..].windows(2) {
        assert!(pair[1].at - pair[0].at >= Duration::from_millis(200), "{pair:?}");
    }
    rig.webhook.heal();
    rig.drained().await;
    assert_eq!((rig.copies(), letters(&api).await), ([0, 0, 100], vec![]));
}

#[tokio::test]
async fn a_wait_that_a_vendor_asks_for_binds_every_process() {
    let rig = Rig::new().await;
    let (api, told) = rig.start(&rig.to_all()).await;
    let vendors = [&*rig.braze, &*rig.mixpanel, &*rig.webhook];
    vendors.iter().for_each(|vendor| vendor.fail_next(1, Fault::Throttle { seconds: 3 }));
    publish(&api, 0..1).await;
    for vendor in vendors {
        until_state(&api, vendor.name(), "retrying").await;
    }
    told.stop().await;

    let _untold = rig.worker(&rig.to_all()).await;
    publish(&api, 1..2).await;
    rig.drained().await;
    for requests in vendors.map(|vendor| vendor.requests()) {
        assert!(requests[1].at - requests[0].at >= Duration::from_secs(3), "{requests:?}");
    }
}

#[tokio::test]
async fn a_long_wait_is_shown_and_an_operator_can_end_it() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_webhook("")).await;
    rig.webhook.fail_next(1, Fault::Throttle { seconds: 3_600 });
    publish(&api, 0..1).await;
    assert!(until_state(&api, "webhook", "retrying").await["held_until"].is_string());
    let settled = "outbox_batches WHERE attempts = 1 AND lease_token IS NULL";
    eventually("it waits", async || rig.database.count(settled).await == 1).await;

    assert!(act(&api, "destinations/webhook/resume", json!({})).await["held_until"].is_null());
    rig.drained().await;
    assert_eq!(rig.copies(), [0, 0, 1]);
}

#[tokio::test]
async fn a_rate_limit_holds_over_all_processes() {
    let rig = Rig::new().await;
    let settings = rig.to_webhook(&format!("{RETRY_QUEUE}rate_limit = 20"));
    let ((first, _worker), second) = tokio::join!(rig.start(&settings), rig.api(&settings));
    let rows: Vec<_> = (0..15).map(|_| "(NULL, 'a', 'u', NULL)").collect();

    let started = Instant::now();
    let rows = rows.join(",");
    tokio::join!(publish(&first, 0..15), publish(&second, 15..30), rig.insert(&rows));
    eventually("all have arrived", async || rig.webhook.event_count() == 45).await;
    // Each process has 15 to send, which a limit of its own would allow in 0.7 s.
    assert!(rig.webhook.requests()[44].at - started >= Duration::from_secs(2));
}

#[tokio::test]
async fn a_poison_event_is_singled_out_while_the_others_pass() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_all()).await;
    rig.braze.fail_when("poison", Fault::Status(400));
    rig.mixpanel.fail_when("poison", Fault::Status(500));
    rig.webhook.fail_when("poison", Fault::Status(422));
    let mut total = 8;
    submit(&api, (0..total).map(|number| event(&format!("e-{number}"))).chain([event("poison")]))
        .await;
    eventually("it is parked at each", async || {
        if rig.copies() == [total; 3] {
            publish(&api, total..total + 1).await;
            total += 1;
        }
        rig.database.count("dead_letters").await >= 3
    })
    .await;
    rig.drained().await;

    let expected = ["braze", "mixpanel", "webhook"].map(|name| format!("{name} rejected poison"));
    assert_eq!(letters(&api).await, expected);
    assert_eq!(rig.copies(), [total; 3]);
    until_state(&api, "mixpanel", "healthy").await;
}

#[tokio::test]
async fn a_vendor_that_fails_half_its_requests_makes_no_dead_letter() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_all()).await;
    rig.braze.fail_randomly(0.5, 1, Fault::Status(500));
    rig.mixpanel.fail_randomly(0.5, 2, Fault::Status(503));
    rig.webhook.fail_randomly(0.5, 3, Fault::Status(400));
    for start in (0..120).step_by(10) {
        publish(&api, start..start + 10).await;
        eventually("they are routed", async || rig.database.count("outbox_events").await == 0)
            .await;
    }
    rig.drained().await;
    assert_eq!((rig.copies(), letters(&api).await), ([120; 3], vec![]));
}

#[tokio::test]
async fn a_vendor_that_starts_refusing_all_alike_is_blocked_and_makes_no_dead_letter() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_all()).await;
    publish(&api, 0..20).await;
    rig.drained().await;

    let vendors = [&*rig.braze, &*rig.mixpanel, &*rig.webhook];
    vendors.iter().for_each(|vendor| vendor.fail(Fault::Status(400)));
    let before = vendors.map(|vendor| vendor.request_count());
    publish(&api, 20..23).await;
    for (vendor, before) in vendors.into_iter().zip(before) {
        eventually("it has refused many", async || vendor.request_count() > before + 15).await;
        until_state(&api, vendor.name(), "blocked").await;
        vendor.heal();
    }
    rig.drained().await;
    assert_eq!((rig.copies(), letters(&api).await), ([23; 3], vec![]));
}

/// No later traffic vouches for the vendor here: only the halves of the first request can.
#[tokio::test]
async fn poison_events_in_the_last_request_of_a_quiet_day_are_singled_out_too() {
    let rig = Rig::new().await;
    let api = rig.api(&rig.to_both()).await;
    rig.braze.fail_when("poison", Fault::Status(400));
    rig.mixpanel.fail_when("poison", Fault::Status(500));
    let id = |number| format!("{}-{number}", if number % 25 == 3 { "poison" } else { "e" });
    submit(&api, (0..75).map(|number| event(&id(number)))).await;
    let settings = rig.to_both();
    let _workers = tokio::join!(rig.worker(&settings), rig.worker(&settings));
    rig.drained().await;
    assert_eq!((rig.copies(), letters(&api).await.len()), ([72, 72, 0], 6));
}

#[tokio::test]
async fn a_run_of_poison_events_does_not_keep_a_working_destination_down() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_webhook("")).await;
    rig.webhook.fail_when("poison", Fault::Status(500));
    submit(&api, (0..12).map(|number| event(&format!("poison-{number}")))).await;
    eventually("it looks down", async || rig.webhook.request_count() > 15).await;
    let mut total = 0;
    eventually("all twelve are parked", async || {
        if rig.copies()[2] == total {
            publish(&api, total..total + 5).await;
            total += 5;
        }
        rig.database.count("dead_letters").await >= 12
    })
    .await;
    rig.drained().await;
    assert_eq!((rig.copies(), letters(&api).await.len()), ([0, 0, total], 12));
}
