//! Just enough WebDriver to use a page as a person does.

use std::{env, os::unix::fs::MetadataExt, path::PathBuf, process::Command};

use futures::FutureExt;
use greenroom_tests::{Client, Process, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Chromium {
    session: Client,
}

impl Chromium {
    /// Closes the browser even if `visit` fails: killing only its driver would leave it running.
    pub async fn with(javascript: bool, visit: impl AsyncFnOnce(&Self)) {
        let driver = Process::start(Command::new(on_path("chromedriver")).arg("--port=0"));
        let port = || {
            let printed = driver.stdout();
            Some(printed.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        };
        eventually("the driver listens", async || port().is_some()).await;
        let url = format!("http://127.0.0.1:{}/session", port().unwrap());

        let profile = TempDir::new().unwrap();
        let mut args = Vec::from(
            [
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--disable-dev-shm-usage",
                "--no-first-run",
                "--no-proxy-server",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--window-size=1280,1000",
            ]
            .map(String::from),
        );
        args.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root with its sandbox on.
        if profile.path().metadata().unwrap().uid() == 0 {
            args.push("--no-sandbox".into());
        }
        let prefs = json!({ "profile.managed_default_content_settings.javascript": if javascript { 1 } else { 2 } });
        let wanted = json!({ "capabilities": { "alwaysMatch": {
            "goog:chromeOptions": { "binary": on_path("chromium"), "args": args, "prefs": prefs },
            "goog:loggingPrefs": { "browser": "SEVERE" },
            "timeouts": { "implicit": 60_000 },
        } } });
        let opened = Client::new(&url, String::new()).post("", wanted).await.expect(200);
        let url = format!("{url}/{}", opened["value"]["sessionId"].as_str().unwrap());

        let browser = Self { session: Client::new(&url, String::new()) };
        let visited = std::panic::AssertUnwindSafe(visit(&browser)).catch_unwind().await;
        browser.session.delete("").await;
        visited.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        self.session.post(path, body).await.expect(200)["value"].take()
    }

    pub async fn open(&self, url: &str) {
        self.command("/url", json!({ "url": url })).await;
    }

    /// The value of a JavaScript expression. It works even where the page's own scripts are off.
    pub async fn eval(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.command("/execute/sync", json!({ "script": script, "args": [] })).await
    }

    /// Waits for what `xpath` names, and returns its path in the session.
    pub async fn find(&self, xpath: &str) -> String {
        let found = self.command("/element", json!({ "using": "xpath", "value": xpath })).await;
        format!(
            "/element/{}",
            found.as_object().unwrap().values().next().unwrap().as_str().unwrap()
        )
    }

    pub async fn sees(&self, words: &str) {
        self.find(&format!("//body[contains(., '{words}')]")).await;
    }

    pub async fn click(&self, xpath: &str) {
        self.command(&format!("{}/click", self.find(xpath).await), json!({})).await;
    }

    /// Types into whatever has the focus.
    pub async fn keys(&self, text: &str) {
        let press = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let actions: Vec<_> = text.chars().flat_map(press).collect();
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": actions });
        self.command("/actions", json!({ "actions": [keyboard] })).await;
    }

    pub async fn become_a_phone(&self) {
        let screen = json!({ "width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true });
        let command = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen });
        self.command("/goog/cdp/execute", command).await;
    }

    /// Script errors, failed requests and breaches of the content security policy so far.
    pub async fn errors(&self) -> Value {
        self.command("/se/log", json!({ "type": "browser" })).await
    }
}

fn on_path(program: &str) -> PathBuf {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found =
        env::split_paths(&folders).map(|folder| folder.join(program)).find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("this needs {program} on PATH"))
}
