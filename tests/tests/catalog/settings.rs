use serde_json::json;

use crate::rig::{merged, settings};

#[test]
fn a_bad_source_setting_is_refused_by_its_full_name() {
    for (source, key, value) in [
        ("tmdb", "token", json!(null)),
        ("tmdb", "url", json!("api.example.com")),
        ("tmdb", "language", json!("Korean")),
        ("tmdb", "original_languages", json!("ko-KR")),
        ("tmdb", "lists", json!(",")),
        ("tmdb", "lists", json!("movies/popular")),
        ("tmdb", "lists", json!("discover/tv?with_genre=18")),
        ("tmdb", "lists", json!("discover/tv?first_air_date.gte=2020")),
        ("tmdb", "lists", json!("discover/tv?first_air_date.gte=2020-1-5")),
        ("tmdb", "max_page", json!(5)),
        ("tmdb", "max_pages", json!(501)),
        ("tmdb", "rate_limit", json!(-1)),
        ("tmdb", "on_existing", json!("update")),
        ("sportsdb", "key", json!("a/b")),
        ("sportsdb", "leagues", json!("Premier League")),
        ("sportsdb", "leagues", json!(null)),
    ] {
        let valid = json!({"tmdb": {"token": "t", "language": "ko"}, "sportsdb": {"key": "k", "leagues": "1"}});
        let table = merged(valid[source].clone(), json!({key: value}));
        let refusal = settings(json!({"sources": {source: table}})).err().unwrap().0;
        assert!(refusal.starts_with(&format!("sources.{source}.{key}")), "{refusal}");
    }
}

#[test]
fn a_bad_sync_setting_is_refused_by_its_full_name() {
    for (key, value) in [
        ("schedule", json!("nightly")),
        ("timezone", json!("Seoul")),
        ("abandon_after", json!("1s")),
        ("keep_runs", json!("0s")),
        ("max_records", json!(0)),
    ] {
        let refusal = settings(json!({"sync": {key: value}})).err().unwrap().0;
        assert!(refusal.starts_with(&format!("sync.{key}")), "{refusal}");
    }
}
