//! The style sheet, the script and the icon, embedded in the binary.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::LazyLock,
};

use axum::{
    http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    response::IntoResponse,
};
use greenroom_domain::Error;

use crate::{extract::Id, problem::Answer};

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/pages.css")
);

/// Name, media type and content.
const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// It changes with the content, so that browsers may cache an asset and still see an upgrade.
pub fn url(name: &str) -> String {
    static VERSION: LazyLock<u64> =
        LazyLock::new(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(ASSETS));
    format!("/console/assets/{name}?v={:x}", *VERSION)
}

pub async fn serve(Id(wanted): Id<String>) -> Answer<impl IntoResponse> {
    let (_, media_type, content) =
        ASSETS.into_iter().find(|(name, ..)| *name == wanted).ok_or(Error::NotFound("asset"))?;
    let headers = [
        (CONTENT_TYPE, media_type),
        (CACHE_CONTROL, "public, max-age=3600"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, content))
}
