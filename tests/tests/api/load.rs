//! Clients that are slow, and more of them than there is room for.

use greenroom_tests::{Client, Reply, eventually};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{event, post_raw, problem, start};

const BODY: &str = r#"{"title":"Slow"}"#;

struct Wire(TcpStream);

impl Wire {
    async fn open(client: &Client, text: &str) -> Self {
        let address = client.url.trim_start_matches("http://");
        let mut wire = Self(TcpStream::connect(address).await.unwrap());
        wire.send(text).await;
        wire
    }

    /// A new program's request, once its handler waits for the body.
    async fn upload(client: &Client, length: usize) -> Self {
        let mut wire = Self::open(client, &head(client, length, "expect: 100-continue\r\n")).await;
        let mut reply = [0; 25];
        wire.0.read_exact(&mut reply).await.unwrap();
        assert_eq!(&reply, b"HTTP/1.1 100 Continue\r\n\r\n");
        wire
    }

    async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    /// All that the server sends before it closes the connection.
    async fn rest(mut self) -> String {
        let mut text = String::new();
        let read = self.0.read_to_string(&mut text);
        tokio::time::timeout(std::time::Duration::from_secs(60), read).await.unwrap().unwrap();
        text
    }
}

fn head(client: &Client, length: usize, more: &str) -> String {
    format!(
        "POST /v1/programs HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\
         authorization: Bearer {}\r\ncontent-length: {length}\r\n{more}\r\n",
        client.token
    )
}

#[track_caller]
fn assert_shed(reply: &Reply) {
    assert!(problem(reply, 503).contains("nothing was changed"));
    assert_eq!(reply.header("retry-after"), "1");
}

#[tokio::test]
async fn a_client_that_stalls_is_cut_off_and_holds_up_nobody() {
    let (_deployment, api) = start("").await;
    let client = &api.creator;
    let silent = Wire::open(client, "").await;
    let in_the_head = Wire::open(client, "GET /healthz HTTP/1.1\r\nhost: te").await;
    let in_the_body = Wire::upload(client, BODY.len()).await;
    let large_reply = "GET /docs/swagger-ui-bundle.js HTTP/1.1\r\nhost: test\r\n\r\n";
    let mut never_reads = Wire::open(client, &large_reply.repeat(40)).await;
    client.create("/v1/programs", json!({ "title": "Quick" })).await;

    assert!(in_the_body.rest().await.starts_with("HTTP/1.1 408"));
    assert_eq!([silent.rest().await, in_the_head.rest().await], ["", ""]);
    eventually("the reader is cut off", async || never_reads.0.write_all(b"\n").await.is_err())
        .await;
    assert_eq!(client.list("/v1/programs").await.len(), 1);
}

#[tokio::test]
async fn a_client_that_sends_everything_before_it_reads_still_gets_its_refusal() {
    let (_deployment, api) = start("").await;
    let mut wire = Wire::open(&api.creator, &head(&api.creator, 6 << 20, "")).await;
    wire.send(&" ".repeat(6 << 20)).await;
    assert!(wire.rest().await.starts_with("HTTP/1.1 413"));

    let padding = format!("x-padding: {}\r\n", "x".repeat(100 << 10));
    let wire = Wire::open(&api.creator, &head(&api.creator, 0, &padding)).await;
    assert!(wire.rest().await.starts_with("HTTP/1.1 431"));
}

#[tokio::test]
async fn requests_past_the_limit_are_shed_while_probes_still_answer() {
    let (_deployment, api) = start("api.max_requests = 2").await;
    let client = &api.creator;
    let uploads = [Wire::upload(client, BODY.len()).await, Wire::upload(client, BODY.len()).await];
    assert_shed(&client.post("/v1/programs", json!({ "title": "Shed" })).await);
    client.get("/healthz").await.expect(200);
    client.get("/readyz").await.expect(200);

    for mut upload in uploads {
        upload.send(BODY).await;
        assert!(upload.rest().await.starts_with("HTTP/1.1 201"));
    }
    assert_eq!(client.list("/v1/programs").await.len(), 2);
}

#[tokio::test]
async fn large_bodies_past_their_budget_are_shed_and_a_creator_cannot_take_a_publishers() {
    let (_deployment, api) = start("").await;
    let client = &api.creator;
    let _hogs = [Wire::upload(client, 4 << 20).await, Wire::upload(client, 4 << 20).await];
    let padded = |body: String| body + &" ".repeat(100 << 10);

    assert_shed(&post_raw(client, "/v1/programs", padded(BODY.into())).await);
    post_raw(client, "/v1/programs", BODY).await.expect(201);
    let events = padded(json!({ "events": [event()] }).to_string());
    post_raw(&api.publisher, "/v1/events", events).await.expect(202);
}

#[tokio::test]
async fn sigterm_lets_a_request_in_flight_finish() {
    let (deployment, mut api) = start("").await;
    let mut upload = Wire::upload(&api.creator, BODY.len()).await;
    api.process.signal("TERM");
    api.process.wait_for_log("stopping").await;
    upload.send(BODY).await;

    assert!(upload.rest().await.starts_with("HTTP/1.1 201"));
    assert_eq!(api.process.finish().await.code, Some(0));
    assert_eq!(deployment.database.count("outbox_events").await, 1);
}

#[tokio::test]
async fn an_idle_connection_is_closed_when_it_stops_being_served() {
    let (_deployment, api) = start("").await;
    let mut wire = Wire::open(&api.creator, "GET /healthz HTTP/1.1\r\nhost: test\r\n\r\n").await;
    let mut all = String::new();
    wire.0.read_to_string(&mut all).await.unwrap();
    assert!(all.starts_with("HTTP/1.1 200"), "{all}");
    // The end came while the server still reads, as it does for a while after it has stopped serving.
    for _ in 0..100 {
        wire.send(&" ".repeat(100_000)).await;
    }
}
