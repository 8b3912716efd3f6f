use greenroom_tests::{Api, Client, Deployment, Reply};
use reqwest::Method;
use sea_orm::{ConnectionTrait, Statement};
use serde_json::{Value, json};

/// An API with no worker beside it, so every event stays in the outbox.
pub async fn start(settings: &str) -> (Deployment, Api) {
    let deployment = Deployment::new().await;
    let api = deployment.api(settings).await;
    (deployment, api)
}

#[derive(Debug)]
pub struct Stored {
    pub kind: String,
    pub user_id: String,
    pub properties: Value,
}

pub async fn outbox(deployment: &Deployment) -> Vec<Stored> {
    let sql = &deployment.database.sql;
    let query = "SELECT type, user_id, properties FROM outbox_events ORDER BY id";
    let rows = sql.query_all_raw(Statement::from_string(sql.get_database_backend(), query)).await;
    let stored = |row: &sea_orm::QueryResult| {
        let [kind, user_id, properties] =
            [0, 1, 2].map(|at| String::from_utf8(row.try_get_by_index(at).unwrap()).unwrap());
        Stored { kind, user_id, properties: serde_json::from_str(&properties).unwrap() }
    };
    rows.unwrap().iter().map(stored).collect()
}

/// The paths of a program, its episode of one minute, and a clip of its first half.
pub struct Tree {
    pub program: String,
    pub episode: String,
    pub clip: String,
}

impl Tree {
    pub async fn grow(client: &Client) -> Self {
        let program = add(client, "/v1/programs", json!({ "title": "Program" })).await;
        let episode = json!({ "title": "Episode", "duration_ms": 60_000 });
        let episode = add(client, &format!("{program}/episodes"), episode).await;
        let clip = add(client, &format!("{episode}/clips"), clip(0, 30_000)).await;
        Self { program, episode, clip }
    }

    pub fn episodes(&self) -> String {
        format!("{}/episodes", self.program)
    }

    pub fn clips(&self) -> String {
        format!("{}/clips", self.episode)
    }
}

/// Creates something, and returns its path.
pub async fn add(client: &Client, list: &str, body: Value) -> String {
    let reply = client.post(list, body).await;
    assert_eq!(reply.status, 201, "{}", reply.text);
    reply.header("location").into()
}

pub fn id_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

pub fn clip(start_ms: i64, end_ms: i64) -> Value {
    json!({ "title": "Clip", "start_ms": start_ms, "end_ms": end_ms })
}

/// `base`, with one field set.
pub fn with(base: &Value, field: &str, value: impl Into<Value>) -> Value {
    let mut changed = base.clone();
    changed[field] = value.into();
    changed
}

pub fn event() -> Value {
    json!({ "type": "receipt.issued", "user_id": "u-17" })
}

pub async fn publish(api: &Api, event: Value) -> Reply {
    api.publisher.post("/v1/events", json!({ "events": [event] })).await
}

pub async fn post_raw(client: &Client, path: &str, body: impl Into<reqwest::Body>) -> Reply {
    Reply::to(client.request(Method::POST, path).body(body)).await
}

/// The `detail` of a reply that must be a problem with this status.
#[track_caller]
pub fn problem(reply: &Reply, status: u16) -> &str {
    assert_eq!((reply.status, &reply.body["status"]), (status, &json!(status)), "{}", reply.text);
    assert_eq!(reply.header("content-type"), "application/problem+json");
    reply.body["detail"].as_str().unwrap()
}

#[track_caller]
pub fn assert_names(reply: &Reply, field: &str) {
    assert!(problem(reply, 422).starts_with(field), "{}", reply.text);
    assert_eq!(reply.body["field"], field);
}
