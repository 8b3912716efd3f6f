//! What a chunk does to the catalog.

use std::assert_matches;

use greenroom_domain::{
    Error,
    catalog::{
        Correction, Item,
        ItemType::{Movie, Tv},
        sync::{Chunk, OnExisting, SyncStore, Turn},
    },
};
use serde_json::json;

use crate::rig::{Rig, admin, chunk, counts, id_of, title};

fn refreshing(chunk: Chunk) -> Chunk {
    Chunk { on_existing: OnExisting::Refresh, ..chunk }
}

#[tokio::test]
async fn keys_match_only_byte_for_byte_and_by_type() {
    let rig = Rig::new().await;
    let run = rig.running().await;
    rig.store(run, chunk([title(Movie, "a", "first")])).await;
    let keys = [(Movie, "a"), (Tv, "a"), (Movie, "A"), (Movie, "á"), (Movie, "a ")];
    let stored = rig.store(run, chunk(keys.map(|(kind, id)| title(kind, id, "second")))).await;
    assert_eq!((stored.existing, stored.created), (1, 4));
}

#[tokio::test]
async fn the_largest_chunk_is_stored_and_refreshed_whole() {
    let rig = Rig::new().await;
    let run = rig.running().await;
    for letter in ["𝔞", "𝔟"] {
        let items = (0..100).map(|id| {
            let (key, mut details) = title(Movie, &format!("{id:𝔠>100}"), &letter.repeat(255));
            details.description = letter.repeat(2_000);
            details.thumbnail_url = Some(letter.repeat(2_048));
            details.tags = (10..60).map(|tag| format!("{tag}{}", letter.repeat(48))).collect();
            (key, details)
        });
        rig.store(run, refreshing(chunk(items))).await;
    }
    let tagged = |letter: &str| rig.paged(json!({"tag": format!("59{}", letter.repeat(48))}), 500);
    assert_eq!((tagged("𝔞").await.len(), tagged("𝔟").await.len()), (0, 100));
}

#[tokio::test]
async fn an_existing_item_gets_a_new_sync_time_and_nothing_else() {
    let rig = Rig::new().await;
    let run = rig.running().await;
    rig.store(run, chunk([title(Movie, "1", "old")])).await;
    let before = rig.item("1").await;
    rig.store(run, chunk([title(Movie, "1", "new")])).await;
    let after = rig.item("1").await;
    assert!(after.last_synced_at > before.last_synced_at);
    assert_eq!(Item { last_synced_at: before.last_synced_at, ..after }, before);
}

#[tokio::test]
async fn a_refresh_keeps_corrections_even_those_made_while_it_runs() {
    let rig = Rig::new().await;
    let run = rig.running().await;
    rig.store(run, chunk((0..20).map(|id| title(Movie, &id.to_string(), "old")))).await;
    let correcting = async {
        for item in rig.items().await {
            let correction = Correction { title: Some("ours".into()), ..Correction::default() };
            rig.catalog.correct(&admin(), id_of(&item), correction).await.unwrap();
        }
    };
    let syncing = async {
        for round in 0..20 {
            let items = (0..20).map(|id| title(Movie, &id.to_string(), &format!("round {round}")));
            rig.store(run, refreshing(chunk(items))).await;
        }
    };
    tokio::join!(correcting, syncing);
    let texts = rig.items().await.into_iter().map(|item| (item.title, item.description));
    assert_eq!(Vec::from_iter(texts), vec![("ours".into(), "About round 19".into()); 20]);
}

#[tokio::test]
async fn a_deleted_item_does_not_come_back() {
    let rig = Rig::new().await;
    let run = rig.running().await;
    rig.store(run, chunk([title(Movie, "1", "old")])).await;
    let id = id_of(&rig.item("1").await);
    rig.catalog.delete(&admin(), id).await.unwrap();
    assert_eq!(rig.store(run, chunk([title(Movie, "1", "new")])).await.existing, 1);
    assert_eq!(rig.store(run, refreshing(chunk([title(Movie, "1", "new")]))).await.existing, 1);
    assert_eq!(rig.items().await, []);
    assert_matches!(rig.catalog.get(id).await, Err(Error::NotFound(_)));
    assert_matches!(rig.catalog.delete(&admin(), id).await, Err(Error::NotFound(_)));
}

#[tokio::test]
async fn a_chunk_that_fails_midway_leaves_nothing_and_earlier_ones_stay() {
    let rig = Rig::new().await;
    let run = rig.running().await;
    rig.store(run, chunk([title(Movie, "1", "kept")])).await;
    let before = rig.items().await;
    // The last of its inserts breaks the tags' key.
    let mut doomed = chunk([title(Movie, "1", "kept"), title(Movie, "2", "lost")]);
    doomed.items[1].1.tags = vec!["twice".into(); 2];
    rig.db.store_chunk(run, doomed, Turn::first()).await.unwrap_err();
    assert_eq!((rig.items().await, counts(&rig.run(run).await)), (before, [1, 1, 0, 0, 0, 0]));
    assert_eq!(rig.store(run, chunk([title(Movie, "2", "later")])).await.created, 1);
}

#[tokio::test]
async fn an_abandoned_run_can_write_nothing() {
    let rig = Rig::new().await;
    let old = rig.running().await;
    rig.runs.abandon(&admin(), old).await.unwrap();
    rig.running().await;
    let last = Chunk { completes_source: true, ..chunk([title(Movie, "1", "late")]) };
    assert_eq!(rig.db.store_chunk(old, last, Turn::first()).await, Ok(None));
    assert_eq!(rig.db.heartbeat(old, &Default::default()).await, Ok(false));
    assert_eq!(rig.items().await, []);
    assert_eq!(rig.runs.last_successes(&admin()).await, Ok(vec![]));
}

#[tokio::test]
async fn whatever_the_moment_of_a_cancel_the_run_counts_exactly_what_it_stored() {
    let rig = Rig::new().await;
    let mut counted = 0;
    for round in 0..10 {
        let run = rig.running().await;
        let writing = async {
            let next = |n| chunk([title(Movie, &format!("{round}-{n}"), "any")]);
            for n in 0.. {
                if rig.db.store_chunk(run, next(n), Turn::first()).await.unwrap().is_none() {
                    break;
                }
            }
        };
        let cancelling = async { rig.runs.cancel(&admin(), run).await.unwrap() };
        counted += tokio::join!(writing, cancelling).1.counts.created;
        assert_eq!(rig.items().await.len() as u64, counted);
    }
}
