use std::{sync::mpsc, time::Duration};

use chrono::Utc;
use greenroom_stand_ins::{Braze, Fault, Keep, RateLimitHeaders};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{client, send, with};

pub fn event(id: &str) -> Value {
    json!({"external_id": "u-1", "name": "played", "time": "2026-05-04T09:30:00.250Z", "properties": {"event_id": id}})
}

fn post(braze: &Braze) -> RequestBuilder {
    client().post(braze.url() + "/users/track").bearer_auth(Braze::API_KEY)
}

pub fn track(braze: &Braze, events: &[Value]) -> RequestBuilder {
    post(braze).json(&json!({ "events": events }))
}

#[tokio::test]
async fn every_copy_is_kept_with_its_digits() {
    let braze = Braze::start(0).await.unwrap();
    let properties = r#"{"event_id":"a","price":1.10,"big":12345678901234567890123}"#;
    let body = format!(
        r#"{{"events":[{{"external_id":"u\u002d1","name":"paid","time":"2026-05-04T18:30:00+09:00","properties":{properties}}}]}}"#
    );
    for _ in 0..2 {
        let request = post(&braze).header("content-type", "application/json").body(body.clone());
        assert_eq!(
            send(request).await,
            (201, json!({"message": "success", "events_processed": 1}))
        );
    }
    assert_eq!((braze.event_count(), braze.unique_count()), (2, 1));
    let copy = &braze.events()[1];
    assert_eq!((&*copy.id, &*copy.name, &*copy.user_id, copy.request), ("a", "paid", "u-1", 1));
    assert_eq!(copy.time.to_rfc3339(), "2026-05-04T09:30:00+00:00");
    assert_eq!(copy.properties.get(), properties);
}

#[tokio::test]
async fn invalid_objects_are_named_and_the_rest_stored() {
    let braze = Braze::start(0).await.unwrap();
    braze.block_user("dummy");
    let flaws = [
        json!({"external_id": "dummy"}),
        json!({"external_id": "x".repeat(988)}),
        json!({"external_id": 7}),
        json!({"braze_id": "second identifier"}),
        json!({"name": ""}),
        json!({"time": "yesterday"}),
        json!({"properties": {"time": 1}}),
        json!({"properties": {"$plan": 1}}),
        json!({"properties": {"plan": null}}),
        json!({"properties": {"plan": "가".repeat(256)}}),
        json!({"properties": {"list": vec!["0123456789"; 10_000]}}),
    ];
    let mut events = vec![with(event("a"), json!({"properties": {"a$": "가".repeat(255)}}))];
    events.extend(flaws.map(|flaw| with(event("b"), flaw)));

    let (status, body) = send(track(&braze, &events)).await;
    assert_eq!((status, &body["events_processed"], braze.event_count()), (201, &json!(1), 1));
    let errors = body["errors"].as_array().unwrap();
    assert!(errors.iter().map(|error| error["index"].as_u64().unwrap()).eq(1..=11));
    assert_eq!(errors[0]["type"], "BLACKLISTED_EXTERNAL_USER_ID");

    let (status, body) = send(track(&braze, &events[1..2])).await;
    assert_eq!((status, &body["errors"][0]["input_array"]), (400, &json!("events")));
}

#[tokio::test]
async fn requests_past_a_limit_or_without_the_key_are_refused_whole() {
    let braze = Braze::start(0).await.unwrap();
    let events = vec![event("a"); 75];
    let both = json!({"events": events, "attributes": [{"external_id": "u-1"}]});
    assert_eq!(send(post(&braze).json(&both)).await.0, 400);
    assert_eq!(send(track(&braze, &[json!("x".repeat(4_000_000))])).await.0, 413);
    let keyless = client().post(braze.url() + "/users/track").json(&both);
    assert_eq!(send(keyless).await, (401, json!({"message": "Invalid API Key"})));
    assert_eq!(braze.event_count(), 0);
    assert_eq!(send(track(&braze, &events)).await.0, 201);
}

#[tokio::test]
async fn an_alias_reaches_a_profile_only_when_it_may_create_one() {
    let braze = Braze::start(0).await.unwrap();
    let alias = json!({"user_alias": {"alias_name": "d-7", "alias_label": "device"}, "name": "seen", "time": "2026-05-04"});
    let creating = with(alias.clone(), json!({"_update_existing_only": false, "name": "created"}));
    send(track(&braze, &[alias, creating])).await;
    assert!(braze.events().iter().map(|event| &event.name).eq(["created"]));
}

#[tokio::test]
async fn a_429_names_its_wait_in_either_style() {
    let braze = Braze::start(0).await.unwrap();
    braze.fail_next(1, Fault::Throttle { seconds: 7 });
    let response = track(&braze, &[event("a")]).send().await.unwrap();
    assert_eq!(response.headers()["x-ratelimit-retry-after"], "7");
    assert!(!response.headers().contains_key("x-ratelimit-reset"));

    braze.set_rate_limit_headers(RateLimitHeaders::ResetEpoch);
    braze.set_rate_limit(Some((1, Duration::from_secs(3600))));
    let before = Utc::now().timestamp();
    assert_eq!(send(track(&braze, &[event("a")])).await.0, 201);
    let response = track(&braze, &[event("b")]).send().await.unwrap();
    let reset: i64 = response.headers()["x-ratelimit-reset"].to_str().unwrap().parse().unwrap();
    assert_eq!((response.status().as_u16(), braze.event_count()), (429, 1));
    assert!(reset >= before + 3600);
}

#[tokio::test]
async fn counts_and_listeners_cover_events_that_are_not_kept() {
    let braze = Braze::start(0).await.unwrap();
    let (tell, heard) = mpsc::channel();
    braze.on_event(move |event| tell.send(event.id.clone()).unwrap());
    braze.keep(Keep::Latest(2));
    send(track(&braze, &["a", "b", "c"].map(event))).await;
    assert!(braze.events().iter().map(|event| &event.id).eq(["b", "c"]));
    braze.keep(Keep::Counts);
    send(track(&braze, &["a", "d"].map(event))).await;
    assert!(braze.events().is_empty() && braze.requests().is_empty());
    assert_eq!((braze.event_count(), braze.unique_count(), braze.request_count()), (5, 4, 2));
    assert!(heard.try_iter().eq(["a", "b", "c", "a", "d"]));
}
