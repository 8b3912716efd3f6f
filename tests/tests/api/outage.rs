//! The database goes away, and comes back.

use std::time::{Duration, Instant};

use greenroom_tests::{Api, Client, Deployment, Process, TestDatabase, eventually};
use serde_json::json;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};
use url::Url;

use crate::support::problem;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Link {
    Up,
    /// Every connection is closed, as by a crash.
    Cut,
    /// Nothing passes and nothing says so, as when a network splits.
    Silent,
}

/// Another URL for the database, and the switch of the link that it goes through.
async fn relay(database: &str) -> (Url, watch::Sender<Link>) {
    let mut url = Url::parse(database).unwrap();
    let server = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(3306));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    let (switch, link) = watch::channel(Link::Up);
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let (mut far, mut link) = (TcpStream::connect(&server).await.unwrap(), link.clone());
            tokio::spawn(async move {
                tokio::select! {
                    biased;
                    _ = link.wait_for(|link| *link != Link::Up) => {}
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                }
                let _ = link.wait_for(|link| *link != Link::Silent).await;
            });
        }
    });
    (url, switch)
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn both_binaries_answer_503_while_the_database_is_away_and_recover_by_themselves() {
    let deployment = Deployment::on(TestDatabase::mysql().await);
    let (url, link) = relay(&deployment.database.url).await;
    let command = |name| {
        let mut command = deployment.command(name, "worker.ops_listen = '127.0.0.1:0'");
        command.env("GREENROOM_DATABASE__URL", url.as_str());
        command
    };
    let api = Api::start(&mut command("greenroom-api")).await;
    let mut worker = Process::start(command("greenroom-worker").arg("run"));
    worker.wait_for_log("the worker is running").await;
    let ops = Client::new(&worker.url_of("worker.ops_listen"), String::new());
    let save = async || api.creator.post("/v1/programs", json!({ "title": "Radio" })).await;

    for outage in [Link::Cut, Link::Silent] {
        save().await.expect(201);
        link.send_replace(outage);
        // A busy machine can delay any one round, but cannot make a slow answer quick.
        eventually("all are refused within 5 s", async || {
            let asked = Instant::now();
            let (saved, read, api_ready, worker_ready, metrics) = tokio::join!(
                save(),
                api.creator.get("/v1/programs"),
                api.creator.get("/readyz"),
                ops.get("/readyz"),
                ops.get("/metrics"),
            );
            for reply in [&saved, &read] {
                assert!(problem(reply, 503).contains("database"));
                assert_eq!(reply.header("retry-after"), "1");
            }
            assert_eq!((api_ready.status, worker_ready.status), (503, 503), "{outage:?}");
            assert!(metrics.text.contains("greenroom_database_up 0"));
            asked.elapsed() < Duration::from_secs(5)
        })
        .await;
        api.creator.get("/healthz").await.expect(200);
        ops.get("/healthz").await.expect(200);

        link.send_replace(Link::Up);
        for client in [&api.creator, &ops] {
            eventually("it is ready again", async || client.get("/readyz").await.status == 200)
                .await;
        }
    }
    save().await.expect(201);
}
