mod catalog;
mod dead_letters;
mod destinations;
mod events;
mod studio;
mod sync_runs;

use axum::{
    Router,
    http::{StatusCode, Uri},
    middleware::{from_fn, from_fn_with_state},
    response::IntoResponse,
};
use greenroom_adapters::{ops, settings::ApiSettings};
use tower_http::catch_panic::CatchPanicLayer;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::{App, console, middleware, openapi, problem::Problem};

pub fn router(app: App, settings: &ApiSettings) -> Router {
    let (mut v1, description) = OpenApiRouter::with_openapi(openapi::Base::openapi())
        .merge(studio::routes())
        .merge(events::routes())
        .merge(destinations::routes())
        .merge(dead_letters::routes())
        .merge(catalog::routes())
        .merge(sync_runs::routes())
        .split_for_parts();
    v1 = v1
        .route_layer(from_fn(middleware::refuse_stray_query))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes other methods")
        })
        .layer(from_fn_with_state(app.clone(), middleware::protect));
    if !settings.cors_origins.is_empty() {
        v1 = v1.layer(middleware::cors(&settings.cors_origins));
    }
    // Left to itself, the page would send the description to an outside validator.
    let docs = SwaggerUi::new("/docs")
        .url("/openapi.json", openapi::complete(description))
        .config(Config::default().validator_url("none"));

    ops::health_routes(app.upkeep.clone())
        .merge(console::routes(&app))
        .merge(v1.with_state(app))
        .merge(docs)
        .fallback(no_such_route)
        .layer(CatchPanicLayer::custom(|_| Problem::internal().into_response()))
        .layer(from_fn(middleware::observe))
}

async fn no_such_route(uri: Uri) -> Problem {
    let detail = match uri.path() {
        path if path.len() > 1 && path.ends_with('/') => "no such route: none ends in a slash",
        _ => "no such route: /docs lists them",
    };
    Problem::new(StatusCode::NOT_FOUND, detail)
}
