use axum::{
    extract::State,
    http::{HeaderMap, StatusCode, header::WWW_AUTHENTICATE},
    response::{IntoResponse, Redirect, Response},
};
use greenroom_domain::Invalid;
use maud::html;

use super::{
    HOME,
    cookie::{Cookie, SESSION, is_https},
    fields::Fields,
    gate::admin_of,
    playground::Sandbox,
    screen::{Done, Screen},
    widgets::{complaint, hidden},
};
use crate::{
    App,
    problem::{Answer, Problem},
};

/// `back` is the page to open afterwards.
pub fn form(back: &str, refusal: Option<Problem>) -> Response {
    let body = html! {
        form.card.dialog method="post" action="/console/sign-in" {
            h1 { "Sign in" }
            p.quiet { "The console is for administrators. Paste a token that has the admin role." }
            @if let Some(refusal) = &refusal { (complaint(&refusal.detail)) }
            (hidden("back", back))
            label.field {
                span { "Admin token" }
                input type="password" name="token" required autofocus autocomplete="off";
            }
            button.primary { "Sign in" }
            p.quiet.small { "Your identity provider issues one, or this command does:" }
            code.said { "greenroom-api token --sub YOU --role admin" }
        }
    };
    let status = refusal.as_ref().map_or(StatusCode::UNAUTHORIZED, Problem::status);
    (status, [(WWW_AUTHENTICATE, "Bearer")], Screen::new("Sign in", body)).into_response()
}

pub async fn by_form(State(app): State<App>, headers: HeaderMap, fields: Fields) -> Response {
    let back = fields.back(HOME);
    open_session(&app, &headers, &fields).await.unwrap_or_else(|refusal| form(back, Some(refusal)))
}

/// Only a sandbox takes a token from a URL, which a proxy would log. Every answer is a redirect,
/// so the token stays in no address bar and becomes no Referer.
pub async fn by_link(
    State(app): State<App>,
    sandbox: Sandbox,
    headers: HeaderMap,
    fields: Fields,
) -> Response {
    if sandbox.is_none() || fields.get("token").is_none() {
        return Redirect::to(HOME).into_response();
    }
    let outdated = "That link no longer works. Use the one that the running sandbox printed.";
    let opened = open_session(&app, &headers, &fields).await;
    opened.unwrap_or_else(|_| Done::new(HOME, outdated).into_response())
}

async fn open_session(app: &App, headers: &HeaderMap, fields: &Fields) -> Answer<Response> {
    let token = fields.get("token").unwrap_or_default().trim();
    if token.len() > Cookie::MAX_BYTES {
        let reason = format!("must be at most {} bytes, to fit in a cookie", Cookie::MAX_BYTES);
        return Err(Invalid::new("token", reason).into());
    }
    let actor = admin_of(app, token).await.inspect_err(|refusal| {
        tracing::warn!(reason = refusal.detail, "a console sign-in was refused");
    })?;
    actor.did("sign in", "console");
    Ok((SESSION.set(token, is_https(headers)), Redirect::to(fields.back(HOME))).into_response())
}

pub async fn sign_out(State(app): State<App>, headers: HeaderMap) -> impl IntoResponse {
    if let Ok(actor) = admin_of(&app, &SESSION.read(&headers).unwrap_or_default()).await {
        actor.did("sign out", "console");
    }
    (SESSION.clear(), Redirect::to(HOME))
}
