//! Each limit, at its boundary and one past it.

use greenroom_tests::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Tree, assert_names, event, outbox, post_raw, problem, publish, start, with};

/// So many characters, of four bytes each.
fn wide(length: usize) -> String {
    "🎙".repeat(length)
}

#[tokio::test]
async fn content_takes_text_up_to_its_limits() {
    let (_deployment, api) = start("").await;
    let episodes = Tree::grow(&api.creator).await.episodes();
    for (list, field, start, limit) in [
        ("/v1/programs", "title", "", 255),
        ("/v1/programs", "description", "", 2_000),
        ("/v1/programs", "producer_id", "", 255),
        (&episodes, "description", "", 2_000),
        (&episodes, "audio_url", "https://example.com/", 2_048),
    ] {
        let text = format!("{start}{}", wide(limit - start.len()));
        let body = |text: &str| with(&json!({ "title": "Long" }), field, text);
        let path = api.creator.post(list, body(&text)).await.header("location").to_owned();
        assert_eq!(api.creator.get(&path).await.expect(200)[field], text);
        assert_names(&api.creator.post(list, body(&format!("{text}x"))).await, field);
    }
    api.creator.get("/v1/programs?limit=500").await.expect(200);
    for limit in [0, 501] {
        assert_names(&api.creator.get(&format!("/v1/programs?limit={limit}")).await, "limit");
    }
}

#[tokio::test]
async fn an_event_takes_fields_up_to_their_limits() {
    let (deployment, api) = start("").await;
    let sized = |bytes: usize| json!({ "a": "x".repeat(bytes - r#"{"a":""}"#.len()) });
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({ "a": inner }));
    let cases: [(_, Value, Value); 8] = [
        ("type", wide(100).into(), wide(101).into()),
        ("id", wide(255).into(), wide(256).into()),
        ("user_id", wide(255).into(), wide(256).into()),
        ("type", "x".into(), " ".into()),
        ("id", "x".into(), " ".into()),
        ("user_id", "x".into(), " ".into()),
        ("properties", sized(32 << 10), sized((32 << 10) + 1)),
        ("properties", nested(8), nested(9)),
    ];
    for (field, within, past) in cases.clone() {
        publish(&api, with(&event(), field, within)).await.expect(202);
        let events = json!({ "events": [event(), with(&event(), field, past)] });
        assert_names(
            &api.publisher.post("/v1/events", events).await,
            &format!("events[1].{field}"),
        );
    }
    let stored = outbox(&deployment).await;
    assert_eq!(stored.len(), cases.len());
    assert_eq!((&stored[2].user_id, &stored[6].properties), (&wide(255), &cases[6].1));
}

#[tokio::test]
async fn a_request_takes_a_thousand_events() {
    let (deployment, api) = start("").await;
    let send = async |count| {
        api.publisher.post("/v1/events", json!({ "events": vec![event(); count] })).await
    };
    assert_names(&send(0).await, "events");
    assert_names(&send(1_001).await, "events");
    assert_eq!(send(1_000).await.expect(202)["ids"].as_array().unwrap().len(), 1_000);
    assert_eq!(deployment.database.count("outbox_events").await, 1_000);
}

#[tokio::test]
async fn a_request_takes_four_mebibytes() {
    let (deployment, api) = start("").await;
    let large = with(&event(), "properties", json!({ "a": "x".repeat(32_000) }));
    let mut body = json!({ "events": vec![large; 130] }).to_string().into_bytes();
    body.resize(4 << 20, b' ');
    post_raw(&api.publisher, "/v1/events", body.clone()).await.expect(202);

    body.push(b' ');
    assert!(
        problem(&post_raw(&api.publisher, "/v1/events", body.clone()).await, 413).contains("4 MiB")
    );
    let unannounced = api.publisher.request(Method::POST, "/v1/events");
    problem(&Reply::to(unannounced.header("transfer-encoding", "chunked").body(body)).await, 413);
    assert_eq!(deployment.database.count("outbox_events").await, 130);
}

#[tokio::test]
async fn a_refusal_that_leaves_the_body_unread_says_that_the_connection_closes() {
    let (_deployment, api) = start("").await;
    let padded = |length| format!("{{}}{}", " ".repeat(length));
    for (client, path, length, status, connection) in [
        (&api.publisher, "/v1/events", 4 << 20, 413, "close"),
        (&api.publisher, "/v1/programs", 1 << 20, 403, "close"),
        (&api.publisher, "/v1/nothing", 1 << 20, 404, "close"),
        (&api.publisher, "/v1/events", 1 << 20, 422, ""),
    ] {
        let reply = post_raw(client, path, padded(length)).await;
        assert_eq!((reply.status, reply.header("connection")), (status, connection), "{path}");
    }
    assert_eq!(api.publisher.get("/v1/catalog").await.header("connection"), "");
}
