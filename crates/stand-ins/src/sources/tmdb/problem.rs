use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

use crate::server::reply;

/// An error reply: the HTTP status, TMDB's own `status_code`, and the message.
#[derive(Clone, Copy)]
pub struct Problem(u16, u8, &'static str);

impl Problem {
    pub const BAD_PAGE: Self = Self(400, 22, "Invalid page: Pages start at 1 and max at 500.");
    pub const BAD_DATE: Self = Self(400, 23, "Invalid date: Format needs to be YYYY-MM-DD.");
    pub const TOO_MANY_APPENDS: Self = Self(400, 27, "Too many append to response objects.");
    pub const BAD_KEY: Self = Self(401, 7, "Invalid API key: You must be granted a valid key.");
    pub const BAD_ID: Self = Self(404, 6, "Invalid id.");
    pub const NOT_FOUND: Self = Self(404, 34, "The resource you requested could not be found.");
    pub const BAD_PARAMETER: Self = Self(422, 5, "Invalid parameters.");
    pub const RANGE_TOO_LONG: Self = Self(422, 20, "Invalid date range: 14 days at most.");

    pub fn usual_for(status: StatusCode) -> Self {
        let (code, message) = match status.as_u16() {
            401 => return Self::BAD_KEY,
            404 => return Self::NOT_FOUND,
            403 => (3, "Authentication failed."),
            429 => (25, "Your request count is over the allowed limit."),
            502 => (43, "Couldn't connect to the backend server."),
            503 => (9, "Service offline."),
            504 => (24, "Your request to the backend server timed out."),
            500.. => (11, "Internal error."),
            _ => (5, Self::BAD_PARAMETER.2),
        };
        Self(status.as_u16(), code, message)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, code, message) = self;
        let body = json!({ "success": false, "status_code": code, "status_message": message });
        reply::json(reply::status(status), body)
    }
}
