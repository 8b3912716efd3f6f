use std::collections::BTreeSet;

use greenroom_stand_ins::Webhook;
use greenroom_tests::{Client, Process, Reply, eventually, webhook_settings};
use reqwest::Method;

use crate::support::{Tree, start};

const OPS: &str = "api.ops_listen = '127.0.0.1:0'\nworker.ops_listen = '127.0.0.1:0'\n";

fn ops_of(process: &Process, setting: &str) -> Client {
    Client::new(&process.url_of(setting), String::new())
}

async fn scrape(ops: &Client) -> BTreeSet<String> {
    let text = ops.get("/metrics").await.text;
    let count = |start| text.lines().filter(|line| line.starts_with(start)).count();
    assert_eq!(count("# HELP"), count("# TYPE"), "{text}");
    text.lines().filter(|line| line.starts_with("greenroom")).map(String::from).collect()
}

#[tokio::test]
async fn what_a_caller_chooses_never_becomes_a_label() {
    let (_deployment, api) = start(OPS).await;
    let ops = ops_of(&api.process, "api.ops_listen");
    let series_after = async |word: &str| {
        let tree = Tree::grow(&api.creator).await;
        api.creator.get(&tree.clip).await;
        for path in ["/", "/docs/", "/v1/destinations/", "/v1/programs?cursor="] {
            api.admin.get(&format!("{path}{word}")).await;
        }
        Reply::to(api.admin.request(word.parse::<Method>().unwrap(), "/v1/programs")).await;
        let lines = scrape(&ops).await;
        lines
            .iter()
            .map(|line| line.rsplit_once(' ').unwrap().0.to_owned())
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(series_after("ONE").await, series_after("TWO").await);

    let reads =
        r#"greenroom_http_requests_total{route="/v1/clips/{id}",method="GET",status="200"} 2"#;
    assert!(scrape(&ops).await.contains(reads), "{:#?}", scrape(&ops).await);
    assert_eq!(api.admin.get("/metrics").await.status, 404);
}

#[tokio::test]
async fn both_binaries_show_a_backlog_and_then_its_delivery() {
    let webhook = Webhook::start(0).await.unwrap();
    let settings = format!("{OPS}{}", webhook_settings("hook", &webhook, ""));
    let (deployment, api) = start(&settings).await;
    api.admin.post("/v1/destinations/hook/pause", serde_json::Value::Null).await.expect(200);
    Tree::grow(&api.creator).await;
    let worker = deployment.worker(&settings).await;
    let both = [ops_of(&api.process, "api.ops_listen"), ops_of(&worker, "worker.ops_listen")];
    let shows = async |ops: &Client, line: &str| {
        eventually(line, async || scrape(ops).await.contains(line)).await;
    };

    for ops in &both {
        shows(ops, r#"greenroom_pending_events{destination="hook"} 3"#).await;
        shows(ops, r#"greenroom_destination_state{destination="hook",state="paused"} 1"#).await;
        shows(ops, "greenroom_live_workers 1").await;
        shows(ops, "greenroom_database_up 1").await;
        ops.get("/healthz").await.expect(200);
        ops.get("/readyz").await.expect(200);
    }
    api.admin.post("/v1/destinations/hook/resume", serde_json::Value::Null).await.expect(200);
    shows(&both[0], "greenroom_events_published_total 3").await;
    shows(&both[0], r#"greenroom_pending_events{destination="hook"} 0"#).await;
    shows(&both[1], r#"greenroom_events_delivered_total{destination="hook"} 3"#).await;
}
