//! Other services' events, by HTTP and by SQL.

use futures::future::join_all;

use crate::rig::*;

fn with(mut event: Value, field: &str, value: Value) -> Value {
    event[field] = value;
    event
}

#[tokio::test]
async fn a_request_is_stored_whole_or_not_at_all() {
    let rig = Rig::new().await;
    let api = rig.api(&rig.to_both()).await;
    submit(&api, [event("taken")]).await;
    for (bad, status, field) in [
        (with(event("b"), "type", json!(" ")), 422, "events[1].type"),
        (with(event("b"), "properties", json!([])), 422, "events[1].properties"),
        (with(event("taken"), "user_id", json!("another")), 409, "events[1].id"),
        (with(event("good"), "user_id", json!("another")), 409, "events[1].id"),
    ] {
        let reply =
            api.publisher.post("/v1/events", json!({ "events": [event("good"), bad] })).await;
        assert_says(reply.expect(status), field);
    }
    assert_eq!(rig.database.count("outbox_events").await, 1);
    assert_eq!(submit(&api, [event("good")]).await["repeated"], 0);
}

#[tokio::test]
async fn requests_that_race_publish_a_chosen_id_once() {
    let rig = Rig::new().await;
    let settings = rig.to_braze("") + &rig.to_mixpanel(RETRY_QUEUE);
    let ((first, _worker), second) = tokio::join!(rig.start(&settings), rig.api(&settings));
    let apis = || [&first, &second].into_iter().cycle().take(8).enumerate();

    let same = apis().map(|(turn, api)| {
        submit(api, (0..20).map(move |number| event(&format!("e-{}", (number + turn * 3) % 20))))
    });
    let repeated =
        join_all(same).await.into_iter().map(|reply| reply["repeated"].as_u64().unwrap());
    assert_eq!(repeated.sum::<u64>(), 7 * 20);

    let rivals = apis().map(|(turn, api)| {
        let rival = with(event("contested"), "properties", json!({ "turn": turn }));
        api.publisher.post("/v1/events", json!({ "events": [rival] }))
    });
    let statuses = sorted(join_all(rivals).await.iter().map(|reply| reply.status));
    assert_eq!(statuses, [202, 409, 409, 409, 409, 409, 409, 409]);

    tokio::join!(first.process.stop(), second.process.stop());
    rig.drained().await;
    assert_eq!(rig.copies(), [21, 21, 0]);
}

#[tokio::test]
async fn by_sql_a_repeat_is_dropped_and_a_conflict_is_a_dead_letter() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_webhook("")).await;
    rig.insert(r#"('r', 'a', 'u', '{"x":1,"y":2}'), ('r', 'a', 'u', '{"x":1,"y":2}')"#).await;
    rig.drained().await;
    rig.insert(r#"('r', 'a', 'u', '{ "y": 2, "x": 1 }'), ('r', 'a', 'u', '{"x":9}')"#).await;
    let by_http =
        json!({ "id": "r", "type": "a", "user_id": "u", "properties": { "x": 1, "y": 2 } });
    assert_eq!(submit(&api, [by_http]).await["repeated"], 1);
    rig.drained().await;
    assert_eq!(rig.copies(), [0, 0, 1]);
    assert_eq!(letters(&api).await, ["- rejected r"]);
}

#[tokio::test]
async fn any_id_works_at_every_destination_and_distinct_ids_stay_distinct() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_all()).await;
    let long = ["1", "2"].map(|end| "x".repeat(199) + end);
    let korean = "영".repeat(255);
    let short =
        ["web-1:abc", "web-1abc", "web-1.abc", "영수증-1", "a", "A", "á", "a ", "null", "0"];
    let chosen = sorted(short.into_iter().chain([&*long[0], &*long[1], &*korean, "\"q\" \\"]));
    let alike = |id: &&str| json!({ "id": id, "type": "a", "user_id": 7, "occurred_at": "2024-05-04T09:30:00Z" });
    assert_eq!(submit(&api, chosen.iter().map(alike)).await["repeated"], 0);
    rig.drained().await;

    assert_eq!(ids(rig.braze.events()), chosen);
    assert_eq!(sorted(rig.webhook.events().into_iter().filter_map(|event| event.body_id)), chosen);
    assert_eq!([rig.mixpanel.unique_count(), rig.webhook.unique_count()], [chosen.len(); 2]);
}

#[tokio::test]
async fn an_awkward_property_costs_no_other_event_and_no_other_destination() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_all()).await;
    let cases = [
        ("plain", json!({ "plan": "team" })),
        ("reserved", json!({ "time": "noon", "event_name": 1, "$x": 2, "": 3, "event_id": "no" })),
        (
            "identity",
            json!({ "distinct_id": "thief", "$insert_id": "no", "$ignore": true, "ip": 1 }),
        ),
        ("deep", json!({ "a": { "b": { "c": { "d": { "e": { "f": [[1]] } } } } } })),
        ("long", json!({ "text": "가".repeat(2_000), "k".repeat(300): null })),
        ("wide", json!({ "list": vec![1; 300] })),
    ];
    submit(&api, cases.iter().map(|(id, given)| with(event(id), "properties", given.clone())))
        .await;
    rig.drained().await;

    assert_eq!(letters(&api).await, ["mixpanel rejected wide"]);
    assert_eq!(rig.copies(), [6, 5, 6]);
    for event in [rig.braze.events(), rig.mixpanel.events()].concat() {
        assert_eq!(event.user_id, format!("user-of-{}", event.id));
    }
    for event in rig.webhook.events() {
        let received: Value = serde_json::from_str(event.properties.get()).unwrap();
        assert!(cases.contains(&(&event.id, received)), "{event:?}");
    }
}

#[tokio::test]
async fn an_event_without_a_subscriber_waits_to_be_replayed() {
    let rig = Rig::new().await;
    let (api, _worker) = rig.start(&rig.to_braze("events = ['clip.*']")).await;
    publish(&api, 0..1).await;
    rig.drained().await;
    assert_eq!(letters(&api).await, ["- unrouted e-0"]);

    let _newer = rig.worker(&rig.to_webhook("")).await;
    act(&api, "dead-letters/replay", json!({ "state": "unrouted" })).await;
    rig.drained().await;
    assert_eq!((rig.copies(), letters(&api).await), ([0, 0, 1], vec![]));
}
