//! What every call to a vendor has in common: time and size limits, the meaning of a status, and
//! keeping secrets out of error text.

use std::{error::Error, time::Duration};

use greenroom_domain::{Failure, FailureKind, text};
use reqwest::{
    Client, RequestBuilder, Response, StatusCode,
    header::{HeaderMap, LOCATION, RETRY_AFTER},
    redirect,
};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Semaphore;

/// Measured after decompression.
const MAX_REPLY: usize = 32 << 20;
const LARGE_REPLY: usize = 1 << 20;
const EXCERPT: usize = 16 << 10;
/// A shorter key is a public one, such as TheSportsDB's `3`, and striking it would garble the text.
const SHORTEST_SECRET: usize = 4;

pub struct Http {
    pub client: Client,
    secrets: Vec<SecretString>,
    /// Large replies are read one at a time, so a vendor that floods every request costs one buffer.
    large_reply: Semaphore,
}

impl Http {
    /// `secrets` are struck from any vendor's text that is passed on: error pages echo requests.
    pub fn new(timeout: Duration, secrets: Vec<SecretString>) -> reqwest::Result<Self> {
        let client = Client::builder()
            .user_agent(concat!("greenroom/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .timeout(timeout)
            // Ends before `timeout`, so that a request which never left is known as such.
            .connect_timeout(timeout / 2)
            // Below servers' keep-alive times: a request on a connection that the server is just
            // closing has an unknown outcome.
            .pool_idle_timeout(Duration::from_millis(1_500))
            .build()?;
        Ok(Self { client, secrets, large_reply: Semaphore::new(1) })
    }

    /// Returns the reply of any status, with its body unread.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        request.send().await.map_err(|error| self.transport_failure(error))
    }

    /// The body of a 2xx reply. Any other status is a failure of its usual class.
    pub async fn fetch(&self, request: RequestBuilder) -> Result<Vec<u8>, Failure> {
        let response = self.send(request).await?;
        if response.status().is_success() {
            self.body(response).await
        } else {
            Err(self.refusal(response).await)
        }
    }

    pub async fn body(&self, mut response: Response) -> Result<Vec<u8>, Failure> {
        let status = response.status().as_u16();
        let (mut body, mut large_turn) = (Vec::new(), None);
        let cut_off = |error| self.transport_failure(error).with_status(status);
        while let Some(chunk) = response.chunk().await.map_err(cut_off)? {
            if body.len() + chunk.len() > MAX_REPLY {
                return Err(Failure::new(FailureKind::Garbled, "the reply is over 32 MiB")
                    .with_status(status));
            }
            if body.len() > LARGE_REPLY && large_turn.is_none() {
                large_turn = Some(self.large_reply.acquire().await);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// The failure that a reply's status usually means, with the start of its body as the reason.
    pub async fn refusal(&self, response: Response) -> Failure {
        let (status, wait) = (response.status(), retry_after(response.headers()));
        let text = match response.headers().get(LOCATION).filter(|_| status.is_redirection()) {
            Some(location) => [b"redirect not followed, to ", location.as_bytes()].concat(),
            None => excerpt(response).await,
        };
        self.failure(classify(status), status, &text).with_retry_after(wait)
    }

    /// A failure that quotes the vendor.
    pub fn failure(&self, kind: FailureKind, status: StatusCode, text: &[u8]) -> Failure {
        // The last cut comes after the redaction, which would not know half a secret.
        let text = self.redact(&String::from_utf8_lossy(&text[..text.len().min(EXCERPT)]));
        let text = text::cut(&text, EXCERPT / 8);
        let text = if text.trim().is_empty() {
            status.canonical_reason().unwrap_or("no reason given")
        } else {
            text
        };
        Failure::new(kind, text).with_status(status.as_u16())
    }

    pub fn redact(&self, text: &str) -> String {
        let secrets = self
            .secrets
            .iter()
            .map(ExposeSecret::expose_secret)
            .filter(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }

    fn transport_failure(&self, error: reqwest::Error) -> Failure {
        let (kind, what) = if error.is_builder() {
            (FailureKind::Misconfigured, "the request cannot be built from the settings")
        } else if error.is_connect() {
            (FailureKind::Unreachable, "no connection")
        } else if error.is_timeout() {
            return Failure::new(FailureKind::Uncertain, "timed out waiting for the reply");
        } else {
            (FailureKind::Uncertain, "the connection broke")
        };
        let error = error.without_url();
        let root =
            std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
        Failure::new(kind, self.redact(&format!("{what}: {}", root.unwrap_or(&error))))
    }
}

/// The start of a body, as far as it can be read.
pub async fn excerpt(mut response: Response) -> Vec<u8> {
    let mut start = Vec::new();
    while start.len() < EXCERPT
        && let Ok(Some(chunk)) = response.chunk().await
    {
        start.extend_from_slice(&chunk);
    }
    start
}

fn classify(status: StatusCode) -> FailureKind {
    match status.as_u16() {
        429 => FailureKind::Throttled,
        413 => FailureKind::TooLarge,
        300..=399 | 401 | 403 | 404 | 407 => FailureKind::Misconfigured,
        408 => FailureKind::Uncertain,
        400..=499 => FailureKind::Refused,
        _ => FailureKind::Uncertain,
    }
}

/// `Retry-After`, which is seconds or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    value.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = chrono::DateTime::parse_from_rfc2822(value).ok()?;
        (date.to_utc() - chrono::Utc::now()).to_std().ok()
    })
}
