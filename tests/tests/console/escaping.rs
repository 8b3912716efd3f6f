use greenroom_stand_ins::{Fault, Webhook};
use greenroom_tests::{Deployment, webhook_settings};
use serde_json::json;

use crate::visitor::Visitor;

const MARKUP: &str = r#""></textarea><marquee>"#;

#[track_caller]
fn assert_stays_text(page: &str) {
    assert!(page.contains("&lt;marquee&gt;"), "the text is missing: {page}");
    assert!(!page.contains("<marquee>"), "the text became markup: {page}");
}

#[tokio::test]
async fn events_and_a_vendors_errors_stay_text() {
    let (deployment, hook) = (Deployment::new().await, Webhook::start(0).await.unwrap());
    let settings = webhook_settings("receipts", &hook, "events = ['receipt.*']");
    let (api, _worker) = (deployment.api(&settings).await, deployment.worker(&settings).await);
    let admin = Visitor::admin(&api).await;
    hook.fail(Fault::Reply { status: 503, body: MARKUP.into() });
    let events = json!({ "events": [
        { "type": "receipt.issued", "user_id": "u-1", "properties": { MARKUP: MARKUP } },
        { "id": MARKUP, "type": MARKUP, "user_id": MARKUP, "properties": { "list": [MARKUP] } },
    ] });
    api.publisher.post("/v1/events", events).await.expect(202);

    admin.wait_for("/console", "Last error").await;
    admin.wait_for("/console/dead-letters", "By reason").await;
    for path in ["", "/dead-letters", "/events?q=u-1", &format!("/events?q={MARKUP}")] {
        assert_stays_text(&admin.page(&format!("/console{path}")).await);
    }
    let reason = format!("no destination subscribes to {MARKUP}");
    let question = admin.post("/console/dead-letters/discard", &[("reason", &reason)]).await;
    assert_stays_text(&question.text);
}

#[tokio::test]
async fn titles_stay_text_and_only_a_web_address_becomes_an_image() {
    let deployment = Deployment::new().await;
    let api = deployment.api("").await;
    let admin = Visitor::admin(&api).await;
    let poster = format!("{}/poster.png", api.url);
    let item = json!({
        "type": "movie", "title": MARKUP, "description": MARKUP, "tags": [MARKUP],
        "external_id": MARKUP, "thumbnail_url": poster,
    });
    let item = format!("/console/catalog/{}", api.admin.create("/v1/catalog", item).await);
    let pages = ["/console/catalog", &item];
    for path in pages {
        let page = admin.page(path).await;
        assert_stays_text(&page);
        assert!(page.contains(&format!(r#"<img src="{poster}""#)), "{page}");
        assert!(page.contains("not endorsed, certified, or otherwise approved by TMDB"));
    }
    assert_stays_text(&admin.post(&format!("{item}/delete"), &[]).await.text);

    // An admin cannot write these, but a source can.
    for url in ["javascript:alert(1)", "data:image/svg+xml,x", "//localhost/x.png"] {
        let change = format!("UPDATE catalog_details SET thumbnail_url = '{url}'");
        deployment.database.execute(&change).await;
        for path in pages {
            let page = admin.page(path).await;
            assert!(["src", "href"].iter().all(|name| !page.contains(&format!("{name}=\"{url}"))));
        }
        assert!(admin.page(&item).await.contains(url), "it can still be seen and corrected");
    }
}
