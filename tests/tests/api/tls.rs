//! TLS to a MySQL server of this test's own, which refuses plain connections as managed ones do.

use std::{net::TcpListener, path::Path, process::Command, time::Duration};

use greenroom_tests::{Api, Deployment, Process, TestDatabase, eventually_within};
use serde_json::json;
use tempfile::TempDir;

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Two authorities, `right` and `wrong`, and the first one's certificate for 127.0.0.1.
fn make_certificates(folder: &Path) {
    let signed = "-CA right.pem -CAkey right.key -addext basicConstraints=CA:FALSE \
                  -addext subjectAltName=IP:127.0.0.1";
    for (name, more) in [("right", ""), ("wrong", ""), ("server", signed)] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        );
        run(Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder));
    }
}

async fn start_mysql(folder: &Path) -> (Process, String) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/mysql");
    let (mysqld, user) =
        (run(Command::new(script).arg("path")), run(Command::new("id").arg("-un")));
    let command = |options: &str| {
        let mut command = Command::new(&mysqld);
        command.arg("--no-defaults").arg(format!("--user={user}"));
        command.arg(format!("--datadir={}", folder.join("data").display()));
        command.args(options.split_whitespace());
        command
    };
    run(&mut command("--initialize-insecure"));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = Process::start(&mut command(&format!(
        "--bind-address=127.0.0.1 --port={} --socket=socket --mysqlx=OFF --performance-schema=OFF \
         --require-secure-transport=ON --ssl-cert=../server.pem --ssl-key=../server.key",
        address.port()
    )));
    eventually_within(Duration::from_secs(180), "MySQL is ready", async || {
        assert!(server.is_running(), "{}", server.stderr());
        server.stderr().contains("ready for connections")
    })
    .await;
    (server, format!("mysql://root@{address}"))
}

#[tokio::test]
#[ignore = "needs MySQL"]
async fn the_connection_is_encrypted_and_verified_as_the_url_says() {
    let folder = TempDir::new().unwrap();
    make_certificates(folder.path());
    let (_server, url) = start_mysql(folder.path()).await;
    let deployment = Deployment::on(TestDatabase::empty_on(&url).await.migrated().await);
    let command = |name, options: &str| {
        let mut command = deployment.command(name, "");
        command.env("GREENROOM_DATABASE__URL", format!("{}?{options}", deployment.database.url));
        command.current_dir(&folder);
        command
    };

    for (options, code, message) in [
        ("ssl-mode=disabled", 1, "insecure transport"),
        ("ssl-mode=required", 0, ""),
        ("ssl-mode=verify_ca&ssl-ca=right.pem", 0, ""),
        ("ssl-mode=verify_ca&ssl-ca=right.pem&tls-sni-servername=db.example.com", 0, ""),
        ("ssl-mode=verify_ca&ssl-ca=wrong.pem", 1, "UnknownIssuer"),
        ("ssl-mode=verify_identity", 1, "UnknownIssuer"),
        ("ssl-mode=verify_identity&ssl-ca=wrong.pem", 1, "UnknownIssuer"),
        ("ssl-mode=verify_identity&ssl-ca=right.pem&tls-sni-servername=db.example.com", 1, "name"),
        ("ssl_mode=verify_identity", 2, "ssl_mode"),
    ] {
        let check =
            Process::start(command("greenroom-worker", options).arg("check")).finish().await;
        assert!(check.code == Some(code) && check.stderr.contains(message), "{options}: {check:?}");
    }
    let verified = "ssl-mode=VERIFY_IDENTITY&ssl-ca=right.pem";
    let api = Api::start(&mut command("greenroom-api", verified)).await;
    api.creator.create("/v1/programs", json!({ "title": "Radio" })).await;
}
