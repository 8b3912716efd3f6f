use std::{collections::HashSet, fs};

use greenroom_stand_ins::{Fault, Tmdb, TmdbData, TmdbKind};
use serde_json::{Value, json};

use crate::{client, send};

async fn start(data: TmdbData) -> Tmdb {
    Tmdb::start(0, data).await.unwrap()
}

async fn get(tmdb: &Tmdb, path: &str) -> (u16, Value) {
    send(client().get(format!("{}/3/{path}", tmdb.url())).bearer_auth(Tmdb::TOKEN)).await
}

async fn all_rows(tmdb: &Tmdb, path: &str) -> Vec<Value> {
    let mut rows = Vec::new();
    for page in 1.. {
        let (_, reply) = get(tmdb, &format!("{path}&page={page}")).await;
        rows.extend(reply["results"].as_array().unwrap().clone());
        if reply["total_pages"].as_u64().unwrap() <= page {
            break;
        }
    }
    rows
}

fn ids<'a>(rows: impl IntoIterator<Item = &'a Value>) -> Vec<u64> {
    rows.into_iter().map(|row| row["id"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn the_token_and_the_key_are_not_interchangeable() {
    let tmdb = start(TmdbData::generated(1, 1)).await;
    let url = tmdb.url() + "/3/configuration";
    assert_eq!(send(client().get(&url).query(&[("api_key", Tmdb::API_KEY)])).await.0, 200);
    let (status, body) = send(client().get(&url).bearer_auth(Tmdb::API_KEY)).await;
    assert_eq!((status, &body["status_code"]), (401, &json!(7)));
}

#[tokio::test]
async fn totals_ignore_the_cap_of_500_pages() {
    let tmdb = start(TmdbData::generated(u32::MAX, 0)).await;
    let (_, last) = get(&tmdb, "discover/movie?page=500").await;
    assert_eq!(
        (&last["total_results"], &last["results"][19]["id"]),
        (&json!(u32::MAX), &json!(10_000))
    );
    assert_eq!(get(&tmdb, "tv/popular?page=2").await.1["results"], json!([]));
}

#[tokio::test]
async fn bad_requests_get_tmdbs_own_codes() {
    let tmdb = start(TmdbData::generated(5, 5)).await;
    for (path, status, code) in [
        ("movie/popular?page=501", 400, 22),
        ("movie/popular?page=0", 400, 22),
        ("discover/tv?first_air_date.gte=2020-1-1", 400, 23),
        ("discover/tv?sort_by=title.asc", 422, 5),
        ("movie/changes?start_date=2026-01-01&end_date=2026-01-16", 422, 20),
        ("movie/6", 404, 34),
        ("movie/on_the_air", 404, 6),
    ] {
        let (got, body) = get(&tmdb, path).await;
        assert_eq!((got, &body["status_code"]), (status, &json!(code)), "{path}");
    }
}

#[tokio::test]
async fn discovery_finds_what_a_scan_of_all_titles_finds() {
    let day = |text: &str| text.parse().unwrap();
    let data = TmdbData::generated(437, 0).with_gaps();
    let tmdb = start(data.released_between(day("2019-12-20"), day("2020-02-10"))).await;
    let all = all_rows(&tmdb, "movie/popular?").await;
    assert_eq!(all.iter().map(|row| &row["title"]).collect::<HashSet<_>>().len(), 437);

    type Filter = fn(&str, &[Value], &Value) -> bool;
    let cases: [(&str, Filter); 6] = [
        ("", |_, _, _| true),
        ("primary_release_year=2019", |date, _, _| date.starts_with("2019")),
        (
            "primary_release_date.gte=2020-01-03&primary_release_date.lte=2020-01-03",
            |date, _, _| date == "2020-01-03",
        ),
        ("primary_release_date.gte=2020-01-09&primary_release_date.lte=2020-01-02", |_, _, _| {
            false
        }),
        ("primary_release_date.gte=2020-01-09&with_genres=18|35", |date, genres, _| {
            date >= "2020-01-09" && genres.iter().any(|id| id == 18 || id == 35)
        }),
        ("with_original_language=ko&vote_count.gte=2000", |_, _, row| {
            row["original_language"] == "ko" && row["vote_count"].as_u64() >= Some(2000)
        }),
    ];
    for (query, filter) in cases {
        let expected = all.iter().filter(|row| {
            let (date, genres) = (row["release_date"].as_str(), row["genre_ids"].as_array());
            row["adult"] == false && filter(date.unwrap(), genres.unwrap(), row)
        });
        let found = all_rows(&tmdb, &format!("discover/movie?{query}")).await;
        assert_eq!(ids(&found), ids(expected), "{query}");
    }
}

#[tokio::test]
async fn discovery_sorts_both_ways() {
    let tmdb = start(TmdbData::generated(0, 45)).await;
    let rows = all_rows(&tmdb, "discover/tv?sort_by=first_air_date.asc").await;
    assert!(rows.len() == 45 && rows.is_sorted_by_key(|row| row["first_air_date"].as_str()));
    let rows = all_rows(&tmdb, "discover/tv?sort_by=vote_count.desc").await;
    assert!(rows.iter().rev().is_sorted_by_key(|row| row["vote_count"].as_u64()));
}

#[tokio::test]
async fn gaps_in_korean_are_filled_in_english() {
    let tmdb = start(TmdbData::generated(20, 0).with_gaps()).await;
    for (language, empty, unnamed) in [("ko-KR", 8, 2), ("en-US", 0, 0)] {
        let rows = all_rows(&tmdb, &format!("movie/popular?language={language}")).await;
        assert_eq!(rows.iter().filter(|row| row["overview"] == "").count(), empty);
        let (_, list) = get(&tmdb, &format!("genre/movie/list?language={language}")).await;
        let genres = list["genres"].as_array().unwrap();
        assert_eq!(genres.iter().filter(|genre| genre["name"].is_null()).count(), unnamed);
    }
    let (_, details) = get(&tmdb, "movie/3?language=ko-KR").await;
    assert_eq!(
        details["genres"],
        json!([{"id": 35, "name": "Comedy"}, {"id": 10751, "name": "가족"}])
    );
}

#[tokio::test]
async fn drift_repeats_a_row_on_each_page_and_endless_paging_has_no_last_page() {
    let tmdb = start(TmdbData::generated(40, 0)).await;
    tmdb.set_drift(true);
    let expected: Vec<_> = (1..=20).chain(20..=39).chain(39..=40).collect();
    assert_eq!(ids(&all_rows(&tmdb, "movie/popular?").await), expected);

    tmdb.set_endless_paging(true);
    let (_, page) = get(&tmdb, "movie/popular?page=9000").await;
    assert!(page["total_pages"].as_u64() > Some(9000) && page["results"][19].is_object());
}

#[tokio::test]
async fn an_edit_touches_one_title_of_one_kind() {
    let tmdb = start(TmdbData::generated(2, 2)).await;
    tmdb.edit(TmdbKind::Movie, 2, json!({"title": 7, "poster_path": null}));
    tmdb.omit(TmdbKind::Movie, 2, "overview");
    let row = &all_rows(&tmdb, "movie/popular?").await[1];
    assert_eq!((&row["title"], row.get("poster_path")), (&json!(7), Some(&Value::Null)));
    assert_eq!(row.get("overview"), None);
    assert_eq!(get(&tmdb, "tv/2").await.1["poster_path"], "/tv-2.svg");
    assert_eq!(ids(&all_rows(&tmdb, "movie/changes?").await), [2]);
}

#[tokio::test]
async fn posters_come_from_the_stand_in_even_while_the_api_fails() {
    let tmdb = start(TmdbData::generated(1, 0)).await;
    let (_, configuration) = get(&tmdb, "configuration").await;
    let base = configuration["images"]["secure_base_url"].as_str().unwrap();
    assert!(base.starts_with(&tmdb.url()));
    tmdb.fail(Fault::Status(503));
    let poster = client().get(format!("{base}w500/movie-1.svg")).send().await.unwrap();
    assert!(poster.text().await.unwrap().contains("Lighthouse"));
}

#[tokio::test]
async fn recorded_lists_are_consecutive_pages_that_end_with_the_files() {
    let folder = tempfile::tempdir().unwrap();
    let data = TmdbData::Recorded(folder.path().into());
    for (name, page) in [("a", 7), ("b", 3)] {
        let list = json!({"page": page, "results": [{"id": page}], "total_pages": 900});
        fs::write(folder.path().join(format!("tmdb-movie-list-{name}.json")), list.to_string())
            .unwrap();
    }
    assert_eq!(ids(&all_rows(&start(data.clone()).await, "movie/popular?").await), [3, 7]);

    fs::write(folder.path().join("tmdb-tv-list-cut.json"), "{").unwrap();
    let error = Tmdb::start(0, data).await.unwrap_err();
    assert!(error.to_string().contains("tmdb-tv-list-cut.json"));
}
