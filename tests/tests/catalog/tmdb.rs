//! Syncing from the TMDB stand-in.

use greenroom_domain::catalog::sync::{RunStatus, SyncRun};
use greenroom_stand_ins::{Fault, Tmdb, TmdbData, TmdbKind::Movie};
use greenroom_tests::TestDatabase;
use serde_json::{Value, json};

use crate::rig::{Rig, admin, counts, merged};

async fn start(data: TmdbData) -> (Rig, Tmdb) {
    (Rig::new().await, Tmdb::start(0, data).await.unwrap())
}

fn settings(tmdb: &Tmdb, more: Value) -> Value {
    let base = json!({"url": tmdb.url() + "/", "token": Tmdb::TOKEN, "rate_limit": 0, "lists": "movie/popular"});
    json!({"tmdb": merged(base, more)})
}

fn asked(tmdb: &Tmdb, part: &str) -> usize {
    tmdb.requests().iter().filter(|request| request.path_and_query.contains(part)).count()
}

fn error(run: &SyncRun) -> &str {
    assert_eq!(run.status, RunStatus::Failed);
    run.error.as_deref().unwrap()
}

#[tokio::test]
async fn a_first_run_creates_in_source_order_and_a_second_creates_nothing() {
    let (rig, tmdb) = start(TmdbData::generated(250, 30)).await;
    tmdb.set_drift(true);
    let settings = settings(&tmdb, json!({"lists": "movie/popular, tv/popular"}));
    let first = rig.sync(settings.clone()).await;
    assert_eq!((first.status, counts(&first)), (RunStatus::Completed, [294, 280, 0, 14, 0, 0]));
    assert_eq!(counts(&rig.sync(settings).await), [294, 0, 280, 14, 0, 0]);

    let mut items = rig.items().await;
    items.sort_by_key(|item| item.id.parse::<i64>().unwrap());
    let ids = items.iter().map(|item| item.external_id.parse::<u32>().unwrap());
    assert!(ids.eq((1..=250).chain(1..=30)));
}

#[tokio::test]
async fn gaps_in_korean_are_filled_from_the_fallback_language_a_page_at_a_time() {
    let (rig, tmdb) = start(TmdbData::generated(100, 0).with_gaps()).await;
    let run = rig.sync(settings(&tmdb, json!({"language": "ko-KR"}))).await;
    assert_eq!(counts(&run), [100, 90, 0, 0, 5, 5]);
    assert_eq!(asked(&tmdb, "/movie/popular"), asked(&tmdb, "/3/movie/"));
    assert_eq!(asked(&tmdb, "popular?language=en-US"), 5);
    assert!(rig.failures(run.id).await.iter().all(|it| it.reason == "tags must not be empty"));

    let (translated, untranslated) = (rig.item("2").await, rig.item("3").await);
    assert!(!translated.description.is_ascii() && untranslated.description.is_ascii());
    assert_eq!(untranslated.tags, ["Comedy", "가족"]);
    let images = format!("{}/t/p", tmdb.url());
    assert_eq!(translated.thumbnail_url, Some(format!("{images}/w500/movie-2.svg")));
    assert_eq!(rig.item("7").await.thumbnail_url, Some(format!("{images}/w780/movie-7-wide.svg")));
    assert_eq!(
        (rig.item("17").await.thumbnail_url, rig.item("13").await.release_date),
        (None, None)
    );
}

#[tokio::test]
async fn a_title_whose_fallback_cannot_be_read_costs_only_itself() {
    for (status, reason) in [
        (404, "description must not be blank"),
        (500, "the fallback description, after 3 attempts"),
    ] {
        let (rig, tmdb) = start(TmdbData::generated(2, 0).with_gaps()).await;
        let korean = settings(&tmdb, json!({"language": "ko"}));
        tmdb.fail_when("/movie/1?", Fault::Status(status));
        let run = rig.sync(korean.clone()).await;
        assert_eq!((run.status, counts(&run)), (RunStatus::Completed, [2, 1, 0, 0, 0, 1]));
        let failure = &rig.failures(run.id).await[0];
        assert!(failure.reason.starts_with(reason), "{failure:?}");
        tmdb.heal();
        assert_eq!(counts(&rig.sync(korean).await), [2, 1, 1, 0, 0, 0]);
    }
}

