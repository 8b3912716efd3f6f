//! Everything that runs: MySQL, the proxies, the stand-ins, two APIs and three workers.

use std::{
    collections::HashMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use sqlx::{AssertSqlSafe, MySqlPool};
use tokio::time::sleep;

use super::{
    check,
    journal::{Call, Journal, Span, now},
    mysql::MySql,
    plan::Node,
    proxy::Proxy,
    vendors::Vendors,
};
use crate::{Client, Process, SECRET, binary, eventually, token};

/// The account of the program that publishes by SQL.
pub const SHOP: &str = "shop";
const CLIENT_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Stage {
    pub seats: HashMap<Node, Seat>,
    pub vendors: Vendors,
    pub journal: Arc<Journal>,
    /// For the run's own look at the database, which no proxy disturbs.
    pub sql: MySqlPool,
    pub mysql: MySql,
    folder: PathBuf,
    admin: Client,
}

/// A node's place, which outlasts its processes.
pub struct Seat {
    /// Locked for the length of a fault that signals it.
    pub process: tokio::sync::Mutex<Option<Process>>,
    pub proxy: Proxy,
    url: Mutex<Option<String>>,
}

impl Stage {
    /// Settings and logs go to `folder`.
    pub async fn start(folder: &Path) -> Self {
        let (mysql, journal) = (MySql::start().await, Arc::<Journal>::default());
        let (vendors, sql) = (Vendors::start().await, mysql.pool());
        let run = async |text: String| sqlx::raw_sql(AssertSqlSafe(text)).execute(&sql).await;
        let mut seats = HashMap::new();
        for node in Node::all() {
            run(format!("CREATE USER {node}; GRANT ALL ON greenroom.* TO {node}")).await.unwrap();
            fs::write(folder.join(format!("{node}.toml")), vendors.settings(node)).unwrap();
            let proxy = Proxy::start(mysql.socket(), journal.clone()).await;
            seats.insert(node, Seat { process: None.into(), proxy, url: None.into() });
        }
        let admin = Client::new("", token("operator", "admin"));
        let stage =
            Self { seats, vendors, journal, sql: sql.clone(), mysql, folder: folder.into(), admin };

        let migrated = Process::start(stage.command(Node::Api(0)).arg("migrate")).finish().await;
        assert_eq!(migrated.code, Some(0), "{}", migrated.stderr);
        run(include_str!("witness.sql").into()).await.unwrap();
        run(format!(
            "CREATE USER {SHOP}; GRANT INSERT ON outbox_events TO {SHOP};
             GRANT INSERT ON witness.orders TO {SHOP}"
        ))
        .await
        .unwrap();
        for (node, seat) in &stage.seats {
            *seat.process.lock().await = Some(stage.launch(*node).await);
        }
        stage
    }

    fn command(&self, node: Node) -> Command {
        let is_api = matches!(node, Node::Api(_));
        let mut command = binary(if is_api { "greenroom-api" } else { "greenroom-worker" });
        command
            .env("GREENROOM_CONFIG", self.folder.join(format!("{node}.toml")))
            .env("GREENROOM_DATABASE__URL", self.seats[&node].proxy.url(&node.to_string()))
            .env("RUST_LOG", "debug")
            .env("GREENROOM_AUTH__SECRET", SECRET)
            .env("GREENROOM_API__LISTEN", "127.0.0.1:0");
        command
    }

    /// A process refuses to start without its database, so this tries again as a supervisor would.
    pub async fn launch(&self, node: Node) -> Process {
        let (verb, greeting, setting) = match node {
            Node::Api(_) => ("serve", "the API is running", "api.listen"),
            Node::Worker(_) => ("run", "the worker is running", "worker.ops_listen"),
        };
        for _ in 0..400 {
            let mut process = Process::start(self.command(node).arg(verb));
            let is_up = |process: &Process| !process.logged(greeting).is_empty();
            eventually("a process starts", async || !process.is_running() || is_up(&process)).await;
            if is_up(&process) {
                *self.seats[&node].url.lock().unwrap() = Some(process.url_of(setting));
                return process;
            }
            self.keep_log(node, &process);
            sleep(Duration::from_millis(500)).await;
        }
        panic!("{node} does not start: see its log in {}", self.folder.display());
    }

    /// Takes a process off the stage, with `signal`. Returns its exit status.
    pub async fn retire(&self, node: Node, mut process: Process, signal: &str) -> Option<i32> {
        // Its port may go to some other program, which must get none of the run's requests.
        *self.seats[&node].url.lock().unwrap() = None;
        if process.is_running() {
            process.signal(signal);
            super::wait_until(async || !process.is_running()).await;
        } else {
            self.journal.violations.add((check::RECOVERY, format!("{node} ended by itself")));
        }
        self.keep_log(node, &process);
        if process.is_running() { None } else { process.finish().await.code }
    }

    fn keep_log(&self, node: Node, process: &Process) {
        let path = self.folder.join(format!("{node}.log"));
        let mut log = fs::File::options().create(true).append(true).open(path).unwrap();
        log.write_all(process.stderr().as_bytes()).unwrap();
    }

    /// An admin's request. None while the node has no process.
    pub fn request(&self, node: Node, method: Method, path: &str) -> Option<RequestBuilder> {
        let url = self.seats[&node].url.lock().unwrap().clone()?;
        Some(self.admin.request(method, &format!("{url}{path}")).timeout(CLIENT_TIMEOUT))
    }

    /// Sends a request and records how it went. None if no whole answer came.
    pub async fn send(&self, node: Node, request: RequestBuilder) -> Option<(u16, Value)> {
        let sent = now();
        let reply = async {
            let response = request.send().await.ok()?;
            let status = response.status().as_u16();
            Some((
                status,
                serde_json::from_slice(&response.bytes().await.ok()?).unwrap_or_default(),
            ))
        };
        let reply = reply.await;
        let status = reply.as_ref().map(|(status, _)| *status);
        self.journal.calls.add(Call { node, span: Span::since(sent), status });
        reply
    }

    pub async fn call(&self, node: Node, method: Method, path: &str) -> Option<(u16, Value)> {
        self.send(node, self.request(node, method, path)?).await
    }
}
