//! What the tests of the binaries share.

use std::ops::{Deref, Range};

pub use greenroom_stand_ins::Fault;
use greenroom_stand_ins::{Braze, Mixpanel, Received, Webhook};
pub use greenroom_tests::{Api, TestDatabase, eventually};
use greenroom_tests::{
    Deployment, Finished, Process, braze_settings, mixpanel_settings, webhook_settings,
};
pub use serde_json::{Value, json};

/// For a worker that is going to be killed.
pub const SHORT_LEASE: &str = "[worker]\nlease = '2s'\n";
/// How the warning about a lost event starts.
pub const LOST: &str = "[EXTERNAL_INTEGRATION_FAILED]";
pub const BEST_EFFORT: &str = "guarantee = 'best_effort'\n";
pub const RETRY_QUEUE: &str = "guarantee = 'retry_queue'\n";
pub const NEVER_TWICE: &str = "duplicates = 'never'\n";

/// A deployment with one stand-in of each kind.
pub struct Rig {
    deployment: Deployment,
    pub braze: Braze,
    pub mixpanel: Mixpanel,
    pub webhook: Webhook,
}

impl Deref for Rig {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

/// A destination's lines, after which it takes every event and retries quickly unless they say otherwise.
pub fn eager(lines: &str) -> String {
    let defaults = [("events =", "['*']"), ("retry =", "{ delay = '20ms', max_delay = '100ms' }")];
    let missing = defaults.iter().filter(|(key, _)| !lines.contains(key));
    missing.fold(lines.into(), |lines, (key, value)| format!("{lines}\n{key} {value}"))
}

impl Rig {
    pub async fn new() -> Self {
        Self::on(TestDatabase::new().await).await
    }

    pub async fn on(database: TestDatabase) -> Self {
        Self {
            deployment: Deployment::on(database),
            braze: Braze::start(0).await.unwrap(),
            mixpanel: Mixpanel::start(0).await.unwrap(),
            webhook: Webhook::start(0).await.unwrap(),
        }
    }

    pub fn to_braze(&self, lines: &str) -> String {
        braze_settings(&self.braze, &eager(lines))
    }

    pub fn to_mixpanel(&self, lines: &str) -> String {
        mixpanel_settings(&self.mixpanel, &eager(lines))
    }

    pub fn to_webhook(&self, lines: &str) -> String {
        webhook_settings("webhook", &self.webhook, &eager(lines))
    }

    pub fn to_both(&self) -> String {
        self.to_braze("") + &self.to_mixpanel("")
    }

    pub fn to_all(&self) -> String {
        self.to_both() + &self.to_webhook("")
    }

    pub async fn start(&self, settings: &str) -> (Api, Process) {
        tokio::join!(self.api(settings), self.worker(settings))
    }

    /// How the API and the worker end, where neither should start.
    pub async fn failed_starts(&self, settings: &str) -> [Finished; 2] {
        let api = Process::start(self.command("greenroom-api", settings).arg("serve"));
        tokio::join!(api.finish(), self.operate(settings, &["run"])).into()
    }

    /// The copies that Braze, Mixpanel and the webhook have accepted.
    pub fn copies(&self) -> [usize; 3] {
        [self.braze.event_count(), self.mixpanel.event_count(), self.webhook.event_count()]
    }

    /// Publishes as a program in another language would. `rows` are of id, type, user and properties.
    pub async fn insert(&self, rows: &str) {
        let columns = "event_id, type, user_id, properties";
        self.database
            .execute(&format!("INSERT INTO outbox_events ({columns}) VALUES {rows}"))
            .await;
    }

    /// The events that are routed to a destination and not yet accepted.
    pub async fn queued(&self, name: &str) -> i64 {
        let sum = "SELECT CAST(COALESCE(SUM(events), 0) AS SIGNED) FROM outbox_batches";
        self.database.number(&format!("{sum} WHERE destination = '{name}'")).await
    }

    pub async fn until_queued(&self, name: &str, events: i64) {
        let what = format!("{events} events are queued for {name}");
        eventually(&what, async || self.queued(name).await == events).await;
    }

    pub async fn until_parked(&self, letters: i64) {
        let what = format!("there are {letters} dead letters");
        eventually(&what, async || self.database.count("dead_letters").await == letters).await;
    }

    /// Checks a destination's figures, both as the API shows them and as they are stored.
    pub async fn assert_figures(&self, api: &Api, name: &str, pending: i64, dead_letters: i64) {
        let shown = destination(api, name).await;
        assert_eq!([&shown["pending"], &shown["dead_letters"]], [pending, dead_letters], "{shown}");
        assert_eq!(shown["oldest_pending_at"].is_null(), pending == 0, "{shown}");
        let parked =
            self.database.count(&format!("dead_letters WHERE destination = '{name}'")).await;
        assert_eq!([self.queued(name).await, parked], [pending, dead_letters]);
    }
}

/// Makes a program, and returns its id.
pub async fn save(api: &Api, title: &str) -> String {
    api.creator.create("/v1/programs", json!({ "title": title })).await
}

pub fn event(id: &str) -> Value {
    json!({ "id": id, "type": "receipt.issued", "user_id": format!("user-of-{id}") })
}

pub async fn submit(api: &Api, events: impl IntoIterator<Item = Value>) -> Value {
    let body = json!({ "events": Vec::from_iter(events) });
    api.publisher.post("/v1/events", body).await.expect(202)
}

/// Publishes `e-0`, `e-1` and so on, in one request.
pub async fn publish(api: &Api, numbers: Range<usize>) {
    submit(api, numbers.map(|number| event(&format!("e-{number}")))).await;
}

pub async fn destination(api: &Api, name: &str) -> Value {
    api.admin.get(&format!("/v1/destinations/{name}")).await.expect(200)
}

pub async fn until_state(api: &Api, name: &str, state: &str) -> Value {
    let mut shown = Value::Null;
    eventually(&format!("{name} is {state}"), async || {
        shown = destination(api, name).await;
        shown["state"] == state
    })
    .await;
    shown
}

/// Posts to one of the operator's routes.
pub async fn act(api: &Api, path: &str, body: Value) -> Value {
    api.admin.post(&format!("/v1/{path}"), body).await.expect(200)
}

/// Each dead letter as "destination state event", sorted.
pub async fn letters(api: &Api) -> Vec<String> {
    let line = |letter: &Value| {
        let parts = [&letter["destination"], &letter["state"], &letter["event"]["id"]];
        parts.map(|part| part.as_str().unwrap_or("-")).join(" ")
    };
    sorted(api.admin.list("/v1/dead-letters").await.iter().map(line))
}

pub fn ids(events: Vec<Received>) -> Vec<String> {
    sorted(events.into_iter().map(|event| event.id))
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
