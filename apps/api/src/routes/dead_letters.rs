use axum::{Json, extract::State};
use greenroom_domain::{
    Invalid, Page, PageRequest,
    delivery::{Affected, DeadLetter, DeadLetterFilter, DeadState, EventFilter, Selection},
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    auth::Admin,
    body::{IdText, JsonBody, List},
    extract::Query,
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_dead_letters))
        .routes(routes!(replay_dead_letters))
        .routes(routes!(discard_dead_letters))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct DeadLetterQuery {
    destination: Option<String>,
    event_id: Option<String>,
    user_id: Option<String>,
    #[param(inline)]
    state: Option<DeadState>,
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<usize>,
    cursor: Option<String>,
}

/// List dead letters, newest first
#[utoipa::path(get, path = "/v1/dead-letters", tag = "delivery", params(DeadLetterQuery),
    responses((status = 200, description = "A page", body = Page<DeadLetter>)))]
async fn list_dead_letters(
    State(app): State<App>,
    Admin(actor): Admin,
    Query(query): Query<DeadLetterQuery>,
) -> Answer<Json<Page<DeadLetter>>> {
    let DeadLetterQuery { destination, event_id, user_id, state, limit, cursor } = query;
    let filter = DeadLetterFilter {
        event: EventFilter { destination, event_id, user_id },
        state,
        ..Default::default()
    };
    Ok(Json(
        app.operations
            .list_dead_letters(&actor, &filter, &PageRequest::parse(limit, cursor.as_deref())?)
            .await?,
    ))
}

/// Either `ids`, or any of `destination`, `event_id`, `user_id`, `state` and `reason`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct DeadLetterSelection {
    #[schema(value_type = Option<Vec<IdText>>, min_items = 1, max_items = 1000)]
    ids: Option<List<IdText>>,
    destination: Option<String>,
    event_id: Option<IdText>,
    user_id: Option<IdText>,
    state: Option<DeadState>,
    /// A dead letter's whole `reason`.
    reason: Option<String>,
    /// Only count them.
    #[serde(default)]
    dry_run: bool,
}

impl DeadLetterSelection {
    fn parse(self) -> Result<Selection, Invalid> {
        let Self { ids, destination, event_id, user_id, state, reason, .. } = self;
        let ids: Option<Vec<_>> = ids.map(|ids| ids.0.into_iter().map(|id| id.0).collect());
        let [event_id, user_id] = [event_id, user_id].map(|id| id.map(|id| id.0));
        let event = EventFilter { destination, event_id, user_id };
        Selection::parse(ids.as_deref(), DeadLetterFilter { event, state, reason, except: None })
    }
}

/// Send them again, each to its own destination; those in doubt only when named by id or state
#[utoipa::path(post, path = "/v1/dead-letters/replay", tag = "delivery", request_body = DeadLetterSelection,
    responses((status = 200, description = "Queued", body = Affected)))]
async fn replay_dead_letters(
    State(app): State<App>,
    Admin(actor): Admin,
    JsonBody(which, _room): JsonBody<DeadLetterSelection>,
) -> Answer<Json<Affected>> {
    let dry_run = which.dry_run;
    Ok(Json(app.operations.replay(&actor, which.parse()?, dry_run).await?))
}

/// Delete them for good; those in doubt only when named by id or state
#[utoipa::path(post, path = "/v1/dead-letters/discard", tag = "delivery", request_body = DeadLetterSelection,
    responses((status = 200, description = "Deleted", body = Affected)))]
async fn discard_dead_letters(
    State(app): State<App>,
    Admin(actor): Admin,
    JsonBody(which, _room): JsonBody<DeadLetterSelection>,
) -> Answer<Json<Affected>> {
    let dry_run = which.dry_run;
    Ok(Json(app.operations.discard(&actor, which.parse()?, dry_run).await?))
}
