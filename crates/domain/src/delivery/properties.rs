//! An event's properties stay JSON text from end to end, so that numbers keep their digits.

use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::{RawValue, to_raw_value};

use crate::Invalid;

pub const MAX_BYTES: usize = 32 << 10;
/// The properties object itself is the first level.
pub const MAX_DEPTH: usize = 8;
const LONGEST_ESCAPE: usize = r"\u0041".len();

/// A JSON object within the limits. Deserializing trusts that it was checked before it was stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Properties(Box<RawValue>);

impl Properties {
    /// The size limit is on the value and not its spelling: one that is over it only through
    /// escapes and space, as Python's `json.dumps` writes Korean, is stored without them.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let too_large =
            || Invalid::new("properties", format!("must be at most {} KiB", MAX_BYTES >> 10));
        if text.len() > MAX_BYTES * LONGEST_ESCAPE {
            return Err(too_large());
        }
        let raw: Box<RawValue> = serde_json::from_str(text).map_err(not_json)?;
        if !raw.get().starts_with('{') {
            return Err(Invalid::new("properties", "must be a JSON object"));
        }
        // Few properties have enough brackets to be too deep, or any escape that could be broken.
        let brackets = text.bytes().filter(|byte| matches!(byte, b'{' | b'[')).count();
        if brackets > MAX_DEPTH || text.contains("\\u") {
            check_nested(&raw, MAX_DEPTH)?;
        }
        let is_small = raw.get().len() <= MAX_BYTES;
        let raw = if is_small { raw } else { to_raw_value(&Compact(&raw)).map_err(not_json)? };
        if raw.get().len() > MAX_BYTES { Err(too_large()) } else { Ok(Self(raw)) }
    }

    /// For Greenroom's own properties, which are within the limits by construction.
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self(to_raw_value(value).expect("a struct of plain fields is JSON"))
    }

    pub fn as_raw(&self) -> &RawValue {
        &self.0
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for Properties {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

/// The top level of a JSON value. What is inside it stays text.
pub enum Shape<'a> {
    Object(Vec<(Cow<'a, str>, &'a RawValue)>),
    Array(Vec<&'a RawValue>),
    Text(Cow<'a, str>),
    Null,
    /// A number or a boolean.
    Plain,
}

impl<'a> Shape<'a> {
    pub fn of(value: &'a RawValue) -> serde_json::Result<Self> {
        let text = value.get();
        Ok(match text.as_bytes().first() {
            Some(b'{') => Self::Object(members(value)?),
            Some(b'[') => Self::Array(serde_json::from_str(text)?),
            Some(b'"') => Self::Text(serde_json::from_str::<Text>(text)?.0),
            Some(b'n') => Self::Null,
            _ => Self::Plain,
        })
    }
}

/// Writes a value with no needless space or escape.
struct Compact<'a>(&'a RawValue);

impl Serialize for Compact<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match Shape::of(self.0).map_err(ser::Error::custom)? {
            Shape::Object(members) => {
                serializer.collect_map(members.iter().map(|(name, value)| (name, Compact(value))))
            }
            Shape::Array(items) => serializer.collect_seq(items.into_iter().map(Compact)),
            Shape::Text(text) => text.serialize(serializer),
            Shape::Null | Shape::Plain => self.0.serialize(serializer),
        }
    }
}

/// An object's members, in their order.
pub fn members(object: &RawValue) -> serde_json::Result<Vec<(Cow<'_, str>, &RawValue)>> {
    struct Visitor;

    impl<'de> de::Visitor<'de> for Visitor {
        type Value = Vec<(Cow<'de, str>, &'de RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::with_capacity(12);
            while let Some((Text(key), value)) = map.next_entry()? {
                members.push((key, value));
            }
            Ok(members)
        }
    }

    serde_json::Deserializer::from_str(object.get()).deserialize_map(Visitor)
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn check_nested(value: &RawValue, levels_left: usize) -> Result<(), Invalid> {
    let children = match Shape::of(value).map_err(not_json)? {
        Shape::Object(members) => members.into_iter().map(|(_, value)| value).collect(),
        Shape::Array(items) => items,
        _ => return Ok(()),
    };
    if levels_left == 0 {
        return Err(Invalid::new("properties", format!("must be at most {MAX_DEPTH} levels deep")));
    }
    children.into_iter().try_for_each(|child| check_nested(child, levels_left - 1))
}

fn not_json(error: serde_json::Error) -> Invalid {
    Invalid::new("properties", format!("must be valid JSON: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(text: &str) -> String {
        Properties::parse(text).unwrap_err().reason
    }

    #[test]
    fn numbers_keep_their_digits() {
        let text = r#"{"amount":12345678901234567890123.10}"#;
        assert_eq!(Properties::parse(&format!(" {text}\r\n")).unwrap().as_str(), text);
    }

    #[test]
    fn eight_levels_pass_and_nine_do_not() {
        let nested = |levels: usize| {
            format!(r#"{{"a":{}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1))
        };
        assert!(Properties::parse(&nested(8)).is_ok());
        assert_eq!(reason(&nested(9)), "must be at most 8 levels deep");
        assert_eq!(reason(&nested(15_000)), "must be at most 8 levels deep");
    }

    #[test]
    fn the_size_limit_is_exact() {
        let sized = |bytes: usize| format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8));
        assert!(Properties::parse(&sized(MAX_BYTES)).is_ok());
        assert_eq!(reason(&sized(MAX_BYTES + 1)), "must be at most 32 KiB");
    }

    #[test]
    fn escapes_and_space_do_not_count_toward_the_size() {
        let escaped = |count| format!(r#"{{ "a": ["{}", 1.10] }}"#, r"\ud55c".repeat(count));
        let plain = format!(r#"{{"a":["{}",1.10]}}"#, "한".repeat(10_000));
        assert_eq!(Properties::parse(&escaped(10_000)).unwrap().as_str(), plain);
        assert_eq!(reason(&escaped(11_000)), "must be at most 32 KiB");
    }

    #[test]
    fn what_no_vendor_could_read_is_refused() {
        assert_eq!(reason("[1]"), "must be a JSON object");
        assert!(reason("{oops").starts_with("must be valid JSON"));
        assert!(reason(r#"{"half a character":"\ud800"}"#).starts_with("must be valid JSON"));
    }
}
