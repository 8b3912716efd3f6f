//! The parts of a request other than its token and body, each refused as a problem.

use std::{fmt::Display, str::FromStr};

use axum::{
    extract::{FromRequestParts, Path},
    http::{StatusCode, header::IF_MATCH, request::Parts},
};
use greenroom_domain::{Invalid, PageRequest, delivery::Trace, text};
use serde::{Deserialize, de::DeserializeOwned};
use utoipa::IntoParams;

use crate::problem::{Answer, Problem};

/// The path's one parameter. One that could not be an id names nothing.
pub struct Id<T>(pub T);

impl<T: FromStr, S: Send + Sync> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let text = Path::<String>::from_request_parts(parts, state).await.ok();
        text.and_then(|text| text.parse().ok())
            .map(Self)
            .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "nothing has this id"))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let parsed = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        Ok(Self(parsed.map_err(|error| invalid_input(&error))?))
    }
}

/// The query of a list that has no filters.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

impl Paging {
    pub fn request<Key: FromStr>(&self) -> Result<PageRequest<Key>, Invalid> {
        PageRequest::parse(self.limit, self.cursor.as_deref())
    }
}

/// Puts a deserializer's complaint as a rule that one field breaks.
pub fn invalid_input(error: &serde_path_to_error::Error<impl Display>) -> Invalid {
    let (path, message) = (error.path().to_string(), error.inner().to_string());
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    // These two are reported of the object, with the field's name in backticks.
    for (complaint, reason) in
        [("missing field `", "is required"), ("duplicate field `", "is given twice")]
    {
        if let Some(name) = message.strip_prefix(complaint) {
            let invalid = Invalid::new(name.trim_end_matches('`'), reason);
            return if path == "." { invalid } else { invalid.within(path) };
        }
    }
    let reason = match message.rsplit_once("expected ").map(|(_, expected)| expected) {
        Some(known) if message.starts_with("unknown field") => {
            format!("is not a known field; expected {known}")
        }
        Some("i64" | "u64" | "usize") => "must be a whole number".into(),
        Some("a sequence") => "must be an array".into(),
        Some(expected) if expected.starts_with("struct ") => "must be an object".into(),
        Some(expected) => format!("must be {expected}"),
        None => format!("is not valid: {}", text::cut(message, 200)),
    };
    Invalid::new(text::cut(&path, 200), reason)
}

/// The versions that `If-Match` allows. None allows any.
#[derive(IntoParams)]
#[into_params(names("If-Match"), parameter_in = Header)]
pub struct IfMatch(
    /// The ETag that was read. If the content has changed since, the answer is 412.
    #[param(value_type = Option<String>)]
    pub Option<Vec<i64>>,
);

impl<S: Send + Sync> FromRequestParts<S> for IfMatch {
    type Rejection = !;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, !> {
        let headers = parts.headers.get_all(IF_MATCH).iter();
        let tags: Vec<_> = headers
            .flat_map(|header| header.to_str().unwrap_or_default().split(','))
            .map(str::trim)
            .collect();
        if tags.is_empty() || tags.contains(&"*") {
            return Ok(Self(None));
        }
        // A proxy that compresses replies marks their tags as weak.
        Ok(Self(Some(
            tags.iter()
                .filter_map(|tag| tag.trim_start_matches("W/").trim_matches('"').parse().ok())
                .collect(),
        )))
    }
}

pub struct Traced(pub Trace);

impl<S: Send + Sync> FromRequestParts<S> for Traced {
    type Rejection = !;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, !> {
        Ok(Self(parts.extensions.remove().unwrap_or_default()))
    }
}
