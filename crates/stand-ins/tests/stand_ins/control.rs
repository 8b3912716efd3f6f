use greenroom_stand_ins::{Braze, Fault, Server};
use serde_json::{Value, json};

use crate::{
    braze::{event, track},
    client, send, until,
};

async fn put(server: &Server, route: &str, body: &'static str) -> (u16, Value) {
    send(client().put(format!("{}/_control/{route}", server.url())).body(body)).await
}

#[tokio::test]
async fn a_fault_is_a_word_a_status_or_json_and_spares_the_control_routes() {
    let braze = Braze::start(0).await.unwrap();
    for (body, fault) in [
        ("hang", Fault::Hang),
        ("drop-reply\n", Fault::DropReply),
        ("503", Fault::Status(503)),
        (r#"{"throttle":{"seconds":9}}"#, Fault::Throttle { seconds: 9 }),
    ] {
        assert_eq!(put(&braze, "fault", body).await.0, 200);
        assert_eq!(braze.current_fault(), Some(fault));
    }
    send(client().delete(braze.url() + "/_control/fault")).await;
    assert_eq!((braze.current_fault(), braze.request_count()), (None, 0));
}

#[tokio::test]
async fn bad_input_changes_nothing() {
    let braze = Braze::start(0).await.unwrap();
    for (route, body) in
        [("fault", "sulk"), ("fault", "99"), ("fault?for=ever", "hang"), ("latency", "5")]
    {
        assert_eq!(put(&braze, route, body).await.0, 400, "{route} {body}");
    }
    assert_eq!(braze.current_fault(), None);
}

#[tokio::test]
async fn down_is_answered_and_then_heals_itself() {
    let braze = Braze::start(0).await.unwrap();
    assert_eq!(put(&braze, "fault?for=50ms", "down").await.1["fault"], "down");
    until(|| braze.current_fault().is_none()).await;
    assert_eq!(send(track(&braze, &[event("a")])).await.0, 201);
}

#[tokio::test]
async fn the_overview_shows_the_latest_events_first() {
    let braze = Braze::start(0).await.unwrap();
    send(track(&braze, &["a", "a", "b"].map(event))).await;
    put(&braze, "latency", "250ms").await;
    let (_, overview) = send(client().get(braze.url() + "/_control")).await;
    assert_eq!((&overview["latency"], &overview["events"]["unique"]), (&json!("250ms"), &json!(2)));
    assert_eq!(overview["events"]["latest"][0]["id"], "b");
}
