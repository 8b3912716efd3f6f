//! What a form sent: the query of a GET, or the body of a POST.

use std::{str::FromStr, time::Duration};

use axum::{
    body::to_bytes,
    extract::{FromRequest, Request},
    http::StatusCode,
};
use greenroom_domain::{Actor, Invalid, PageRequest, text};
use maud::{Markup, html};
use url::form_urlencoded;

use super::{HOME, screen::Screen, widgets::hidden};
use crate::problem::{Answer, Problem};

/// Room for a token, which is all that someone who is not signed in may send.
const STRANGER_BYTES: usize = 8 << 10;
/// Room for the longest catalog item, before and after its correction.
const OPERATOR_BYTES: usize = 256 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Fields {
    path: String,
    pairs: Vec<(String, String)>,
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        let (parts, body) = request.into_parts();
        let parse = |bytes: &[u8]| Self {
            path: parts.uri.path().into(),
            pairs: form_urlencoded::parse(bytes).into_owned().collect(),
        };
        if parts.method.is_safe() {
            return Ok(parse(parts.uri.query().unwrap_or_default().as_bytes()));
        }
        let is_signed_in = parts.extensions.get::<Actor>().is_some();
        let limit = if is_signed_in { OPERATOR_BYTES } else { STRANGER_BYTES };
        match tokio::time::timeout(READ_TIMEOUT, to_bytes(body, limit)).await {
            Ok(Ok(bytes)) => Ok(parse(&bytes)),
            Ok(Err(_)) => Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the form must arrive whole, and be at most {} KiB", limit >> 10),
            )),
            Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "the form did not arrive")),
        }
    }
}

impl Fields {
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.pairs.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// A field that was left blank counts as not given.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).find(|value| !text::is_blank(value))
    }

    pub fn parse<T: FromStr<Err = Invalid>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        self.get(name).map(str::parse).transpose()
    }

    pub fn page<Key: FromStr>(&self, size: usize) -> Result<PageRequest<Key>, Invalid> {
        PageRequest::parse(Some(size), self.get("cursor"))
    }

    /// The page to return to. It never leads out of the console.
    pub fn back<'a>(&'a self, otherwise: &'a str) -> &'a str {
        let is_ours =
            |url: &&str| url.starts_with(HOME) && url.bytes().all(|byte| byte.is_ascii_graphic());
        self.get("back").filter(is_ours).unwrap_or(otherwise)
    }

    /// This page's address, at another place in its list.
    pub fn url_at(&self, cursor: Option<&str>) -> String {
        let kept = self.pairs.iter().filter(|(name, _)| name != "cursor");
        let kept = kept.map(|(name, value)| (name.as_str(), value.as_str()));
        link(&self.path, kept.chain(cursor.map(|cursor| ("cursor", cursor))))
    }

    pub fn pager(&self, next_cursor: Option<&str>) -> Markup {
        let is_first = self.get("cursor").is_none();
        html! {
            @if !is_first || next_cursor.is_some() {
                nav.pager aria-label="Pages" {
                    @if !is_first { a.button href=(self.url_at(None)) { "First page" } }
                    @if next_cursor.is_some() {
                        a.button rel="next" href=(self.url_at(next_cursor)) { "Next page" }
                    }
                }
            }
        }
    }

    pub fn is_confirmed(&self) -> bool {
        self.get("confirmed").is_some()
    }

    /// A page that sends this form again, confirmed, if the operator agrees.
    pub fn ask(&self, question: &str, consequences: Markup, yes: &str) -> Screen {
        let body = html! {
            form.card.dialog method="post" action=(self.path) {
                h1 { (question) }
                (consequences)
                @for (name, value) in &self.pairs { (hidden(name, value)) }
                .actions {
                    a.button href=(self.back(HOME)) autofocus { "No, go back" }
                    button.destructive name="confirmed" value="yes" { (yes) }
                }
            }
        };
        Screen::new(question, body)
    }
}

pub fn link<'a>(path: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}
