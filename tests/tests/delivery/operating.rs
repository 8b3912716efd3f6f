//! What an operator sees and does, by API and by command line.

use crate::rig::*;

async fn run(rig: &Rig, line: &str) -> String {
    let finished = rig.operate("", &Vec::from_iter(line.split(' '))).await;
    assert_eq!(finished.code, Some(0), "{finished:?}");
    finished.stdout
}

async fn run_for_json(rig: &Rig, line: &str) -> Value {
    serde_json::from_str(&run(rig, &format!("{line} --json")).await).unwrap()
}

/// Braze has refused `e-0` to `e-4`, and would now take them. Returns their letters, in that order.
async fn five_dead_letters(rig: &Rig, api: &Api) -> Vec<String> {
    let users = (0..5).map(|number| format!("user-of-e-{number}"));
    users.clone().for_each(|user| rig.braze.block_user(user));
    publish(api, 0..5).await;
    rig.drained().await;
    users.for_each(|user| rig.braze.unblock_user(&user));
    rig.assert_figures(api, "braze", 0, 5).await;
    let letters = api.admin.list("/v1/dead-letters").await;
    letters.iter().rev().map(|letter| letter["id"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn dead_letters_are_listed_replayed_and_discarded_by_api() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_both()).await;
    let parked = five_dead_letters(&rig, &api).await;
    for (filter, count) in [
        ("destination=braze&state=rejected", 5),
        ("event_id=e-1", 1),
        ("user_id=user-of-e-2", 1),
        ("destination=mixpanel", 0),
        ("state=in_doubt", 0),
    ] {
        assert_eq!(
            api.admin.list(&format!("/v1/dead-letters?{filter}")).await.len(),
            count,
            "{filter}"
        );
    }
    api.admin.post("/v1/dead-letters/discard", json!({})).await.expect(422);

    for (action, which, count) in [
        ("discard", json!({ "destination": "braze", "dry_run": true }), 5),
        ("discard", json!({ "ids": [parked[0]] }), 1),
        ("replay", json!({ "ids": [parked[0], parked[1]] }), 1),
        ("replay", json!({ "destination": "braze" }), 3),
    ] {
        assert_eq!(act(&api, &format!("dead-letters/{action}"), which).await["count"], count);
    }
    rig.drained().await;
    rig.assert_figures(&api, "braze", 0, 0).await;
    assert_eq!(rig.copies(), [4, 5, 0]);
    assert_eq!(ids(rig.braze.events()), ["e-1", "e-2", "e-3", "e-4"]);
    assert_eq!(rig.braze.events()[0].time, rig.mixpanel.events()[0].time);
}

#[tokio::test]
async fn dead_letters_are_listed_replayed_and_discarded_by_command_line() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_braze("")).await;
    let parked = five_dead_letters(&rig, &api).await;
    let page = api.admin.get("/v1/dead-letters?limit=2").await.expect(200);
    assert_eq!(run_for_json(&rig, "dead-letters list --limit 2").await, page);
    assert_eq!(rig.operate("", &["dead-letters", "discard"]).await.code, Some(2));

    for (line, answer) in [
        ("list --limit 2", "There are more: add --cursor"),
        ("list --event-id e-3", "BLACKLISTED_EXTERNAL_USER_ID"),
        ("replay --destination braze --dry-run", "5 would be replayed."),
        (&format!("replay {}", parked[0]), "1 replayed."),
        (&format!("discard {} {}", parked[0], parked[1]), "1 discarded. 1 skipped"),
        ("replay --user-id user-of-e-2", "1 replayed."),
        ("discard --state rejected", "2 discarded."),
        ("list", "No dead letters."),
    ] {
        assert_says(run(&rig, &format!("dead-letters {line}")).await, answer);
    }
    rig.drained().await;
    assert_eq!(ids(rig.braze.events()), ["e-0", "e-2"]);
    rig.assert_figures(&api, "braze", 0, 0).await;
}

