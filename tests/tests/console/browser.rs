use greenroom_tests::eventually;
use serde_json::json;

use crate::{
    chromium::{Chromium, ENTER, TAB},
    visitor::Sandbox,
};

const BACKLOG: &str = "//*[@id='to-braze']//*[@class='backlog']";

const FIRST_ITEM: &str = "document.querySelector('a[href^=\"/console/catalog/\"]').pathname";

async fn press(browser: &Chromium, control: &str, button: &str) {
    browser.click(&format!("//form[@aria-label='{control}']//button[.='{button}']")).await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_newcomer_watches_a_backlog_rise_and_drain() {
    let sandbox = Sandbox::start().await;
    Chromium::with(true, async |browser| {
        browser.open(&sandbox.link).await;
        browser.sees("All is well").await;
        let left_over = browser.eval("[location.href, document.referrer, document.cookie]").await;
        assert_eq!(left_over, json!([format!("{}/console", sandbox.url), "", ""]));

        press(browser, "braze", "Take down").await;
        browser.sees("braze is down").await;
        press(browser, "traffic", "Start").await;
        browser.sees("A made-up crowd").await;

        // The figures change in place: the page is not loaded again, and the focus stays.
        browser.eval("document.querySelector('#to-braze button').focus()").await;
        browser.find(&format!("{BACKLOG}[translate(., ',', '') > 150]")).await;
        browser.sees("braze is retrying").await;
        browser.find("//*[@id='to-braze']//*[@class='spark']").await;
        assert_eq!(browser.eval("document.activeElement.textContent").await, "Pause");

        press(browser, "traffic", "Stop").await;
        browser.sees("gone home").await;
        press(browser, "braze", "Bring back").await;
        browser.find(&format!("{BACKLOG}[.='0']")).await;
        browser.sees("All is well").await;

        browser.keys("/").await;
        browser.sees("Paste an event").await;
        browser.click("//nav/a[.='Catalog']").await;
        let has_poster =
            "[...document.querySelectorAll('.poster img')].some(it => it.naturalWidth)";
        eventually("a poster loads", async || browser.eval(has_poster).await == true).await;

        let item = browser.eval(FIRST_ITEM).await;
        browser.become_a_phone().await;
        let item = item.as_str().unwrap().trim_start_matches("/console");
        for page in ["/events?q=x", "/dead-letters", "/sync-runs", "/catalog", item, ""] {
            browser.open(&format!("{}/console{page}", sandbox.url)).await;
            assert_eq!(browser.eval("document.documentElement.scrollWidth").await, 360, "{page}");
        }
        assert_eq!(browser.errors().await, json!([]));

        sandbox.process.signal("TERM");
        browser.sees("the refresh failed").await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_operator_signs_in_and_works_without_javascript() {
    let sandbox = Sandbox::start().await;
    let token = sandbox.link.split_once("token=").unwrap().1;
    Chromium::with(false, async |browser| {
        browser.open(&format!("{}/console", sandbox.url)).await;
        browser.find("//input[@name='token']").await;
        let has_focus = "document.activeElement.name == 'token'";
        eventually("the field has the focus", async || browser.eval(has_focus).await == true).await;
        browser.keys(&format!("{token}{ENTER}")).await;
        browser.find("//button[@id='live'][@hidden]").await;

        press(browser, "traffic", "Bad event").await;
        browser.sees("becomes a dead letter").await;
        eventually("the event is parked", async || {
            browser.open(&format!("{}/console/dead-letters", sandbox.url)).await;
            browser.eval("document.querySelectorAll('[name=id]').length").await == 1
        })
        .await;
        browser.click("//input[@name='id']").await;
        browser.click("//button[.='Discard selected…']").await;
        browser.sees("Discard 1 dead letter?").await;
        let is_safe = "document.activeElement.textContent == 'No, go back'";
        eventually("No has the focus", async || browser.eval(is_safe).await == true).await;
        browser.keys(&format!("{TAB}{ENTER}")).await;
        browser.sees("Discarded 1 dead letter.").await;

        browser.open(&format!("{}/console/catalog", sandbox.url)).await;
        browser.click("//a[starts-with(@href, '/console/catalog/')]").await;
        browser.click("//input[@name='title']").await;
        browser.keys(&format!(" II{ENTER}")).await;
        browser.sees("Saved.").await;
        let corrected =
            "[...document.querySelectorAll('[name=follow_source]')].map(it => it.value)";
        assert_eq!(browser.eval(corrected).await, json!(["title"]));

        browser.click("//button[.='Sign out']").await;
        browser.sees("Admin token").await;
    })
    .await;
}
