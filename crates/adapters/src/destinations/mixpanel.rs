//! Mixpanel's `POST /import?strict=1`. It counts copies once if their name, user, time and
//! `$insert_id` are equal.

use std::{io::Write, sync::Arc, time::Duration};

use async_trait::async_trait;
use flate2::{Compression, write::GzEncoder};
use greenroom_domain::{
    Failure, FailureKind,
    delivery::{BatchLimits, Event, RateLimit, Receipt, Verdict, ports::Vendor},
};
use reqwest::{
    StatusCode,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};
use serde_json::Value;
use url::Url;

use super::{Renames, portable_id, shaping::Rules, unwritable};
use crate::{http::Http, settings::values::endpoint};

pub enum MixpanelAuth {
    Token(SecretString),
    ServiceAccount { name: String, secret: SecretString, project_id: String },
}

pub struct Mixpanel {
    http: Http,
    url: Url,
    user: SecretString,
    password: SecretString,
    renames: Renames,
}

const RULES: Rules = Rules {
    // Ours, those that override the user or the project, and those that drop or hide the event.
    is_reserved: |name| {
        matches!(name, "time" | "distinct_id" | "$insert_id" | "ip" | "event_id")
            || matches!(
                name,
                "$user_id"
                    | "$device_id"
                    | "$distinct_id"
                    | "token"
                    | "$ignore"
                    | "bucket"
                    | "$bucket"
            )
    },
    omits_nulls: false,
    // Mixpanel cuts long strings itself.
    max_chars: usize::MAX,
    max_depth: 3,
};

/// Refused as an `$insert_id`. The rest of Mixpanel's list has characters that an id cannot have.
const FORBIDDEN_IDS: [&str; 13] = [
    "00000000-0000-0000-0000-000000000000",
    "anon",
    "anonymous",
    "nil",
    "none",
    "null",
    "na",
    "undefined",
    "unknown",
    "0",
    "-1",
    "true",
    "false",
];

/// Mixpanel names no wait with a 429, and advises starting at this one.
const THROTTLED_FOR: Duration = Duration::from_secs(2);

impl Mixpanel {
    /// The limit is 2 MiB before gzip, and names can grow on the way.
    pub const LIMITS: BatchLimits = BatchLimits { events: 2_000, bytes: 3 << 19 };
    pub const RATE_LIMIT: RateLimit = RateLimit::EventsPerSecond(30_000.0);

    pub fn new(
        base: &Url,
        auth: MixpanelAuth,
        renames: Renames,
        timeout: Duration,
    ) -> reqwest::Result<Self> {
        let mut url = endpoint(base, "import");
        url.query_pairs_mut().append_pair("strict", "1");
        let (user, password, secret) = match auth {
            MixpanelAuth::Token(token) => (token.clone(), "".into(), token),
            MixpanelAuth::ServiceAccount { name, secret, project_id } => {
                url.query_pairs_mut().append_pair("project_id", &project_id);
                (name.into(), secret.clone(), secret)
            }
        };
        // A proxy's error page may echo the Authorization header.
        let basic = format!("{}:{}", user.expose_secret(), SecretString::expose_secret(&password));
        let basic = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, basic);
        Ok(Self {
            http: Http::new(timeout, vec![basic.into(), secret])?,
            url,
            user,
            password,
            renames,
        })
    }

    fn body(&self, events: &[Arc<Event>]) -> std::io::Result<Vec<u8>> {
        let imports = events
            .iter()
            .map(|event| Import { event: self.renames.apply(&event.kind), properties: event });
        let mut json = Vec::with_capacity(events.iter().map(|event| event.size()).sum());
        serde_json::Serializer::new(&mut json).collect_seq(imports)?;
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&json)?;
        gzip.finish()
    }

    /// A 2xx, or a 400, whose unnamed events were stored.
    fn read(&self, status: StatusCode, body: &[u8], sent: usize) -> Result<Receipt, Failure> {
        let reply: Reply = serde_json::from_slice(body).unwrap_or_default();
        let mut receipt = Receipt::uniform(status.as_u16(), sent, Verdict::Accepted);
        for record in reply.failed_records.unwrap_or_default() {
            let reason =
                [&record["field"], &record["message"]].map(Value::as_str).into_iter().flatten();
            let reason = self.http.redact(&reason.collect::<Vec<_>>().join(": "));
            let reason = if reason.is_empty() { "no reason given" } else { &reason };
            record["index"].as_u64().map(|index| receipt.refuse(index as usize, reason));
        }

        let adds_up = reply.num_records_imported == Some(sent - receipt.refused());
        match receipt.refused() {
            0 if !status.is_success() => Err(self.http.failure(FailureKind::Refused, status, body)),
            _ if adds_up => Ok(receipt),
            0 => Err(self.http.failure(
                FailureKind::Garbled,
                status,
                &[b"not Mixpanel's success reply: ", body].concat(),
            )),
            _ => {
                receipt.withdraw_acceptance(&Verdict::NotTaken);
                Ok(receipt)
            }
        }
    }
}

#[async_trait]
impl Vendor for Mixpanel {
    async fn send(&self, events: &[Arc<Event>]) -> Result<Receipt, Failure> {
        let request = self
            .http
            .client
            .post(self.url.clone())
            .basic_auth(self.user.expose_secret(), Some(self.password.expose_secret()))
            .header(CONTENT_TYPE, "application/json")
            .header(CONTENT_ENCODING, "gzip")
            .body(self.body(events).map_err(unwritable)?);
        let response = self.http.send(request).await?;
        let status = response.status();
        if status.is_success() || status == StatusCode::BAD_REQUEST {
            return self.read(status, &self.http.body(response).await?, events.len());
        }
        let failure = self.http.refusal(response).await;
        let wait = failure
            .retry_after
            .or((failure.kind == FailureKind::Throttled).then_some(THROTTLED_FOR));
        Err(failure.with_retry_after(wait))
    }
}

#[derive(Serialize)]
struct Import<'a> {
    event: &'a str,
    #[serde(serialize_with = "properties_with_identity")]
    properties: &'a Event,
}

fn properties_with_identity<S: Serializer>(
    event: &Event,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let insert_id = portable_id(&event.id, |id| {
        id.len() <= 36
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && !FORBIDDEN_IDS.iter().any(|forbidden| id.eq_ignore_ascii_case(forbidden))
    });
    let mut object = serializer.serialize_map(None)?;
    object.serialize_entry("time", &event.occurred_at.timestamp_millis())?;
    object.serialize_entry("distinct_id", &event.user_id)?;
    object.serialize_entry("$insert_id", &insert_id)?;
    // Otherwise every user is placed where the worker runs.
    object.serialize_entry("ip", &0)?;
    if insert_id != event.id {
        object.serialize_entry("event_id", &event.id)?;
    }
    RULES.write(&event.properties, &mut object)?;
    object.end()
}

#[derive(Default, Deserialize)]
struct Reply {
    num_records_imported: Option<usize>,
    failed_records: Option<Vec<Value>>,
}
