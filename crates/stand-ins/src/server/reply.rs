//! Building blocks of replies, well-formed and not.

use std::{io, sync::LazyLock, time::Duration};

use axum::{
    Json,
    body::Body,
    http::{HeaderValue, StatusCode},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use flate2::{Compress, Compression, Crc, FlushCompress};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub const JSON: &str = "application/json";

pub fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

pub fn reason(status: StatusCode) -> &'static str {
    status.canonical_reason().unwrap_or("Error")
}

pub fn json(status: StatusCode, body: impl Serialize) -> Response {
    (status, Json(body)).into_response()
}

pub fn typed(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    (status, [("content-type", content_type)], body.into()).into_response()
}

pub fn with_header(mut response: Response, name: &'static str, value: impl ToString) -> Response {
    if let Ok(value) = HeaderValue::try_from(value.to_string()) {
        response.headers_mut().insert(name, value);
    }
    response
}

/// Rounded up, so that a caller who waits this long has waited enough.
pub fn whole_seconds(wait: Duration) -> u64 {
    wait.as_secs().saturating_add(u64::from(wait.subsec_nanos() > 0))
}

/// What a proxy in front of the vendor would say.
pub fn page(status: StatusCode) -> Response {
    let title = if status.is_success() { "Sign in to this network" } else { reason(status) };
    let html = format!(
        "<!DOCTYPE html>\n<html><head><title>{title}</title></head><body><h1>{title}</h1></body></html>\n"
    );
    typed(status, "text/html", html)
}

/// White space, which is the valid start of a JSON document, until the stand-in heals.
pub fn endless(healed: CancellationToken) -> Response {
    static CHUNK: [u8; 128 << 10] = [b' '; 128 << 10];
    let chunks = futures::stream::unfold(healed, |healed| async {
        let pause = healed.run_until_cancelled(tokio::time::sleep(Duration::from_millis(1))).await;
        let chunk = pause.map(|()| Bytes::from_static(&CHUNK));
        Some((chunk.ok_or(io::Error::from(io::ErrorKind::ConnectionAborted)), healed))
    });
    typed(StatusCode::OK, JSON, Body::from_stream(chunks))
}

pub fn gzip_bomb() -> Response {
    static BOMB: LazyLock<Bytes> = LazyLock::new(|| gzipped_spaces(256).into());
    with_header(typed(StatusCode::OK, JSON, BOMB.clone()), "content-encoding", "gzip")
}

/// Compresses one mebibyte and repeats its deflate blocks, which takes next to no time.
fn gzipped_spaces(mebibytes: usize) -> Vec<u8> {
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
    const LAST_BLOCK: [u8; 2] = [3, 0];

    let spaces = vec![b' '; 1 << 20];
    let mut blocks = Vec::with_capacity(spaces.len());
    Compress::new(Compression::default(), false)
        .compress_vec(&spaces, &mut blocks, FlushCompress::Full)
        .expect("deflate takes any bytes");
    let (mut one, mut all) = (Crc::new(), Crc::new());
    one.update(&spaces);
    (0..mebibytes).for_each(|_| all.combine(&one));
    let (checksum, size) = (all.sum().to_le_bytes(), all.amount().to_le_bytes());
    [&HEADER[..], &blocks.repeat(mebibytes), &LAST_BLOCK, &checksum, &size].concat()
}
