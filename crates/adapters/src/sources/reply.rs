//! Reading a vendor's JSON so that one bad row costs only itself.

use std::collections::HashMap;

use greenroom_domain::{Failure, FailureKind, text};
use reqwest::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};

use crate::http::Http;

pub type RawRow = Box<RawValue>;

/// The body of a 2xx reply. One of another shape is an error in disguise, and never an empty list.
pub fn envelope<T: DeserializeOwned>(http: &Http, body: &[u8]) -> Result<T, Failure> {
    let json = body.trim_prefix("\u{feff}".as_bytes());
    serde_json::from_slice(json).map_err(|_| {
        http.failure(FailureKind::Garbled, StatusCode::OK, &[b"unexpected reply: ", body].concat())
    })
}

/// The error names the field at fault and quotes no value, so that like failures group.
pub fn decode<T: DeserializeOwned>(row: &RawValue) -> Result<T, String> {
    if !row.get().starts_with('{') {
        return Err("the record is not an object".into());
    }
    // Tracking the path is slower, so it is done only for a row that has failed.
    serde_json::from_str(row.get()).or_else(|_| {
        let mut json = serde_json::Deserializer::from_str(row.get());
        serde_path_to_error::deserialize(&mut json).map_err(|error| {
            match error.path().iter().next() {
                Some(field) => format!("{field} has the wrong type"),
                None => "the record cannot be read".into(),
            }
        })
    })
}

/// The id of a row that cannot be decoded as a whole.
pub fn salvage_id(row: &RawValue, field: &str) -> Option<String> {
    let fields: HashMap<String, &RawValue> = serde_json::from_str(row.get()).ok()?;
    id_text(&serde_json::from_str(fields.get(field)?.get()).ok()?)
}

/// Ids come as text or as numbers.
pub fn id_text(id: &Value) -> Option<String> {
    match id {
        Value::String(id) => Some(id.clone()),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    }
}

/// Null, absent and blank all mean that there is no value.
pub fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text::is_blank(text))
}
