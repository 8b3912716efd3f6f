use std::{io::Write, process::Command, sync::Mutex};

use greenroom_stand_ins::{Braze, Mixpanel, Webhook};
use jsonwebtoken::{EncodingKey, Header};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{Client, Finished, Process, TestDatabase, binary, eventually};

pub const SECRET: &str = "a secret of thirty-two bytes, or more";

/// A database, and the real binaries run on it. `settings` is always the text of a settings file;
/// the database, the secret and a free port come from the environment.
pub struct Deployment {
    pub database: TestDatabase,
    files: Mutex<Vec<NamedTempFile>>,
}

/// A running API, and a client in each role.
pub struct Api {
    pub process: Process,
    pub url: String,
    /// Its `sub` is `creator-1`.
    pub creator: Client,
    pub publisher: Client,
    pub admin: Client,
}

impl Api {
    pub async fn start(command: &mut Command) -> Self {
        let mut process = Process::start(command.arg("serve"));
        process.wait_for_log("the API is running").await;
        let url = process.url_of("api.listen");
        let [creator, publisher, admin] = ["creator", "publisher", "admin"]
            .map(|role| Client::new(&url, token(&format!("{role}-1"), role)));
        Self { process, url, creator, publisher, admin }
    }
}

impl Deployment {
    pub async fn new() -> Self {
        Self::on(TestDatabase::new().await)
    }

    pub fn on(database: TestDatabase) -> Self {
        Self { database, files: Mutex::default() }
    }

    /// `name` is `greenroom-api` or `greenroom-worker`.
    pub fn command(&self, name: &str, settings: &str) -> Command {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(settings.as_bytes()).unwrap();
        let mut command = binary(name);
        command
            .env("GREENROOM_CONFIG", file.path())
            .env("GREENROOM_DATABASE__URL", &self.database.url)
            .env("GREENROOM_AUTH__SECRET", SECRET)
            .env("GREENROOM_API__LISTEN", "127.0.0.1:0");
        self.files.lock().unwrap().push(file);
        command
    }

    pub async fn api(&self, settings: &str) -> Api {
        Api::start(&mut self.command("greenroom-api", settings)).await
    }

    pub async fn worker(&self, settings: &str) -> Process {
        let mut process = Process::start(self.command("greenroom-worker", settings).arg("run"));
        process.wait_for_log("the worker is running").await;
        process
    }

    /// Runs `greenroom-worker` with these arguments, to its end.
    pub async fn operate(&self, settings: &str, args: &[&str]) -> Finished {
        Process::start(self.command("greenroom-worker", settings).args(args)).finish().await
    }

    /// Waits until every stored event has been delivered or parked.
    pub async fn drained(&self) {
        eventually("the outbox is drained", async || self.database.is_drained().await).await;
    }
}

pub fn token(sub: &str, role: &str) -> String {
    let claims =
        json!({ "sub": sub, "role": role, "exp": jsonwebtoken::get_current_timestamp() + 86_400 });
    jsonwebtoken::encode(
        &Header::default(),
        &claims,
        &EncodingKey::from_secret(SECRET.as_bytes()).unwrap(),
    )
    .unwrap()
}

/// The table `destinations.braze`, with `more` lines at its end.
pub fn braze_settings(braze: &Braze, more: &str) -> String {
    format!(
        "[destinations.braze]\nkind = 'braze'\nurl = '{}'\napi_key = '{}'\n{more}\n",
        braze.url(),
        Braze::API_KEY
    )
}

/// The table `destinations.mixpanel`, with `more` lines at its end.
pub fn mixpanel_settings(mixpanel: &Mixpanel, more: &str) -> String {
    format!(
        "[destinations.mixpanel]\nkind = 'mixpanel'\nurl = '{}'\ntoken = '{}'\n{more}\n",
        mixpanel.url(),
        Mixpanel::TOKEN
    )
}

/// The table `destinations.NAME`, with `more` lines at its end.
pub fn webhook_settings(name: &str, webhook: &Webhook, more: &str) -> String {
    format!(
        "[destinations.{name}]\nkind = 'webhook'\nurl = '{}'\nsecret = '{}'\n{more}\n",
        webhook.url(),
        Webhook::SECRET
    )
}
