use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::eventually;

/// One of the workspace's binaries, from the build that this program is part of.
pub fn binary(name: &str) -> Command {
    let own = std::env::current_exe().unwrap();
    // The benchmark is beside the binaries, and a test is below them, in build/PACKAGE/HASH/out.
    let mut near = own
        .ancestors()
        .skip(1)
        .take(5)
        .map(|folder| folder.join(name).with_extension(std::env::consts::EXE_EXTENSION));
    let path = near
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is not built: use `--workspace`"));
    let mut command = Command::new(path);
    // A developer's own settings, or a proxy, must not reach a test.
    command.env_clear();
    command
}

/// A running binary, with its output in files. Dropping it kills it.
pub struct Process {
    child: Child,
    output: TempDir,
}

#[derive(Debug)]
pub struct Finished {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// What a command that succeeded printed for `--json`.
    pub fn json(&self) -> Value {
        assert_eq!(self.code, Some(0), "{self:?}");
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let output = TempDir::new().unwrap();
        let file = |name| fs::File::create(output.path().join(name)).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(file("stdout"))
            .stderr(file("stderr"))
            .spawn()
            .unwrap();
        Self { child, output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        read(&self.output.path().join("stdout"))
    }

    pub fn stderr_path(&self) -> PathBuf {
        self.output.path().join("stderr")
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr_path())
    }

    /// The log lines so far whose message starts with `message`.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let is_wanted =
            |line: &Value| line["message"].as_str().is_some_and(|text| text.starts_with(message));
        self.stderr()
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .filter(is_wanted)
            .collect()
    }

    pub async fn wait_for_log(&mut self, message: &str) -> Value {
        eventually(&format!("a process logs {message:?}"), async || {
            let is_running = self.is_running();
            let found = !self.logged(message).is_empty();
            assert!(
                found || is_running,
                "it ended without logging {message:?}:\n{}",
                self.stderr()
            );
            found
        })
        .await;
        self.logged(message).remove(0)
    }

    /// The URL of what it serves for a setting such as `worker.ops_listen`.
    pub fn url_of(&self, setting: &str) -> String {
        let line =
            self.logged("listening").into_iter().find(|line| line["setting"] == setting).unwrap();
        format!("http://{}", line["address"].as_str().unwrap())
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// `name` is TERM, INT, KILL, STOP or CONT.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh")
            .args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()])
            .status();
        assert!(sent.unwrap().success());
    }

    pub async fn finish(mut self) -> Finished {
        eventually("a process exits", async || !self.is_running()).await;
        Finished {
            code: self.child.wait().unwrap().code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub async fn stop(self) -> Finished {
        self.signal("TERM");
        let finished = self.finish().await;
        assert_eq!(finished.code, Some(0), "{}", finished.stderr);
        finished
    }

    /// As SIGKILL does.
    pub fn kill(mut self) {
        self.end();
    }

    fn end(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
        if std::thread::panicking() {
            let log = self.stderr();
            let last: Vec<_> = log
                .lines()
                .rev()
                .take(15)
                .map(|line| greenroom_domain::text::cut(line, 400))
                .collect();
            eprintln!(
                "the last lines of process {}, latest first:\n{}",
                self.id(),
                last.join("\n")
            );
        }
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy_owned(fs::read(path).unwrap())
}
