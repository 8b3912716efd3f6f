mod bodies;

use axum::{
    Json,
    extract::State,
    http::{
        StatusCode,
        header::{ETAG, LOCATION},
    },
    response::{IntoResponse, Response},
};
use greenroom_domain::{
    Page,
    studio::{Content, Kind},
};
use utoipa_axum::{router::OpenApiRouter, routes};
use uuid::Uuid;

use self::bodies::{ClipPatch, EpisodePatch, NewClip, NewEpisode, NewProgram, ProgramPatch};
use crate::{
    App,
    auth::Creator,
    body::JsonBody,
    extract::{Id, IfMatch, Paging, Query, Traced},
    problem::Answer,
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(create_program, list_programs))
        .routes(routes!(get_program, edit_program, delete_program))
        .routes(routes!(create_episode, list_episodes))
        .routes(routes!(get_episode, edit_episode, delete_episode))
        .routes(routes!(create_clip, list_clips))
        .routes(routes!(get_clip, edit_clip, delete_clip))
}

/// Create a program
#[utoipa::path(post, path = "/v1/programs", tag = "studio", request_body = NewProgram,
    responses((status = 201, description = "Created", body = Content)))]
async fn create_program(
    State(app): State<App>,
    Creator(actor): Creator,
    Traced(trace): Traced,
    JsonBody(new, _room): JsonBody<NewProgram>,
) -> Answer<Response> {
    Ok(created(app.studio.create(&actor, &trace, new.draft()).await?))
}

/// List your programs, oldest first
#[utoipa::path(get, path = "/v1/programs", tag = "studio", params(Paging),
    responses((status = 200, description = "A page", body = Page<Content>)))]
async fn list_programs(
    State(app): State<App>,
    Creator(actor): Creator,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Content>>> {
    Ok(Json(app.studio.programs(&actor, &paging.request()?).await?))
}

/// Add an episode to a program
#[utoipa::path(post, path = "/v1/programs/{id}/episodes", tag = "studio", params(("id" = Uuid, Path)),
    request_body = NewEpisode, responses((status = 201, description = "Created", body = Content)))]
async fn create_episode(
    State(app): State<App>,
    Creator(actor): Creator,
    Traced(trace): Traced,
    Id(program): Id<Uuid>,
    JsonBody(new, _room): JsonBody<NewEpisode>,
) -> Answer<Response> {
    Ok(created(app.studio.create(&actor, &trace, new.draft(program)).await?))
}

/// List a program's episodes, oldest first
#[utoipa::path(get, path = "/v1/programs/{id}/episodes", tag = "studio", params(("id" = Uuid, Path), Paging),
    responses((status = 200, description = "A page", body = Page<Content>)))]
async fn list_episodes(
    State(app): State<App>,
    Creator(actor): Creator,
    Id(program): Id<Uuid>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Content>>> {
    Ok(Json(app.studio.children(&actor, Kind::Program, program, &paging.request()?).await?))
}

/// Add a clip to an episode
#[utoipa::path(post, path = "/v1/episodes/{id}/clips", tag = "studio", params(("id" = Uuid, Path)),
    request_body = NewClip, responses((status = 201, description = "Created", body = Content)))]
async fn create_clip(
    State(app): State<App>,
    Creator(actor): Creator,
    Traced(trace): Traced,
    Id(episode): Id<Uuid>,
    JsonBody(new, _room): JsonBody<NewClip>,
) -> Answer<Response> {
    Ok(created(app.studio.create(&actor, &trace, new.draft(episode)).await?))
}

/// List an episode's clips, oldest first
#[utoipa::path(get, path = "/v1/episodes/{id}/clips", tag = "studio", params(("id" = Uuid, Path), Paging),
    responses((status = 200, description = "A page", body = Page<Content>)))]
async fn list_clips(
    State(app): State<App>,
    Creator(actor): Creator,
    Id(episode): Id<Uuid>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Content>>> {
    Ok(Json(app.studio.children(&actor, Kind::Episode, episode, &paging.request()?).await?))
}

/// Reading, editing and deleting are the same for every kind.
macro_rules! item_routes {
    ($kind:expr, $path:tt, $patch:ident, $get:ident, $edit:ident, $delete:ident) => {
        /// Read it, with its version as the ETag
        #[utoipa::path(get, path = $path, tag = "studio", params(("id" = Uuid, Path)),
            responses((status = 200, description = "Found", body = Content)))]
        async fn $get(State(app): State<App>, Creator(actor): Creator, Id(id): Id<Uuid>) -> Answer<Response> {
            Ok(tagged(app.studio.get(&actor, $kind, id).await?))
        }

        /// Edit it; an edit that changes nothing publishes nothing
        #[utoipa::path(patch, path = $path, tag = "studio", params(("id" = Uuid, Path), IfMatch),
            request_body = $patch, responses((status = 200, description = "As it is now", body = Content)))]
        async fn $edit(
            State(app): State<App>,
            Creator(actor): Creator,
            Traced(trace): Traced,
            Id(id): Id<Uuid>,
            IfMatch(versions): IfMatch,
            JsonBody(patch, _room): JsonBody<$patch>,
        ) -> Answer<Response> {
            Ok(tagged(app.studio.edit(&actor, &trace, $kind, id, versions, patch.into()).await?))
        }

        /// Delete it and all below it, with an event for each
        #[utoipa::path(delete, path = $path, tag = "studio", params(("id" = Uuid, Path), IfMatch),
            responses((status = 204, description = "Deleted")))]
        async fn $delete(
            State(app): State<App>,
            Creator(actor): Creator,
            Traced(trace): Traced,
            Id(id): Id<Uuid>,
            IfMatch(versions): IfMatch,
        ) -> Answer<StatusCode> {
            app.studio.delete(&actor, &trace, $kind, id, versions).await?;
            Ok(StatusCode::NO_CONTENT)
        }
    };
}

item_routes!(
    Kind::Program,
    "/v1/programs/{id}",
    ProgramPatch,
    get_program,
    edit_program,
    delete_program
);
item_routes!(
    Kind::Episode,
    "/v1/episodes/{id}",
    EpisodePatch,
    get_episode,
    edit_episode,
    delete_episode
);
item_routes!(Kind::Clip, "/v1/clips/{id}", ClipPatch, get_clip, edit_clip, delete_clip);

fn tagged(content: Content) -> Response {
    ([(ETAG, format!("\"{}\"", content.version))], Json(content)).into_response()
}

fn created(content: Content) -> Response {
    let location = format!("/v1/{}s/{}", content.kind(), content.id);
    (StatusCode::CREATED, [(LOCATION, location)], tagged(content)).into_response()
}
