//! A receiver of Standard Webhooks.

use std::{
    borrow::Cow,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    http::{Method, StatusCode},
    response::Response,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{TimeDelta, Utc};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{json, value::RawValue};
use sha2::Sha256;

use super::{
    destination,
    inbox::{Arrival, Inbox, fingerprint},
    json::Object,
};
use crate::{
    Server, lock,
    server::{Call, Vendor, reply},
};

const TOLERANCE_SECONDS: u64 = 300;

/// Takes a POST on any path, and answers 200 if it is signed, 401 if not.
#[derive(Clone)]
pub struct Webhook {
    server: Server,
    service: Arc<Service>,
}

destination!(Webhook);

impl Webhook {
    pub const SECRET: &'static str = "whsec_Z3JlZW5yb29tLXN0YW5kLWluLXdlYmhvb2stc2VjcmV0";

    /// Port 0 takes any free port.
    pub async fn start(port: u16) -> io::Result<Self> {
        let service = Arc::<Service>::default();
        let webhook = Self { server: Server::start(port, service.clone())?, service };
        webhook.accept_secrets(&[Self::SECRET]);
        Ok(webhook)
    }

    /// Replaces the secrets. A signature by any of them passes.
    ///
    /// # Panics
    /// If one is not base64, with or without `whsec_` in front.
    pub fn accept_secrets(&self, secrets: &[&str]) {
        let signer = |secret: &&str| {
            let key = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_"));
            Hmac::new_from_slice(&key.expect("a webhook secret is base64"))
                .expect("HMAC takes a key of any length")
        };
        *lock(&self.service.signers) = secrets.iter().map(signer).collect();
    }

    /// Puts the receiver's clock ahead of the machine's, or behind it.
    pub fn set_clock_offset(&self, offset: TimeDelta) {
        *lock(&self.service.clock_offset) = offset;
    }
}

#[derive(Default)]
struct Service {
    inbox: Inbox,
    signers: Mutex<Vec<Hmac<Sha256>>>,
    clock_offset: Mutex<TimeDelta>,
}

impl Vendor for Service {
    fn name(&self) -> &'static str {
        "webhook"
    }

    fn answer(&self, call: &Call) -> Response {
        if call.head.method != Method::POST {
            return self.error(StatusCode::METHOD_NOT_ALLOWED);
        }
        if call.gzipped || call.media_type() != reply::JSON {
            return self.error(StatusCode::UNSUPPORTED_MEDIA_TYPE);
        }
        let id = match self.verify(call) {
            Ok(id) => id,
            Err(why) => return failure(StatusCode::UNAUTHORIZED, why),
        };
        let Some(message) = message(id, &call.body) else {
            return failure(StatusCode::BAD_REQUEST, "the body needs type, timestamp and data");
        };
        self.inbox.accept(call, &[message], |message| fingerprint(&message.id));
        reply::typed(StatusCode::OK, reply::JSON, r#"{"received":true}"#)
    }

    fn error(&self, status: StatusCode) -> Response {
        failure(status, reply::reason(status))
    }

    fn ask_to_wait(&self, wait: Duration) -> Option<Response> {
        let response = self.error(StatusCode::TOO_MANY_REQUESTS);
        Some(reply::with_header(response, "retry-after", reply::whole_seconds(wait)))
    }

    fn max_body(&self) -> usize {
        16 << 20
    }

    fn status_is_receipt(&self) -> bool {
        true
    }

    fn events(&self) -> Option<Box<RawValue>> {
        self.inbox.overview()
    }
}

impl Service {
    /// The message's id, if the bytes as they came are signed and fresh.
    fn verify<'a>(&self, call: &'a Call) -> Result<&'a str, &'static str> {
        let headers = ["webhook-id", "webhook-timestamp", "webhook-signature"];
        let [Some(id), Some(timestamp), Some(signatures)] = headers.map(|name| call.header(name))
        else {
            return Err("a webhook header is missing");
        };
        if id.is_empty() || id.contains('.') {
            return Err("webhook-id is empty or has a full stop");
        }
        let now = Utc::now().timestamp() + lock(&self.clock_offset).num_seconds();
        if !timestamp.parse().is_ok_and(|sent| now.abs_diff(sent) <= TOLERANCE_SECONDS) {
            return Err("webhook-timestamp is not within 300 seconds of now");
        }

        let signatures: Vec<_> = signatures
            .split(' ')
            .filter_map(|entry| BASE64_STANDARD.decode(entry.strip_prefix("v1,")?).ok())
            .collect();
        let signed = lock(&self.signers).iter().cloned().any(|mut signer| {
            for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", &call.body] {
                signer.update(part);
            }
            signatures.iter().any(|signature| signer.clone().verify_slice(signature).is_ok())
        });
        signed.then_some(id).ok_or("no signature matches")
    }
}

fn message<'a>(id: &'a str, body: &'a [u8]) -> Option<Arrival<'a>> {
    let body: Object = serde_json::from_slice(body).ok()?;
    Some(Arrival {
        id: id.into(),
        name: body.text("type")?,
        user_id: body.text("user_id").unwrap_or_default(),
        time: body.text("timestamp")?.parse().ok()?,
        properties: Cow::Borrowed(body.get("data")?),
        body_id: body.text("id"),
    })
}

fn failure(status: StatusCode, error: &str) -> Response {
    reply::json(status, json!({ "error": error }))
}
