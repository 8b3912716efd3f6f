use greenroom_stand_ins::{Braze, Fault, Tmdb, TmdbData, Webhook};
use greenroom_tests::{Api, Deployment, braze_settings, eventually, webhook_settings};
use serde_json::{Value, json};

use crate::visitor::Visitor;

const CONFIRMED: (&str, &str) = ("confirmed", "yes");
const REPLAY: &str = "/console/dead-letters/replay";
const DISCARD: &str = "/console/dead-letters/discard";

async fn publish(api: &Api, kind: &str, users: &[&str]) {
    let events: Vec<_> =
        users.iter().map(|user| json!({ "type": kind, "user_id": user })).collect();
    api.publisher.post("/v1/events", json!({ "events": events })).await.expect(202);
}

async fn dead_letters(api: &Api, count: usize) -> Vec<Value> {
    let list = async || api.admin.list("/v1/dead-letters").await;
    eventually(&format!("{count} dead letters"), async || list().await.len() == count).await;
    list().await
}

fn logged_actions(api: &Api) -> Vec<String> {
    let lines = api.process.logged("operator action");
    assert!(lines.iter().all(|line| line["actor"] == "admin-1"));
    lines.iter().map(|line| line["action"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn the_overview_names_what_is_stuck_until_it_is_mended() {
    let (deployment, braze) = (Deployment::new().await, Braze::start(0).await.unwrap());
    let settings = braze_settings(&braze, "");
    let api = deployment.api(&settings).await;
    let admin = Visitor::admin(&api).await;
    publish(&api, "clip.played", &["u-1", "u-2"]).await;
    let page = admin.page("/console").await;
    assert!(page.contains("No worker is running") && page.contains("2 events waiting"), "{page}");
    assert!(admin.page("/console/events?q=u-1").await.contains("not yet picked up"));

    braze.fail(Fault::RefuseCredentials);
    let _worker = deployment.worker(&settings).await;
    admin.wait_for("/console", "braze is blocked").await;
    assert!(admin.page("/console").await.contains("401"));
    assert!(admin.page("/console/events?q=u-1").await.contains("to braze"));

    admin.post("/console/destinations/braze/pause", &[]).await;
    assert!(admin.page("/console").await.contains("paused by admin-1"));
    braze.heal();
    admin.post("/console/destinations/braze/resume", &[]).await;
    admin.wait_for("/console", "All is well").await;
    admin.wait_for("/console?range=day", "<b>2</b> delivered").await;
    assert_eq!(logged_actions(&api), ["sign in", "pause destination", "resume destination"]);
}

#[tokio::test]
async fn dead_letters_are_replayed_singly_and_discarded_by_reason_once_confirmed() {
    let (deployment, braze) = (Deployment::new().await, Braze::start(0).await.unwrap());
    let settings = braze_settings(&braze, "");
    let (api, _worker) = (deployment.api(&settings).await, deployment.worker(&settings).await);
    let admin = Visitor::admin(&api).await;
    braze.block_user("u-1");
    publish(&api, "clip.played", &["u-1", "u-1"]).await;
    let refused = dead_letters(&api, 2).await;
    let [first, second] = [0, 1].map(|at| refused[at]["id"].as_str().unwrap());
    publish(&api, "nobody.wants", &["u-2", "u-3", "u-4"]).await;
    dead_letters(&api, 5).await;

    braze.unblock_user("u-1");
    assert_eq!(admin.post(REPLAY, &[("id", second), ("only", first)]).await.status, 303);
    deployment.drained().await;
    assert_eq!(braze.event_count(), 1);

    admin.post(DISCARD, &[CONFIRMED]).await;
    let question = admin.post(DISCARD, &[("destination", "-")]).await;
    assert!(question.text.contains("Discard 3 dead letters?"), "{}", question.text);
    assert_eq!(api.admin.list("/v1/dead-letters").await.len(), 4);
    admin.post(DISCARD, &[("destination", "-"), CONFIRMED]).await;
    assert_eq!(dead_letters(&api, 1).await[0]["id"], second);
    assert_eq!(logged_actions(&api), ["sign in", "replay dead letters", "discard dead letters"]);
}

#[tokio::test]
async fn an_event_in_doubt_is_replayed_only_once_confirmed() {
    let (deployment, hook) = (Deployment::new().await, Webhook::start(0).await.unwrap());
    let settings = webhook_settings("receipts", &hook, "events = ['*']\nduplicates = 'never'");
    let (api, _worker) = (deployment.api(&settings).await, deployment.worker(&settings).await);
    let admin = Visitor::admin(&api).await;
    hook.fail_next(1, Fault::DropReply);
    publish(&api, "receipt.issued", &["u-1"]).await;
    admin.wait_for("/console", "receipts has 1 event in doubt").await;
    let letters = dead_letters(&api, 1).await;
    let id = letters[0]["id"].as_str().unwrap();
    let mark = format!(r#"name="in_doubt" value="{id}""#);
    assert!(admin.page("/console/dead-letters").await.contains(&mark));

    for selection in [&[("state", "in_doubt")][..], &[("id", id), ("in_doubt", id)]] {
        assert!(admin.post(REPLAY, selection).await.text.contains("Replay 1 dead letter?"));
    }
    admin.post(REPLAY, &[("destination", "receipts")]).await;
    assert_eq!(api.admin.list("/v1/dead-letters").await, letters);

    admin.post(REPLAY, &[("state", "in_doubt"), CONFIRMED]).await;
    eventually("it is sent again", async || hook.event_count() == 2).await;
}

#[tokio::test]
async fn a_forgotten_destination_is_removed_only_once_confirmed() {
    let (deployment, braze) = (Deployment::new().await, Braze::start(0).await.unwrap());
    deployment.api(&braze_settings(&braze, "")).await.process.stop().await;
    let (api, _worker) = (deployment.api("").await, deployment.worker("").await);
    let admin = Visitor::admin(&api).await;
    publish(&api, "clip.played", &["u-1"]).await;
    admin.wait_for("/console/events?q=u-1", "to braze").await;
    assert!(admin.page("/console").await.contains("braze has no worker"));

    let remove = "/console/destinations/braze/remove";
    assert!(admin.post(remove, &[]).await.text.contains("backlog of 1 event"));
    assert_eq!(api.admin.list("/v1/destinations").await.len(), 1);
    admin.post(remove, &[CONFIRMED]).await;
    assert_eq!(api.admin.list("/v1/destinations").await.len(), 0);
}

#[tokio::test]
async fn a_run_is_started_and_cancelled_and_a_stale_one_abandoned_once_confirmed() {
    let deployment = Deployment::new().await;
    let tmdb = Tmdb::start(0, TmdbData::generated(20, 0)).await.unwrap();
    let settings = format!(
        "[worker]\nlease = '2s'\n[sources.tmdb]\nurl = '{}'\ntoken = '{}'",
        tmdb.url(),
        Tmdb::TOKEN
    );
    let api = deployment.api(&settings).await;
    let admin = Visitor::admin(&api).await;
    let start = async || admin.post("/console/sync-runs", &[("source", "")]).await;

    let queued = start().await.header("location").to_owned();
    assert!(admin.page(&queued).await.contains("waiting for a worker"));
    assert_eq!(start().await.status, 409);
    admin.post(&format!("{queued}/cancel"), &[]).await;
    assert!(admin.page(&queued).await.contains("cancelled by admin-1"));

    tmdb.fail(Fault::Hang);
    let worker = deployment.worker(&settings).await;
    let abandon = format!("{}/abandon", start().await.header("location"));
    eventually("the run has begun", async || tmdb.in_flight() > 0).await;
    worker.kill();
    admin.wait_for("/console", "A sync run is stale").await;
    assert!(admin.post(&abandon, &[]).await.text.contains("Abandon this run?"));
    assert_eq!(start().await.status, 409);
    admin.post(&abandon, &[CONFIRMED]).await;

    tmdb.fail(Fault::RefuseCredentials);
    let _worker = deployment.worker(&settings).await;
    assert_eq!(start().await.status, 303);
    admin.wait_for("/console", "The latest sync failed").await;
}

#[tokio::test]
async fn a_correction_writes_only_what_was_edited_and_a_refused_one_keeps_the_typing() {
    let deployment = Deployment::new().await;
    let api = deployment.api("").await;
    let admin = Visitor::admin(&api).await;
    let item = json!({ "type": "sport", "title": "Final", "description": "New", "tags": ["cup"] });
    let id = api.admin.create("/v1/catalog", item).await;
    let (page, stored) = (format!("/console/catalog/{id}"), format!("/v1/catalog/{id}"));

    let refused = admin.post(&page, &[("title", " "), ("description", "A long text")]).await;
    assert_eq!(refused.status, 422);
    assert!(
        refused.text.contains("Title must not be blank") && refused.text.contains("A long text")
    );

    let untouched = [("description", "Old"), ("shown_description", "Old")];
    let edited = [("tags", "cup\r\n\r\nrain, wind"), ("date", "2027-05-04T19:30")];
    assert_eq!(admin.post(&page, &[untouched, edited].concat()).await.status, 303);
    let item = api.admin.get(&stored).await.expect(200);
    assert_eq!([&item["description"], &item["starts_at"]], ["New", "2027-05-04T19:30:00Z"]);
    assert_eq!(item["tags"], json!(["cup", "rain, wind"]));

    assert!(admin.post(&format!("{page}/delete"), &[]).await.text.contains("Delete “Final”?"));
    assert_eq!(api.admin.get(&stored).await.status, 200);
    admin.post(&format!("{page}/delete"), &[CONFIRMED]).await;
    assert_eq!(api.admin.get(&stored).await.status, 404);
}
