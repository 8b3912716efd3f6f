use std::{collections::HashMap, io::Read, time::Instant};

use axum::http::{StatusCode, request::Parts};
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::Quota;

/// A request, read whole.
pub(crate) struct Call {
    pub head: Parts,
    /// After gunzip.
    pub body: Bytes,
    pub gzipped: bool,
    pub at: Instant,
    /// The stand-in's own URL.
    pub origin: String,
    /// Its place among the stand-in's requests.
    pub number: usize,
    pub quota: Option<Quota>,
    /// The answer to a body that is too large or not the gzip that it claims to be.
    pub(super) unreadable: Option<StatusCode>,
    query: HashMap<String, String>,
}

impl Call {
    pub(super) async fn read(
        request: hyper::Request<Incoming>,
        origin: String,
        max_body: usize,
    ) -> hyper::Result<Self> {
        let at = Instant::now();
        let (head, mut incoming) = request.into_parts();
        // An oversized body is read to its end, or the caller would see a reset and not the 413.
        let mut body = Vec::new();
        while let Some(frame) = incoming.frame().await.transpose()? {
            if let Some(chunk) = frame.data_ref().filter(|_| body.len() <= max_body) {
                body.extend_from_slice(chunk);
            }
        }

        let gzipped = head.headers.get("content-encoding").is_some_and(|name| name == "gzip");
        let mut unreadable = None;
        if gzipped && body.len() <= max_body {
            let mut plain = Vec::new();
            let limit = (max_body as u64).saturating_add(1);
            if MultiGzDecoder::new(&body[..]).take(limit).read_to_end(&mut plain).is_err() {
                unreadable = Some(StatusCode::BAD_REQUEST);
            }
            body = plain;
        }
        if body.len() > max_body {
            unreadable = Some(StatusCode::PAYLOAD_TOO_LARGE);
        }

        let query = serde_urlencoded::from_str(head.uri.query().unwrap_or_default());
        Ok(Self {
            query: query.unwrap_or_default(),
            head,
            body: body.into(),
            gzipped,
            at,
            origin,
            number: 0,
            quota: None,
            unreadable,
        })
    }

    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    pub fn path_and_query(&self) -> &str {
        self.head.uri.path_and_query().map_or("/", |both| both.as_str())
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// The content type without its parameters.
    pub fn media_type(&self) -> &str {
        let content_type = self.header("content-type").unwrap_or_default();
        content_type.split(';').next().unwrap_or_default().trim()
    }

    /// What follows `scheme` in the `Authorization` header.
    pub fn credentials(&self, scheme: &str) -> Option<&str> {
        let (given, credentials) = self.header("authorization")?.split_once(' ')?;
        given.eq_ignore_ascii_case(scheme).then_some(credentials)
    }
}
