//! A creator, who makes, edits and deletes content and writes down what the API said.

use std::time::Duration;

use fastrand::Rng;
use reqwest::Method;
use serde_json::json;
use tokio::time::sleep;

use super::{
    check,
    journal::{Answer, StudioWrite},
    plan::Node,
    publishers::answer,
    stage::Stage,
};

const LEVELS: [&str; 3] = ["programs", "episodes", "clips"];

pub struct Creator {
    name: String,
    rng: Rng,
    writes: u64,
    /// The ids of a program, one of its episodes and one of that episode's clips, as far as made.
    branch: Vec<String>,
}

impl Creator {
    pub fn new(number: usize, rng: Rng) -> Self {
        Self { name: format!("creator-{number}"), rng, writes: 0, branch: Vec::new() }
    }

    pub async fn write(&mut self, stage: &Stage) {
        sleep(Duration::from_millis(50)).await;
        self.writes += 1;
        let mut mark = format!("{} write {}", self.name, self.writes);
        let level = self.rng.usize(..=self.branch.len().min(2));
        let (roll, existing) = (self.rng.u8(..10), self.branch.get(level).cloned());
        let path_of = |level: usize| format!("/v1/{}/{}", LEVELS[level], self.branch[level]);

        let mut body = json!({ "title": mark });
        let (method, path) = match (existing, roll) {
            (Some(id), 0) => {
                mark = id;
                (Method::DELETE, path_of(level))
            }
            (Some(_), 1..8) => (Method::PATCH, path_of(level)),
            _ if level == 0 => (Method::POST, "/v1/programs".into()),
            _ => {
                if level == 2 {
                    body = json!({ "title": mark, "start_ms": 0, "end_ms": 1_000 });
                }
                (Method::POST, format!("{}/{}", path_of(level - 1), LEVELS[level]))
            }
        };
        let api = Node::any_api(&mut self.rng);
        let Some(mut request) = stage.request(api, method.clone(), &path) else { return };
        // This one is refused inside its transaction.
        let is_stale = method == Method::PATCH && roll == 1;
        if is_stale {
            request = request.header("if-match", "\"1000000\"");
        }
        if method != Method::DELETE {
            request = request.json(&body);
        }

        let reply = stage.send(api, request).await;
        let answer = answer(&reply);
        if answer != Answer::Unknown && (answer == Answer::Refused) != is_stale {
            stage.journal.violations.add((check::ANSWERS, format!("{method} {path}: {reply:?}")));
        }
        stage.journal.studio_writes.add(StudioWrite { mark, answer });
        if method != Method::PATCH {
            self.branch.truncate(level);
        }
        if let Some((201, made)) = reply {
            self.branch.push(made["id"].as_str().unwrap().into());
        }
    }
}
