//! The editor's routes. Each answers 200 for any topology, however unfinished.

mod socket;

use std::sync::{Arc, LazyLock};

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use millrace_editor::{
    Cancel, Completions, Editor, Hover, Preview, ProposedSchema, Refusal, Request, Session, Tokens, TopicReader,
    TopicRecord, Validation,
};
use millrace_engine::{Headers, Message};
use millrace_node::Node;
use millrace_worker::browse::Browser;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Api,
    error::{ApiError, Result},
    extract::Json,
    guard::ForCaller,
};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(validate))
        .routes(routes!(preview))
        .routes(routes!(complete))
        .routes(routes!(tokens))
        .routes(routes!(hover))
        .routes(routes!(propose_schema))
        .routes(routes!(socket::open_editor_socket))
        .routes(routes!(get_topology_schema))
}

pub fn of(node: &Node, browser: &Browser) -> Arc<Editor> {
    Arc::new(Editor::new(node.codecs().clone(), Some(Arc::new(Topics(browser.clone())))))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[schema(as = EditorMethod)]
#[serde(rename_all = "lowercase")]
enum Method {
    Validate,
    Preview,
    Complete,
    Tokens,
    Hover,
    Schema,
}

/// Every problem in a topology: errors that block a deployment, and warnings from samples
#[utoipa::path(post, path = "/editor/validate", tag = "editor", responses((status = OK, description = "The verdict", body = Validation)))]
async fn validate(ForCaller(api): ForCaller, Json(request): Json<Request>) -> Result<Response> {
    respond(api, Method::Validate, request).await
}

/// What each node makes of the samples, or the value of one expression
#[utoipa::path(post, path = "/editor/preview", tag = "editor", responses((status = OK, description = "The records", body = Preview)))]
async fn preview(ForCaller(api): ForCaller, Json(request): Json<Request>) -> Result<Response> {
    respond(api, Method::Preview, request).await
}

/// What may be written at the cursor
#[utoipa::path(post, path = "/editor/complete", tag = "editor", responses((status = OK, description = "The choices", body = Completions)))]
async fn complete(ForCaller(api): ForCaller, Json(request): Json<Request>) -> Result<Response> {
    respond(api, Method::Complete, request).await
}

/// An expression's tokens, for colouring
#[utoipa::path(post, path = "/editor/tokens", tag = "editor", responses((status = OK, description = "The tokens", body = Tokens)))]
async fn tokens(ForCaller(api): ForCaller, Json(request): Json<Request>) -> Result<Response> {
    respond(api, Method::Tokens, request).await
}

/// The type, documentation and sample value of the part under the cursor
#[utoipa::path(post, path = "/editor/hover", tag = "editor", responses((status = OK, description = "What is known", body = Hover)))]
async fn hover(ForCaller(api): ForCaller, Json(request): Json<Request>) -> Result<Response> {
    respond(api, Method::Hover, request).await
}

/// An Avro, Protobuf or JSON Schema for what a node gives
#[utoipa::path(post, path = "/editor/schema", tag = "editor", responses((status = OK, description = "The schema", body = ProposedSchema)))]
async fn propose_schema(ForCaller(api): ForCaller, Json(request): Json<Request>) -> Result<Response> {
    respond(api, Method::Schema, request).await
}

/// The JSON Schema of a topology
#[utoipa::path(get, path = "/schema/topology.json", tag = "editor", responses((status = OK, description = "JSON Schema 2020-12", body = Object)))]
async fn get_topology_schema() -> impl IntoResponse {
    static SCHEMA: LazyLock<String> = LazyLock::new(|| format!("{:#}", millrace_topology::json_schema()));
    ([(header::CONTENT_TYPE, "application/json")], SCHEMA.as_str())
}

/// Stops the work for a request once nobody waits for its answer.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

async fn respond(api: Api, method: Method, request: Request) -> Result<Response> {
    let text: Box<str> = answer(api, method, request).await?.into();
    Ok(([(header::CONTENT_TYPE, "application/json")], text.into_string()).into_response())
}

/// A preview is large, so it is written as JSON off the threads that serve HTTP.
async fn answer(api: Api, method: Method, request: Request) -> Result<Box<RawValue>> {
    let stand_ins = api.withheld_secrets.iter().map(|name| (name.clone(), b"a stand-in for readers".to_vec()));
    let functions = api.node.functions().with_secrets(stand_ins);
    let waiting = CancelOnDrop(Cancel::default());
    let (editor, functions, cancel) = (api.editor.clone(), functions, waiting.0.clone());
    let job = move || -> Result<_, Refusal> {
        let session = Session { editor: &editor, functions: &functions, cancel: &cancel };
        Ok(match method {
            Method::Validate => to_raw_value(&session.validate(&request)?),
            Method::Preview => to_raw_value(&session.preview(&request)?),
            Method::Complete => to_raw_value(&session.complete(&request)?),
            Method::Tokens => to_raw_value(&session.tokens(&request)?),
            Method::Schema => to_raw_value(&session.schema(&request)?),
            Method::Hover => to_raw_value(&session.hover(&request)?),
        })
    };
    let written = api.blocking(job).await?.map_err(|refusal| ApiError::bad_request(refusal.to_string()))?;
    written.map_err(|error| ApiError::bad_request(format!("a sample gives a value that JSON cannot hold: {error}")))
}

struct Topics(Browser);

impl TopicReader for Topics {
    fn names(&self) -> Result<Vec<String>, String> {
        Ok(self.0.topics().map_err(|error| error.to_string())?.into_keys().collect())
    }

    fn is_internal(&self, topic: &str) -> bool {
        self.0.is_internal(topic)
    }

    fn newest(&self, topic: &str, limit: usize) -> Result<Vec<TopicRecord>, String> {
        let page = self.0.newest(topic, None, limit).map_err(|error| error.to_string())?;
        let records = page.records.into_iter().map(|record| {
            let mut headers = Headers::default();
            record.headers.iter().for_each(|(name, value)| headers.push(name.as_bytes(), value.as_deref()));
            let message = Message { key: record.key, value: record.value, timestamp: record.timestamp, headers };
            TopicRecord { topic: topic.into(), partition: record.partition, offset: record.offset, message }
        });
        Ok(records.collect())
    }
}