#[tokio::test]
async fn a_pause_outlasts_restarts_and_holds_only_its_destination() {
    let rig = Rig::new().await;
    let api = rig.api(&rig.to_both()).await;
    assert_eq!(run_for_json(&rig, "destinations pause braze").await["state"], "paused");
    publish(&api, 0..3).await;
    let _worker = rig.worker(&rig.to_both()).await;
    eventually("Mixpanel has all", async || rig.copies()[1] == 3).await;
    rig.until_queued("mixpanel", 0).await;
    rig.assert_figures(&api, "braze", 3, 0).await;
    assert_eq!(rig.braze.request_count(), 0);

    let listed = api.admin.get("/v1/destinations").await.expect(200);
    assert_eq!(run_for_json(&rig, "destinations list").await, listed);
    assert_says(run(&rig, "destinations list").await, "paused by cli:");
    assert_says(run(&rig, "check").await, "braze is paused");
    assert_eq!(rig.operate("", &["destinations", "pause", "nobody"]).await.code, Some(1));
    api.admin.post("/v1/destinations/nobody/pause", json!({})).await.expect(404);

    run(&rig, "destinations resume braze").await;
    rig.drained().await;
    assert_eq!(rig.copies(), [3, 3, 0]);
}

#[tokio::test]
async fn removing_a_destination_parks_its_backlog_once_no_process_has_it() {
    let rig = Rig::new().await;
    let earlier = rig.api(&rig.to_all()).await;
    earlier.admin.delete("/v1/destinations/braze").await.expect(409);
    earlier.process.stop().await;
    let (api, _worker) = rig.start(&rig.to_mixpanel("")).await;
    publish(&api, 0..2).await;
    rig.until_queued("braze", 2).await;

    assert_eq!(api.admin.delete("/v1/destinations/braze").await.expect(200)["parked"], 2);
    assert_says(run(&rig, "destinations remove webhook").await, "2 waiting events");
    assert_eq!(api.admin.list("/v1/destinations").await.len(), 1);
    let replay = || act(&api, "dead-letters/replay", json!({ "destination": "braze" }));
    assert_eq!(replay().await["skipped"], 2);

    let _restored = rig.worker(&rig.to_braze("")).await;
    assert_eq!(replay().await["count"], 2);
    rig.drained().await;
    assert_eq!(rig.copies(), [2, 2, 0]);
    assert_eq!(letters(&api).await, ["webhook unrouted e-0", "webhook unrouted e-1"]);
}

#[tokio::test]
async fn a_record_says_whether_a_receipt_was_sent() {
    let rig = Rig::new().await;
    let kept = rig.to_mixpanel(&format!("{RETRY_QUEUE}keep_delivered = '1d'"));
    let (api, _worker) = rig.start(&(rig.to_braze("") + &kept + &rig.to_webhook(""))).await;
    rig.webhook.fail_next(2, Fault::Status(500));
    rig.webhook.fail_next(1, Fault::Status(202));
    publish(&api, 0..1).await;
    rig.drained().await;
    eventually("both are recorded", async || rig.database.count("deliveries").await == 2).await;

    for (filter, expected) in [
        ("destination=webhook&event_id=e-0", json!([[3, 202]])),
        ("destination=mixpanel&user_id=user-of-e-0", json!([[1, 200]])),
        ("destination=braze", json!([])),
        ("event_id=e-1", json!([])),
    ] {
        let records = api.admin.list(&format!("/v1/deliveries?{filter}")).await;
        let facts = records.iter().map(|record| json!([record["attempts"], record["status"]]));
        assert_eq!(Value::from_iter(facts), expected, "{filter}");
    }
}

#[tokio::test]
async fn old_bookkeeping_is_purged_and_undelivered_events_never_are() {
    let rig = Rig::new().await;
    let api = rig.api(&rig.to_all()).await;
    act(&api, "destinations/mixpanel/pause", json!({})).await;
    rig.braze.block_user("user-of-e-0");
    let worker = rig.worker(&rig.to_all()).await;
    publish(&api, 0..3).await;
    eventually("all are recorded", async || rig.database.count("deliveries").await == 3).await;
    rig.until_parked(1).await;
    worker.stop().await;
    for ageing in [
        "seen_ids SET expires_us = 1 WHERE event_id <> 'e-2'",
        "deliveries SET expires_us = 1 WHERE event_id <> 'e-2'",
        "dead_letters SET created_us = 1",
        "outbox_batches SET oldest_us = 1, due_us = 1",
    ] {
        rig.database.execute(&format!("UPDATE {ageing}")).await;
    }

    let _worker = rig.worker(&rig.to_all()).await;
    for table in ["seen_ids", "deliveries"] {
        eventually("the old rows are gone", async || rig.database.count(table).await == 1).await;
    }
    rig.assert_figures(&api, "braze", 0, 1).await;
    rig.assert_figures(&api, "mixpanel", 3, 0).await;
    assert_eq!(submit(&api, [event("e-1"), event("e-2")]).await["repeated"], 1);
}
