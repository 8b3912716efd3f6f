//! Reading and editing the catalog.

use std::{assert_matches, cmp::Reverse};

use greenroom_domain::{
    Error,
    catalog::{
        Correction, Item, ItemType, NewItem,
        sync::{Chunk, OnExisting},
    },
    time,
};
use greenroom_tests::TestDatabase;
use serde_json::{Value, json};

use crate::rig::{Rig, admin, chunk, id_of, title};

fn manual(external_id: &str, title: &str, tags: &[&str]) -> NewItem {
    NewItem {
        source: None,
        item_type: ItemType::Movie,
        external_id: Some(external_id.into()),
        title: title.into(),
        description: "Text".into(),
        thumbnail_url: None,
        tags: tags.iter().map(|tag| tag.to_string()).collect(),
        release_date: "1970-01-02".parse().ok(),
        starts_at: None,
    }
}

fn day(item: &Item) -> Option<String> {
    item.release_date.or(item.starts_at.map(|at| at.date_naive())).map(|day| day.to_string())
}

#[tokio::test]
async fn every_mix_of_filters_pages_through_exactly_its_items_latest_first() {
    // In one chunk a title is found by id, and in ninety it is so common that it is found in order.
    for chunk_size in [90, 1] {
        page_through_every_mix(chunk_size).await;
    }
}

async fn page_through_every_mix(chunk_size: usize) {
    let rig = Rig::new().await;
    let items = (0..90_i64).map(|n| {
        let (key, mut details) =
            title(ItemType::ALL[n as usize % 3], &(n / 3).to_string(), &format!("Part {}", n % 4));
        details.tags.push(format!("tag {}", n % 2));
        details.date = (n % 7 > 0).then(|| time::from_micros((n % 5 - 1) * 86_400_000_000));
        (key, details)
    });
    let run = rig.running().await;
    for items in Vec::from_iter(items).chunks(chunk_size) {
        rig.store(run, chunk(items.to_vec())).await;
    }
    rig.catalog.add(&admin(), manual("4", "Title", &["tag 1"])).await.unwrap();

    let all = rig.items().await;
    assert_eq!(all.len(), 91);
    assert!(all.is_sorted_by_key(|item| Reverse((day(item), item.id.clone()))));

    type Passes = fn(&Item) -> bool;
    let filters: [(_, _, Passes); 7] = [
        ("source", "tmdb", |item| item.source.as_str() == "tmdb"),
        ("type", "movie", |item| item.item_type == ItemType::Movie),
        ("external_id", "4", |item| item.external_id == "4"),
        ("tag", "tag 1", |item| item.tags.contains(&"tag 1".into())),
        ("q", "ART 1", |item| item.title == "Part 1"),
        ("from", "1970-01-01", |item| day(item).is_some_and(|day| &*day >= "1970-01-01")),
        ("to", "1970-01-03", |item| day(item).is_some_and(|day| &*day <= "1970-01-03")),
    ];
    for mix in 0..1 << filters.len() {
        let chosen = filters.iter().enumerate().filter(|(bit, _)| mix >> bit & 1 == 1);
        let chosen: Vec<_> = chosen.map(|(_, filter)| filter).collect();
        let filter = Value::from_iter(chosen.iter().map(|(name, value, _)| (*name, *value)));
        let mut expected = all.clone();
        expected.retain(|item| chosen.iter().all(|(_, _, passes)| passes(item)));
        assert_eq!(rig.paged(filter.clone(), 4).await, expected, "{filter}");
    }
}

