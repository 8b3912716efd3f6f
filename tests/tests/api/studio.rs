use greenroom_tests::{Client, Reply, token};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Tree, add, assert_names, clip, id_of, outbox, problem, start, with};

#[tokio::test]
async fn each_change_publishes_one_event_and_an_empty_edit_none() {
    let (deployment, api) = start("").await;
    let tree = Tree::grow(&api.creator).await;
    for path in [&tree.program, &tree.episode, &tree.clip] {
        let edited = api.creator.patch(path, json!({ "title": "New" })).await.expect(200);
        assert_eq!((&edited["title"], &edited["version"]), (&json!("New"), &json!(2)));
        for same in [json!({}), json!({ "title": "New" })] {
            assert_eq!(api.creator.patch(path, same).await.expect(200), edited);
        }
        assert_eq!(api.creator.get(path).await.expect(200), edited);
    }
    for path in [&tree.clip, &tree.episode, &tree.program] {
        api.creator.delete(path).await.expect(204);
        problem(&api.creator.get(path).await, 404);
        problem(&api.creator.delete(path).await, 404);
    }

    let events = outbox(&deployment).await;
    let kinds: Vec<_> = events.iter().map(|event| &*event.kind).collect();
    assert_eq!(
        kinds.join(" "),
        "program.created episode.created clip.created program.updated episode.updated \
         clip.updated clip.deleted episode.deleted program.deleted"
    );
    assert!(events.iter().all(|event| event.user_id == "creator-1"));
    let expected = json!({
        "content_type": "clip", "content_id": id_of(&tree.clip), "change_type": "updated",
        "version": 2, "title": "New", "actor_id": "creator-1",
        "program_id": id_of(&tree.program), "episode_id": id_of(&tree.episode),
    });
    assert_eq!(events[5].properties, expected);
}

#[tokio::test]
async fn a_change_whose_event_cannot_be_stored_is_not_stored_either() {
    let (deployment, api) = start("").await;
    let tree = Tree::grow(&api.creator).await;
    let before = api.creator.list("/v1/programs").await;
    deployment.database.execute("ALTER TABLE outbox_events RENAME TO elsewhere").await;

    problem(&api.creator.post("/v1/programs", json!({ "title": "New" })).await, 500);
    problem(&api.creator.patch(&tree.program, json!({ "title": "New" })).await, 500);
    let failed = api.creator.delete(&tree.program).await;
    assert!(!problem(&failed, 500).contains("outbox_events"));

    assert_eq!(api.creator.list("/v1/programs").await, before);
    api.creator.get(&tree.clip).await.expect(200);
}

#[tokio::test]
async fn deleting_a_parent_deletes_its_children_with_an_event_for_each() {
    let (deployment, api) = start("").await;
    let (doomed, other) = (Tree::grow(&api.creator).await, Tree::grow(&api.creator).await);
    api.creator.delete(&doomed.program).await.expect(204);

    let events = &outbox(&deployment).await[6..];
    assert_eq!(events.len(), 3);
    for (path, kind, cascade) in [
        (&doomed.program, "program.deleted", Value::Null),
        (&doomed.episode, "episode.deleted", json!(true)),
        (&doomed.clip, "clip.deleted", json!(true)),
    ] {
        problem(&api.creator.get(path).await, 404);
        let event = events.iter().find(|event| event.kind == kind).unwrap();
        assert_eq!(event.properties["content_id"], id_of(path));
        assert_eq!(event.properties["cascade"], cascade);
    }
    api.creator.get(&other.clip).await.expect(200);
}

#[tokio::test]
async fn a_clip_lies_within_its_episode_where_the_duration_is_known() {
    let (_deployment, api) = start("").await;
    let (creator, tree) = (&api.creator, Tree::grow(&api.creator).await);
    let last_for =
        async |ms: Value| creator.patch(&tree.episode, json!({ "duration_ms": ms })).await;

    assert_names(&creator.post(&tree.clips(), clip(0, 60_001)).await, "end_ms");
    assert_names(&creator.patch(&tree.clip, json!({ "end_ms": 60_001 })).await, "end_ms");
    assert_names(&last_for(json!(29_999)).await, "duration_ms");
    last_for(json!(30_000)).await.expect(200);
    creator.post(&tree.clips(), clip(29_999, 30_000)).await.expect(201);

    last_for(Value::Null).await.expect(200);
    creator.post(&tree.clips(), clip(0, 90_000)).await.expect(201);
    assert_names(&last_for(json!(60_000)).await, "duration_ms");
}

#[tokio::test]
async fn if_match_refuses_a_version_that_has_passed() {
    let (_deployment, api) = start("").await;
    let path = Tree::grow(&api.creator).await.program;
    let send = async |method, tags: &str| {
        let request = api.creator.request(method, &path).header("if-match", tags);
        Reply::to(request.json(&json!({ "title": tags }))).await
    };

    let first = api.creator.get(&path).await.header("etag").to_owned();
    assert_eq!(send(Method::PATCH, &first).await.header("etag"), "\"2\"");
    for stale in [&*first, "nonsense", ""] {
        problem(&send(Method::PATCH, stale).await, 412);
        problem(&send(Method::DELETE, stale).await, 412);
    }
    for current in ["W/\"2\"", "\"1\", \"3\"", "*"] {
        send(Method::PATCH, current).await.expect(200);
    }
    send(Method::DELETE, "\"5\"").await.expect(204);
}

