use std::fs;

use chrono::Utc;
use greenroom_stand_ins::{Fault, SportsData, SportsDb};
use serde_json::{Value, json};

use crate::{client, send};

const NEXT: &str = "eventsnextleague.php?id=4328";

async fn start(events: u32) -> SportsDb {
    SportsDb::start(0, SportsData::generated(events)).await.unwrap()
}

async fn v1(sports: &SportsDb, key: &str, call: &str) -> (u16, Value) {
    send(client().get(format!("{}/api/v1/json/{key}/{call}", sports.url()))).await
}

async fn events(sports: &SportsDb, call: &str) -> Value {
    v1(sports, SportsDb::KEY, call).await.1["events"].take()
}

#[tokio::test]
async fn lists_are_cut_at_the_plans_cap() {
    let sports = start(3001).await;
    for (call, free, paid) in [
        (NEXT, 1, 20),
        ("eventspastleague.php?id=4328", 1, 15),
        ("eventsseason.php?id=4391&s=2020", 15, 3000),
    ] {
        for (key, cap) in [(SportsDb::FREE_KEY, free), (SportsDb::KEY, paid)] {
            assert_eq!(v1(&sports, key, call).await.1["events"].as_array().unwrap().len(), cap);
        }
    }
}

#[tokio::test]
async fn the_current_season_holds_the_next_events_without_descriptions() {
    let today = Utc::now().date_naive().to_string();
    let sports = start(4).await;
    let (_, league) = v1(&sports, SportsDb::KEY, "lookupleague.php?id=4328").await;
    let season = league["leagues"][0]["strCurrentSeason"].as_str().unwrap();
    let in_season = &events(&sports, &format!("eventsseason.php?id=4328&s={season}")).await[3];
    let next = &events(&sports, NEXT).await[3];
    assert_eq!(in_season["idEvent"], next["idEvent"]);
    assert!(in_season.get("strDescriptionEN").is_none() && next["strDescriptionEN"] != "");
    assert!(next["dateEvent"].as_str() > Some(&today));
}

#[tokio::test]
async fn most_failures_are_a_200_and_a_wrong_key_is_a_400() {
    let sports = start(4).await;
    for (call, expected) in [
        ("eventsnextleague.php?id=1", (200, json!({"events": null}))),
        ("eventsseason.php?id=4328&s=2026", (200, json!({"events": null}))),
        ("eventsnextleague.php?l=4328", (200, json!({"events": "Invalid League ID passed"}))),
        ("eventsround.php?id=4328", (404, Value::Null)),
    ] {
        assert_eq!(v1(&sports, SportsDb::KEY, call).await, expected, "{call}");
    }
    let refusal = v1(&sports, "wrong", NEXT).await;
    assert!(refusal.0 == 400 && refusal.1["Message"].is_string());
    sports.fail(Fault::RefuseCredentials);
    assert_eq!(v1(&sports, SportsDb::KEY, NEXT).await, refusal);
}

#[tokio::test]
async fn version_2_takes_paid_keys_only() {
    let sports = start(4).await;
    let url = sports.url() + "/api/v2/json/schedule/next/league/4328";
    let with_key = |key| send(client().get(&url).header("x-api-key", key));
    assert_eq!(with_key(SportsDb::KEY).await.1["schedule"].as_array().unwrap().len(), 4);
    assert_eq!(with_key(SportsDb::FREE_KEY).await.0, 400);
}

#[tokio::test]
async fn a_match_can_be_postponed_and_a_reply_scripted() {
    let sports = start(2).await;
    sports.edit(&sports.next_event_ids(4328)[1], json!({"strPostponed": "yes"}));
    sports.fail_next(1, Fault::Reply { status: 200, body: r#"{"events":"busy"}"#.into() });
    assert_eq!(events(&sports, NEXT).await, "busy");
    let events = events(&sports, NEXT).await;
    assert_eq!([&events[0]["strPostponed"], &events[1]["strPostponed"]], ["no", "yes"]);
}

#[tokio::test]
async fn recorded_events_go_to_their_league_with_local_pictures() {
    let folder = tempfile::tempdir().unwrap();
    let event = json!({"idLeague": "4328", "strThumb": "https://vendor.invalid/images/a.jpg"});
    let file = folder.path().join("sportsdb-events-next-a.json");
    fs::write(file, json!({"events": [event]}).to_string()).unwrap();
    let sports = SportsDb::start(0, SportsData::Recorded(folder.path().into())).await.unwrap();

    let picture = sports.url() + "/images/a.jpg";
    assert_eq!(events(&sports, NEXT).await[0]["strThumb"], picture);
    assert_eq!(send(client().get(picture)).await.0, 200);
    assert_eq!(events(&sports, "eventsnextleague.php?id=4391").await, Value::Null);
}
