//! `[destinations.NAME]`. The table is flat, and each kind takes the keys that are its own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use greenroom_domain::{
    Invalid, RetryPolicy,
    delivery::{
        BatchLimits, Destination, Duplicates, Guarantee, Patterns, RateLimit, Subscription,
        ports::Vendor,
    },
    text,
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::values::{List, RetrySettings, Span, credential, number, rate_limit, web_url};
use crate::destinations::{Braze, Mixpanel, MixpanelAuth, Renames, SigningKey, Webhook};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DestinationTable {
    kind: String,
    url: SecretString,
    events: Option<List>,
    rename: Option<config::Value>,
    guarantee: Option<String>,
    duplicates: Option<String>,
    timeout: Option<Span>,
    #[serde(default, deserialize_with = "number")]
    concurrency: Option<usize>,
    #[serde(default, deserialize_with = "number")]
    queue_size: Option<usize>,
    #[serde(default, deserialize_with = "number")]
    rate_limit: Option<f64>,
    #[serde(default)]
    retry: RetrySettings,
    keep_delivered: Option<Span>,

    api_key: Option<SecretString>,
    token: Option<SecretString>,
    service_account: Option<String>,
    service_secret: Option<SecretString>,
    project_id: Option<String>,
    secret: Option<List>,
}

/// A client, with its vendor's limits.
struct Connected {
    vendor: Arc<dyn Vendor>,
    limits: BatchLimits,
    rate_limit: RateLimit,
    keep_delivered: Option<Duration>,
}

const MAX_NAME: usize = 64;

impl DestinationTable {
    pub fn check(self, name: &str) -> Result<Destination, Invalid> {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if !(1..=MAX_NAME).contains(&name.len()) || !name.bytes().all(is_allowed) {
            return Err(Invalid::new(
                format!("destinations.{name:?}"),
                "must be a name of up to 64 of a-z, 0-9 and _",
            ));
        }
        self.into_destination(name)
            .map_err(|invalid| invalid.within(format_args!("destinations.{name}")))
    }

    fn into_destination(mut self, name: &str) -> Result<Destination, Invalid> {
        let connected = self.connect()?;
        self.refuse_keys_of_other_kinds()?;
        let guarantee = self.guarantee.map_or(Ok(Guarantee::Outbox), |text| text.parse())?;
        let patterns =
            self.events.map_or_else(|| Ok(Patterns::content()), |list| Patterns::parse(list.0))?;
        let destination = Destination {
            subscription: Subscription {
                name: name.into(),
                kind: self.kind,
                guarantee,
                patterns,
                limits: connected.limits,
            },
            vendor: connected.vendor,
            duplicates: self.duplicates.map_or(Ok(Duplicates::Allow), |text| text.parse())?,
            retry: self.retry.over(RetryPolicy::DELIVERY)?,
            rate_limit: match self.rate_limit {
                Some(given) => {
                    rate_limit(given)?.map_or(RateLimit::None, RateLimit::RequestsPerSecond)
                }
                None => connected.rate_limit,
            },
            concurrency: self.concurrency.unwrap_or(8),
            queue_size: self.queue_size.unwrap_or(10_000),
            keep_delivered: match self.keep_delivered {
                Some(Span(given)) => Some(given).filter(|kept| !kept.is_zero()),
                None => connected.keep_delivered.filter(|_| guarantee != Guarantee::BestEffort),
            },
        };
        destination.checked()
    }

