//! Creating, reading and deleting topologies.

use std::collections::BTreeMap;

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use millrace_node::{TopologyInfo, TopologyStatus};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Api,
    error::{ApiError, Result},
    extract::{Definition, Json, Path, Query},
};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(list_topologies, create_topology))
        .routes(routes!(get_topology, delete_topology))
        .routes(routes!(get_status))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Named {
    /// The topology's name.
    pub name: String,
}

/// Names, or with `expand` an object by name.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum TopologyList {
    Names(Vec<String>),
    Expanded(BTreeMap<String, ExpandedTopology>),
}

#[derive(Serialize, ToSchema)]
struct ExpandedTopology {
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<TopologyStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    info: Option<TopologyInfo>,
}

/// The definition, with its version as the `ETag`, so that what was read can be edited and put back.
pub fn answer(topology: TopologyInfo, created: bool) -> Response {
    let tag = [(header::ETAG, format!("\"{}\"", topology.version))];
    if created {
        let location = format!("/topologies/{}", topology.definition["name"].as_str().unwrap_or_default());
        (StatusCode::CREATED, tag, [(header::LOCATION, location)], Json(topology.definition)).into_response()
    } else {
        (tag, Json(topology.definition)).into_response()
    }
}

/// List the topologies
#[utoipa::path(get, path = "/topologies", tag = "topologies",
    params(("expand" = Option<Vec<String>>, Query, description = "`status`, `info` or both")),
    responses((status = OK, description = "The topologies", body = TopologyList)))]
async fn list_topologies(
    State(api): State<Api>,
    Query(query): Query<Vec<(String, String)>>,
) -> Result<Json<TopologyList>> {
    let expand: Vec<_> =
        query.iter().filter(|(key, _)| key == "expand").flat_map(|(_, parts)| parts.split(',')).collect();
    if let Some(other) = expand.iter().find(|part| !["status", "info"].contains(part)) {
        return Err(ApiError::bad_request(format!("`expand` takes `status` or `info`, not `{other}`")));
    }
    if expand.is_empty() {
        return Ok(Json(TopologyList::Names(api.node.list().await?)));
    }
    let mut expanded = BTreeMap::new();
    for status in api.node.statuses().await? {
        let info = match expand.contains(&"info") {
            false => None,
            true => match api.node.get(&status.name).await {
                Err(millrace_node::Error::NotFound(_)) => continue,
                found => Some(found?),
            },
        };
        expanded.insert(
            status.name.clone(),
            ExpandedTopology { status: expand.contains(&"status").then_some(status), info },
        );
    }
    Ok(Json(TopologyList::Expanded(expanded)))
}

/// Deploy a new topology
///
/// An invalid one gets 400 with `diagnostics`, and a name that is taken 409.
#[utoipa::path(post, path = "/topologies", tag = "topologies", request_body = Definition,
    responses((status = CREATED, description = "Deployed", body = Definition)))]
async fn create_topology(State(api): State<Api>, Definition(definition): Definition) -> Result<Response> {
    Ok(answer(api.node.create(definition).await?, true))
}

/// A topology's definition
#[utoipa::path(get, path = "/topologies/{name}", tag = "topologies", params(Named),
    responses((status = OK, description = "The definition", body = Definition,
        headers(("ETag" = String, description = "Its version, for `If-Match`")))))]
async fn get_topology(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<Response> {
    Ok(answer(api.node.get(&name).await?, false))
}

/// Delete a topology with its state and internal topics
///
/// Its sources, sinks and dead letters stay.
#[utoipa::path(delete, path = "/topologies/{name}", tag = "topologies", params(Named),
    responses((status = NO_CONTENT, description = "Deleted")))]
async fn delete_topology(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<StatusCode> {
    api.node.delete(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The state of a topology and of each of its tasks
#[utoipa::path(get, path = "/topologies/{name}/status", tag = "topologies", params(Named),
    responses((status = OK, description = "The status", body = TopologyStatus)))]
async fn get_status(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<Json<TopologyStatus>> {
    Ok(Json(api.node.status(&name).await?))
}
