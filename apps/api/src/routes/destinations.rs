use axum::{Json, extract::State};
use greenroom_domain::{
    Page, PageRequest,
    delivery::{Delivery, DestinationStatus, EventFilter, Removal},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    App,
    auth::Admin,
    extract::{Id, Paging, Query},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_destinations))
        .routes(routes!(get_destination, remove_destination))
        .routes(routes!(pause_destination))
        .routes(routes!(resume_destination))
        .routes(routes!(list_deliveries))
}

/// List the destinations by name, with their state and backlog
#[utoipa::path(get, path = "/v1/destinations", tag = "delivery", params(Paging),
    responses((status = 200, description = "A page", body = Page<DestinationStatus>)))]
async fn list_destinations(
    State(app): State<App>,
    Admin(actor): Admin,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<DestinationStatus>>> {
    Ok(Json(app.operations.destinations(&actor, &paging.request()?).await?))
}

/// Read one destination
#[utoipa::path(get, path = "/v1/destinations/{name}", tag = "delivery", params(("name" = String, Path)),
    responses((status = 200, description = "Found", body = DestinationStatus)))]
async fn get_destination(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(name): Id<String>,
) -> Answer<Json<DestinationStatus>> {
    Ok(Json(app.operations.destination(&actor, &name).await?))
}

/// Stop sending to it, in every process and across restarts
#[utoipa::path(post, path = "/v1/destinations/{name}/pause", tag = "delivery", params(("name" = String, Path)),
    responses((status = 200, description = "Paused", body = DestinationStatus)))]
async fn pause_destination(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(name): Id<String>,
) -> Answer<Json<DestinationStatus>> {
    Ok(Json(app.operations.pause(&actor, &name).await?))
}

/// End a pause, or a wait that it asked for, and try what is waiting now
#[utoipa::path(post, path = "/v1/destinations/{name}/resume", tag = "delivery", params(("name" = String, Path)),
    responses((status = 200, description = "Resumed", body = DestinationStatus)))]
async fn resume_destination(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(name): Id<String>,
) -> Answer<Json<DestinationStatus>> {
    Ok(Json(app.operations.resume(&actor, &name).await?))
}

/// Remove one that no running process has in its settings; its backlog becomes dead letters
#[utoipa::path(delete, path = "/v1/destinations/{name}", tag = "delivery", params(("name" = String, Path)),
    responses((status = 200, description = "Removed", body = Removal)))]
async fn remove_destination(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(name): Id<String>,
) -> Answer<Json<Removal>> {
    Ok(Json(app.operations.remove(&actor, &name).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct DeliveryQuery {
    destination: Option<String>,
    event_id: Option<String>,
    user_id: Option<String>,
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<usize>,
    cursor: Option<String>,
}

/// List the records of deliveries, newest first, of destinations with `keep_delivered`
#[utoipa::path(get, path = "/v1/deliveries", tag = "delivery", params(DeliveryQuery),
    responses((status = 200, description = "A page", body = Page<Delivery>)))]
async fn list_deliveries(
    State(app): State<App>,
    Admin(actor): Admin,
    Query(query): Query<DeliveryQuery>,
) -> Answer<Json<Page<Delivery>>> {
    let DeliveryQuery { destination, event_id, user_id, limit, cursor } = query;
    let (filter, page) = (
        EventFilter { destination, event_id, user_id },
        PageRequest::parse(limit, cursor.as_deref())?,
    );
    Ok(Json(app.operations.deliveries(&actor, &filter, &page).await?))
}