#[tokio::test]
async fn a_source_whose_records_all_fail_or_are_filtered_fails_the_run() {
    let (rig, tmdb) = start(TmdbData::generated(40, 0)).await;
    (1..=40).for_each(|id| tmdb.omit(Movie, id, "title"));
    tmdb.edit(Movie, 7, json!({"adult": true}));
    let error = rig.sync(settings(&tmdb, json!({}))).await.error.unwrap();
    assert!(error.ends_with("39 records failed: the format has probably changed"), "{error}");
}

#[tokio::test]
async fn a_list_that_gives_far_less_than_it_announced_gets_a_warning() {
    let (rig, tmdb) = start(TmdbData::generated(60, 0)).await;
    let body = json!({"results": [], "total_pages": 3}).to_string();
    for page in ["page=2", "page=3"] {
        tmdb.fail_when(page, Fault::Reply { status: 200, body: body.clone() });
    }
    let run = rig.sync(settings(&tmdb, json!({}))).await;
    assert_eq!(run.warnings, ["tmdb: movie/popular lacks 40 of the 60 titles that it announced"]);
}

#[tokio::test]
async fn titles_in_other_original_languages_are_filtered() {
    let (rig, tmdb) = start(TmdbData::generated(40, 0).with_gaps()).await;
    let run = rig.sync(settings(&tmdb, json!({"original_languages": "ko,JA"}))).await;
    assert_eq!(counts(&run), [40, 8, 0, 0, 32, 0]);
}

#[tokio::test]
async fn a_wrong_type_in_one_field_costs_that_record_and_not_its_page() {
    let (rig, tmdb) = start(TmdbData::generated(20, 0)).await;
    tmdb.edit(Movie, 2, json!({"genre_ids": ["drama"]}));
    tmdb.edit(Movie, 3, json!("gone"));
    tmdb.edit(Movie, 4, json!({"release_date": "2024-13-01"}));
    tmdb.omit(Movie, 5, "title");
    tmdb.edit(Movie, 6, json!({"vote_average": "unused", "genre_ids": [18, 18, 1]}));
    tmdb.omit(Movie, 6, "release_date");
    let run = rig.sync(settings(&tmdb, json!({}))).await;
    assert_eq!((run.status, counts(&run)), (RunStatus::Completed, [20, 16, 0, 0, 0, 4]));
    let failures = rig.failures(run.id).await;
    assert_eq!(
        Vec::from_iter(failures.iter().map(|it| (it.external_id.as_deref(), &*it.reason))),
        [
            (Some("2"), "genre_ids has the wrong type"),
            (None, "the record is not an object"),
            (Some("4"), "release_date is not a date"),
            (Some("5"), "title must not be blank"),
        ]
    );
    assert_eq!(rig.item("6").await.tags, ["Drama"]);
}

