use greenroom_adapters::destinations::{Mixpanel, MixpanelAuth, Renames};
use greenroom_stand_ins::Mixpanel as StandIn;
use serde_json::{Value, json};

use super::*;

async fn connect(auth: MixpanelAuth) -> (StandIn, Mixpanel) {
    let mixpanel = StandIn::start(0).await.unwrap();
    let client = Mixpanel::new(&url(&mixpanel), auth, Renames::default(), TIMEOUT).unwrap();
    (mixpanel, client)
}

fn token() -> MixpanelAuth {
    MixpanelAuth::Token(StandIn::TOKEN.into())
}

#[tokio::test]
async fn a_full_batch_is_one_gzipped_request_with_either_kind_of_credentials() {
    let account = MixpanelAuth::ServiceAccount {
        name: StandIn::SERVICE_ACCOUNT.into(),
        secret: StandIn::SERVICE_SECRET.into(),
        project_id: StandIn::PROJECT_ID.into(),
    };
    for auth in [token(), account] {
        let (mixpanel, client) = connect(auth).await;
        client.send(&events(Mixpanel::LIMITS.events)).await.unwrap();
        assert_eq!((mixpanel.unique_count(), mixpanel.request_count()), (2_000, 1));
        assert!(mixpanel.requests()[0].gzipped);
        assert_eq!(
            mixpanel.events()[0].properties.get(),
            r#"{"time":1714815000250,"distinct_id":"u-0","$insert_id":"e-0","ip":0,"amount":12000.10,"note":null}"#
        );
    }
}

#[tokio::test]
async fn an_id_that_had_to_be_hashed_is_the_same_each_time_and_cannot_be_chosen_by_another() {
    let (mixpanel, client) = connect(token()).await;
    let named = |id: &str| Arc::new(Event { id: id.into(), ..Event::clone(&events(1)[0]) });
    client.send(&[named("web-1:abc"), named("web-1:abc")]).await.unwrap();
    assert_eq!(mixpanel.unique_count(), 1);
    assert_eq!(mixpanel.events()[0].property("event_id"), "web-1:abc");
    client.send(&[named(&mixpanel.events()[0].id)]).await.unwrap();
    assert_eq!(mixpanel.unique_count(), 2);
}

#[tokio::test]
async fn every_reply_has_its_meaning() {
    let (mixpanel, client) = connect(token()).await;
    let failed = |imported, records: Value| {
        reply(
            400,
            json!({ "status": 0, "num_records_imported": imported, "failed_records": records }),
        )
    };
    let record = |index| json!({ "index": index, "field": "time", "message": "late" });
    let cases = [
        (Fault::Status(200), "done done"),
        (reply(200, r#"{"code":200,"num_records_imported":2,"status":1}"#), "done done"),
        (reply(200, r#"{"code":200,"num_records_imported":1,"status":"OK"}"#), "garbled"),
        (reply(200, "1"), "garbled"),
        (failed(1, json!([record(1)])), "done refused(time: late)"),
        (failed(0, json!([record(1)])), "again refused(time: late)"),
        (failed(1, json!([{ "index": 0 }])), "refused(no reason given) done"),
        (failed(1, json!([record(9)])), "refused"),
        (failed(0, json!([])), "refused"),
        (Fault::Status(429), "throttled 2s"),
        (Fault::Throttle { seconds: 7 }, "throttled 7s"),
    ];
    assert_meanings(&client, &mixpanel, 2, cases.into_iter().chain(common_failures())).await;
}
