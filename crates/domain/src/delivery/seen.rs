//! Ids that publishers chose, remembered so that the same event is not published twice.

use std::{collections::HashMap, time::Duration};

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{Event, properties::Shape};

/// Equal for the same event, whatever the order and spacing of its properties.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    /// A time that Greenroom filled in differs between copies, so only a given one counts.
    pub(super) fn of(event: &Event, time_was_given: bool) -> Self {
        let mut digest = Sha256::new();
        add(&mut digest, b't', &event.kind);
        add(&mut digest, b'u', &event.user_id);
        digest.update(
            if time_was_given { event.occurred_at.timestamp_micros() } else { 0 }.to_le_bytes(),
        );
        add_json(&mut digest, event.properties.as_raw());
        let digest = digest.finalize();
        Self(std::array::from_fn(|index| digest[index]))
    }
}

fn add(digest: &mut Sha256, tag: u8, text: &str) {
    digest.update([tag]);
    digest.update((text.len() as u64).to_le_bytes());
    digest.update(text);
}

fn add_json(digest: &mut Sha256, value: &RawValue) {
    match Shape::of(value) {
        Ok(Shape::Object(mut members)) => {
            members.sort_by(|(a, _), (b, _)| a.cmp(b));
            digest.update("{");
            for (key, value) in members {
                add(digest, b'k', &key);
                add_json(digest, value);
            }
            digest.update("}");
        }
        Ok(Shape::Array(items)) => {
            digest.update("[");
            items.into_iter().for_each(|item| add_json(digest, item));
            digest.update("]");
        }
        Ok(Shape::Text(text)) => add(digest, b's', &text),
        _ => add(digest, b'p', value.get()),
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SeenId {
    pub id: String,
    pub fingerprint: Fingerprint,
}

impl SeenId {
    pub const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Novelty {
    New,
    Repeat,
    /// Another event has this id.
    Conflict,
}

pub(super) struct SeenIds {
    known: HashMap<String, Fingerprint>,
    pub added: Vec<SeenId>,
}

impl SeenIds {
    pub fn new(stored: Vec<SeenId>) -> Self {
        Self {
            known: stored.into_iter().map(|seen| (seen.id, seen.fingerprint)).collect(),
            added: Vec::new(),
        }
    }

    /// An id that Greenroom made has no fingerprint, and is always new.
    pub fn admit(&mut self, id: &str, fingerprint: Option<Fingerprint>) -> Novelty {
        let Some(fingerprint) = fingerprint else { return Novelty::New };
        match self.known.get(id) {
            Some(known) if *known == fingerprint => Novelty::Repeat,
            Some(_) => Novelty::Conflict,
            None => {
                self.known.insert(id.into(), fingerprint);
                self.added.push(SeenId { id: id.into(), fingerprint });
                Novelty::New
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::delivery::{Properties, fixtures::event};

    fn fingerprint(properties: &str) -> Fingerprint {
        Fingerprint::of(
            &Event { properties: Properties::parse(properties).unwrap(), ..event("a") },
            false,
        )
    }

    #[test]
    fn spelling_does_not_make_another_event() {
        assert_eq!(
            fingerprint(r#"{"a":"é","b":[1,{"c":2}]}"#),
            fingerprint(r#"{ "b": [1, {"c": 2}], "a": "\u00e9" }"#)
        );
    }

    #[test]
    fn a_last_digit_does() {
        assert_ne!(
            fingerprint(r#"{"a":100000000000000000000001}"#),
            fingerprint(r#"{"a":100000000000000000000002}"#)
        );
        assert_ne!(fingerprint(r#"{"a":1}"#), fingerprint(r#"{"a":"1"}"#));
    }
}
