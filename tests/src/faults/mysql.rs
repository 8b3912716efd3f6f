//! A MySQL server of the run's own. It listens only on a socket file, behind the proxies.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use sqlx::{
    ConnectOptions, MySqlPool,
    mysql::{MySqlConnectOptions, MySqlPoolOptions},
};
use tempfile::TempDir;
use tokio::{sync::Mutex, time::sleep};

use super::journal::{Span, now};
use crate::{Process, eventually_within};

const PATIENCE: Duration = Duration::from_secs(180);

pub struct MySql {
    server: Mutex<Process>,
    mysqld: PathBuf,
    folder: TempDir,
}

impl MySql {
    /// With an empty database named `greenroom`.
    pub async fn start() -> Self {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/mysql");
        let found = Command::new(script).arg("path").output().unwrap();
        assert!(found.status.success(), "{}", String::from_utf8_lossy(&found.stderr));
        let mysqld = PathBuf::from(String::from_utf8(found.stdout).unwrap().trim());

        let folder = TempDir::new().unwrap();
        let mut setup = Process::start(command(&mysqld, &folder).arg("--initialize-insecure"));
        eventually_within(PATIENCE, "MySQL has its files", async || !setup.is_running()).await;
        let server = Mutex::new(serve(&mysqld, &folder).await);
        let mut root = root(&folder).connect().await.unwrap();
        sqlx::raw_sql("CREATE DATABASE greenroom").execute(&mut root).await.unwrap();
        Self { server, mysqld, folder }
    }

    pub fn socket(&self) -> PathBuf {
        socket(&self.folder)
    }

    /// Connections that pass through no proxy.
    pub fn pool(&self) -> MySqlPool {
        MySqlPoolOptions::new().connect_lazy_with(root(&self.folder).database("greenroom"))
    }

    /// Returns when no server was running.
    pub async fn restart(&self, signal: &str, pause: Duration) -> Span {
        let mut server = self.server.lock().await;
        server.signal(signal);
        eventually_within(PATIENCE, "MySQL has stopped", async || !server.is_running()).await;
        let stopped = now();
        sleep(pause).await;
        let away = Span::since(stopped);
        *server = serve(&self.mysqld, &self.folder).await;
        away
    }
}

fn socket(folder: &TempDir) -> PathBuf {
    folder.path().join("socket")
}

fn root(folder: &TempDir) -> MySqlConnectOptions {
    MySqlConnectOptions::new()
        .socket(socket(folder))
        .username("root")
        .ssl_mode(sqlx::mysql::MySqlSslMode::Disabled)
}

fn command(mysqld: &Path, folder: &TempDir) -> Command {
    let mut command = Command::new(mysqld);
    // Only root needs `--user`, and for anyone else it is ignored.
    command.args(["--no-defaults", "--user=root", "--skip-log-bin", "--performance-schema=OFF"]);
    command.arg(format!("--datadir={}", folder.path().join("data").display()));
    command
}

async fn serve(mysqld: &Path, folder: &TempDir) -> Process {
    let mut server = Process::start(
        command(mysqld, folder)
            .args(["--skip-networking", "--mysqlx=OFF", "--max-connections=1000"])
            .arg("--innodb-buffer-pool-size=1G")
            .arg(format!("--socket={}", socket(folder).display())),
    );
    eventually_within(PATIENCE, "MySQL answers", async || {
        assert!(server.is_running(), "MySQL did not start:\n{}", server.stderr());
        root(folder).connect().await.is_ok()
    })
    .await;
    server
}
