#![cfg(test)]

use greenroom_stand_ins::Braze;
use greenroom_tests::{Client, Deployment, Process, Reply, binary, braze_settings, eventually};
use tempfile::TempDir;

async fn until_printed(process: &Process, text: &str) {
    eventually(&format!("it prints {text:?}"), async || process.stdout().contains(text)).await;
}

/// The sandbox in `folder`, once it has introduced itself.
async fn start(folder: &TempDir, args: &[&str]) -> Process {
    let mut command = binary("greenroom-sandbox");
    command.args(args).current_dir(folder).env("GREENROOM_API__LISTEN", "127.0.0.1:0");
    let sandbox = Process::start(&mut command);
    until_printed(&sandbox, "Ctrl-C stops it").await;
    sandbox
}

/// Makes the request of the printed `curl URL -H '…' -d '…'`, with no need for curl itself.
async fn follow_the_curl_line(sandbox: &Process) {
    let printed = sandbox.stdout();
    let mut lines = printed.lines().filter_map(|line| line.trim().strip_prefix("curl "));
    let line = lines.find(|line| line.contains("/v1/programs")).unwrap();
    let (url, options) = line.split_once(' ').unwrap();
    let mut request = Client::new(url, String::new()).http.post(url);
    for &[option, text] in options.split('\'').collect::<Vec<_>>().as_chunks().0 {
        request = match (option.trim(), text.split_once(": ")) {
            ("-H", Some((name, value))) => request.header(name, value),
            ("-d", _) => request.body(text.to_owned()),
            unknown => panic!("{unknown:?} in {line}"),
        };
    }
    Reply::to(request).await.expect(201);
}

/// Who got the events that are about `text`.
fn receivers(sandbox: &Process, text: &str) -> Vec<String> {
    let printed = sandbox.stdout();
    let arrivals = printed.lines().filter_map(|line| line.split_once(" got "));
    let about = arrivals.filter(|(_, event)| event.contains(text));
    let mut vendors: Vec<_> = about.map(|(vendor, _)| vendor.trim().to_owned()).collect();
    vendors.sort();
    vendors
}

#[tokio::test]
async fn with_nothing_set_it_shows_events_arriving_and_its_curl_line_works() {
    let folder = TempDir::new().unwrap();
    let sandbox = start(&folder, &[]).await;
    follow_the_curl_line(&sandbox).await;
    for (text, expected) in [
        ("Night Shift Radio", &["Braze", "Mixpanel"][..]),
        ("clip.created", &["Braze", "Mixpanel"]),
        ("receipt.issued", &["Webhook"]),
        ("My first program", &["Braze", "Mixpanel"]),
    ] {
        eventually(&format!("{text} arrives"), async || receivers(&sandbox, text) == expected)
            .await;
    }
    sandbox.stop().await;
    start(&folder, &[]).await.stop().await;
}

#[tokio::test]
async fn a_vendor_with_settings_replaces_its_stand_in_and_gets_no_sample() {
    let (folder, braze) = (TempDir::new().unwrap(), Braze::start(0).await.unwrap());
    std::fs::write(folder.path().join("own.toml"), braze_settings(&braze, "")).unwrap();
    let sandbox = start(&folder, &["--config", "own.toml"]).await;
    follow_the_curl_line(&sandbox).await;
    eventually("both have it", async || {
        braze.event_count() > 0 && !receivers(&sandbox, "My first program").is_empty()
    })
    .await;

    assert_eq!(receivers(&sandbox, ""), ["Mixpanel"]);
    sandbox.stop().await;
    let titles: Vec<_> = braze.events().iter().map(|event| event.property("title")).collect();
    assert_eq!(titles, ["My first program"]);
}

#[tokio::test]
async fn stand_ins_prints_settings_that_a_worker_delivers_with() {
    let stand_ins = Process::start(binary("greenroom-sandbox").arg("stand-ins"));
    until_printed(&stand_ins, "[destinations.receipts]").await;
    let deployment = Deployment::new().await;
    let worker = deployment.worker(&stand_ins.stdout()).await;
    let rows = "('clip.created', 'u-1'), ('receipt.issued', 'u-1')";
    deployment
        .database
        .execute(&format!("INSERT INTO outbox_events (type, user_id) VALUES {rows}"))
        .await;
    deployment.drained().await;

    assert_eq!(worker.logged("sent").len(), 3);
    assert_eq!(deployment.database.count("dead_letters").await, 0);
    stand_ins.stop().await;
}
