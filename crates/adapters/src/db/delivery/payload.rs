//! A batch's events as stored: one Zstandard frame of one JSON array a line, of
//! `[id, type, user id, time in microseconds, request id, traceparent, properties]`.
//!
//! MySQL spends far longer on a byte, which it logs three times over, than it takes to compress it.

use std::{cell::RefCell, io, sync::Arc};

use greenroom_domain::{
    delivery::{Event, Properties, Trace},
    time,
};
use zstd::bulk::{Compressor, Decompressor};

/// Far more than any batch holds. A damaged frame may claim any size.
const MAX_BYTES: usize = 256 << 20;

thread_local! {
    // Making either takes longer than a small batch does.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(compressor());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

fn compressor() -> Compressor<'static> {
    let mut fastest = Compressor::new(1).expect("1 is a level");
    fastest.include_checksum(true).expect("a new compressor takes any option");
    fastest
}

pub fn encode(events: &[Arc<Event>]) -> Vec<u8> {
    let mut lines = Vec::with_capacity(events.iter().map(|event| event.size()).sum());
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
        serde_json::to_writer(&mut lines, &line)
            .expect("text and numbers are JSON, and a Vec takes any write");
        lines.push(b'\n');
    }
    let frame = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(&lines));
    let mut frame = frame.expect("any bytes can be compressed");
    frame.shrink_to_fit();
    frame
}

pub fn decode(frame: &[u8]) -> io::Result<Vec<Arc<Event>>> {
    type Line = (String, String, String, i64, Option<String>, Option<String>, Properties);
    let event = |(id, kind, user_id, micros, request_id, traceparent, properties): Line| {
        let (occurred_at, trace) = (time::from_micros(micros), Trace { request_id, traceparent });
        Arc::new(Event { id, kind, user_id, occurred_at, properties, trace })
    };
    let lines =
        DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(frame, MAX_BYTES))?;
    // Checking the text as a whole is quicker than checking each string in it.
    let lines =
        serde_json::Deserializer::from_str(str::from_utf8(&lines).map_err(io::Error::other)?)
            .into_iter();
    lines.map(|line| Ok(event(line?))).collect()
}

/// The [`mark`] of each event's id and user, by which the database can search what it cannot read.
pub fn marks(events: &[Arc<Event>]) -> Vec<u8> {
    events.iter().flat_map(|event| [mark(&event.id), mark(&event.user_id)]).flatten().collect()
}

pub fn mark(text: &str) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(text.as_bytes());
    crc.sum().to_be_bytes()
}
