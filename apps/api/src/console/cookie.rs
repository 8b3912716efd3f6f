use axum::http::{
    HeaderMap, HeaderName,
    header::{COOKIE, ORIGIN, SET_COOKIE},
};
use url::form_urlencoded;

use super::HOME;

#[derive(Clone, Copy)]
pub struct Cookie(&'static str);

/// The admin's token. It lasts until the token expires or the browser is closed.
pub const SESSION: Cookie = Cookie("greenroom_session");
/// What an action did, for the page that follows it. In a URL, anyone could put words there.
pub const NOTICE: Cookie = Cookie("greenroom_notice");

type Header = [(HeaderName, String); 1];

impl Cookie {
    /// Browsers drop a cookie of over 4,096 bytes without a word.
    pub const MAX_BYTES: usize = 4_000;

    pub fn read(self, request: &HeaderMap) -> Option<String> {
        let lines = request.get_all(COOKIE).into_iter();
        lines
            .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
            .filter_map(|pair| form_urlencoded::parse(pair.trim_ascii()).next())
            .find_map(|(name, value)| (name == self.0).then(|| value.into_owned()))
    }

    /// `Lax`, so that a link in an alert opens signed in. Nothing is changed by a GET.
    pub fn set(self, value: &str, is_https: bool) -> Header {
        let value: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
        let secure = if is_https { "; Secure" } else { "" };
        [(SET_COOKIE, format!("{}={value}; Path={HOME}; HttpOnly; SameSite=Lax{secure}", self.0))]
    }

    pub fn clear(self) -> Header {
        self.set("", false).map(|(name, value)| (name, value + "; Max-Age=0"))
    }
}

/// The API speaks plain HTTP, so only the browser or a proxy can say that TLS is in front of it.
pub fn is_https(request: &HeaderMap) -> bool {
    [ORIGIN.as_str(), "x-forwarded-proto"]
        .iter()
        .any(|name| request.get(*name).is_some_and(|value| value.as_bytes().starts_with(b"https")))
}
