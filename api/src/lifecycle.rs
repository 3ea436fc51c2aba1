//! Changing a deployed topology: edits, versions, pausing and offsets.

use axum::{
    extract::{FromRequestParts, State},
    http::{StatusCode, header, request::Parts},
    response::Response,
};
use millrace_node::{EditOptions, EditPlan, MoveOffsets, OffsetChange, OffsetTarget, Offsets, VersionInfo};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Api,
    error::{ApiError, Result},
    extract::{Definition, Json, Path, Query},
    topologies::{Named, answer},
};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(put_topology))
        .routes(routes!(plan_edit))
        .routes(routes!(list_versions))
        .routes(routes!(roll_back))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(stop))
        .routes(routes!(restart))
        .routes(routes!(get_offsets, move_offsets, reset_offsets))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AcceptedResets {
    /// The ids of the nodes whose state may be lost, separated by commas.
    reset: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase")]
struct RestartScope {
    /// Leave the tasks that run as they are.
    only_failed: Option<bool>,
}

/// `If-Match` and `?reset=`.
struct Conditions(EditOptions);

impl<S: Send + Sync> FromRequestParts<S> for Conditions {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Query(AcceptedResets { reset }) = Query::from_request_parts(parts, state).await?;
        let reset = reset.iter().flat_map(|ids| ids.split(',')).map(str::trim).filter(|id| !id.is_empty());
        let tag = parts.headers.get(header::IF_MATCH).map(|tag| String::from_utf8_lossy(tag.as_bytes()));
        // A proxy that compresses marks the tag as weak.
        let version = tag.filter(|tag| tag != "*").map(|tag| tag.trim_start_matches("W/").trim_matches('"').parse());
        let if_match = version.transpose().map_err(|_| {
            ApiError::new(StatusCode::PRECONDITION_FAILED, "If-Match is not an ETag of this topology, such as \"3\"")
        })?;
        Ok(Self(EditOptions { if_match, reset: reset.map(str::to_owned).collect() }))
    }
}

/// Deploy a topology, or edit it while keeping its state
///
/// An edit that would lose state gets 409 unless `reset` names each such node.
#[utoipa::path(put, path = "/topologies/{name}", tag = "topologies", request_body = Definition,
    params(Named, AcceptedResets, ("If-Match" = Option<String>, Header, description = "The ETag that was last read")),
    responses(
        (status = OK, description = "Edited, or already so", body = Definition),
        (status = CREATED, description = "Deployed", body = Definition),
    ))]
async fn put_topology(
    State(api): State<Api>,
    Path(Named { name }): Path<Named>,
    Conditions(options): Conditions,
    Definition(definition): Definition,
) -> Result<Response> {
    let edited = api.node.put(&name, definition, options).await?;
    Ok(answer(edited.topology, edited.created))
}

/// What an edit would keep, add and drop
#[utoipa::path(post, path = "/topologies/{name}/plan", tag = "topologies", params(Named), request_body = Definition,
    responses((status = OK, description = "The plan; nothing was changed", body = EditPlan)))]
async fn plan_edit(
    State(api): State<Api>,
    Path(Named { name }): Path<Named>,
    Definition(definition): Definition,
) -> Result<Json<EditPlan>> {
    let turn = api.turn().await?;
    // In a task of its own, so that it counts until it ends even if its caller has left.
    tokio::spawn(async move {
        let _turn = turn;
        Ok(Json(api.node.plan(&name, definition).await?))
    })
    .await?
}

/// A topology's earlier definitions
#[utoipa::path(get, path = "/topologies/{name}/versions", tag = "topologies", params(Named),
    responses((status = OK, description = "The versions", body = Vec<VersionInfo>)))]
async fn list_versions(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<Json<Vec<VersionInfo>>> {
    Ok(Json(api.node.versions(&name).await?))
}

/// Deploy an earlier definition as a new version
#[utoipa::path(post, path = "/topologies/{name}/versions/{version}/rollback", tag = "topologies",
    params(Named, ("version" = u64, Path), AcceptedResets,
        ("If-Match" = Option<String>, Header, description = "The ETag that was last read")),
    responses((status = OK, description = "Rolled back", body = Definition)))]
async fn roll_back(
    State(api): State<Api>,
    Path((name, version)): Path<(String, u64)>,
    Conditions(options): Conditions,
) -> Result<Response> {
    Ok(answer(api.node.rollback(&name, version, options).await?.topology, false))
}

/// Read no more records, but keep the stores open to queries
#[utoipa::path(put, path = "/topologies/{name}/pause", tag = "topologies", params(Named),
    responses((status = ACCEPTED, description = "Pausing")))]
async fn pause(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<StatusCode> {
    api.node.pause(&name).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Go on after a pause or a stop
#[utoipa::path(put, path = "/topologies/{name}/resume", tag = "topologies", params(Named),
    responses((status = ACCEPTED, description = "Resuming")))]
async fn resume(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<StatusCode> {
    api.node.resume(&name).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Release every task, so that offsets can be moved
#[utoipa::path(put, path = "/topologies/{name}/stop", tag = "topologies", params(Named),
    responses((status = NO_CONTENT, description = "Stopping")))]
async fn stop(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<StatusCode> {
    api.node.stop(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Start the tasks again from their committed positions
#[utoipa::path(post, path = "/topologies/{name}/restart", tag = "topologies", params(Named, RestartScope),
    responses((status = NO_CONTENT, description = "Restarting")))]
async fn restart(
    State(api): State<Api>,
    Path(Named { name }): Path<Named>,
    Query(scope): Query<RestartScope>,
) -> Result<StatusCode> {
    api.node.restart(&name, scope.only_failed.unwrap_or(false)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The committed position in each source partition
#[utoipa::path(get, path = "/topologies/{name}/offsets", tag = "topologies", params(Named),
    responses((status = OK, description = "The offsets", body = Offsets)))]
async fn get_offsets(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<Json<Offsets>> {
    Ok(Json(api.node.offsets(&name).await?))
}

/// Move the positions of a stopped topology
#[utoipa::path(patch, path = "/topologies/{name}/offsets", tag = "topologies", params(Named), request_body = MoveOffsets,
    responses((status = OK, description = "The new offsets, and what they mean for state", body = Offsets)))]
async fn move_offsets(
    State(api): State<Api>,
    Path(Named { name }): Path<Named>,
    Json(moves): Json<MoveOffsets>,
) -> Result<Json<Offsets>> {
    Ok(Json(api.node.move_offsets(&name, moves).await?))
}

/// Make a stopped topology start afresh: empty stores, and sources read from their start
#[utoipa::path(delete, path = "/topologies/{name}/offsets", tag = "topologies", params(Named),
    responses((status = OK, description = "The new offsets", body = Offsets)))]
async fn reset_offsets(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<Json<Offsets>> {
    let offsets = vec![OffsetChange { topic: None, partition: None, to: OffsetTarget::Earliest }];
    Ok(Json(api.node.move_offsets(&name, MoveOffsets { offsets, reset_state: true }).await?))
}
