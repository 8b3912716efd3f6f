mod bodies;

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header::LOCATION},
    response::IntoResponse,
};
use greenroom_domain::{Page, catalog::Item};
use utoipa_axum::{router::OpenApiRouter, routes};

use self::bodies::{CatalogCorrection, CatalogQuery, NewCatalogItem};
use crate::{
    App,
    auth::{Admin, Identity},
    body::JsonBody,
    extract::{Id, Query},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_catalog, add_catalog_item)).routes(routes!(
        get_catalog_item,
        correct_catalog_item,
        delete_catalog_item
    ))
}

/// Search the catalog, latest date first; any role may
#[utoipa::path(get, path = "/v1/catalog", tag = "catalog", params(CatalogQuery),
    responses((status = 200, description = "A page", body = Page<Item>)))]
async fn list_catalog(
    State(app): State<App>,
    _: Identity,
    Query(query): Query<CatalogQuery>,
) -> Answer<Json<Page<Item>>> {
    let (filter, page) = query.parse()?;
    Ok(Json(app.catalog.list(filter, page).await?))
}

/// Read an item; any role may
#[utoipa::path(get, path = "/v1/catalog/{id}", tag = "catalog", params(("id" = String, Path)),
    responses((status = 200, description = "The item", body = Item)))]
async fn get_catalog_item(
    State(app): State<App>,
    _: Identity,
    Id(id): Id<i64>,
) -> Answer<Json<Item>> {
    Ok(Json(app.catalog.get(id).await?))
}

/// Add an item by hand
#[utoipa::path(post, path = "/v1/catalog", tag = "catalog", request_body = NewCatalogItem,
    responses((status = 201, description = "Created", body = Item)))]
async fn add_catalog_item(
    State(app): State<App>,
    Admin(actor): Admin,
    JsonBody(new, _room): JsonBody<NewCatalogItem>,
) -> Answer<impl IntoResponse> {
    let item = app.catalog.add(&actor, new.into()).await?;
    Ok((StatusCode::CREATED, [(LOCATION, format!("/v1/catalog/{}", item.id))], Json(item)))
}

/// Correct an item; no sync undoes it
#[utoipa::path(patch, path = "/v1/catalog/{id}", tag = "catalog", params(("id" = String, Path)),
    request_body = CatalogCorrection, responses((status = 200, description = "The item", body = Item)))]
async fn correct_catalog_item(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(id): Id<i64>,
    JsonBody(correction, _room): JsonBody<CatalogCorrection>,
) -> Answer<Json<Item>> {
    Ok(Json(app.catalog.correct(&actor, id, correction.into()).await?))
}

/// Delete an item; no sync brings it back
#[utoipa::path(delete, path = "/v1/catalog/{id}", tag = "catalog", params(("id" = String, Path)),
    responses((status = 204, description = "Deleted")))]
async fn delete_catalog_item(
    State(app): State<App>,
    Admin(actor): Admin,
    Id(id): Id<i64>,
) -> Answer<StatusCode> {
    app.catalog.delete(&actor, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