#[tokio::test]
async fn title_search_takes_korean_and_wildcards_as_plain_text() {
    let rig = Rig::new().await;
    for title in ["고요한 등대", "100% Wolf", "1000 Wolves", "a_b", "axb", r"back\slash", "ÉCOLE"]
    {
        rig.catalog.add(&admin(), manual(title, title, &["a"])).await.unwrap();
    }
    for (q, expected) in [
        ("등", "고요한 등대"),
        ("0%", "100% Wolf"),
        ("a_", "a_b"),
        (r"\", r"back\slash"),
        ("école", "ÉCOLE"),
    ] {
        let found = rig.paged(json!({"q": q}), 9).await;
        assert_eq!(Vec::from_iter(found.iter().map(|item| &item.title)), [expected]);
    }
}

#[tokio::test]
async fn title_search_finds_an_item_once_and_only_by_the_title_that_it_has_now() {
    let rig = Rig::new().await;
    let run = rig.running().await;
    let found = async |q: &str| {
        Vec::from_iter(rig.paged(json!({"q": q}), 9).await.into_iter().map(|item| item.external_id))
    };
    for first in ["Dawn", "Dusk", "Dawn"] {
        let items = [title(ItemType::Movie, "1", first), title(ItemType::Movie, "2", "Noon")];
        rig.store(run, Chunk { on_existing: OnExisting::Refresh, ..chunk(items) }).await;
        assert_eq!(found(first).await, ["1"]);
    }
    rig.catalog.delete(&admin(), id_of(&rig.item("2").await)).await.unwrap();
    for gone in ["dusk", "noon", "dawn\nnoon"] {
        assert_eq!(found(gone).await, [""; 0], "{gone}");
    }
}

#[tokio::test]
async fn a_correction_moves_an_item_in_every_filter() {
    let rig = Rig::new().await;
    let added = rig.catalog.add(&admin(), manual("x", "Title", &["a", "b"])).await.unwrap();
    let correction = Correction {
        title: Some("Renamed".into()),
        tags: Some(vec!["b".into(), "c".into()]),
        release_date: Some("2001-02-03".parse().ok()),
        ..Correction::default()
    };
    let item = rig.catalog.correct(&admin(), id_of(&added), correction).await.unwrap();
    assert_eq!(rig.catalog.get(id_of(&added)).await.unwrap(), item);
    for filter in
        [json!({"tag": "b"}), json!({"tag": "c", "from": "2001-02-03"}), json!({"q": "named"})]
    {
        assert_eq!(rig.paged(filter, 9).await, std::slice::from_ref(&item));
    }
    assert_eq!(rig.paged(json!({"tag": "a"}), 9).await, []);
}

#[tokio::test]
async fn a_manual_key_is_taken_once_and_is_free_again_after_a_delete() {
    let rig = Rig::new().await;
    let add = async || rig.catalog.add(&admin(), manual("x", "Title", &["a"])).await;
    let (added, refused): (Vec<_>, Vec<_>) =
        futures::future::join_all([add(), add(), add()]).await.into_iter().partition(Result::is_ok);
    assert_matches!(refused[..], [Err(Error::Conflict(_)), Err(Error::Conflict(_))]);
    rig.catalog.delete(&admin(), id_of(added[0].as_ref().unwrap())).await.unwrap();
    assert_eq!(rig.paged(json!({"tag": "a"}), 1).await, []);
    add().await.unwrap();
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn the_manuals_purge_leaves_no_word_of_an_old_item_and_the_rest_can_be_found() {
    let rig = Rig::on(TestDatabase::mysql().await, |_| {});
    let run = rig.running().await;
    for (age, first) in [("Old", 0), ("New", 100), ("New", 200)] {
        let named = |n: i32| title(ItemType::Movie, &n.to_string(), &format!("{age} 기생충 {n}."));
        rig.store(run, chunk((first..first + 100).map(named))).await;
    }
    let age = "UPDATE catalog_items SET last_synced_us = 1 WHERE folded_title LIKE 'old%'";
    rig.database.execute(age).await;

    let (_, from_purge) = include_str!("../../../docs/sync.md").split_once("```sql").unwrap();
    rig.database.execute(from_purge.split_once("```").unwrap().0).await;

    assert_eq!(rig.database.count("catalog_titles WHERE INSTR(titles, 'old')").await, 0);
    assert_eq!(rig.database.count("catalog_details").await, 200);
    assert_eq!(rig.database.count("catalog_tags").await, 200);
    for n in 100..300 {
        assert_eq!(rig.paged(json!({"q": format!("new 기생충 {n}.")}), 9).await.len(), 1, "{n}");
    }
}
