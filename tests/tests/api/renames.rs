use greenroom_stand_ins::Webhook;
use greenroom_tests::{Process, webhook_settings};

use crate::support::{Tree, start};

#[tokio::test]
async fn a_type_is_renamed_by_a_quoted_key_a_dotted_key_or_the_environment() {
    let webhook = Webhook::start(0).await.unwrap();
    let rename = "rename = { 'program.created' = 'Quoted', episode.created = 'Dotted' }";
    let settings = webhook_settings("hook", &webhook, rename);
    let (deployment, api) = start(&settings).await;
    Tree::grow(&api.creator).await;
    let mut worker = deployment.command("greenroom-worker", &settings);
    worker.env("GREENROOM_DESTINATIONS__HOOK__RENAME__CLIP__CREATED", "Variable");
    let _worker = Process::start(worker.arg("run"));
    deployment.drained().await;

    let mut names: Vec<_> = webhook.events().into_iter().map(|event| event.name).collect();
    names.sort();
    assert_eq!(names, ["Dotted", "Quoted", "Variable"]);
}
