use std::assert_matches;

use greenroom_adapters::destinations::{Braze, Renames};
use greenroom_stand_ins::Braze as StandIn;
use serde_json::{Value, json};

use super::*;

fn client(url: &Url, timeout: Duration) -> Braze {
    Braze::new(url, StandIn::API_KEY.into(), Renames::default(), timeout).unwrap()
}

#[tokio::test]
async fn a_full_batch_is_one_plain_request() {
    let braze = StandIn::start(0).await.unwrap();
    client(&url(&braze), TIMEOUT).send(&events(Braze::LIMITS.events)).await.unwrap();
    assert_eq!((braze.event_count(), braze.request_count()), (75, 1));
    assert!(!braze.requests()[0].gzipped);
    assert_eq!(braze.events()[0].properties.get(), r#"{"event_id":"e-0","amount":12000.10}"#);
}

#[tokio::test]
async fn every_reply_has_its_meaning() {
    let braze = StandIn::start(0).await.unwrap();
    let error = |why, index| json!({ "type": why, "input_array": "events", "index": index });
    let success = |processed, errors: Value| {
        reply(201, json!({ "message": "success", "events_processed": processed, "errors": errors }))
    };
    let invalid = |errors: Value| reply(400, json!({ "message": "Valid data…", "errors": errors }));
    let cases = [
        (Fault::Status(201), "done done"),
        (reply(200, r#"{"message":"success","novelty":1}"#), "done done"),
        (reply(202, r#"{"message":"queued"}"#), "done done"),
        (reply(201, r#"{"message":"maybe"}"#), "garbled"),
        (success(1, json!([error("A", 1)])), "done refused(A)"),
        (success(1, json!([error("A", 0), error("B", 0)])), "refused(A; B) done"),
        (
            success(2, json!([{ "type": "A", "input_array": "attributes", "index": 0 }])),
            "done done",
        ),
        (success(1, json!(["bare", { "type": "A" }, error("B", 9)])), "doubt doubt"),
        (reply(201, r#"{"message":"success","errors":["bare"]}"#), "doubt doubt"),
        (success(0, json!(["bare", error("A", 0)])), "refused(A) refused(bare)"),
        (success(0, json!(["bare"])), "refused(bare) refused(bare)"),
        (invalid(json!([error("A", 0), error("B", 1)])), "refused(A) refused(B)"),
        (invalid(json!([error("A", 1)])), "again refused(A)"),
        (invalid(json!(["bare"])), "refused"),
        (Fault::Status(429), "throttled"),
        (Fault::Throttle { seconds: 7 }, "throttled 7s"),
    ];
    let client = client(&url(&braze), TIMEOUT);
    assert_meanings(&client, &braze, 2, cases.into_iter().chain(common_failures())).await;
}

#[tokio::test]
async fn a_request_that_never_left_is_told_from_one_that_timed_out() {
    let braze = StandIn::start(0).await.unwrap();
    braze.fail(Fault::Down);
    assert_eq!(meaning(client(&url(&braze), TIMEOUT).send(&events(1)).await), "unreachable");
    braze.fail(Fault::Hang);
    let impatient = client(&url(&braze), Duration::from_secs(1));
    assert_eq!(meaning(impatient.send(&events(1)).await), "uncertain");
}

#[tokio::test]
async fn the_wait_is_read_from_whichever_header_the_contract_has() {
    let (tap, url) = Tap::start().await;
    let client = client(&url, TIMEOUT);
    let all = [("x-ratelimit-retry-after", "3"), ("retry-after", "5"), ("x-ratelimit-reset", "9")];
    for (skipped, wait) in [Some(3), Some(5), Some(9), None].into_iter().enumerate() {
        assert_eq!(tap.wait_after(&client, 429, &all[skipped..]).await, wait);
    }
    let in_an_hour = (chrono::Utc::now().timestamp() + 3_600).to_string();
    let wait = tap.wait_after(&client, 429, &[("x-ratelimit-reset", &in_an_hour)]).await;
    assert_matches!(wait, Some(3_500..=3_600));
    assert_eq!(tap.wait_after(&client, 503, &all[2..]).await, None);
}
