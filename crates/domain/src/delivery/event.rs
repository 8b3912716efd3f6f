use std::ops::Range;

use chrono::{DateTime, Datelike, Utc};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::Properties;
use crate::{
    Invalid,
    text::{MAX_EVENT_TYPE, MAX_ID, check_required},
};

/// Something that happened. Its id and time never change, between attempts or replays.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub id: String,
    pub kind: String,
    pub user_id: String,
    pub occurred_at: DateTime<Utc>,
    pub properties: Properties,
    pub trace: Trace,
}

impl Event {
    pub(crate) fn new_id() -> String {
        Uuid::now_v7().to_string()
    }

    /// About how many bytes it takes in a row or a request.
    pub fn size(&self) -> usize {
        const ENVELOPE: usize = 150;
        ENVELOPE
            + self.id.len()
            + self.kind.len()
            + self.user_id.len()
            + self.properties.as_str().len()
    }
}

/// The request that an event came from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Trace {
    pub request_id: Option<String>,
    pub traceparent: Option<String>,
}

impl Trace {
    /// Keeps only what is safe in a header, a column and a log line.
    pub fn new(request_id: Option<String>, traceparent: Option<String>) -> Self {
        let is_token = |id: &String| {
            (1..=128).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic())
        };
        Self {
            request_id: request_id.filter(is_token),
            traceparent: traceparent.filter(|text| is_traceparent(text)),
        }
    }
}

/// W3C Trace Context: version, trace id, parent id and flags, in lower-case hex.
fn is_traceparent(text: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let is_unset = |part: &str| part.len() > 2 && part.bytes().all(|byte| byte == b'0');
    text.split('-').map(str::len).eq([2, 32, 16, 2])
        && text.split('-').all(|part| is_hex(part) && !is_unset(part))
        && !text.starts_with("ff")
}

/// An event as a publisher gives it.
#[derive(Debug, Clone, Default)]
pub struct NewEvent {
    pub id: Option<String>,
    pub kind: String,
    pub user_id: String,
    pub occurred_at: Option<DateTime<Utc>>,
    pub properties: Option<String>,
}

impl NewEvent {
    /// Fills in what the publisher left out. The result is yet to be checked.
    pub(super) fn complete(self, received_at: DateTime<Utc>, trace: Trace) -> RawEvent {
        RawEvent {
            id: self.id.unwrap_or_else(Event::new_id),
            kind: self.kind,
            user_id: self.user_id,
            occurred_at: self.occurred_at.unwrap_or(received_at),
            properties: self.properties.unwrap_or_else(|| "{}".into()),
            trace,
        }
    }
}

/// An event that may break the rules, as one in a dead letter can.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Event))]
pub struct RawEvent {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub user_id: String,
    pub occurred_at: DateTime<Utc>,
    /// An object, or a string of the stored text where that is not JSON.
    #[serde(serialize_with = "as_json_or_text")]
    #[cfg_attr(feature = "openapi", schema(value_type = serde_json::Value))]
    pub properties: String,
    #[serde(skip)]
    pub trace: Trace,
}

impl RawEvent {
    /// A zero or unreadable time from SQL lands in 1970, and RFC 3339 ends with 9999.
    const YEARS: Range<i32> = 1971..10_000;

    /// Hands the event back with the rule that it breaks.
    pub fn check(self) -> Result<Event, Box<(Self, Invalid)>> {
        match self.checked_properties() {
            Ok(properties) => {
                let Self { id, kind, user_id, occurred_at, trace, .. } = self;
                Ok(Event { id, kind, user_id, occurred_at, properties, trace })
            }
            Err(invalid) => Err(Box::new((self, invalid))),
        }
    }

    fn checked_properties(&self) -> Result<Properties, Invalid> {
        check_required("id", &self.id, MAX_ID)?;
        check_required("type", &self.kind, MAX_EVENT_TYPE)?;
        check_required("user_id", &self.user_id, MAX_ID)?;
        if !Self::YEARS.contains(&self.occurred_at.year()) {
            return Err(Invalid::new("occurred_at", "must be a time from 1971 to 9999"));
        }
        Properties::parse(&self.properties)
    }
}

impl From<&Event> for RawEvent {
    fn from(event: &Event) -> Self {
        let Event { id, kind, user_id, occurred_at, properties, trace } = event.clone();
        Self { id, kind, user_id, occurred_at, properties: properties.as_str().into(), trace }
    }
}

fn as_json_or_text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    // Only checked properties are embedded: a client could not parse a page with the others in it.
    match Properties::parse(text) {
        Ok(properties) => RawValue::serialize(properties.as_raw(), serializer),
        Err(_) => text.serialize(serializer),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::time;

    #[test]
    fn only_a_well_formed_traceparent_is_kept() {
        let kept = |text: &str| Trace::new(None, Some(text.into())).traceparent.is_some();
        assert!(kept("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00"));
        assert!(!kept("00-00000000000000000000000000000000-00f067aa0ba902b7-01"));
        assert!(!kept("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-\r\n"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_event_passes_exactly_when_its_fields_are_within_the_limits(
            id in "[ a한🎙]{0,300}", kind in "[ a.]{0,120}", user_id in "[ é1]{0,300}",
        ) {
            let fits = |text: &str, max| text.contains(|c| c != ' ') && text.chars().count() <= max;
            let valid = fits(&id, 255) && fits(&kind, 100) && fits(&user_id, 255);
            let event = NewEvent { id: Some(id), kind, user_id, ..NewEvent::default() };
            let raw = event.complete(time::now(), Trace::default());
            match raw.clone().check() {
                Ok(event) => prop_assert!(valid && RawEvent::from(&event) == raw),
                Err(refused) => prop_assert!(!valid && refused.0 == raw),
            }
        }
    }
}
