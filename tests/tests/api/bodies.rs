//! Requests as people really write them.

use greenroom_tests::Reply;
use reqwest::Method;
use serde_json::json;

use crate::support::{assert_names, event, outbox, post_raw, problem, publish, start, with};

#[tokio::test]
async fn a_bom_line_endings_and_the_content_type_make_no_difference() {
    let (_deployment, api) = start("").await;
    for (content_type, body) in [
        ("application/json; charset=UTF-8", r#"{"title":"등대 🎙"}"#),
        ("application/x-www-form-urlencoded", r#"{"title":"등대 🎙"}"#),
        ("application/json", "\u{feff}{\r\n\t\"title\": \"등대 🎙\"\r\n}\r\n"),
        ("text/plain", r#"{"title":"\ub4f1\ub300 \ud83c\udf99","description":null}"#),
    ] {
        let request = api.creator.request(Method::POST, "/v1/programs");
        let reply = Reply::to(request.header("content-type", content_type).body(body)).await;
        assert_eq!(reply.expect(201)["title"], "등대 🎙");
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_read_is_told_why() {
    let (deployment, api) = start("").await;
    for (body, cause) in [
        (&b""[..], "JSON object"),
        (b"title=Radio", "JSON object"),
        (b"[\"Radio\"]", "JSON object"),
        (b"{\"title\":\"Caf\xe9\"}", "UTF-8"),
        (b"{\"title\":\"Radio\",}", "trailing comma"),
        (b"{\"title\":\"Radio\"}{}", "trailing characters"),
    ] {
        let reply = post_raw(&api.creator, "/v1/programs", body).await;
        assert!(problem(&reply, 400).contains(cause), "{}", reply.text);
    }
    assert_names(
        &post_raw(&api.creator, "/v1/programs", r#"{"title":"a","title":"b"}"#).await,
        "title",
    );

    let gzipped =
        api.creator.request(Method::POST, "/v1/programs").header("content-encoding", "gzip");
    assert!(problem(&Reply::to(gzipped.body(&b"\x1f\x8b"[..])).await, 415).contains("compressed"));
    assert!(problem(&api.creator.get("/v1/programs/").await, 404).contains("slash"));
    let put = Reply::to(api.creator.request(Method::PUT, "/v1/programs")).await;
    problem(&put, 405);
    assert!(put.header("allow").contains("POST"));
    assert!(outbox(&deployment).await.is_empty());
}

#[tokio::test]
async fn offsets_and_numeric_ids_mean_what_they_say() {
    let (deployment, api) = start("").await;
    let times =
        ["2026-05-04T00:30:00Z", "2026-05-04T09:30:00+09:00", "2026-05-03 19:30:00.000-05:00"];
    for time in times {
        publish(&api, with(&event(), "occurred_at", time)).await.expect(202);
    }
    let at_that_time = "outbox_events WHERE occurred_us = 1777854600000000";
    assert_eq!(deployment.database.count(at_that_time).await, 3);
    let zoneless = with(&event(), "occurred_at", "2026-05-04T09:30:00");
    assert_names(&publish(&api, zoneless).await, "events[0].occurred_at");

    let body = r#"{"events":[{"id":7,"type":"t","user_id":123456789012345678901,"properties":{"sum":1.10}}]}"#;
    assert_eq!(post_raw(&api.publisher, "/v1/events", body).await.expect(202)["ids"], json!(["7"]));
    let as_sent =
        r#"outbox_events WHERE user_id = '123456789012345678901' AND properties = '{"sum":1.10}'"#;
    assert_eq!(deployment.database.count(as_sent).await, 1);
}

#[tokio::test]
async fn a_chosen_id_publishes_its_event_once_and_no_other() {
    let (deployment, api) = start("").await;
    let chosen = with(&event(), "id", "r-1");
    assert_eq!(publish(&api, chosen.clone()).await.expect(202)["repeated"], 0);
    assert_eq!(publish(&api, chosen.clone()).await.expect(202)["repeated"], 1);
    problem(&publish(&api, with(&chosen, "user_id", "u-18")).await, 409);
    assert_eq!(outbox(&deployment).await.len(), 1);
}

#[tokio::test]
async fn a_request_id_is_taken_or_made_and_stored_with_the_event() {
    let (deployment, api) = start("").await;
    let echoed = async |id: &str| {
        let request = api.creator.request(Method::POST, "/v1/programs").header("x-request-id", id);
        Reply::to(request.json(&json!({ "title": "Radio" })))
            .await
            .header("x-request-id")
            .to_owned()
    };
    assert_eq!(echoed("mine-1").await, "mine-1");
    let made = echoed(&"x".repeat(129)).await;
    let traced = format!("outbox_events WHERE request_id IN ('mine-1', '{made}')");
    assert_eq!(deployment.database.count(&traced).await, 2);
    assert_ne!(api.creator.get("/nowhere").await.header("x-request-id"), "");
}

#[tokio::test]
async fn a_query_on_a_write_or_an_unknown_destination_is_refused_and_not_ignored() {
    let (_deployment, api) = start("").await;
    let (discard, all) = ("/v1/dead-letters/discard", json!({ "state": "unrouted" }));
    assert_names(&api.admin.post(&format!("{discard}?dry_run=true"), all).await, "dry_run");
    assert_names(&api.admin.post(discard, json!({ "destination": "typo" })).await, "destination");
}

#[tokio::test]
async fn the_description_lists_the_names_that_the_api_takes() {
    let (_deployment, api) = start("").await;
    let description = api.admin.get("/openapi.json").await.expect(200);
    for (schema, query) in [("DeadState", "dead-letters?state"), ("Source", "catalog?source")] {
        let names = description["components"]["schemas"][schema]["enum"].as_array().unwrap();
        assert_eq!(names.len(), 3);
        for name in names {
            api.admin.get(&format!("/v1/{query}={}", name.as_str().unwrap())).await.expect(200);
        }
    }
}
