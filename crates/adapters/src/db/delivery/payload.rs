//! A batch's events as stored: one JSON array a line, of
//! `[id, type, user id, time in microseconds, request id, traceparent, properties]`.

use std::sync::Arc;

use greenroom_domain::{
    delivery::{Event, Properties, Trace},
    time,
};

pub fn encode(events: &[Arc<Event>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(events.iter().map(|event| event.size()).sum());
    for event in events {
        let Event { id, kind, user_id, occurred_at, properties, trace } = &**event;
        let line = (
            id,
            kind,
            user_id,
            occurred_at.timestamp_micros(),
            &trace.request_id,
            &trace.traceparent,
            properties,
        );
        serde_json::to_writer(&mut bytes, &line)
            .expect("text and numbers are JSON, and a Vec takes any write");
        bytes.push(b'\n');
    }
    bytes
}

pub fn decode(bytes: &[u8]) -> serde_json::Result<Vec<Arc<Event>>> {
    type Line = (String, String, String, i64, Option<String>, Option<String>, Properties);
    let event = |(id, kind, user_id, micros, request_id, traceparent, properties): Line| {
        let (occurred_at, trace) = (time::from_micros(micros), Trace { request_id, traceparent });
        Arc::new(Event { id, kind, user_id, occurred_at, properties, trace })
    };
    // Checking the text as a whole is quicker than checking each string in it.
    let text = std::str::from_utf8(bytes).map_err(serde::de::Error::custom)?;
    serde_json::Deserializer::from_str(text).into_iter().map(|line| line.map(event)).collect()
}

/// The bytes that a payload has where one of its fields is `text`.
pub fn needle(text: &str) -> Vec<u8> {
    serde_json::Value::from(text).to_string().into_bytes()
}
