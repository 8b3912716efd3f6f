//! Syncing from the TheSportsDB stand-in.

use greenroom_domain::catalog::sync::RunStatus;
use greenroom_stand_ins::{Fault, SportsData, SportsDb};
use serde_json::{Value, json};

use crate::rig::{Rig, counts, merged};

async fn start(events_per_league: u32) -> (Rig, SportsDb) {
    (Rig::new().await, SportsDb::start(0, SportsData::generated(events_per_league)).await.unwrap())
}

fn settings(sports: &SportsDb, more: Value) -> Value {
    let base =
        json!({"url": sports.url(), "key": SportsDb::KEY, "rate_limit": 0, "leagues": "4328"});
    json!({"sportsdb": merged(base, more)})
}

#[tokio::test]
async fn an_event_is_tagged_and_described_from_its_league_and_teams() {
    let (rig, sports) = start(3).await;
    let ids = sports.next_event_ids(4328);
    let teams = json!({"strHomeTeam": "North", "strAwayTeam": "South", "strTimestamp": "2031-05-06T19:45:00"});
    sports.edit(&ids[0], teams);
    sports.edit(&ids[1], json!({"strLeague": 7}));
    let run = rig.sync(settings(&sports, json!({"leagues": "4328,4329,1"}))).await;
    assert_eq!((counts(&run), run.warnings.len()), ([6, 5, 0, 0, 0, 1], 1));
    assert!(run.warnings[0].contains("league 1 are none"), "{run:?}");
    assert_eq!(rig.failures(run.id).await[0].reason, "strLeague has the wrong type");

    let event = rig.item(&ids[0]).await;
    assert_eq!(event.description, "Coast Soccer League: North vs South on 2031-05-06.");
    assert_eq!(event.tags, ["Soccer", "Coast Soccer League", "North", "South"]);
    assert_eq!(event.starts_at, "2031-05-06T19:45:00Z".parse().ok());
}

#[tokio::test]
async fn a_refresh_follows_a_postponement_and_keeps_a_description_that_season_rows_lack() {
    let (rig, sports) = start(4).await;
    let ids = sports.next_event_ids(4328);
    rig.sync(settings(&sports, json!({}))).await;
    let described = rig.item(&ids[3]).await.description;
    sports.edit(&ids[0], json!({"strTimestamp": "2031-05-06T19:45:00"}));
    let run =
        rig.sync(settings(&sports, json!({"seasons": "current", "on_existing": "refresh"}))).await;
    assert_eq!(counts(&run), [4, 0, 4, 0, 0, 0]);
    let postponed =
        rig.paged(json!({"tag": "Soccer", "from": "2031-05-06", "to": "2031-05-06"}), 9).await;
    assert!(postponed[0].description.ends_with("on 2031-05-06."), "{postponed:?}");
    assert_eq!(rig.item(&ids[3]).await.description, described);

    sports.edit(&ids[0], json!({"strTimestamp": null, "strTime": null, "dateEvent": "2031-05-06"}));
    rig.sync(settings(&sports, json!({"seasons": "current", "on_existing": "refresh"}))).await;
    assert_eq!(rig.item(&ids[0]).await.starts_at, "2031-05-06T19:45:00Z".parse().ok());
}

#[tokio::test]
async fn a_reply_as_long_as_a_cap_and_an_empty_season_are_flagged() {
    let (rig, sports) = start(40).await;
    let more = json!({"key": SportsDb::FREE_KEY, "seasons": "2020-2021,2020"});
    let run = rig.sync(settings(&sports, more)).await;
    assert_eq!((run.status, run.counts.created), (RunStatus::Completed, 15));
    let [cut, empty] = &run.warnings[..] else { panic!("{run:?}") };
    assert!(cut.starts_with("sportsdb: season 2020-2021 of league 4328: possibly cut"), "{cut}");
    assert!(empty.starts_with("sportsdb: season 2020 of league 4328 is empty"), "{empty}");
}

#[tokio::test]
async fn an_error_in_any_disguise_fails_the_request_and_never_shows_the_key() {
    let (rig, sports) = start(3).await;
    let reply = |status, body: &str| Fault::Reply { status, body: body.into() };
    let echo = format!("<html>no /api/v1/json/{}/ here</html>", SportsDb::KEY);
    for (fault, requests, said) in [
        (reply(200, r#"{"events":"Invalid League ID passed"}"#), 1, "Invalid League ID"),
        (reply(200, r#"{"Message":"Maintenance"}"#), 3, "Maintenance"),
        (reply(200, &echo), 3, "/json/[secret]/"),
        (reply(404, &echo), 1, "/json/[secret]/"),
        (reply(404, &format!("{:2020}{echo}", "")), 1, "/json/[sec"),
        (reply(200, ""), 3, "unexpected reply"),
        (Fault::RefuseCredentials, 1, "Invalid Premium API key"),
        (Fault::Down, 0, "after 3 attempts"),
    ] {
        let before = sports.request_count();
        sports.fail(fault);
        let error = rig.sync(settings(&sports, json!({}))).await.error.unwrap();
        assert!(error.contains(said) && !error.contains(SportsDb::KEY), "{error}");
        assert_eq!(sports.request_count() - before, requests, "{error}");
    }
}
