//! Queries of a topology's committed state.

use axum::extract::State;
use millrace_node::{Answer, StoreInfo};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Api,
    error::Result,
    extract::{Json, Path, Query},
    limits::page_size,
    topologies::Named,
};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(list_stores)).routes(routes!(scan_store)).routes(routes!(get_store_key))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Selection {
    /// One key, for those that a path cannot hold, such as `..` and the empty one.
    key: Option<String>,
    /// The least key, as text or JSON.
    from: Option<String>,
    /// The greatest key.
    to: Option<String>,
    /// Only string keys that begin so.
    prefix: Option<String>,
    /// Only windows, sessions or versions from this epoch millisecond.
    time_from: Option<i64>,
    time_to: Option<i64>,
    /// In a versioned table, the rows as they were at this epoch millisecond.
    as_of: Option<i64>,
    /// 100 by default.
    #[param(minimum = 1, maximum = 10_000)]
    limit: Option<usize>,
    /// An earlier page's `next`.
    after: Option<String>,
    /// Let a standby answer.
    stale: Option<bool>,
}

/// These describe the engine's answers, which hold their JSON as text and are passed on as they are.
#[expect(dead_code)]
mod shapes {
    use serde::Serialize;
    use serde_json::Value;
    use utoipa::ToSchema;

    #[derive(Serialize, ToSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct StoreItem {
        /// For a window or a session, `{"key", "window": {"start", "end"}}`.
        key: Value,
        value: Value,
        timestamp: i64,
        /// When the next version of a row took over.
        valid_to: Option<i64>,
    }

    #[derive(Serialize, ToSchema)]
    pub struct StorePage {
        items: Vec<StoreItem>,
        /// As `after`, gives the next page; null on the last.
        next: Option<String>,
    }

    /// An item, where one key was asked for and a key has one value; otherwise a page.
    #[derive(Serialize, ToSchema)]
    #[serde(untagged)]
    pub enum StoreAnswer {
        Page(StorePage),
        Item(StoreItem),
    }
}

async fn ask(api: &Api, name: &str, store: &str, selection: Selection) -> Result<Json<Answer>> {
    let Selection { key, from, to, prefix, time_from, time_to, as_of, limit, after, stale } = selection;
    let limit = Some(page_size(limit)?);
    let query = millrace_node::Query { key, from, to, prefix, time_from, time_to, as_of, limit, after };
    Ok(Json(api.node.query(name, store, query, stale.unwrap_or(false)).await?))
}

/// List a topology's stores
#[utoipa::path(get, path = "/topologies/{name}/stores", tag = "stores", params(Named),
    responses((status = OK, description = "The stores", body = Vec<StoreInfo>)))]
async fn list_stores(State(api): State<Api>, Path(Named { name }): Path<Named>) -> Result<Json<Vec<StoreInfo>>> {
    Ok(Json(api.node.stores(&name).await?))
}

/// Scan a store in key order
///
/// A store that is moving or restoring answers 503.
#[utoipa::path(get, path = "/topologies/{name}/stores/{node}", tag = "stores",
    params(Named, ("node" = String, Path, description = "The store's name"), Selection),
    responses((status = OK, description = "A page; with `key`, as for that key's own route", body = shapes::StoreAnswer)))]
async fn scan_store(
    State(api): State<Api>,
    Path((name, store)): Path<(String, String)>,
    Query(selection): Query<Selection>,
) -> Result<Json<Answer>> {
    ask(&api, &name, &store, selection).await
}

/// Look a key up
///
/// 404 means that the store has no such key; a store that is moving or restoring answers 503.
#[utoipa::path(get, path = "/topologies/{name}/stores/{node}/{key}", tag = "stores",
    params(Named, ("node" = String, Path, description = "The store's name"),
        ("key" = String, Path, description = "The key, as text or JSON"), Selection),
    responses((status = OK, description = "The row, or a page of the key's windows, sessions or versions", body = shapes::StoreAnswer)))]
async fn get_store_key(
    State(api): State<Api>,
    Path((name, store, key)): Path<(String, String, String)>,
    Query(selection): Query<Selection>,
) -> Result<Json<Answer>> {
    ask(&api, &name, &store, Selection { key: Some(key), ..selection }).await
}
