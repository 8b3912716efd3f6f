//! Standard Webhooks 1.0.0: one event a request, signed with HMAC-SHA256.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use greenroom_domain::{
    Failure, FailureKind, Invalid,
    delivery::{BatchLimits, Event, Properties, Receipt, Verdict, ports::Vendor},
    time::{self, Timestamp},
};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use secrecy::SecretString;
use serde::Serialize;
use sha2::Sha256;
use url::Url;

use super::{Renames, portable_id, unwritable};
use crate::http::{self, Http};

#[derive(Clone)]
pub struct SigningKey(Hmac<Sha256>);

impl SigningKey {
    /// The key is the bytes that the secret encodes, and not its text.
    pub fn parse(secret: &str) -> Result<Self, Invalid> {
        let encoded = secret.trim_prefix("whsec_").trim_end_matches('=');
        BASE64_STANDARD_NO_PAD
            .decode(encoded)
            .ok()
            .filter(|key| (24..=64).contains(&key.len()))
            .and_then(|key| Hmac::new_from_slice(&key).ok())
            .map(Self)
            .ok_or_else(|| {
                Invalid::new("secret", "must be whsec_ and then 24 to 64 random bytes in base64")
            })
    }

    fn sign(&self, id: &str, timestamp: i64, body: &[u8]) -> String {
        let signature =
            self.0.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body).finalize();
        format!("v1,{}", BASE64_STANDARD.encode(signature.into_bytes()))
    }
}

pub struct Webhook {
    http: Http,
    url: Url,
    /// Several while a secret is rotated. A receiver needs any one to match.
    keys: Vec<SigningKey>,
    renames: Renames,
}

/// The specification has the whole endpoint slow down after a 502 or a 504.
const OVERLOADED_FOR: Duration = Duration::from_millis(500);

impl Webhook {
    pub const LIMITS: BatchLimits = BatchLimits { events: 1, bytes: 0 };

    pub fn new(
        url: Url,
        keys: Vec<SigningKey>,
        renames: Renames,
        timeout: Duration,
    ) -> reqwest::Result<Self> {
        // Many receivers have a token in the path or query. Short parts are words, and stay legible.
        let parts = url.path().split('/').chain(url.query().unwrap_or_default().split(['&', '=']));
        let mut secrets: Vec<_> = parts
            .filter(|part| part.len() >= 12)
            .chain(url.password())
            .map(SecretString::from)
            .collect();
        // The client sends a URL's user and password as a Basic header, decoded.
        let sample =
            reqwest::Client::builder().tls_certs_only([]).build()?.post(url.clone()).build()?;
        let basic = sample.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok());
        secrets.extend(basic.map(|header| header.trim_start_matches("Basic ").into()));
        Ok(Self { http: Http::new(timeout, secrets)?, url, keys, renames })
    }
}

#[derive(Serialize)]
struct Message<'a> {
    id: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    user_id: &'a str,
    timestamp: Timestamp,
    data: &'a Properties,
}

#[async_trait]
impl Vendor for Webhook {
    async fn send(&self, events: &[Arc<Event>]) -> Result<Receipt, Failure> {
        let [event] = events else {
            return Err(Failure::new(FailureKind::TooLarge, "a webhook takes one event a request"));
        };
        let Event { id, kind, user_id, occurred_at, properties, trace } = &**event;
        let message = Message {
            id,
            kind: self.renames.apply(kind),
            user_id,
            timestamp: *occurred_at,
            data: properties,
        };
        let body = serde_json::to_vec(&message).map_err(unwritable)?;

        // A full stop would make the signed text ambiguous.
        let id =
            portable_id(id, |id| id.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'.'));
        let now = time::now().timestamp();
        let signatures: Vec<_> = self.keys.iter().map(|key| key.sign(&id, now, &body)).collect();
        let mut request = self
            .http
            .client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", &*id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signatures.join(" "));
        if let Some(traceparent) = &trace.traceparent {
            request = request.header("traceparent", traceparent);
        }

        let response = self.http.send(request.body(body)).await?;
        let status = response.status().as_u16();
        if response.status().is_success() {
            // The body means nothing. Reading a short one lets the connection be used again.
            http::excerpt(response).await;
            return Ok(Receipt::uniform(status, 1, Verdict::Accepted));
        }
        let failure = self.http.refusal(response).await;
        let kind = match status {
            410 => FailureKind::Misconfigured,
            429 => FailureKind::Throttled,
            // A receiver may answer a POST that it has processed with one of these two redirects.
            302 | 303 => FailureKind::Garbled,
            300..=499 if status != 408 => FailureKind::Declined,
            _ => FailureKind::Uncertain,
        };
        let wait = failure.retry_after.or(matches!(status, 502 | 504).then_some(OVERLOADED_FOR));
        Err(Failure { kind, ..failure }.with_retry_after(wait))
    }
}
