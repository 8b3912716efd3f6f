//! Version 3 of TMDB's API.

mod api;
mod list;
mod reader;
mod title;
mod windows;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use greenroom_domain::catalog::sync::{CatalogSource, Feed, Halt};
use secrecy::SecretString;
use url::Url;

pub use self::list::List;
use self::{api::Api, reader::Reader};
use crate::http::Http;

#[derive(Clone)]
pub struct TmdbConfig {
    pub url: Url,
    pub credential: Credential,
    pub language: String,
    pub fallback_language: String,
    pub lists: Vec<List>,
    /// Below [`Tmdb::LAST_PAGE`], it also keeps a discover query from being split.
    pub max_pages: u64,
    /// Empty means any.
    pub original_languages: Vec<String>,
    pub timeout: Duration,
}

/// Two different secrets: neither works in the other's place.
#[derive(Clone)]
pub enum Credential {
    Token(SecretString),
    ApiKey(SecretString),
}

pub struct Tmdb {
    config: TmdbConfig,
    http: Http,
}

impl Tmdb {
    /// No query reaches further, whatever its `total_pages` says.
    pub const LAST_PAGE: u64 = 500;

    pub fn new(config: TmdbConfig) -> reqwest::Result<Self> {
        let (Credential::Token(secret) | Credential::ApiKey(secret)) = &config.credential;
        Ok(Self { http: Http::new(config.timeout, vec![secret.clone()])?, config })
    }
}

#[async_trait]
impl CatalogSource for Tmdb {
    async fn read(self: Arc<Self>, feed: Feed) -> Result<(), Halt> {
        Reader::read_all(Api { tmdb: self, feed }).await
    }
}
