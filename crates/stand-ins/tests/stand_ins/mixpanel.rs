use std::io::Write;

use chrono::Utc;
use flate2::{Compression, write::GzEncoder};
use greenroom_stand_ins::{Fault, Mixpanel};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{client, send, with};

fn event(changes: Value) -> Value {
    let properties = json!({"time": 1777887000000_i64, "distinct_id": "u-1", "$insert_id": "a-1"});
    json!({"event": "played", "properties": with(properties, changes)})
}

fn post(mixpanel: &Mixpanel, query: &str) -> RequestBuilder {
    client().post(format!("{}/import?{query}", mixpanel.url()))
}

fn import(mixpanel: &Mixpanel, events: &[Value]) -> RequestBuilder {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&serde_json::to_vec(events).unwrap()).unwrap();
    post(mixpanel, "strict=1")
        .basic_auth(Mixpanel::TOKEN, Some(""))
        .header("content-type", "application/json")
        .header("content-encoding", "gzip")
        .body(gzip.finish().unwrap())
}

#[tokio::test]
async fn copies_are_imported_and_show_once_if_all_four_fields_match() {
    let mixpanel = Mixpanel::start(0).await.unwrap();
    let events = [
        json!({"copy": 1}),
        json!({"copy": 2, "time": 1777887000}),
        json!({"time": 1777887000001_i64}),
        json!({"distinct_id": ""}),
    ];
    let (status, body) = send(import(&mixpanel, &events.map(event))).await;
    assert_eq!((status, &body["num_records_imported"]), (200, &json!(4)));
    assert_eq!((mixpanel.event_count(), mixpanel.unique_count()), (4, 3));
    assert_eq!(mixpanel.deduplicated()[0].property("copy"), 2);
}

#[tokio::test]
async fn a_400_names_the_invalid_records_and_stores_the_rest() {
    let mixpanel = Mixpanel::start(0).await.unwrap();
    let events = [
        json!({"list": vec![1; 254], "deep": {"a": {"b": [{"c": 1}]}}}),
        json!({"$insert_id": "a:b"}),
        json!({"$insert_id": "a".repeat(37)}),
        json!({"distinct_id": "Anonymous"}),
        json!({"distinct_id": 7}),
        json!({"time": 1000}),
        json!({"time": Utc::now().timestamp() + 7200}),
        json!({"list": vec![1; 255]}),
        json!({"deep": {"a": {"b": {"c": {"d": 1}}}}}),
        (0..252).map(|n| (format!("p{n}"), n)).collect(),
    ];
    let (status, body) = send(import(&mixpanel, &events.map(event))).await;
    assert_eq!(
        (status, &body["num_records_imported"], mixpanel.event_count()),
        (400, &json!(1), 1)
    );
    let failed = body["failed_records"].as_array().unwrap();
    assert!(failed.iter().map(|record| record["index"].as_u64().unwrap()).eq(1..=9));
    assert_eq!(failed[0]["insert_id"], "a:b");
}

#[tokio::test]
async fn long_strings_are_cut_and_ignored_events_dropped_in_silence() {
    let mixpanel = Mixpanel::start(0).await.unwrap();
    let events = [json!({"title": format!("a{}", "가".repeat(100))}), json!({"$ignore": true})];
    assert_eq!(send(import(&mixpanel, &events.map(event))).await.0, 200);
    assert_eq!(mixpanel.event_count(), 1);
    assert_eq!(mixpanel.events()[0].property("title"), format!("a{}", "가".repeat(84)));
}

#[tokio::test]
async fn limits_and_needles_apply_after_gunzip() {
    let mixpanel = Mixpanel::start(0).await.unwrap();
    let padded = event(json!({"pad": "x".repeat(800_000)}));
    assert_eq!(send(import(&mixpanel, &vec![padded; 3])).await.0, 413);
    assert_eq!(send(import(&mixpanel, &vec![event(json!({})); 2001])).await.0, 400);
    mixpanel.fail_when("poison", Fault::Status(500));
    assert_eq!(send(import(&mixpanel, &[event(json!({"a": "poison"}))])).await.0, 500);
    assert_eq!(mixpanel.event_count(), 0);
    assert_eq!(send(import(&mixpanel, &vec![event(json!({})); 2000])).await.0, 200);
}

#[tokio::test]
async fn a_service_account_needs_the_project_id_and_a_token_must_not_have_it() {
    let mixpanel = Mixpanel::start(0).await.unwrap();
    let project = format!("strict=1&project_id={}", Mixpanel::PROJECT_ID);
    let account = (Mixpanel::SERVICE_ACCOUNT, Mixpanel::SERVICE_SECRET);
    for (query, (user, password), expected) in [
        (&*project, account, 200),
        ("strict=1", account, 401),
        (&*project, (Mixpanel::TOKEN, ""), 401),
        (&*project, (Mixpanel::SERVICE_ACCOUNT, "wrong"), 401),
    ] {
        let request = post(&mixpanel, query).basic_auth(user, Some(password));
        assert_eq!(send(request.json(&[event(json!({}))])).await.0, expected, "{query} {user}");
    }
}

#[tokio::test]
async fn without_strict_an_invalid_line_is_not_reported() {
    let mixpanel = Mixpanel::start(0).await.unwrap();
    let lines = format!("{}\n{}\n", event(json!({})), event(json!({"time": "soon"})));
    let request = post(&mixpanel, "").basic_auth(Mixpanel::TOKEN, Some(""));
    let request = request.header("content-type", "application/x-ndjson").body(lines);
    assert_eq!((send(request).await, mixpanel.event_count()), ((200, json!(1)), 1));
}
