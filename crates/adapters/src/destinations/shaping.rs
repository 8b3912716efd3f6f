//! Fits an event's properties to what a vendor takes: its names, depth and length of text. Numbers
//! pass through as they were written. An event with too many members is left for the vendor to
//! refuse, because choosing some to drop would lose data unseen.

use std::borrow::Cow;

use greenroom_domain::{
    delivery::{
        Properties,
        properties::{Shape, members},
    },
    text,
};
use serde::{
    Serialize, Serializer,
    ser::{Error, SerializeMap},
};
use serde_json::value::RawValue;

pub struct Rules {
    /// Names that mean something else to the vendor. Such a property is sent as `prop_NAME`.
    pub is_reserved: fn(&str) -> bool,
    pub omits_nulls: bool,
    /// Longer names and strings are cut.
    pub max_chars: usize,
    /// How deep a property's value may nest. What is deeper is sent as its JSON text.
    pub max_depth: usize,
}

impl Rules {
    /// Adds `properties` to an object that is being written.
    pub fn write<M: SerializeMap>(
        &self,
        properties: &Properties,
        object: &mut M,
    ) -> Result<(), M::Error> {
        let members = members(properties.as_raw()).map_err(M::Error::custom)?;
        for (name, value) in members.iter().filter(|(_, value)| self.keeps(value)) {
            let mut name = Cow::from(&**name);
            if name.is_empty() || (self.is_reserved)(&name) {
                while name.is_empty() || members.iter().any(|(taken, _)| *taken == name) {
                    name = format!("prop_{name}").into();
                }
            }
            let value = Fitted { value, rules: self, depth_left: self.max_depth };
            object.serialize_entry(text::cut(&name, self.max_chars), &value)?;
        }
        Ok(())
    }

    fn keeps(&self, value: &RawValue) -> bool {
        !(self.omits_nulls && value.get() == "null")
    }
}

struct Fitted<'a> {
    value: &'a RawValue,
    rules: &'a Rules,
    depth_left: usize,
}

impl Serialize for Fitted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self { value, rules, depth_left }, json) = (self, self.value.get());
        let nests = json.starts_with(['{', '[']);
        if !nests && json.len() <= rules.max_chars {
            return value.serialize(serializer);
        }
        if nests && *depth_left == 0 {
            return text::cut(json, rules.max_chars).serialize(serializer);
        }
        let inner = |value| Fitted { value, rules, depth_left: depth_left - 1 };
        match Shape::of(value).map_err(S::Error::custom)? {
            Shape::Object(members) => {
                let kept = members.iter().filter(|(_, value)| rules.keeps(value));
                serializer.collect_map(kept.map(|(name, value)| (name, inner(*value))))
            }
            Shape::Array(items) => serializer.collect_seq(items.into_iter().map(inner)),
            Shape::Text(long) => text::cut(&long, rules.max_chars).serialize(serializer),
            Shape::Null | Shape::Plain => value.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(properties: &str) -> String {
        let rules = Rules {
            is_reserved: |name| name == "time",
            omits_nulls: true,
            max_chars: 14,
            max_depth: 1,
        };
        let mut serializer = serde_json::Serializer::new(Vec::new());
        let mut object = serializer.serialize_map(None).unwrap();
        rules.write(&Properties::parse(properties).unwrap(), &mut object).unwrap();
        object.end().unwrap();
        String::from_utf8(serializer.into_inner()).unwrap()
    }

    #[test]
    fn a_reserved_name_moves_aside_without_displacing_another() {
        assert_eq!(fitted(r#"{"time":1,"":2}"#), r#"{"prop_time":1,"prop_":2}"#);
        assert_eq!(fitted(r#"{"time":1,"prop_time":2}"#), r#"{"prop_prop_time":1,"prop_time":2}"#);
    }

    #[test]
    fn what_is_too_deep_becomes_text() {
        assert_eq!(fitted(r#"{"a":{"b":[1.50],"c":null}}"#), r#"{"a":{"b":"[1.50]"}}"#);
    }

    #[test]
    fn strings_are_cut_by_characters_and_numbers_never() {
        let given = r#"{"a":"가나다라마바사아자차카타파하가나","b":1234567890123456789.10}"#;
        assert_eq!(
            fitted(given),
            r#"{"a":"가나다라마바사아자차카타파하","b":1234567890123456789.10}"#
        );
    }
}
