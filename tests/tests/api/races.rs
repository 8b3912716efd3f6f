//! Changes that meet, each sent through an API process of its own.

use std::assert_matches;

use futures::future::join_all;
use greenroom_tests::{Api, Deployment, Reply};
use reqwest::Method;
use serde_json::json;

use crate::support::{Tree, clip, outbox, start};

const ROUNDS: usize = 15;

async fn two_apis() -> (Deployment, [Api; 2]) {
    let (deployment, one) = start("").await;
    let two = deployment.api("").await;
    (deployment, [one, two])
}

#[tokio::test]
async fn edits_at_once_each_get_a_version_and_lose_no_field() {
    let (deployment, [one, two]) = two_apis().await;
    let path = Tree::grow(&one.creator).await.program;
    for round in (0..ROUNDS).map(|round| round.to_string()) {
        tokio::join!(
            one.creator.patch(&path, json!({ "title": round })),
            two.creator.patch(&path, json!({ "description": round })),
        );
        let read = one.creator.get(&path).await.expect(200);
        assert_eq!([&read["title"], &read["description"]], [&*round; 2]);
    }
    let edits = &outbox(&deployment).await[3..];
    let versions: Vec<_> = edits.iter().map(|event| &event.properties["version"]).collect();
    assert_eq!(versions, (2..).take(2 * ROUNDS).collect::<Vec<i64>>().iter().collect::<Vec<_>>());
}

#[tokio::test]
async fn of_edits_that_match_the_same_version_exactly_one_wins() {
    let (deployment, apis) = two_apis().await;
    let path = Tree::grow(&apis[0].creator).await.episode;
    let edit = |n: usize| {
        let request = apis[n % 2].creator.request(Method::PATCH, &path).header("if-match", "\"1\"");
        Reply::to(request.json(&json!({ "title": n.to_string() })))
    };
    let mut replies = join_all((0..10).map(edit)).await;
    replies.sort_by_key(|reply| reply.status);

    assert!(replies[1..].iter().all(|reply| reply.status == 412), "{replies:?}");
    assert_eq!(apis[0].creator.get(&path).await.expect(200), replies.remove(0).expect(200));
    assert_eq!(outbox(&deployment).await.len(), 4);
}

#[tokio::test]
async fn a_child_made_while_its_parent_is_deleted_is_refused_or_deleted_with_its_event() {
    let (deployment, [one, two]) = two_apis().await;
    let mut made = 0;
    for _ in 0..ROUNDS {
        let tree = Tree::grow(&one.creator).await;
        let keep_adding = async |list: String, body: serde_json::Value| {
            for count in 0.. {
                let reply = one.creator.post(&list, body.clone()).await;
                if reply.status == 404 {
                    return count;
                }
                reply.expect(201);
            }
            unreachable!()
        };
        let (episodes, clips, _) = tokio::join!(
            keep_adding(tree.episodes(), json!({ "title": "Late" })),
            keep_adding(tree.clips(), clip(0, 1)),
            async { two.creator.delete(&tree.program).await.expect(204) },
        );
        made += 3 + episodes + clips;
    }

    assert_eq!(deployment.database.count("contents").await, 0);
    let events = outbox(&deployment).await;
    let [created, deleted] = ["created", "deleted"].map(|change| {
        let changed = events.iter().filter(|event| event.kind.ends_with(change));
        let mut ids: Vec<_> =
            changed.map(|event| event.properties["content_id"].as_str()).collect();
        ids.sort();
        ids
    });
    assert_eq!(created.len(), made);
    assert_eq!(created, deleted);
}

#[tokio::test]
async fn a_clip_and_an_episode_that_shrinks_past_it_never_both_succeed() {
    let (_deployment, [one, two]) = two_apis().await;
    for round in 0..2 * ROUNDS {
        let tree = Tree::grow(&one.creator).await;
        let reach_further = async {
            match round % 2 {
                0 => one.creator.post(&tree.clips(), clip(0, 50_000)).await,
                _ => one.creator.patch(&tree.clip, json!({ "end_ms": 50_000 })).await,
            }
        };
        let shrink = two.creator.patch(&tree.episode, json!({ "duration_ms": 40_000 }));
        let (clip, episode) = tokio::join!(reach_further, shrink);
        let statuses = (clip.status, episode.status);
        assert_matches!(statuses, (200 | 201, 422) | (422, 200));
    }
}