#[tokio::test]
async fn only_transient_failures_get_three_attempts_and_the_next_run_completes_the_catalog() {
    let (rig, tmdb) = start(TmdbData::generated(100, 0)).await;
    let disguised =
        Fault::Reply { status: 200, body: r#"{"success":false,"status_code":9}"#.into() };
    let transient =
        [Fault::Status(503), Fault::Status(429), Fault::DropReply, Fault::Garbage, disguised];
    let lasting = [Fault::Status(400), Fault::Status(404), Fault::RefuseCredentials];
    for (fault, attempts) in
        transient.map(|it| (it, 3)).into_iter().chain(lasting.map(|it| (it, 1)))
    {
        let before = asked(&tmdb, "page=3");
        tmdb.fail_when("page=3", fault.clone());
        let run = rig.sync(settings(&tmdb, json!({}))).await;
        assert!(error(&run).starts_with("tmdb: page 3 of movie/popular"), "{run:?}");
        assert_eq!(
            (asked(&tmdb, "page=3") - before, run.counts.fetched),
            (attempts, 40),
            "{fault:?}"
        );
        tmdb.heal();
    }
    assert_eq!(rig.runs.last_successes(&admin()).await, Ok(vec![]));
    tmdb.fail_next(2, Fault::Status(500));
    assert_eq!(counts(&rig.sync(settings(&tmdb, json!({}))).await), [100, 60, 40, 0, 0, 0]);
    assert_eq!(rig.runs.last_successes(&admin()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn an_api_key_works_and_reaches_no_error() {
    let (rig, tmdb) = start(TmdbData::generated(1, 0)).await;
    let settings = settings(&tmdb, json!({"token": null, "api_key": Tmdb::API_KEY}));
    assert_eq!(rig.sync(settings.clone()).await.counts.created, 1);
    tmdb.fail(Fault::Reply { status: 400, body: format!("bad ?api_key={}", Tmdb::API_KEY) });
    assert_eq!(
        error(&rig.sync(settings).await),
        "tmdb: configuration: HTTP 400: bad ?api_key=[secret]"
    );
}

#[tokio::test]
async fn a_query_of_over_500_pages_is_fetched_whole_by_date_windows() {
    let (rig, tmdb) = start(TmdbData::generated(10_100, 0)).await;
    let run = rig.sync(settings(&tmdb, json!({"lists": "discover/movie"}))).await;
    assert_eq!((counts(&run), run.expected), ([10_100, 10_100, 0, 0, 0, 0], 10_100));
    assert!(run.warnings.is_empty() && tmdb.request_count() < 530, "{}", tmdb.request_count());
}

#[tokio::test]
async fn undated_titles_are_sought_outside_the_windows_and_those_out_of_reach_are_reported() {
    let (rig, tmdb) = start(TmdbData::generated(10_600, 0).with_gaps()).await;
    let run =
        rig.sync(settings(&tmdb, json!({"lists": "discover/movie?include_adult=true"}))).await;
    assert_eq!((run.counts.fetched, run.counts.skipped), (10_570, 0));
    assert!(run.warnings[0].contains("lacks 30 of the 10600 titles"), "{run:?}");
}

#[tokio::test]
async fn discover_passes_its_filters_and_stops_at_max_pages() {
    let (rig, tmdb) = start(TmdbData::generated(0, 900_000)).await;
    let list = "discover/tv?with_genres=18&first_air_date.lte=1999-12-31";
    let run = rig.sync(settings(&tmdb, json!({"lists": list, "max_pages": 2}))).await;
    assert_eq!(counts(&run), [40, 40, 0, 0, 0, 0]);
    assert_eq!(rig.paged(json!({"tag": "Drama", "to": "1999-12-31"}), 50).await.len(), 40);
}

#[tokio::test]
async fn a_service_that_never_stops_paging_is_not_followed() {
    let (rig, tmdb) = start(TmdbData::generated(3_000, 0)).await;
    tmdb.set_endless_paging(true);
    assert_eq!(
        counts(&rig.sync(settings(&tmdb, json!({}))).await),
        [10_000, 3_000, 0, 7_000, 0, 0]
    );
    let run = rig.sync(settings(&tmdb, json!({"lists": "discover/movie"}))).await;
    assert!(error(&run).contains("never stops paging"), "{run:?}");
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn a_chunk_that_is_repeated_finds_a_connection_however_few_there_are() {
    // The named lock outlasts the rollback, so only the first attempt fails.
    let deadlock_once = "CREATE TRIGGER once BEFORE INSERT ON catalog_tags FOR EACH ROW
        IF IS_FREE_LOCK(DATABASE()) THEN
            DO GET_LOCK(DATABASE(), 0);
            SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213;
        END IF";
    let tmdb = Tmdb::start(0, TmdbData::generated(600, 0)).await.unwrap();
    for max_connections in [1, 2, 3, 6] {
        let rig =
            Rig::on(TestDatabase::mysql().await, |config| config.max_connections = max_connections);
        rig.database.execute(deadlock_once).await;
        let run = rig.sync(settings(&tmdb, json!({}))).await;
        assert_eq!((run.error, run.counts.created), (None, 600), "{max_connections} connections");
        assert_eq!(rig.database.number("SELECT IS_FREE_LOCK(DATABASE())").await, 0);
    }
}
