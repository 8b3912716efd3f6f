//! The operator console: pages rendered on the server, which work without their one script.
//!
//! ```text
//! request → frame (headers, layout, errors as pages) → gate (same origin, admin) → handler
//! ```

mod assets;
mod catalog;
mod cookie;
mod correction;
mod dead_letters;
mod destinations;
mod event;
mod fields;
mod frame;
mod gate;
mod look_up;
mod overview;
mod playground;
mod screen;
mod sign_in;
mod sync_runs;
mod widgets;
mod words;

use std::sync::Arc;

use axum::{
    Extension, Router,
    http::StatusCode,
    middleware::{from_fn, from_fn_with_state},
    response::Redirect,
    routing::{any, get, post},
};
use greenroom_domain::Actor;

pub use self::playground::{Control, Playground};
use crate::{App, middleware, problem::Problem};

const HOME: &str = "/console";

/// The admin whom the gate let in.
type Operator = Extension<Actor>;

pub fn routes(app: &App) -> Router {
    let no_page = async || Problem::new(StatusCode::NOT_FOUND, "the console has no such page");
    Router::new()
        .route(HOME, get(overview::show))
        .route("/console/", get(async || Redirect::permanent(HOME)))
        .route("/console/destinations/{name}/pause", post(destinations::pause))
        .route("/console/destinations/{name}/resume", post(destinations::resume))
        .route("/console/destinations/{name}/remove", post(destinations::remove))
        .route("/console/events", get(look_up::show))
        .route("/console/dead-letters", get(dead_letters::show))
        .route("/console/dead-letters/replay", post(dead_letters::replay))
        .route("/console/dead-letters/discard", post(dead_letters::discard))
        .route("/console/sync-runs", get(sync_runs::list).post(sync_runs::start))
        .route("/console/sync-runs/{id}", get(sync_runs::show))
        .route("/console/sync-runs/{id}/cancel", post(sync_runs::cancel))
        .route("/console/sync-runs/{id}/abandon", post(sync_runs::abandon))
        .route("/console/catalog", get(catalog::search))
        .route("/console/catalog/{id}", get(correction::show).post(correction::save))
        .route("/console/catalog/{id}/delete", post(correction::delete))
        .route("/console/playground", post(playground::press))
        .route("/console/{*unknown}", any(no_page))
        .method_not_allowed_fallback(no_page)
        .route_layer(from_fn_with_state(app.clone(), gate::admit_admins))
        .route("/console/sign-in", get(sign_in::by_link).post(sign_in::by_form))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route_layer(from_fn(gate::refuse_other_sites))
        .route_layer(from_fn_with_state(app.clone(), middleware::protect))
        .route_layer(from_fn(frame::finish))
        .route_layer(Extension(Arc::new(overview::Pulse::default())))
        .route("/console/assets/{name}", get(assets::serve))
        .with_state(app.clone())
}
