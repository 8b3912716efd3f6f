use chrono::{TimeDelta, Utc};
use greenroom_stand_ins::{Fault, Webhook};
use reqwest::RequestBuilder;

use crate::{client, send};

const BODY: &str = r#"{"id":"e-1", "type":"episode.created","user_id":"u-1","timestamp":"2026-05-04T09:30:00.250Z","data":{"n":1.50}}"#;
const OTHER_SECRET: &str = "whsec_YW5vdGhlci1zZWNyZXQtb2YtMjQtYnl0ZXM=";

/// Signed by the specification's own library.
fn signed(webhook: &Webhook, secrets: &[&str]) -> RequestBuilder {
    let now = Utc::now().timestamp();
    let sign = |secret: &&str| {
        standardwebhooks::Webhook::new(secret).unwrap().sign("msg-1", now, BODY.as_bytes()).unwrap()
    };
    client()
        .post(webhook.url())
        .header("content-type", "application/json")
        .header("webhook-id", "msg-1")
        .header("webhook-timestamp", now)
        .header("webhook-signature", secrets.iter().map(sign).collect::<Vec<_>>().join(" "))
        .body(BODY)
}

#[tokio::test]
async fn a_message_signed_by_the_reference_library_is_received() {
    let webhook = Webhook::start(0).await.unwrap();
    assert_eq!(send(signed(&webhook, &[Webhook::SECRET])).await.0, 200);
    let message = &webhook.events()[0];
    assert_eq!((&*message.id, message.body_id.as_deref()), ("msg-1", Some("e-1")));
    assert_eq!((&*message.name, message.properties.get()), ("episode.created", r#"{"n":1.50}"#));
}

#[tokio::test]
async fn other_bytes_another_secret_or_a_stale_time_get_401() {
    let webhook = Webhook::start(0).await.unwrap();
    let respaced = signed(&webhook, &[Webhook::SECRET]).body(BODY.replace(' ', ""));
    assert_eq!(send(respaced).await.0, 401);
    assert_eq!(send(signed(&webhook, &[OTHER_SECRET])).await.0, 401);
    for (offset, expected) in [(330, 401), (-330, 401), (270, 200), (-270, 200)] {
        webhook.set_clock_offset(TimeDelta::seconds(offset));
        assert_eq!(send(signed(&webhook, &[Webhook::SECRET])).await.0, expected, "{offset}");
    }
    assert_eq!(webhook.event_count(), 2);
}

#[tokio::test]
async fn during_a_rotation_any_matching_signature_passes() {
    let webhook = Webhook::start(0).await.unwrap();
    webhook.accept_secrets(&[OTHER_SECRET]);
    assert_eq!(send(signed(&webhook, &[Webhook::SECRET, OTHER_SECRET])).await.0, 200);
    assert_eq!(send(signed(&webhook, &[Webhook::SECRET])).await.0, 401);
}

#[tokio::test]
async fn no_fault_answers_2xx_for_a_message_that_it_dropped() {
    let webhook = Webhook::start(0).await.unwrap();
    for (fault, status, stored) in [
        (Fault::Garbage, 502, 0),
        (Fault::Endless, 200, 1),
        (Fault::GzipBomb, 200, 2),
        (Fault::Status(204), 204, 3),
    ] {
        webhook.fail(fault);
        let response = signed(&webhook, &[Webhook::SECRET]).send().await.unwrap();
        assert_eq!((response.status().as_u16(), webhook.event_count()), (status, stored));
    }
}
