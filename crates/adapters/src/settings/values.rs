//! The kinds of value that several settings share.

use std::{fmt, ops::Deref, str::FromStr, time::Duration};

use greenroom_domain::{Invalid, RetryPolicy};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, de};
use url::Url;

/// A TOML array, or the comma-separated text that the environment has in its place.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct List(pub Vec<String>);

impl Deref for List {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<'de> Deserialize<'de> for List {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = List;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list, or comma-separated text")
            }

            fn visit_str<E>(self, text: &str) -> Result<List, E> {
                Ok(List(
                    text.split(',')
                        .map(str::trim)
                        .filter(|item| !item.is_empty())
                        .map(String::from)
                        .collect(),
                ))
            }

            fn visit_i64<E>(self, number: i64) -> Result<List, E> {
                Ok(List(vec![number.to_string()]))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<List, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(List)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

/// A length of time with its unit, such as `"500ms"` or `"30d"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span(pub Duration);

impl Span {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

    /// The span given, which must not be zero, or else the default.
    pub fn or(given: Option<Self>, key: &str, default: Duration) -> Result<Duration, Invalid> {
        match given {
            Some(Self(Duration::ZERO)) => Err(Invalid::new(key, "must be more than zero")),
            Some(Self(span)) => Ok(span),
            None => Ok(default),
        }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let span =
            humantime::parse_duration(text.trim()).ok().filter(|span| *span <= Self::LONGEST);
        span.map(Self).ok_or_else(|| {
            de::Error::custom(format!(
                "{text:?} is not a length of time such as \"500ms\", \"30s\" or \"7d\""
            ))
        })
    }
}

/// Reads a number from its text. Left to itself, the library takes `true` for 1 and rounds 2.5.
pub fn number<'de, T: FromStr, D: Deserializer<'de>>(value: D) -> Result<Option<T>, D::Error> {
    let takes_fractions = "0.5".parse::<T>().is_ok();
    let kind = if takes_fractions { "a number" } else { "a whole number, and not negative" };
    let parsed = String::deserialize(value)?.trim().parse();
    parsed.map(Some).map_err(|_| de::Error::custom(format!("must be {kind}")))
}

/// A `retry` table. Keys that are left out keep their defaults.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetrySettings {
    #[serde(default, deserialize_with = "number")]
    attempts: Option<u32>,
    delay: Option<Span>,
    #[serde(default, deserialize_with = "number")]
    multiplier: Option<f64>,
    max_delay: Option<Span>,
}

impl RetrySettings {
    pub fn over(&self, default: RetryPolicy) -> Result<RetryPolicy, Invalid> {
        let delay = Span::or(self.delay, "retry.delay", default.delay)?;
        let policy = RetryPolicy {
            attempts: self.attempts.unwrap_or(default.attempts),
            delay,
            multiplier: self.multiplier.unwrap_or(default.multiplier),
            max_delay: Span::or(self.max_delay, "retry.max_delay", default.max_delay.max(delay))?,
        };
        if policy.attempts == 0 {
            return Err(Invalid::new(
                "retry.attempts",
                "must be 1 or more: it counts the first call",
            ));
        }
        if !(1.0..=100.0).contains(&policy.multiplier) {
            return Err(Invalid::new("retry.multiplier", "must be from 1 to 100"));
        }
        if policy.max_delay < policy.delay {
            return Err(Invalid::new("retry.max_delay", "must not be less than retry.delay"));
        }
        Ok(policy)
    }
}

/// A `rate_limit`: so many a second, or none where it is 0.
pub fn rate_limit(per_second: f64) -> Result<Option<f64>, Invalid> {
    if per_second == 0.0 {
        return Ok(None);
    }
    if !(0.001..=1e6).contains(&per_second) {
        return Err(Invalid::new("rate_limit", "must be from 0.001 to 1000000, or 0 for none"));
    }
    Ok(Some(per_second))
}

/// The error does not quote the URL, which may hold a secret.
pub fn web_url(key: &str, text: &str) -> Result<Url, Invalid> {
    Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Invalid::new(key, "must be a URL that starts with https:// or http://"))
}

/// `path` under a base URL, whether or not the base ends in a slash.
pub fn endpoint(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// A credential that goes in a header or a URL, without the spaces that pasting adds.
pub fn credential(key: &str, given: Option<&SecretString>) -> Result<SecretString, Invalid> {
    let text = given.map_or("", |secret| secret.expose_secret().trim());
    if text.is_empty() {
        return Err(Invalid::new(key, "is required"));
    }
    if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Invalid::new(key, "must be printable ASCII, with no spaces"));
    }
    Ok(text.into())
}
