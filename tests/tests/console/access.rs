use greenroom_stand_ins::Braze;
use greenroom_tests::{Deployment, Reply, braze_settings, token};

use crate::visitor::{Sandbox, Visitor, cookie_of};

const SIGN_IN: &str = "/console/sign-in";
const PAGES: [&str; 5] = [
    "/console",
    "/console/events?q=u-1",
    "/console/dead-letters",
    "/console/sync-runs",
    "/console/catalog",
];
const ACTIONS: [&str; 11] = [
    "/console/destinations/braze/pause",
    "/console/destinations/braze/resume",
    "/console/destinations/braze/remove",
    "/console/dead-letters/replay",
    "/console/dead-letters/discard",
    "/console/sync-runs",
    "/console/sync-runs/1/cancel",
    "/console/sync-runs/1/abandon",
    "/console/catalog/1",
    "/console/catalog/1/delete",
    "/console/playground",
];

#[tokio::test]
async fn only_an_admin_gets_in_by_cookie_or_by_bearer_token() {
    let deployment = Deployment::new().await;
    let api = deployment.api("").await;
    let (stranger, admin) = (Visitor::new(&api.url), Visitor::admin(&api).await);
    let cookie = Some(format!("greenroom_session={}", api.creator.token));
    let mut creator = Visitor::new(&api.url);
    creator.cookie = cookie;

    for page in PAGES {
        let form = stranger.get(page).await;
        assert_eq!((form.status, form.text.contains(r#"name="token""#)), (401, true), "{page}");
        assert_eq!(creator.get(page).await.status, 403, "{page}");
        assert_eq!(api.publisher.get(page).await.status, 403, "{page}");
        assert_eq!(api.admin.get(page).await.status, 200, "{page}");
        assert!(admin.page(page).await.contains("admin-1"), "{page}");
    }
    for action in ACTIONS {
        assert_eq!(stranger.post(action, &[]).await.status, 401, "{action}");
        assert_eq!(creator.post(action, &[]).await.status, 403, "{action}");
    }
    assert_eq!(admin.get("/v1/destinations").await.status, 401, "the cookie is the console's only");
}

#[tokio::test]
async fn signing_in_sets_a_guarded_cookie_and_is_logged() {
    let deployment = Deployment::new().await;
    let api = deployment.api("").await;
    let mut visitor = Visitor::new(&api.url);
    let fields = [("token", &*api.admin.token), ("back", "/console/catalog?q=x")];

    let reply = visitor.post(SIGN_IN, &fields).await;
    assert_eq!((reply.status, reply.header("location")), (303, "/console/catalog?q=x"));
    assert!(reply.header("set-cookie").ends_with("; Path=/console; HttpOnly; SameSite=Lax"));
    let line = &api.process.logged("operator action")[0];
    assert_eq!([&line["actor"], &line["action"]], ["admin-1", "sign in"]);

    let origin = api.url.replace("http:", "https:");
    for (name, value) in [("x-forwarded-proto", "https"), ("origin", &origin)] {
        let reply = Reply::to(visitor.form(SIGN_IN, &fields).header(name, value)).await;
        assert!(reply.header("set-cookie").ends_with("; Secure"), "{name}");
    }
    for outside in ["https://example.com/console", "//example.com", "/console\r\nx: y"] {
        let reply = visitor.post(SIGN_IN, &[fields[0], ("back", outside)]).await;
        assert_eq!(reply.header("location"), "/console");
    }

    visitor.cookie = Some(cookie_of(&reply));
    let cleared = visitor.post("/console/sign-out", &[]).await;
    assert_eq!(cookie_of(&cleared), "greenroom_session=");
    assert!(cleared.header("set-cookie").contains("Max-Age=0"));
    assert!(!api.process.stderr().contains(&api.admin.token));
}

#[tokio::test]
async fn a_refused_sign_in_says_why_and_sets_no_cookie() {
    let deployment = Deployment::new().await;
    let api = deployment.api("").await;
    let visitor = Visitor::new(&api.url);
    let refusals = [
        ("nonsense".to_owned(), 401, "not a signed JWT"),
        (token("creator-1", "creator"), 403, "needs the admin role"),
        ("x".repeat(5_000), 422, "to fit in a cookie"),
        ("x".repeat(9_000), 413, "at most 8 KiB"),
    ];
    for (token, status, why) in refusals {
        let reply = visitor.post(SIGN_IN, &[("token", &token)]).await;
        assert_eq!((reply.status, reply.header("set-cookie")), (status, ""));
        assert!(reply.text.contains(why) && !reply.text.contains(&token), "{}", reply.text);
    }
}

#[tokio::test]
async fn a_form_from_another_site_changes_nothing() {
    let (deployment, braze) = (Deployment::new().await, Braze::start(0).await.unwrap());
    let api = deployment.api(&braze_settings(&braze, "")).await;
    let admin = Visitor::admin(&api).await;
    let state = async || api.admin.list("/v1/destinations").await[0]["state"].clone();
    let elsewhere = [
        ("origin", "https://example.com"),
        ("origin", "null"),
        ("origin", &braze.url()),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("accept", "text/html"),
    ];
    for path in ACTIONS.into_iter().chain([SIGN_IN, "/console/sign-out"]) {
        for (name, value) in elsewhere {
            let reply = Reply::to(admin.form(path, &[]).header(name, value)).await;
            assert_eq!(reply.status, 403, "{path} with {name}: {value}");
        }
    }
    assert_eq!(admin.get(ACTIONS[0]).await.status, 404, "a link must not act");
    assert_eq!(state().await, "healthy");

    let own = Reply::to(admin.form(ACTIONS[0], &[]).header("sec-fetch-site", "same-origin")).await;
    assert_eq!((own.status, state().await), (303, "paused".into()));
}

#[tokio::test]
async fn every_answer_has_the_policy_and_errors_are_pages() {
    let deployment = Deployment::new().await;
    let api = deployment.api("").await;
    let admin = Visitor::admin(&api).await;
    let errors = [
        (admin.get("/console/nothing").await, 404),
        (admin.get("/console/catalog/7").await, 404),
        (admin.get("/console/dead-letters?state=asleep").await, 422),
        (admin.get("/console/sync-runs?cursor=x").await, 422),
        (admin.post("/console/playground", &[]).await, 404),
        (Visitor::new(&api.url).get("/console").await, 401),
    ];
    for (reply, status) in errors.into_iter().chain([(admin.get("/console").await, 200)]) {
        assert_eq!(
            (reply.status, reply.header("content-type")),
            (status, "text/html; charset=utf-8")
        );
        let policy = reply.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
        assert!(policy.contains("frame-ancestors 'none'"), "{policy}");
        assert_eq!(reply.header("cache-control"), "no-store");
        assert_eq!(reply.header("referrer-policy"), "same-origin");
    }
}

#[tokio::test]
async fn only_a_sandbox_signs_in_by_link_and_the_token_goes_no_further() {
    let sandbox = Sandbox::start().await;
    let mut visitor = Visitor::new(&sandbox.url);
    let path = sandbox.link.strip_prefix(&sandbox.url).unwrap();
    let reply = visitor.get(path).await;
    assert_eq!((reply.status, reply.header("location")), (303, "/console"));
    let outdated = visitor.get(&format!("{path}x")).await;
    assert_eq!(outdated.header("location"), "/console");
    assert!(cookie_of(&outdated).starts_with("greenroom_notice="));

    visitor.cookie = Some(cookie_of(&reply));
    assert!(visitor.page("/console").await.contains("Take down"));
    assert!(!sandbox.process.stderr().contains(path.split_once("token=").unwrap().1));

    let deployment = Deployment::new().await;
    let api = deployment.api("").await;
    let reply = Visitor::new(&api.url).get(&format!("{SIGN_IN}?token={}", api.admin.token)).await;
    assert_eq!((reply.status, reply.header("set-cookie")), (303, ""));
}
