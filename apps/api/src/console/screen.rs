//! What a handler answers with. [`super::frame`] turns it into a page.

use axum::{
    Extension,
    response::{IntoResponse, Redirect, Response},
};
use maud::Markup;

/// A page's own part, without the layout around it.
#[derive(Clone)]
pub struct Screen {
    pub title: String,
    pub body: Markup,
    /// Whether the script keeps it up to date. Only a page that is cheap to read may be.
    pub is_live: bool,
}

impl Screen {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, is_live: false }
    }

    pub fn live_if(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }
}

impl IntoResponse for Screen {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

/// An action's end: a redirect, so that reloading does not repeat it, and a line that says what it did.
#[derive(Clone)]
pub struct Done {
    to: String,
    pub notice: String,
}

impl Done {
    pub fn new(to: impl Into<String>, notice: impl Into<String>) -> Self {
        Self { to: to.into(), notice: notice.into() }
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        let redirect = Redirect::to(&self.to);
        (Extension(self), redirect).into_response()
    }
}
