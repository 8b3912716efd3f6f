//! How the binaries start, stop and log.

use std::time::Duration;

use greenroom_stand_ins::{Braze, Mixpanel, Webhook};
use greenroom_tests::{Process, Reply, SECRET};
use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::rig::*;

#[tokio::test]
async fn pending_migrations_are_refused_until_migrate_has_run_even_twice_at_once() {
    let rig = Rig::on(TestDatabase::empty().await).await;
    for ended in rig.failed_starts("").await {
        assert_eq!(ended.code, Some(1), "{ended:?}");
        assert_says(ended.stderr, "greenroom-api migrate");
    }
    let migrate = || Process::start(rig.command("greenroom-api", "").arg("migrate")).finish();
    let both = <[_; 2]>::from(tokio::join!(migrate(), migrate()));
    assert!(both.iter().all(|ended| ended.code == Some(0)), "{both:?}");
    assert_eq!(both.iter().filter(|ended| ended.stdout.contains(": 0 migrations")).count(), 1);
    assert_says(rig.operate("", &["check"]).await.stdout, "the schema is up to date");
}

#[tokio::test]
async fn on_sigterm_the_worker_settles_what_is_in_flight_and_gives_back_the_rest() {
    let rig = Rig::new().await;
    let (api, worker) = rig.start(&rig.to_webhook("concurrency = 2")).await;
    rig.webhook.set_latency(Duration::from_secs(1));
    publish(&api, 0..60).await;
    eventually("a request is in flight", async || rig.webhook.in_flight() > 0).await;
    worker.stop().await;

    let sent = rig.webhook.request_count();
    assert!(sent < 60);
    assert_eq!(rig.webhook.event_count(), sent);
    rig.assert_figures(&api, "webhook", 60 - sent as i64, 0).await;
    assert_eq!(rig.database.count("outbox_batches WHERE lease_token IS NOT NULL").await, 0);
}

#[tokio::test]
async fn on_sigterm_the_api_finishes_a_request_in_flight_and_sends_its_event() {
    let rig = Rig::new().await;
    let mut api = rig.api(&rig.to_braze(BEST_EFFORT)).await;
    let body = r#"{"title": "Just in time"}"#;
    let head = format!(
        "POST /v1/programs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\nExpect: 100-continue\r\n\r\n",
        api.creator.token,
        body.len()
    );
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(head.as_bytes()).await.unwrap();
    // The interim reply shows that the handler is waiting for the body.
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).await.unwrap();
    api.process.signal("TERM");
    api.process.wait_for_log("stopping").await;

    let mut reply = String::new();
    stream.write_all(body.as_bytes()).await.unwrap();
    stream.read_to_string(&mut reply).await.unwrap();
    assert_says(reply, "201 Created");
    assert_eq!(api.process.finish().await.code, Some(0));
    assert_eq!(rig.copies(), [1, 0, 0]);
}

#[tokio::test]
async fn logs_are_json_follow_the_request_and_hold_no_secret_at_any_level() {
    const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    const URL_TOKEN: &str = "a-token-in-the-webhooks-url";
    let rig = Rig::new().await;
    let hook = rig.webhook.url();
    let settings =
        rig.to_all().replace(&format!("{hook}'"), &format!("{hook}/in?key={URL_TOKEN}'"));
    let api = Api::start(rig.command("greenroom-api", &settings).env("RUST_LOG", "trace")).await;
    let mut command = rig.command("greenroom-worker", &settings);
    let worker = Process::start(command.env("RUST_LOG", "trace").arg("run"));
    let echoes = [
        (&*rig.braze, Braze::API_KEY),
        (&*rig.mixpanel, Mixpanel::TOKEN),
        (&*rig.webhook, URL_TOKEN),
    ];
    for (vendor, secret) in echoes {
        vendor.fail_next(1, Fault::Reply { status: 500, body: format!("you sent {secret}") });
        vendor.fail_next(1, Fault::Down);
    }

    let request = api.creator.request(Method::POST, "/v1/programs").json(&json!({ "title": "T" }));
    Reply::to(request.header("x-request-id", "r-42").header("traceparent", TRACEPARENT))
        .await
        .expect(201);
    rig.drained().await;
    assert_eq!(rig.webhook.events()[0].traceparent.as_deref(), Some(TRACEPARENT));
    let lines = [worker.logged("sent"), worker.logged("a request failed")].concat();
    assert_eq!(lines.len(), 9);
    for line in lines {
        assert_eq!([&line["request_id"], &line["traceparent"]], ["r-42", TRACEPARENT]);
    }

    let shown = api.admin.get("/v1/destinations").await.text;
    let logs = api.process.stop().await.stderr + &worker.stop().await.stderr;
    assert!(logs.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{logs}");
    assert_says(&logs, "you sent [secret]");
    let own = [SECRET, Webhook::SECRET, &api.creator.token, &rig.database.url];
    for secret in echoes.map(|(_, secret)| secret).into_iter().chain(own) {
        assert!(!logs.contains(secret) && !shown.contains(secret), "{secret} got out");
    }
}
