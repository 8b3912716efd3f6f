//! Request bodies: bounded in size, in time, and in how much of them is in memory at once.

use std::{fmt, sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, OptionalFromRequest, Request},
    http::{StatusCode, header::CONTENT_ENCODING},
};
use chrono::SubsecRound;
use futures::StreamExt;
use greenroom_domain::time::Timestamp;
use serde::{Deserialize, Deserializer, de, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{
    App,
    extract::invalid_input,
    problem::{Answer, Problem},
};

const MAX_BYTES: usize = 4 << 20;
const MAX_ITEMS: usize = 1_000;
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A body this small takes nothing from the budget.
const FREE_BYTES: usize = 16 << 10;
const ROOM_TIMEOUT: Duration = Duration::from_secs(2);

/// The bytes of large bodies that may be worked on at once.
pub struct BodyBudget(Arc<Semaphore>);

impl Default for BodyBudget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(2 * MAX_BYTES)))
    }
}

/// A body's share of the budget, which its handler keeps until it returns.
#[derive(Default)]
pub struct Room(Option<OwnedSemaphorePermit>);

impl BodyBudget {
    pub async fn json<T: DeserializeOwned>(&self, request: Request) -> Answer<JsonBody<T>> {
        if request.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            let detail = "the body must not be compressed";
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail));
        }
        let (bytes, room) = self.read(request.into_body()).await?;
        Ok(JsonBody(parse(&bytes)?, room))
    }

    pub async fn read(&self, body: Body) -> Answer<(Vec<u8>, Room)> {
        let (mut bytes, mut room) = (Vec::new(), Room::default());
        let read = async {
            self.grow(&mut room, body.size_hint().lower().try_into().unwrap_or(usize::MAX)).await?;
            let mut chunks = body.into_data_stream();
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk
                    .map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the body was cut off"))?;
                self.grow(&mut room, bytes.len() + chunk.len()).await?;
                bytes.extend_from_slice(&chunk);
            }
            Answer::Ok(())
        };
        let too_slow =
            |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive within 10 s");
        timeout(READ_TIMEOUT, read).await.map_err(too_slow)??;
        Ok((bytes, room))
    }

    async fn grow(&self, room: &mut Room, size: usize) -> Answer<()> {
        if size > MAX_BYTES {
            return Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body must be at most 4 MiB",
            ));
        }
        let needed = size.saturating_sub(
            FREE_BYTES + room.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits),
        );
        if needed > 0 {
            let more =
                timeout(ROOM_TIMEOUT, self.0.clone().acquire_many_owned(needed as u32)).await;
            let Ok(Ok(mut more)) = more else { return Err(Problem::overloaded()) };
            room.0.take().into_iter().for_each(|held| more.merge(held));
            room.0 = Some(more);
        }
        Ok(())
    }
}

/// A JSON object, whatever the content type says: `curl -d` calls it a form.
pub struct JsonBody<T>(pub T, pub Room);

impl<T: DeserializeOwned> FromRequest<App> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Answer<Self> {
        app.bodies.json(request).await
    }
}

/// An empty body is none.
impl<T: DeserializeOwned> OptionalFromRequest<App> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Answer<Option<Self>> {
        let (bytes, room) = app.bodies.read(request.into_body()).await?;
        Ok(if bytes.is_empty() { None } else { Some(Self(parse(&bytes)?, room)) })
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Answer<T> {
    let malformed = |detail: String| Problem::new(StatusCode::BAD_REQUEST, detail);
    let text = str::from_utf8(bytes)
        .map_err(|error| malformed(format!("the body must be UTF-8: {error}")))?;
    let text = text.trim_start_matches('\u{feff}');
    if !text.trim_start().starts_with('{') {
        return Err(malformed("the body must be a JSON object".into()));
    }
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path is slow, so it is done only to explain a failure.
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(
            text,
        )) {
            Err(traced) if error.is_data() => invalid_input(&traced).into(),
            Err(traced) if traced.path().iter().len() > 0 => {
                malformed(format!("the body is not valid JSON, near {}: {error}", traced.path()))
            }
            _ => malformed(format!("the body is not valid JSON: {error}")),
        }
    })
}

/// An id, given as a string or as a number, whose digits are kept.
pub struct IdText(pub String);

impl<'de> Deserialize<'de> for IdText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?.get();
        if raw.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            return Ok(Self(raw.into()));
        }
        serde_json::from_str(raw)
            .map(Self)
            .map_err(|_| de::Error::custom("expected a string or a number"))
    }
}

impl utoipa::PartialSchema for IdText {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        use utoipa::openapi::{ObjectBuilder, Type, schema::SchemaType};
        let schema =
            ObjectBuilder::new().schema_type(SchemaType::from_iter([Type::String, Type::Number]));
        schema.min_length(Some(1)).max_length(Some(greenroom_domain::text::MAX_ID)).into()
    }
}

impl utoipa::ToSchema for IdText {}

/// An array that is refused as soon as it is too long: millions of tiny items fit in a body.
pub struct List<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for List<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            if self.0.len() == MAX_ITEMS {
                return Err(de::Error::custom(format!("expected at most {MAX_ITEMS} items")));
            }
            self.0.push(item);
        }
        Ok(self)
    }
}

/// Tells a field that is there, even as null, from one that was left out. Use it with `default`.
pub fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A time in RFC 3339. One without an offset is refused, because its zone would be a guess.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Time(pub Timestamp);

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time: Timestamp = text
            .parse()
            .map_err(|_| "expected a time with an offset, such as 2026-05-04T09:30:00Z")?;
        Ok(Self(time.trunc_subsecs(6)))
    }
}