    /// One arm for each kind of destination.
    fn connect(&mut self) -> Result<Connected, Invalid> {
        let url = web_url("url", self.url.expose_secret())?;
        // Standard Webhooks advises from 15 to 30 s.
        let usual_timeout = Duration::from_secs(if self.kind == "webhook" { 15 } else { 10 });
        let timeout = Span::or(self.timeout, "timeout", usual_timeout)?;
        let renames = self.renames()?;
        Ok(match &*self.kind {
            "braze" => Connected {
                vendor: client(Braze::new(
                    &url,
                    credential("api_key", self.api_key.take().as_ref())?,
                    renames,
                    timeout,
                ))?,
                limits: Braze::LIMITS,
                rate_limit: Braze::RATE_LIMIT,
                keep_delivered: None,
            },
            "mixpanel" => Connected {
                vendor: client(Mixpanel::new(&url, self.mixpanel_auth()?, renames, timeout))?,
                limits: Mixpanel::LIMITS,
                rate_limit: Mixpanel::RATE_LIMIT,
                keep_delivered: None,
            },
            "webhook" => Connected {
                vendor: client(Webhook::new(url, self.signing_keys()?, renames, timeout))?,
                limits: Webhook::LIMITS,
                rate_limit: RateLimit::None,
                keep_delivered: Some(Duration::from_secs(30 * 24 * 60 * 60)),
            },
            _ => return Err(Invalid::new("kind", "must be braze, mixpanel or webhook")),
        })
    }

    fn mixpanel_auth(&mut self) -> Result<MixpanelAuth, Invalid> {
        let required = |key| Invalid::new(key, "is required with a service account");
        match (
            self.token.take(),
            self.service_account.take(),
            self.service_secret.take(),
            self.project_id.take(),
        ) {
            (None, None, None, None) => Err(Invalid::new(
                "token",
                "is required, or else service_account, service_secret and project_id",
            )),
            (Some(token), None, None, None) => {
                credential("token", Some(&token)).map(MixpanelAuth::Token)
            }
            (Some(_), ..) => Err(Invalid::new(
                "token",
                "cannot be set together with service_account, service_secret or project_id",
            )),
            (None, name, secret, project_id) => Ok(MixpanelAuth::ServiceAccount {
                name: name.ok_or(required("service_account"))?,
                secret: credential("service_secret", secret.as_ref())?,
                project_id: project_id.ok_or(required("project_id"))?,
            }),
        }
    }

    fn signing_keys(&mut self) -> Result<Vec<SigningKey>, Invalid> {
        let secrets = self
            .secret
            .take()
            .filter(|list| !list.is_empty())
            .ok_or(Invalid::new("secret", "is required"))?;
        // A file of secrets has one a line.
        secrets.iter().flat_map(|secret| secret.split_whitespace()).map(SigningKey::parse).collect()
    }

    /// A type's full stop nests it in a table when the key is not quoted, or comes from the environment.
    fn renames(&mut self) -> Result<Renames, Invalid> {
        fn flatten(
            kind: String,
            value: config::Value,
            into: &mut HashMap<String, String>,
        ) -> Result<(), Invalid> {
            match value.kind {
                config::ValueKind::Table(table) => table
                    .into_iter()
                    .try_for_each(|(part, value)| flatten(format!("{kind}.{part}"), value, into)),
                config::ValueKind::String(name) if !kind.is_empty() => {
                    text::check_required(&format!("rename{kind}"), &name, text::MAX_TITLE)?;
                    into.insert(kind[1..].into(), name);
                    Ok(())
                }
                _ => Err(Invalid::new("rename", "must be a table from event types to names")),
            }
        }

        let mut renames = HashMap::new();
        self.rename.take().map_or(Ok(()), |table| flatten(String::new(), table, &mut renames))?;
        Ok(Renames(renames))
    }

    fn refuse_keys_of_other_kinds(&self) -> Result<(), Invalid> {
        let untaken = [
            ("api_key", self.api_key.is_some()),
            ("token", self.token.is_some()),
            ("service_account", self.service_account.is_some()),
            ("service_secret", self.service_secret.is_some()),
            ("project_id", self.project_id.is_some()),
            ("secret", self.secret.is_some()),
        ];
        match untaken.into_iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => {
                Err(Invalid::new(key, format!("is not a setting of a {} destination", self.kind)))
            }
            None => Ok(()),
        }
    }
}

fn client(built: reqwest::Result<impl Vendor + 'static>) -> Result<Arc<dyn Vendor>, Invalid> {
    match built {
        Ok(vendor) => Ok(Arc::new(vendor)),
        Err(error) => Err(Invalid::new(
            "url",
            format!("cannot be called: {:#}", anyhow::Error::new(error.without_url())),
        )),
    }
}
