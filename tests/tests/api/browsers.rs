use greenroom_tests::{Api, Reply};
use reqwest::Method;

use crate::support::start;

const STUDIO: &str = "https://studio.example.com";

async fn call_from(origin: &str, api: &Api, method: Method) -> Reply {
    let request = api.admin.http.request(method, format!("{}/v1/programs", api.url));
    Reply::to(request.header("origin", origin).header("access-control-request-method", "PATCH"))
        .await
}

#[tokio::test]
async fn only_the_listed_origins_are_let_in() {
    let (deployment, api) = start(&format!("api.cors_origins = ['{STUDIO}/']")).await;
    let preflight = call_from(STUDIO, &api, Method::OPTIONS).await;
    assert_eq!((preflight.status, preflight.header("access-control-allow-origin")), (200, STUDIO));
    assert!(preflight.header("access-control-allow-methods").contains("PATCH"));
    assert!(preflight.header("access-control-allow-headers").contains("if-match"));
    assert_eq!(preflight.header("access-control-allow-credentials"), "");

    let refusal = call_from(STUDIO, &api, Method::GET).await;
    assert_eq!((refusal.status, refusal.header("access-control-allow-origin")), (401, STUDIO));
    assert!(refusal.header("access-control-expose-headers").contains("etag"));

    let by_default = deployment.api("").await;
    for (origin, api) in [("https://studio.example.com.example.org", &api), (STUDIO, &by_default)] {
        for method in [Method::OPTIONS, Method::GET] {
            assert_eq!(
                call_from(origin, api, method).await.header("access-control-allow-origin"),
                ""
            );
        }
    }
}

#[tokio::test]
async fn the_docs_page_and_all_that_it_loads_come_from_the_binary() {
    let (_deployment, api) = start("").await;
    assert_eq!(api.admin.get("/docs").await.header("location"), "/docs/");
    let page = api.admin.get("/docs/").await.text;
    let links: Vec<_> = ["src=\"", "href=\""]
        .into_iter()
        .flat_map(|attribute| page.split(attribute).skip(1))
        .map(|rest| rest.split('"').next().unwrap())
        .collect();
    assert!(links.len() > 2, "{page}");
    for link in links {
        assert_eq!(api.admin.get(&format!("/docs/{link}")).await.status, 200, "{link}");
    }
}
