//! The sync through the real API, worker and command line.

use std::time::Duration;

use greenroom_stand_ins::{Fault, SportsData, SportsDb, Tmdb, TmdbData};
use greenroom_tests::{Api, Client, Deployment, Process, eventually};
use serde_json::{Value, json};

/// A deployment that syncs 300 movies.
struct Site {
    deployment: Deployment,
    tmdb: Tmdb,
    api: Api,
}

impl Site {
    async fn new() -> Self {
        let tmdb = Tmdb::start(0, TmdbData::generated(300, 0).with_gaps()).await.unwrap();
        let deployment = Deployment::new().await;
        let api = deployment.api("worker.lease = '2s'\napi.ops_listen = '127.0.0.1:0'").await;
        Self { deployment, tmdb, api }
    }

    fn settings(&self, sync: &str) -> String {
        format!(
            "worker.lease = '2s'
             [sources.tmdb]
             url = '{}'\ntoken = '{}'\nlists = ['movie/popular']\nrate_limit = 0\ntimeout = '5m'
             [sync]\n{sync}",
            self.tmdb.url(),
            Tmdb::TOKEN
        )
    }

    async fn sync(&self) -> Value {
        self.deployment.operate(&self.settings(""), &["sync", "--json"]).await.json()
    }

    /// A sync that has stored its first two pages, and waits for the third.
    async fn stuck_sync(&self, fault: Fault) -> (Process, String) {
        self.tmdb.fail_when("page=3", fault);
        let mut command =
            self.deployment.command("greenroom-worker", &self.settings("retry.delay = '1h'"));
        let process = Process::start(command.args(["sync", "--json"]));
        let run =
            self.latest_run_when(|run| run["fetched"] == 40 && run["status"] == "running").await;
        (process, run["id"].as_str().unwrap().into())
    }

    async fn runs(&self) -> Vec<Value> {
        self.api.admin.list("/v1/sync-runs").await
    }

    async fn latest_run_when(&self, holds: impl Fn(&Value) -> bool) -> Value {
        let mut found = None;
        eventually("the latest run is as expected", async || {
            found = self.runs().await.into_iter().next().filter(&holds);
            found.is_some()
        })
        .await;
        found.unwrap()
    }
}

async fn metrics(process: &Process, setting: &str) -> String {
    Client::new(&process.url_of(setting), String::new()).get("/metrics").await.text
}

#[tokio::test]
async fn the_command_previews_syncs_and_prints_the_run_as_the_api_shows_it() {
    let site = Site::new().await;
    let preview = site.deployment.operate(&site.settings(""), &["sync", "--dry-run"]).await;
    let words = preview.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let summary =
        "created 270 existing 0 skipped 0 filtered 15 failed 15 15 tags must not be empty";
    assert!(preview.code == Some(0) && words.contains(summary), "{preview:?}");
    assert_eq!((site.runs().await, site.api.creator.list("/v1/catalog").await), (vec![], vec![]));

    let run = site.sync().await;
    assert_eq!((&run["status"], &run["created"]), (&json!("completed"), &json!(270)));
    assert_eq!(site.runs().await, std::slice::from_ref(&run));
    let path = format!("/v1/sync-runs/{}", run["id"].as_str().unwrap());
    let failures = site.api.admin.list(&format!("{path}/failures")).await;
    let first = json!({"source": "tmdb", "type": "movie", "external_id": "9", "reason": "tags must not be empty"});
    assert_eq!((failures.len(), &failures[0]), (15, &first));
    let reasons = site.api.admin.get(&format!("{path}/failure-reasons")).await.expect(200);
    assert_eq!(reasons["items"][0]["records"], 15);
    assert_eq!(site.api.admin.get("/v1/sources").await.expect(200)["items"][0]["source"], "tmdb");

    let preview =
        site.deployment.operate(&site.settings(""), &["sync", "--dry-run", "--json"]).await;
    assert_eq!(preview.json()["existing"], 270);
}

