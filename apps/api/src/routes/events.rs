use axum::{
    Json,
    extract::{Request, State},
    http::StatusCode,
};
use greenroom_domain::delivery::{Accepted, NewEvent};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    auth::Publishing,
    body::{IdText, JsonBody, List, Time},
    extract::Traced,
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(publish_events))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Events {
    #[schema(value_type = Vec<EventBody>, min_items = 1, max_items = 1000)]
    events: List<EventBody>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewEvent)]
struct EventBody {
    /// Remembered for 7 days. The same event again is accepted and not published twice, and
    /// another event under this id gets 409.
    id: Option<IdText>,
    #[serde(rename = "type")]
    #[schema(min_length = 1, max_length = 100, example = "receipt.issued")]
    kind: String,
    user_id: IdText,
    /// The present, unless given.
    #[schema(value_type = Option<String>, format = DateTime)]
    occurred_at: Option<Time>,
    /// At most 32 KiB, and 8 levels deep. Numbers keep their digits.
    #[schema(value_type = Option<Object>)]
    properties: Option<Box<RawValue>>,
}

impl From<EventBody> for NewEvent {
    fn from(body: EventBody) -> Self {
        Self {
            id: body.id.map(|id| id.0),
            kind: body.kind,
            user_id: body.user_id.0,
            occurred_at: body.occurred_at.map(|time| time.0),
            properties: body.properties.map(|raw| Box::<str>::from(raw).into()),
        }
    }
}

/// Publish another service's events: all of them, or none
#[utoipa::path(post, path = "/v1/events", tag = "events", request_body = Events,
    responses((status = 202, description = "Committed", body = Accepted)))]
async fn publish_events(
    State(app): State<App>,
    Publishing(actor): Publishing,
    Traced(trace): Traced,
    request: Request,
) -> Answer<(StatusCode, Json<Accepted>)> {
    let JsonBody(body, _room) = app.event_bodies.json::<Events>(request).await?;
    let events = body.events.0.into_iter().map(NewEvent::from).collect();
    Ok((StatusCode::ACCEPTED, Json(app.publisher.submit(&actor, events, &trace).await?)))
}
