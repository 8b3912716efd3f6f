//! Mixpanel's rules for one event. Where Mixpanel leaves the outcome open, the event is refused.

use std::borrow::Cow;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use crate::destinations::{
    inbox::Arrival,
    json::{self, Object},
};

const MAX_EVENT_BYTES: usize = 1_000_000;
const MAX_NESTED_BYTES: usize = 8 << 10;
const MAX_STRING_BYTES: usize = 255;
const MAX_INSERT_ID_BYTES: usize = 36;
/// Of properties, of a list's items and of an object's keys.
const MAX_MEMBERS: usize = 254;
const MAX_DEPTH: usize = 3;
/// 1971-01-01.
const EARLIEST_SECOND: i64 = 31_536_000;

#[rustfmt::skip]
const FORBIDDEN_IDS: [&str; 17] = [
    "00000000-0000-0000-0000-000000000000", "anon", "anonymous", "nil", "none", "null", "n/a", "na",
    "undefined", "unknown", "<nil>", "0", "-1", "true", "false", "[]", "{}",
];

pub struct Refusal {
    field: String,
    problem: &'static str,
}

impl Refusal {
    /// The entry in `failed_records`.
    pub fn describe(&self, index: usize, record: &RawValue) -> Value {
        let Self { field, problem } = self;
        let insert_id = Object::parse(record)
            .and_then(|event| Object::parse(event.get("properties")?)?.text("$insert_id"));
        json!({
            "index": index,
            "insert_id": insert_id.unwrap_or_default(),
            "field": field,
            "message": format!("'{field}' is invalid: {problem}"),
        })
    }
}

fn refuse(field: &str, problem: &'static str) -> Refusal {
    Refusal { field: field.to_owned(), problem }
}

/// The event to store, unless it asks to be ignored.
pub fn check(record: &RawValue, now: DateTime<Utc>) -> Result<Option<Arrival<'_>>, Refusal> {
    if record.get().len() >= MAX_EVENT_BYTES {
        return Err(refuse("event", "must be smaller than 1MB"));
    }
    let event = Object::parse(record).unwrap_or_default();
    if let Some((key, _)) = event.0.iter().find(|(key, _)| key != "event" && key != "properties") {
        return Err(refuse(key, "an event has only 'event' and 'properties'"));
    }
    let name = event.text("event").filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| refuse("event", "must not be missing or blank"))?;
    let raw = event.get("properties").unwrap_or(RawValue::NULL);
    let properties = Object::parse(raw).ok_or_else(|| refuse("properties", "must be an object"))?;

    let time = time(&properties, now).map_err(|problem| refuse("properties.time", problem))?;
    let user_id = allowed_id(&properties, "distinct_id")?;
    let id = allowed_id(&properties, "$insert_id")?;
    let well_formed = (1..=MAX_INSERT_ID_BYTES).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if !well_formed {
        return Err(refuse("properties.$insert_id", "must be 1 to 36 letters, digits or dashes"));
    }
    check_sizes(&properties)?;

    Ok(properties.get("$ignore").is_none().then(|| Arrival {
        id,
        name: cut(name),
        user_id: cut(user_id),
        time,
        properties: with_long_strings_cut(&properties).map_or(Cow::Borrowed(raw), Cow::Owned),
        body_id: None,
    }))
}

fn time(properties: &Object, now: DateTime<Utc>) -> Result<DateTime<Utc>, &'static str> {
    let number = properties.get("time").and_then(|time| time.get().parse::<i64>().ok());
    let number = number.ok_or("must be seconds or milliseconds since the epoch")?;
    let time = match number {
        ..EARLIEST_SECOND => return Err("must not be before 1971"),
        _ if number < EARLIEST_SECOND * 1000 => DateTime::from_timestamp(number, 0),
        _ => DateTime::from_timestamp_millis(number),
    };
    let time = time.filter(|time| *time <= now + TimeDelta::hours(1));
    Ok(time.ok_or("must not be in the future")?.min(now))
}

fn allowed_id<'a>(properties: &Object<'a>, key: &str) -> Result<Cow<'a, str>, Refusal> {
    let problem = match properties.text(key) {
        None => "must be a string",
        Some(id) if FORBIDDEN_IDS.iter().any(|it| it.eq_ignore_ascii_case(&id)) => {
            "must not be a placeholder"
        }
        Some(id) => return Ok(id),
    };
    Err(refuse(&format!("properties.{key}"), problem))
}

fn check_sizes(properties: &Object) -> Result<(), Refusal> {
    if properties.0.len() > MAX_MEMBERS {
        return Err(refuse("properties", "must have fewer than 255 properties"));
    }
    let oversized = properties.0.iter().find(|(_, value)| {
        json::is_nested(value) && (value.get().len() > MAX_NESTED_BYTES || !fits(value, MAX_DEPTH))
    });
    oversized.map_or(Ok(()), |(key, _)| {
        Err(refuse(&format!("properties.{key}"), "must be within 8KB, 254 members and 3 levels"))
    })
}

fn fits(value: &RawValue, levels: usize) -> bool {
    if let Some(items) = json::array(value) {
        // Lists are no level of their own, but a tower of them must not exhaust the stack.
        let inner = |item: &&RawValue| match item.get().starts_with('[') {
            true => levels > 0 && fits(item, levels - 1),
            false => fits(item, levels),
        };
        items.len() <= MAX_MEMBERS && items.iter().all(inner)
    } else if let Some(Object(members)) = Object::parse(value) {
        levels > 0
            && members.len() <= MAX_MEMBERS
            && members.iter().all(|(_, member)| fits(member, levels - 1))
    } else {
        true
    }
}

fn cut(text: Cow<str>) -> Cow<str> {
    match text.len() {
        ..=MAX_STRING_BYTES => text,
        _ => text[..text.floor_char_boundary(MAX_STRING_BYTES)].to_owned().into(),
    }
}

/// `None` if no string is too long.
fn with_long_strings_cut(properties: &Object) -> Option<Box<RawValue>> {
    let shortened = |value: &RawValue| {
        let long = (value.get().len() > MAX_STRING_BYTES).then(|| json::text(value))??;
        to_raw_value(&cut(long)).ok()
    };
    if properties.0.iter().all(|(_, value)| shortened(value).is_none()) {
        return None;
    }
    let replacements: Vec<_> = properties.0.iter().map(|(_, value)| shortened(value)).collect();
    let members = (properties.0.iter().zip(&replacements))
        .map(|((key, value), short)| (key.clone(), short.as_deref().unwrap_or(value)));
    to_raw_value(&Object(members.collect())).ok()
}
