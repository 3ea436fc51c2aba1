//! The node and its cluster: identity, health and members.

use axum::{
    Extension,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use millrace_config::TokenRole;
use millrace_node::ClusterInfo;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Api,
    error::Result,
    extract::{Json, Path},
    guard::Caller,
};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(about))
        .routes(routes!(health))
        .routes(routes!(liveness))
        .routes(routes!(get_cluster))
        .routes(routes!(remove_member))
}

#[derive(Serialize, ToSchema)]
struct About {
    name: &'static str,
    version: &'static str,
    /// What the caller may do; null if the node needs a token and was shown no valid one.
    role: Option<Role>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Role {
    Reader,
    Admin,
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: HealthStatus,
    /// What is out of order. The reasons are given only to a caller who may read.
    message: String,
    /// Whether a broker answers.
    kafka: bool,
    /// Whether this node is a member of a cluster that has a leader.
    cluster: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum HealthStatus {
    Healthy,
    Unhealthy,
}

/// The version, and the caller's role
///
/// A browser is sent on to the console.
#[utoipa::path(get, path = "/", tag = "node", responses((status = OK, description = "The node", body = About)))]
async fn about(Extension(Caller(role)): Extension<Caller>, headers: HeaderMap) -> Response {
    if headers.get(header::ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html")) {
        return Redirect::temporary("/console/").into_response();
    }
    let role = role.map(|role| if role == TokenRole::Admin { Role::Admin } else { Role::Reader });
    Json(About { name: "millrace", version: env!("CARGO_PKG_VERSION"), role }).into_response()
}

/// Readiness: whether the node reaches Kafka and its cluster
#[utoipa::path(get, path = "/health", tag = "node", responses(
    (status = OK, description = "Ready", body = Health),
    (status = SERVICE_UNAVAILABLE, description = "Not ready; the node keeps trying", body = Health),
))]
async fn health(State(api): State<Api>, Extension(Caller(role)): Extension<Caller>) -> (StatusCode, Json<Health>) {
    let parts = api.node.health();
    let problems: Vec<_> =
        [("no Kafka broker is reachable", &parts.kafka), ("the cluster is not ready", &parts.cluster)]
            .into_iter()
            .filter_map(|(problem, part)| Some((problem, part.as_ref().err()?)))
            .map(|(problem, reason)| if role.is_some() { format!("{problem}: {reason}") } else { problem.to_owned() })
            .collect();
    let (code, status, message) = if problems.is_empty() {
        (StatusCode::OK, HealthStatus::Healthy, "ready".to_owned())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, HealthStatus::Unhealthy, problems.join("; "))
    };
    (code, Json(Health { status, message, kafka: parts.kafka.is_ok(), cluster: parts.cluster.is_ok() }))
}

/// Liveness: whether the process answers, whatever Kafka does
#[utoipa::path(get, path = "/health/live", tag = "node", responses((status = OK, description = "Alive", body = String)))]
async fn liveness() -> &'static str {
    "alive\n"
}

/// The members, their load and tasks, and the leader
#[utoipa::path(get, path = "/cluster", tag = "node", responses((status = OK, description = "The cluster", body = ClusterInfo)))]
async fn get_cluster(State(api): State<Api>) -> Result<Json<ClusterInfo>> {
    Ok(Json(api.node.cluster().await?))
}

/// Remove a member for good
#[utoipa::path(delete, path = "/cluster/members/{member}", tag = "node",
    params(("member" = String, Path, description = "The member's id or address")),
    responses((status = NO_CONTENT, description = "Removed")))]
async fn remove_member(State(api): State<Api>, Path(member): Path<String>) -> Result<StatusCode> {
    api.node.remove_member(&member).await?;
    Ok(StatusCode::NO_CONTENT)
}
