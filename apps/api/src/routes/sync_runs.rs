use axum::{
    Json,
    extract::State,
    http::{StatusCode, header::LOCATION},
    response::IntoResponse,
};
use greenroom_domain::{
    Page, PageRequest,
    catalog::{
        Source,
        sync::{FailedRecord, FailureReason, LastSuccess, SyncRun},
    },
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use crate::{
    App,
    auth::Admin,
    body::JsonBody,
    extract::{Id, Paging, Query},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(request_sync, list_sync_runs))
        .routes(routes!(get_sync_run))
        .routes(routes!(list_sync_failures))
        .routes(routes!(list_sync_failure_reasons))
        .routes(routes!(cancel_sync_run))
        .routes(routes!(abandon_sync_run))
        .routes(routes!(list_sources))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SyncRequest {
    /// Only this one. Without it, all that the worker's settings have.
    source: Option<Source>,
}

/// Ask a worker for a sync; 409 names the run that is active instead
#[utoipa::path(post, path = "/v1/sync-runs", tag = "sync", request_body = Option<SyncRequest>,
    responses((status = 202, description = "Queued", body = SyncRun)))]
async fn request_sync(
    State(app): State<App>,
    Admin(actor): Admin,
    body: Option<JsonBody<SyncRequest>>,
) -> Answer<impl IntoResponse> {
    let run = app.sync_runs.request(&actor, body.and_then(|body| body.0.source)).await?;
    Ok((StatusCode::ACCEPTED, [(LOCATION, format!("/v1/sync-runs/{}", run.id))], Json(run)))
}

/// List sync runs, newest first
#[utoipa::path(get, path = "/v1/sync-runs", tag = "sync", params(Paging),
    responses((status = 200, description = "A page", body = Page<SyncRun>)))]
async fn list_sync_runs(
    State(app): State<App>,
    Admin(actor): Admin,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<SyncRun>>> {
    Ok(Json(app.sync_runs.list(&actor, paging.request()?).await?))
}

/// Read a run; its counts are live
#[utoipa::path(get, path = "/v1/sync-runs/{id}", tag = "sync", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The run", body = SyncRun)))]
async fn get_sync_run(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(id): Id<Uuid>,
) -> Answer<Json<SyncRun>> {
    Ok(Json(app.sync_runs.get(&actor, id).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct FailureQuery {
    /// A record's whole `reason`.
    reason: Option<String>,
    #[param(minimum = 1, maximum = 500, default = 50)]
    limit: Option<usize>,
    cursor: Option<String>,
}

/// List a run's failed records, in the order met
#[utoipa::path(get, path = "/v1/sync-runs/{id}/failures", tag = "sync", params(("id" = Uuid, Path), FailureQuery),
    responses((status = 200, description = "A page", body = Page<FailedRecord>)))]
async fn list_sync_failures(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(id): Id<Uuid>,
    Query(query): Query<FailureQuery>,
) -> Answer<Json<Page<FailedRecord>>> {
    let page = PageRequest::parse(query.limit, query.cursor.as_deref())?;
    Ok(Json(app.sync_runs.failures(&actor, id, query.reason, page).await?))
}

/// Count a run's failed records by reason, commonest first
#[utoipa::path(get, path = "/v1/sync-runs/{id}/failure-reasons", tag = "sync", params(("id" = Uuid, Path)),
    responses((status = 200, description = "All of them", body = Page<FailureReason>)))]
async fn list_sync_failure_reasons(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(id): Id<Uuid>,
) -> Answer<Json<Page<FailureReason>>> {
    Ok(Json(Page::whole(app.sync_runs.failure_reasons(&actor, id).await?)))
}

/// Stop a queued or running sync; what it has stored stays
#[utoipa::path(post, path = "/v1/sync-runs/{id}/cancel", tag = "sync", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The run", body = SyncRun)))]
async fn cancel_sync_run(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(id): Id<Uuid>,
) -> Answer<Json<SyncRun>> {
    Ok(Json(app.sync_runs.cancel(&actor, id).await?))
}

/// Give up a run whose process is gone, so that another can start
#[utoipa::path(post, path = "/v1/sync-runs/{id}/abandon", tag = "sync", params(("id" = Uuid, Path)),
    responses((status = 200, description = "The run", body = SyncRun)))]
async fn abandon_sync_run(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(id): Id<Uuid>,
) -> Answer<Json<SyncRun>> {
    Ok(Json(app.sync_runs.abandon(&actor, id).await?))
}

/// When each source was last synced to its end
#[utoipa::path(get, path = "/v1/sources", tag = "sync",
    responses((status = 200, description = "Those that have been", body = Page<LastSuccess>)))]
async fn list_sources(
    State(app): State<App>,
    Admin(actor): Admin,
) -> Answer<Json<Page<LastSuccess>>> {
    Ok(Json(Page::whole(app.sync_runs.last_successes(&actor).await?)))
}
