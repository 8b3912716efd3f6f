//! An identity provider's public keys, fetched again as they rotate.

use std::{
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use axum::http::StatusCode;
use greenroom_adapters::http::Http;
use jsonwebtoken::{
    DecodingKey, Header,
    jwk::{Jwk, PublicKeyUse},
};
use serde::Deserialize;
use tokio::{sync::Mutex, time::Instant};
use url::Url;

use super::unauthorized;
use crate::problem::{Answer, Problem};

/// How long a withdrawn key may still be trusted, while the provider can be reached.
const FRESH_FOR: Duration = Duration::from_secs(300);
/// Tokens with made-up key ids cannot cause more fetches than this allows.
const BETWEEN_FETCHES: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct KeySet(Arc<Inner>);

struct Inner {
    http: Http,
    url: Url,
    fetched: RwLock<Option<Fetched>>,
    last_try: Mutex<Option<Instant>>,
}

struct Fetched {
    at: Instant,
    keys: Vec<(Option<String>, DecodingKey)>,
}

impl KeySet {
    pub fn new(url: Url) -> anyhow::Result<Self> {
        let http = Http::new(Duration::from_secs(3), Vec::new())?;
        Ok(Self(Arc::new(Inner {
            http,
            url,
            fetched: RwLock::default(),
            last_try: Mutex::default(),
        })))
    }

    pub async fn find(&self, header: &Header) -> Answer<DecodingKey> {
        if let Some((Some(key), age)) = self.known(header) {
            // A known key does not wait for the provider, which may be down.
            if age > FRESH_FOR && self.0.last_try.try_lock().is_ok() {
                let key_set = self.clone();
                tokio::spawn(async move { key_set.refresh().await });
            }
            return Ok(key);
        }
        self.refresh().await;
        match self.known(header) {
            Some((key, _)) => key.ok_or_else(|| {
                unauthorized("the token's key is not one of the identity provider's")
            }),
            None => Err(Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the identity provider's keys cannot be fetched",
            )),
        }
    }

    /// The key for `header`, and the age of the set. None until a set has been fetched.
    fn known(&self, header: &Header) -> Option<(Option<DecodingKey>, Duration)> {
        let fetched = self.0.fetched.read().unwrap_or_else(PoisonError::into_inner);
        let Fetched { at, keys } = fetched.as_ref()?;
        let fits = |(id, key): &&(_, DecodingKey)| {
            (header.kid.is_none() || *id == header.kid) && key.family() == header.alg.family()
        };
        Some((keys.iter().find(fits).map(|(_, key)| key.clone()), at.elapsed()))
    }

    /// Callers that ask at about the same time share one fetch.
    async fn refresh(&self) {
        let asked = Instant::now();
        let mut last_try = self.0.last_try.lock().await;
        match *last_try {
            Some(ended) if ended >= asked => return,
            Some(ended) => tokio::time::sleep_until(ended + BETWEEN_FETCHES).await,
            None => {}
        }
        *last_try = Some(Instant::now());
        match self.fetch().await {
            Ok(fetched) => {
                *self.0.fetched.write().unwrap_or_else(PoisonError::into_inner) = Some(fetched)
            }
            Err(error) => tracing::error!(%error, "auth.jwks_url cannot be read"),
        }
        *last_try = Some(Instant::now());
    }

    async fn fetch(&self) -> anyhow::Result<Fetched> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<serde_json::Value>,
        }

        let Inner { http, url, .. } = &*self.0;
        let document: Document =
            serde_json::from_slice(&http.fetch(http.client.get(url.clone())).await?)?;
        // A set may also hold keys for encryption, or of kinds that are not supported.
        let signing_key = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok()?;
            (jwk.common.public_key_use != Some(PublicKeyUse::Encryption))
                .then_some((jwk.common.key_id, key))
        };
        Ok(Fetched {
            at: Instant::now(),
            keys: document.keys.into_iter().filter_map(signing_key).collect(),
        })
    }
}
