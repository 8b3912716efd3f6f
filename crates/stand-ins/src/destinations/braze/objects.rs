//! Braze's rules for one object. Where Braze leaves the outcome open, the object is refused.

use std::{borrow::Cow, collections::HashSet};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use serde_json::value::RawValue;

use crate::destinations::{
    inbox::Arrival,
    json::{self, Object},
};

const MAX_CHARS: usize = 255;
const MAX_EXTERNAL_ID_BYTES: usize = 987;
const BAD_PROPERTIES: Refusal = "Invalid 'properties' field";
const NO_IDENTIFIER: Refusal =
    "'external_id', 'braze_id', 'user_alias', 'email' or 'phone' is required";

/// An entry's `type` in the reply's `errors`.
type Refusal = &'static str;

#[derive(Clone, Copy)]
pub enum Array {
    Attributes,
    Events,
    Purchases,
}

impl Array {
    pub const ALL: [Self; 3] = [Self::Attributes, Self::Events, Self::Purchases];

    pub fn name(self) -> &'static str {
        match self {
            Self::Attributes => "attributes",
            Self::Events => "events",
            Self::Purchases => "purchases",
        }
    }
}

struct PropertyRules {
    reserved: &'static [&'static str],
    max_nested_bytes: usize,
}

const OF_EVENTS: PropertyRules =
    PropertyRules { reserved: &["time", "event_name"], max_nested_bytes: 100_000 };
const OF_PURCHASES: PropertyRules = PropertyRules {
    reserved: &["time", "event_name", "product_id", "quantity", "price", "currency"],
    max_nested_bytes: 50_000,
};

pub struct Rules<'a> {
    pub blocked_users: &'a HashSet<String>,
    pub now: DateTime<Utc>,
}

impl Rules<'_> {
    /// The event to store, if the object is one and reaches a profile.
    pub fn check<'a>(
        &self,
        array: Array,
        raw: &'a RawValue,
    ) -> Result<Option<Arrival<'a>>, Refusal> {
        let object = Object::parse(raw).ok_or(NO_IDENTIFIER)?;
        let user_id = self.identify(&object)?;
        match array {
            Array::Attributes => Ok(None),
            Array::Purchases => check_purchase(&object).map(|()| None),
            Array::Events => {
                let name = object.text("name").filter(|name| is_name(name));
                let name = name.ok_or("'name' is not valid")?;
                let time = time(&object)?.min(self.now);
                let properties = OF_EVENTS.check(&object)?;
                Ok(creates_profile(&object).then(|| Arrival {
                    id: properties.text("event_id").unwrap_or_default(),
                    name,
                    user_id,
                    time,
                    properties: Cow::Borrowed(object.get("properties").unwrap_or(RawValue::NULL)),
                    body_id: None,
                }))
            }
        }
    }

    fn identify<'a>(&self, object: &Object<'a>) -> Result<Cow<'a, str>, Refusal> {
        let primary = ["external_id", "user_alias", "braze_id"].map(|key| object.get(key));
        let id = match primary {
            [Some(id), None, None] => match json::text(id) {
                Some(id) if id.len() > MAX_EXTERNAL_ID_BYTES => {
                    return Err("EXTERNAL_USER_ID_TOO_LARGE");
                }
                Some(id) if self.blocked_users.contains(&*id) => {
                    return Err("BLACKLISTED_EXTERNAL_USER_ID");
                }
                id => id,
            },
            [None, Some(alias), None] => Object::parse(alias)
                .filter(|alias| alias.text("alias_label").is_some())
                .and_then(|alias| alias.text("alias_name")),
            [None, None, Some(id)] => json::text(id),
            [None, None, None] => match object.text("email") {
                Some(email) if !email.contains('@') => return Err("EMAIL_BAD_FORMAT"),
                email => email.or_else(|| object.text("phone")),
            },
            _ => return Err("only one of 'external_id', 'user_alias' and 'braze_id' is allowed"),
        };
        id.filter(|id| !id.is_empty()).ok_or(NO_IDENTIFIER)
    }
}

/// The stand-in holds no profiles, so an object that would only update one reaches nobody.
fn creates_profile(object: &Object) -> bool {
    match object.get("_update_existing_only") {
        Some(flag) => flag.get() == "false",
        None => object.get("user_alias").is_none(),
    }
}

fn check_purchase(object: &Object) -> Result<(), Refusal> {
    let is_currency =
        |code: &Cow<str>| code.len() == 3 && code.bytes().all(|b| b.is_ascii_uppercase());
    object.text("product_id").filter(|id| is_name(id)).ok_or("'product_id' is not valid")?;
    object.text("currency").filter(is_currency).ok_or("'currency' is not valid")?;
    let price = object.get("price").and_then(|price| price.get().parse::<f64>().ok());
    price.ok_or("'price' is not valid")?;
    if object.get("quantity").is_some_and(|n| !matches!(n.get().parse(), Ok(1..=100))) {
        return Err("'quantity' is not valid");
    }
    time(object)?;
    OF_PURCHASES.check(object).map(drop)
}

/// ISO 8601. A time without a zone is UTC.
fn time(object: &Object) -> Result<DateTime<Utc>, Refusal> {
    let parse = |text: Cow<str>| {
        text.parse::<DateTime<Utc>>()
            .or_else(|_| text.parse::<NaiveDateTime>().map(|time| time.and_utc()))
            .or_else(|_| {
                text.parse::<NaiveDate>().map(|day| day.and_time(NaiveTime::MIN).and_utc())
            })
            .ok()
    };
    object.text("time").and_then(parse).ok_or("'time' is not valid")
}

impl PropertyRules {
    fn check<'a>(&self, object: &Object<'a>) -> Result<Object<'a>, Refusal> {
        let Some(raw) = object.get("properties") else { return Ok(Object::default()) };
        let properties = Object::parse(raw).ok_or(BAD_PROPERTIES)?;
        let may_nest = raw.get().len() <= self.max_nested_bytes;
        let valid = properties.0.iter().all(|(key, value)| {
            is_name(key)
                && !key.starts_with('$')
                && !self.reserved.contains(&&**key)
                && value.get() != "null"
                && (may_nest || !json::is_nested(value))
                && json::text(value).is_none_or(|text| fits(&text))
        });
        valid.then_some(properties).ok_or(BAD_PROPERTIES)
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && fits(text)
}

fn fits(text: &str) -> bool {
    text.len() <= MAX_CHARS || text.chars().count() <= MAX_CHARS
}
