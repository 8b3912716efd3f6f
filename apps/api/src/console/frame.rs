//! What every answer of the console gets: its headers, and the layout around its screen.

use axum::{
    body::to_bytes,
    extract::Request,
    http::{
        HeaderName,
        header::{
            CACHE_CONTROL, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
            X_CONTENT_TYPE_OPTIONS,
        },
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use greenroom_domain::{Actor, time};
use maud::{DOCTYPE, Markup, html};
use serde_json::Value;

use super::{
    HOME, assets,
    cookie::{NOTICE, is_https},
    screen::{Done, Screen},
    words::{sentence, utc},
};
use crate::problem;

const HEADERS: [(HeaderName, &str); 4] = [
    // Posters are the one thing that comes from elsewhere.
    (
        CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
         img-src 'self' http: https:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // Not `no-referrer`: that also blanks the Origin of our own forms, which the gate reads.
    (REFERRER_POLICY, "same-origin"),
    (CACHE_CONTROL, "no-store"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

const SECTIONS: [(&str, &str); 5] = [
    (HOME, "Overview"),
    ("/console/events", "Look up"),
    ("/console/dead-letters", "Dead letters"),
    ("/console/sync-runs", "Sync"),
    ("/console/catalog", "Catalog"),
];

pub async fn finish(request: Request, next: Next) -> Response {
    let (path, headers) = (request.uri().path().to_owned(), request.headers());
    // A refresh in the background must not use up a notice that nobody would see.
    let notice = NOTICE.read(headers).filter(|_| !headers.contains_key("x-refresh"));
    let is_https = is_https(headers);
    let (mut parts, body) = next.run(request).await.into_parts();

    let screen = if parts.headers.get(CONTENT_TYPE).is_some_and(|is| is == problem::MEDIA_TYPE) {
        let problem = to_bytes(body, usize::MAX).await.unwrap_or_default();
        trouble(&serde_json::from_slice(&problem).unwrap_or_default())
    } else if let Some(screen) = parts.extensions.remove() {
        screen
    } else {
        let done = parts.extensions.remove::<Done>();
        let notice = done.map(|done| NOTICE.set(&done.notice, is_https));
        return (HEADERS, notice, Response::from_parts(parts, body)).into_response();
    };
    let page = layout(&screen, &path, parts.extensions.get(), notice.as_deref());
    parts.headers.remove(CONTENT_TYPE);
    parts.headers.remove(CONTENT_LENGTH);
    (parts, HEADERS, notice.map(|_| NOTICE.clear()), page).into_response()
}

fn trouble(problem: &Value) -> Screen {
    let [title, detail] = ["title", "detail"].map(|key| problem[key].as_str().unwrap_or_default());
    let body = html! {
        .card.dialog {
            p.eyebrow { (problem["status"]) " " (title) }
            h1 { "That did not work" }
            p { (sentence(detail)) }
            .actions { a.button href=(HOME) { "Go to the overview" } }
        }
    };
    Screen::new(title, body)
}

fn layout(screen: &Screen, path: &str, operator: Option<&Actor>, notice: Option<&str>) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (screen.title) " · Greenroom" }
                link rel="icon" href=(assets::url("icon.svg"));
                link rel="stylesheet" href=(assets::url("console.css"));
                script type="module" src=(assets::url("console.js")) {}
            }
            body {
                a.skip.button href="#main" { "Skip to the content" }
                (masthead(path, operator))
                p #stale role="alert" hidden {}
                main #main data-live[screen.is_live] data-as-of=(utc(time::now())) { (screen.body) }
                @if let Some(notice) = notice { p.notice role="status" { (notice) } }
            }
        }
    }
}

fn masthead(path: &str, operator: Option<&Actor>) -> Markup {
    let current = SECTIONS.iter().map(|(url, _)| url).rfind(|url| path.starts_with(*url));
    html! {
        header.masthead {
            a.brand href=(HOME) {
                img src=(assets::url("icon.svg")) alt="" width="24" height="24";
                "Greenroom"
            }
            @if let Some(operator) = operator {
                nav aria-label="Sections" {
                    @for (url, name) in &SECTIONS {
                        a href=(url) aria-current=[(Some(url) == current).then_some("page")] { (name) }
                    }
                }
                form.session method="post" action="/console/sign-out" {
                    button #live.plain type="button" title="Pause or resume the refresh" hidden { "Live" }
                    span.who title="Signed in as" { (operator.id) }
                    button.plain { "Sign out" }
                }
            }
        }
    }
}
