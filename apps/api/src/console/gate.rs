//! Who gets in, and from where.

use axum::{
    Extension,
    extract::{FromRequestParts, Request, State},
    http::{
        HeaderMap, Method, StatusCode,
        header::{AUTHORIZATION, COOKIE, HOST, ORIGIN},
        request::Parts,
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use greenroom_domain::{Actor, Role};

use super::{HOME, cookie::SESSION, sign_in};
use crate::{
    App,
    auth::Admin,
    problem::{Answer, Problem},
};

/// Anyone else gets the sign-in form, in place of the page that they asked for.
pub async fn admit_admins(State(app): State<App>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    match identify(&app, &mut parts).await {
        Ok(Some(actor)) => {
            parts.extensions.insert(actor.clone());
            (Extension(actor), next.run(Request::from_parts(parts, body)).await).into_response()
        }
        refused => {
            let wanted = parts.uri.path_and_query().filter(|_| parts.method == Method::GET);
            sign_in::form(wanted.map_or(HOME, |path| path.as_str()), refused.err())
        }
    }
}

async fn identify(app: &App, parts: &mut Parts) -> Answer<Option<Actor>> {
    // The cookie comes first: a proxy in front may add an Authorization header of its own.
    match SESSION.read(&parts.headers) {
        Some(token) => admin_of(app, &token).await.map(Some),
        None if parts.headers.contains_key(AUTHORIZATION) => {
            Ok(Some(Admin::from_request_parts(parts, app).await?.0))
        }
        None => Ok(None),
    }
}

pub async fn admin_of(app: &App, token: &str) -> Answer<Actor> {
    Ok(app.auth.verify(token).await?.acting_as(Role::Admin)?)
}

/// SameSite alone would still trust a sibling subdomain, or another port of the same host.
pub async fn refuse_other_sites(request: Request, next: Next) -> Answer<Response> {
    if !request.method().is_safe() && !is_from_the_console(request.headers()) {
        let detail = "the form was not sent from the console's own pages; nothing was changed";
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    Ok(next.run(request).await)
}

/// Browsers set these headers themselves. They leave `Sec-Fetch-Site` out over plain HTTP.
fn is_from_the_console(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text(ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(HOST.as_str()))
        }
        // A script that sends its own token has no cookie to be tricked out of.
        (None, None) => !headers.contains_key(COOKIE),
    }
}