#[tokio::test]
async fn a_creator_reaches_only_their_own_content_and_an_admin_all() {
    let (deployment, api) = start("").await;
    let tree = Tree::grow(&api.creator).await;
    // A careless collation takes the last two for the owner.
    for sub in ["creator-2", "CREATOR-1", "creator-1 "] {
        let other = Client::new(&api.url, token(sub, "creator"));
        for path in [&tree.program, &tree.episode, &tree.clip] {
            problem(&other.get(path).await, 404);
            problem(&other.patch(path, json!({ "title": "Mine" })).await, 404);
            problem(&other.delete(path).await, 404);
        }
        for (list, body) in
            [(tree.episodes(), json!({ "title": "Mine" })), (tree.clips(), clip(0, 1))]
        {
            problem(&other.get(&list).await, 404);
            problem(&other.post(&list, body).await, 404);
        }
        assert!(other.list("/v1/programs").await.is_empty(), "{sub:?}");
    }
    problem(&api.creator.get(&tree.clip.replace("clips", "programs")).await, 404);

    assert_eq!(api.admin.list("/v1/programs").await.len(), 1);
    let added = add(&api.admin, &tree.clips(), clip(0, 1)).await;
    api.creator.get(&added).await.expect(200);
    let [_, _, _, event] = &outbox(&deployment).await[..] else { panic!("expected four events") };
    assert_eq!((&*event.user_id, &event.properties["actor_id"]), ("creator-1", &json!("admin-1")));
}

#[tokio::test]
async fn pages_give_each_item_once_even_when_the_last_one_seen_is_deleted() {
    let (_deployment, api) = start("").await;
    let tree = Tree::grow(&api.creator).await;
    let titled = json!({ "title": "More" });
    for (list, first, body) in [
        (tree.clips(), &tree.clip, clip(0, 1)),
        (tree.episodes(), &tree.episode, titled.clone()),
        ("/v1/programs".into(), &tree.program, titled),
    ] {
        let mut paths = vec![first.clone()];
        for _ in 0..3 {
            paths.push(add(&api.creator, &list, body.clone()).await);
        }
        let one = api.creator.get(&format!("{list}?limit=2")).await.expect(200);
        api.creator.delete(&paths[1]).await.expect(204);
        let cursor = one["next_cursor"].as_str().unwrap();
        let two = api.creator.get(&format!("{list}?limit=2&cursor={cursor}")).await.expect(200);

        let items = [&one, &two].into_iter().flat_map(|page| page["items"].as_array().unwrap());
        let ids: Vec<_> = items.map(|item| item["id"].as_str().unwrap()).collect();
        assert_eq!(ids, paths.iter().map(|path| id_of(path)).collect::<Vec<_>>());
        assert_eq!(two["next_cursor"], Value::Null);
    }
}

#[tokio::test]
async fn text_comes_back_as_it_was_sent() {
    let (deployment, api) = start("").await;
    let texts = ["심야 라디오 🎙️", "Café", "Cafe\u{301}", " padded ", "a\0b\r\n", "'); -- \\ <b>?"];
    for text in texts {
        let body = json!({ "title": text, "description": text, "producer_id": text });
        let read =
            api.creator.get(&add(&api.creator, "/v1/programs", body).await).await.expect(200);
        assert_eq!([&read["title"], &read["description"], &read["producer_id"]], [text; 3]);
    }
    let events = outbox(&deployment).await;
    assert_eq!(events.iter().map(|event| &event.properties["title"]).collect::<Vec<_>>(), texts);
}

#[tokio::test]
async fn bad_input_names_its_field_and_changes_nothing() {
    let (deployment, api) = start("").await;
    let tree = Tree::grow(&api.creator).await;
    let program = ("/v1/programs".to_owned(), &tree.program, json!({ "title": "New" }));
    let episode = (tree.episodes(), &tree.episode, json!({ "title": "New" }));
    let clip = (tree.clips(), &tree.clip, clip(10, 20));
    for ((list, item, valid), field, value) in [
        (&program, "title", json!(" \t")),
        (&program, "title", json!(7)),
        (&program, "title", Value::Null),
        (&program, "titel", json!("New")),
        (&program, "producer_id", json!("")),
        (&program, "producer_id", json!(true)),
        (&episode, "audio_url", json!("javascript:alert(1)")),
        (&episode, "duration_ms", json!(0)),
        (&episode, "duration_ms", json!("60000")),
        (&episode, "duration_ms", json!(u64::MAX)),
        (&clip, "start_ms", json!(-1)),
        (&clip, "start_ms", json!(1.5)),
        (&clip, "end_ms", json!(10)),
    ] {
        let body = with(valid, field, value);
        assert_names(&api.creator.post(list, body.clone()).await, field);
        assert_names(&api.creator.patch(item, body).await, field);
        assert_eq!(api.creator.get(item).await.expect(200)["version"], 1);
        assert_eq!(api.creator.list(list).await.len(), 1);
    }
    assert_names(&api.creator.post("/v1/programs", json!({})).await, "title");
    for (query, field) in [("cursor=x", "cursor"), ("limit=many", "limit"), ("page=2", "page")] {
        assert_names(&api.creator.get(&format!("/v1/programs?{query}")).await, field);
    }
    problem(&api.creator.get("/v1/programs/17").await, 404);
    assert_eq!(outbox(&deployment).await.len(), 3);
}
