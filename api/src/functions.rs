//! Custom functions, by the module.

use axum::{extract::State, http::StatusCode};
use millrace_node::ModuleInfo;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Api,
    error::Result,
    extract::{Json, Path, Wasm},
};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(list_modules)).routes(routes!(get_module, put_module, delete_module))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Named {
    /// The module's name.
    module: String,
}

#[derive(Serialize, ToSchema)]
struct ModuleList {
    modules: Vec<ModuleInfo>,
}

/// List the function modules
#[utoipa::path(get, path = "/functions", tag = "functions",
    responses((status = OK, description = "Each module, with its functions", body = ModuleList)))]
async fn list_modules(State(api): State<Api>) -> Result<Json<ModuleList>> {
    Ok(Json(ModuleList { modules: api.node.modules().await? }))
}

/// Describe a function module
#[utoipa::path(get, path = "/functions/{module}", tag = "functions", params(Named),
    responses((status = OK, description = "The module", body = ModuleInfo)))]
async fn get_module(State(api): State<Api>, Path(Named { module }): Path<Named>) -> Result<Json<ModuleInfo>> {
    Ok(Json(api.node.module(&module).await?))
}

/// Register a function module on the whole cluster
///
/// A topology that calls an earlier version keeps it until the topology is put again.
#[utoipa::path(put, path = "/functions/{module}", tag = "functions", params(Named),
    request_body(content = Wasm, content_type = "application/wasm"),
    responses(
        (status = CREATED, description = "A new module", body = ModuleInfo),
        (status = OK, description = "The module's newest version", body = ModuleInfo)))]
async fn put_module(
    State(api): State<Api>,
    Path(Named { module }): Path<Named>,
    Wasm(code): Wasm,
) -> Result<(StatusCode, Json<ModuleInfo>)> {
    let (info, created) = api.node.put_module(&module, code[..].into()).await?;
    Ok((if created { StatusCode::CREATED } else { StatusCode::OK }, Json(info)))
}

/// Delete a function module
///
/// While topologies call it, the answer is 409 and names them.
#[utoipa::path(delete, path = "/functions/{module}", tag = "functions", params(Named),
    responses((status = NO_CONTENT, description = "It is deleted")))]
async fn delete_module(State(api): State<Api>, Path(Named { module }): Path<Named>) -> Result<StatusCode> {
    api.node.delete_module(&module).await?;
    Ok(StatusCode::NO_CONTENT)
}
