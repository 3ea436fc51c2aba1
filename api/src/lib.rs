//! The REST API. A handler parses, calls the node and converts; it knows nothing of how the work is done.

mod cluster;
mod console;
mod dead_letters;
mod editor;
mod error;
mod extract;
mod functions;
mod guard;
mod lifecycle;
mod limits;
mod metrics;
mod openapi;
mod records;
mod server;
mod stores;
mod topics;
mod topologies;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{Method, StatusCode, Uri},
    middleware,
};
use millrace_config::Settings;
use millrace_editor::Editor;
use millrace_node::Node;
use millrace_worker::browse::Browser;
use tokio::sync::Semaphore;
use utoipa_axum::router::OpenApiRouter;

use crate::{
    error::{ApiError, Result},
    guard::Guard,
    limits::{MAX_JOBS_ADMITTED, MAX_JOBS_RUNNING},
};
pub use crate::{
    limits::MAX_BODY_BYTES,
    openapi::openapi,
    server::{Server, ServerError},
};

/// What every handler can reach.
#[derive(Clone)]
struct Api {
    node: Node,
    /// This node's `worker_id`.
    address: Arc<str>,
    browser: Browser,
    editor: Arc<Editor>,
    /// The secrets that the editor is to replace with a stand-in.
    withheld_secrets: Arc<[String]>,
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

impl Api {
    /// Waits for a place among the slow work, which is held until the answer is dropped.
    async fn turn(&self) -> Result<impl Send + 'static + use<>> {
        let admitted = self.admitted.clone().try_acquire_owned().map_err(|_| {
            let message =
                format!("{MAX_JOBS_ADMITTED} editor, plan and topic requests are under way; try again shortly");
            ApiError::new(StatusCode::TOO_MANY_REQUESTS, message)
        })?;
        Ok((admitted, self.running.clone().acquire_owned().await))
    }

    /// Runs slow work off the threads that serve HTTP and Raft. A job counts until it ends, even if its caller left.
    async fn blocking<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let turn = self.turn().await?;
        let counted = move || {
            let _turn = turn;
            job()
        };
        Ok(tokio::task::spawn_blocking(counted).await?)
    }
}

/// Every documented route.
fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .merge(cluster::routes())
        .merge(openapi::routes())
        .merge(metrics::routes())
        .merge(topologies::routes())
        .merge(lifecycle::routes())
        .merge(dead_letters::routes())
        .merge(functions::routes())
        .merge(stores::routes())
        .merge(topics::routes())
        .merge(records::routes())
        .merge(editor::routes())
}

fn router(node: Node, settings: &Settings) -> Router {
    let peers = node.peer_router();
    let browser = Browser::new(node.kafka().clone());
    let api = Api {
        editor: editor::of(&node, &browser),
        browser,
        node,
        address: settings.advertised().into(),
        withheld_secrets: settings.secrets.keys().cloned().collect(),
        admitted: Arc::new(Semaphore::new(MAX_JOBS_ADMITTED)),
        running: Arc::new(Semaphore::new(MAX_JOBS_RUNNING)),
    };
    Router::from(routes())
        .with_state(api)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .merge(peers)
        .merge(console::router())
        .fallback(no_such_route)
        .method_not_allowed_fallback(no_such_method)
        .layer(middleware::from_fn_with_state(Arc::new(Guard::new(settings)), guard::check))
}

async fn no_such_route(uri: Uri) -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, format!("there is no route {}; /openapi.json lists them", uri.path()))
}

async fn no_such_method(method: Method, uri: Uri) -> ApiError {
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, format!("{} does not take {method}; see `Allow`", uri.path()))
}
