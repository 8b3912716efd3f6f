use std::assert_matches;

use greenroom_adapters::destinations::{Renames, SigningKey, Webhook};
use greenroom_stand_ins::Webhook as StandIn;

use super::*;
use crate::rig::{Rig, assert_says};

const OLD: &str = StandIn::SECRET;
const NEW: &str = "whsec_YSBuZXdlciBzZWNyZXQgZm9yIHRoZSByZWNlaXZlcg==";

fn client(url: Url, secrets: &[&str]) -> Webhook {
    let keys = secrets.iter().map(|secret| SigningKey::parse(secret).unwrap()).collect();
    Webhook::new(url, keys, Renames::default(), TIMEOUT).unwrap()
}

#[tokio::test]
async fn the_specifications_own_library_verifies_signatures_through_a_rotation() {
    let (tap, url) = Tap::start().await;
    for signing in [&[OLD][..], &[NEW, OLD], &[NEW]] {
        client(url.clone(), signing).send(&events(1)).await.unwrap();
        let (headers, body) = tap.last.lock().unwrap().clone();
        for secret in [OLD, NEW] {
            let verified = standardwebhooks::Webhook::new(secret).unwrap().verify(&body, &headers);
            assert_eq!(verified.is_ok(), signing.contains(&secret), "{signing:?}");
        }
        assert_eq!(headers["webhook-id"], "e-0");
        assert_eq!(
            body,
            r#"{"id":"e-0","type":"receipt.issued","user_id":"u-0","timestamp":"2024-05-04T09:30:00.250Z","data":{"amount":12000.10,"note":null}}"#
        );
    }
}

#[tokio::test]
async fn a_worker_signs_with_every_secret_in_its_settings() {
    let rig = Rig::new().await;
    let settings = rig.to_webhook("").replace(&format!("'{OLD}'"), &format!("['{NEW}', '{OLD}']"));
    let _worker = rig.worker(&settings).await;
    for secret in [OLD, NEW] {
        rig.webhook.accept_secrets(&[secret]);
        rig.insert("(NULL, 'a', 'u', NULL)").await;
        rig.drained().await;
    }
    assert_eq!([rig.webhook.event_count(), rig.webhook.request_count()], [2, 2]);
}

#[tokio::test]
async fn credentials_in_the_url_are_struck_from_an_echo_of_the_request() {
    let receiver = StandIn::start(0).await.unwrap();
    let with_login = url(&receiver).as_str().replace("://", "://me:p%40ssword@").parse().unwrap();
    receiver.fail(Fault::Reply { status: 500, body: "got Basic bWU6cEBzc3dvcmQ=".into() });
    let failure = client(with_login, &[OLD]).send(&events(1)).await.unwrap_err();
    assert_eq!(failure.message, "got Basic [secret]");
}

#[tokio::test]
async fn every_reply_has_its_meaning() {
    let receiver = StandIn::start(0).await.unwrap();
    let client = client(url(&receiver), &[OLD]);
    let statuses = [
        (&[200, 202, 204, 299][..], "done"),
        (&[301, 307, 308, 400, 401, 403, 404, 413, 422], "declined"),
        (&[302, 303], "garbled"),
        (&[410], "misconfigured"),
        (&[429], "throttled"),
        (&[408, 500, 503], "uncertain"),
        (&[502, 504], "uncertain 500ms"),
    ];
    let others = [
        (Fault::Throttle { seconds: 7 }, "throttled 7s"),
        (Fault::DropReply, "uncertain"),
        (Fault::Endless, "done"),
        (Fault::GzipBomb, "done"),
    ];
    assert_meanings(&client, &receiver, 1, by_status(&statuses).chain(others)).await;

    receiver.fail(Fault::Status(301));
    assert_says(client.send(&events(1)).await.unwrap_err(), "/moved");
}

#[tokio::test]
async fn retry_after_is_honoured_on_any_failure_in_seconds_or_as_a_date() {
    let (tap, url) = Tap::start().await;
    let client = client(url, &[OLD]);
    for (status, value, wait) in [(400, "8", Some(8)), (502, "9", Some(9)), (503, "soon", None)] {
        assert_eq!(tap.wait_after(&client, status, &[("retry-after", value)]).await, wait);
    }
    let date = chrono::Utc::now() + Duration::from_secs(3_600);
    let date = date.format("%a, %d %b %Y %H:%M:%S GMT").to_string();
    let wait = tap.wait_after(&client, 503, &[("retry-after", &date)]).await;
    assert_matches!(wait, Some(3_500..=3_600));
}