#[tokio::test]
async fn a_failed_sync_exits_1_bad_settings_2_and_no_log_has_the_key() {
    let site = Site::new().await;
    let sports = SportsDb::start(0, SportsData::generated(3)).await.unwrap();
    sports.fail(Fault::Down);
    let table = format!(
        "[sources.sportsdb]\nurl = '{}'\nkey = '{}'\nleagues = [4328]\nrate_limit = 0",
        sports.url(),
        SportsDb::KEY
    );
    let settings = site.settings(&format!("retry.delay = '1ms'\n{table}"));
    let mut command = site.deployment.command("greenroom-worker", &settings);
    let failed = Process::start(command.arg("sync").env("RUST_LOG", "trace")).finish().await;
    assert!(failed.code == Some(1) && !format!("{failed:?}").contains(SportsDb::KEY), "{failed:?}");
    assert_eq!(site.runs().await[0]["created"], 270);

    let unset =
        site.deployment.operate(&site.settings(""), &["sync", "--source", "sportsdb"]).await;
    assert!(unset.code == Some(2) && unset.stderr.contains("sources.sportsdb"), "{unset:?}");
}

#[tokio::test]
async fn while_one_runs_others_are_told_which_and_sigterm_interrupts_it_in_a_backoff() {
    let site = Site::new().await;
    let (process, id) = site.stuck_sync(Fault::Status(503)).await;
    process.signal("TERM");
    assert_eq!(process.finish().await.code, Some(1));
    assert_eq!(
        (&site.runs().await[0]["id"], &site.runs().await[0]["status"]),
        (&json!(id), &json!("interrupted"))
    );

    site.tmdb.heal();
    let (process, id) = site.stuck_sync(Fault::Hang).await;
    let second = site.deployment.operate(&site.settings(""), &["sync"]).await;
    assert!(second.code == Some(3) && second.stderr.contains(&id), "{second:?}");
    let refusal = site.api.admin.post("/v1/sync-runs", json!({})).await.expect(409);
    assert!(refusal["detail"].as_str().unwrap().contains(&id));

    site.api.admin.post(&format!("/v1/sync-runs/{id}/cancel"), json!({})).await.expect(200);
    assert!(process.finish().await.stdout.contains(r#""status": "cancelled""#));
}

#[tokio::test]
async fn a_killed_run_is_stale_and_blocks_until_it_is_abandoned() {
    let site = Site::new().await;
    let (process, id) = site.stuck_sync(Fault::Hang).await;
    process.kill();
    site.tmdb.heal();
    let mut worker = site.deployment.worker(&site.settings("")).await;
    assert_eq!(site.latest_run_when(|run| run["stale"] == true).await["status"], "running");
    assert_eq!(worker.wait_for_log("a stale sync run").await["run"], id);
    assert!(metrics(&site.api.process, "api.ops_listen").await.contains("greenroom_sync_stale 1"));
    assert_eq!(site.deployment.operate(&site.settings(""), &["sync"]).await.code, Some(3));

    let abandoned = site.deployment.operate("", &["sync-runs", "abandon", &id, "--json"]).await;
    assert_eq!(abandoned.json()["status"], "abandoned");
    let run = site.sync().await;
    assert_eq!((&run["existing"], &run["created"]), (&json!(36), &json!(234)));
}

#[tokio::test]
async fn a_frozen_run_that_was_abandoned_by_the_setting_writes_nothing_when_it_wakes() {
    let site = Site::new().await;
    let (process, _) = site.stuck_sync(Fault::Hang).await;
    // SQLite cannot take its write lock from a process that was frozen while it held it.
    eventually("it is frozen between writes", async || {
        process.signal("CONT");
        process.signal("STOP");
        let write = site.deployment.database.execute("DELETE FROM sync_schedules");
        tokio::time::timeout(Duration::from_secs(1), write).await.is_ok()
    })
    .await;
    site.tmdb.heal();
    let _worker = site.deployment.worker(&site.settings("abandon_after = '2s'")).await;
    let abandoned = site.latest_run_when(|run| run["status"] == "abandoned").await;
    process.signal("CONT");
    assert_eq!(process.finish().await.code, Some(1));
    assert_eq!(site.runs().await, [abandoned]);
    assert_eq!(site.api.creator.list("/v1/catalog").await.len(), 36);
}

#[tokio::test]
async fn a_requested_run_is_done_by_a_worker_and_shows_in_its_metrics() {
    let site = Site::new().await;
    let request = site.api.admin.request(reqwest::Method::POST, "/v1/sync-runs");
    assert_eq!(greenroom_tests::Reply::to(request).await.expect(202)["status"], "queued");
    let settings = format!("worker.ops_listen = '127.0.0.1:0'\n{}", site.settings(""));
    let mut worker = site.deployment.worker(&settings).await;
    worker.wait_for_log("sync ended").await;
    assert_eq!(site.runs().await[0]["requested_by"], "admin-1");
    let metrics = metrics(&worker, "worker.ops_listen").await;
    for line in [
        r#"greenroom_sync_records_total{source="tmdb",outcome="created"} 270"#,
        r#"greenroom_sync_requests_total{source="tmdb",outcome="ok"} 17"#,
        r#"greenroom_sync_runs_total{status="completed"} 1"#,
        r#"greenroom_sync_last_success_timestamp_seconds{source="tmdb"}"#,
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
}

#[tokio::test]
async fn a_missed_instant_fires_once_among_workers_and_is_caught_up_once_after_a_deploy() {
    let site = Site::new().await;
    let settings = site.settings("schedule = '0 0 1 1 *'\ntimezone = 'Asia/Seoul'");
    let database = &site.deployment.database;
    let first = site.deployment.worker(&settings).await;
    eventually("the schedule is known", async || database.count("sync_schedules").await == 1).await;
    first.stop().await;
    assert_eq!(site.runs().await.len(), 0);

    // As if the workers had been away for years.
    database.execute("UPDATE sync_schedules SET since_us = 0").await;
    site.tmdb.fail(Fault::Hang);
    let deployed = site.deployment.worker(&settings).await;
    site.latest_run_when(|run| run["status"] == "running").await;
    deployed.stop().await;
    site.tmdb.heal();

    let workers =
        futures::future::join_all([(); 3].map(|()| site.deployment.worker(&settings))).await;
    site.latest_run_when(|run| run["status"] == "completed").await;
    futures::future::join_all(workers.into_iter().map(Process::stop)).await;
    let [repeat, interrupted] = &site.runs().await[..] else { panic!("{:?}", site.runs().await) };
    assert_eq!(
        (&interrupted["trigger"], &repeat["trigger"]),
        (&json!("schedule"), &json!("catch_up"))
    );
    assert!(repeat["scheduled_for"].as_str().unwrap().ends_with("-12-31T15:00:00Z"), "{repeat}");
}

#[tokio::test]
async fn anyone_reads_the_catalog_and_only_an_admin_edits_it() {
    let Site {
        api: Api { admin, creator, publisher, process: _running, url },
        deployment: _kept,
        ..
    } = Site::new().await;
    let event = json!({
        "type": "sport", "external_id": 17, "title": "결승전", "description": "The final",
        "tags": ["Cup", "Cup"], "starts_at": "2027-05-01T19:00:00+09:00",
    });
    let path = format!("/v1/catalog/{}", admin.create("/v1/catalog", event.clone()).await);
    admin.post("/v1/catalog", event.clone()).await.expect(409);
    let item = publisher.get(&path).await.expect(200);
    let shown = ["source", "external_id", "tags", "starts_at"].map(|field| item[field].clone());
    assert_eq!(json!(shown), json!(["manual", "17", ["Cup"], "2027-05-01T10:00:00Z"]));
    assert_eq!(
        creator.list("/v1/catalog?q=결승&type=sport&from=2027-05-01T19:00:00+09:00").await,
        [item]
    );

    Client::new(&url, "none".into()).get(&path).await.expect(401);
    creator.post("/v1/catalog", event).await.expect(403);
    creator.patch(&path, json!({})).await.expect(403);
    creator.delete(&path).await.expect(403);
    creator.get("/v1/sync-runs").await.expect(403);
    assert_eq!(admin.get("/v1/catalog?type=book").await.expect(422)["field"], "type");
    assert_eq!(admin.patch(&path, json!({"title": null})).await.expect(422)["field"], "title");

    assert_eq!(
        admin.patch(&path, json!({"starts_at": null})).await.expect(200)["corrected"],
        json!(["date"])
    );
    admin.delete(&path).await.expect(204);
    admin.get(&path).await.expect(404);
}
