//! The editor's routes as messages on one WebSocket.

use axum::{
    extract::{
        WebSocketUpgrade,
        ws::{Message, WebSocket, rejection::WebSocketUpgradeRejection},
    },
    response::Response,
};
use futures::{
    FutureExt, StreamExt,
    future::{AbortHandle, abortable},
    stream::FuturesUnordered,
};
use millrace_editor::Request;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::{Method, answer};
use crate::{
    Api,
    error::{ApiError, Result},
    guard::ForCaller,
    limits::{MAX_BODY_BYTES, MAX_JOBS_ADMITTED},
};

#[derive(Deserialize)]
struct Call {
    method: Method,
    params: Request,
}

#[derive(Serialize)]
struct Reply {
    id: Value,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Result(Box<RawValue>),
    Error(ApiError),
    Cancelled(bool),
}

/// A request takes the place of an older one with the same method, node and field.
type Subject = (Method, Option<String>, Option<String>);

/// The other editor routes over a WebSocket
///
/// Send `{"id", "method", "params"}`, where `method` is the last part of a route and `params` its body. The answer is
/// `{"id", "result"}`, `{"id", "error"}`, or `{"id", "cancelled": true}` if a newer request with the same method, node
/// and field came first.
#[utoipa::path(get, path = "/editor/ws", tag = "editor", responses((status = SWITCHING_PROTOCOLS, description = "A WebSocket")))]
pub async fn open_editor_socket(
    ForCaller(api): ForCaller,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response> {
    let upgrade = upgrade.map_err(|why| ApiError::bad_request(format!("open this route as a WebSocket: {why}")))?;
    Ok(upgrade.max_message_size(MAX_BODY_BYTES).on_upgrade(|socket| serve(api, socket)))
}

async fn serve(api: Api, mut socket: WebSocket) {
    let mut under_way = FuturesUnordered::new();
    let mut latest = std::collections::HashMap::<Subject, AbortHandle>::new();
    loop {
        let reply = tokio::select! {
            Some(reply) = under_way.next() => reply,
            message = socket.recv(), if under_way.len() < MAX_JOBS_ADMITTED => match message {
                Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => match read(&message.into_data()) {
                    (id, Ok(Call { method, params })) => {
                        let subject = (method, params.node.clone(), params.field.clone());
                        let (work, handle) = abortable(answer(api.clone(), method, params));
                        latest.insert(subject, handle).inspect(AbortHandle::abort);
                        under_way.push(work.map(|ended| Reply { id, outcome: outcome(ended.ok()) }));
                        continue;
                    }
                    (id, Err(error)) => Reply { id, outcome: Outcome::Error(error) },
                },
                Some(Ok(_)) => continue,
                Some(Err(_)) | None => return,
            },
        };
        if under_way.is_empty() {
            latest.clear();
        }
        let text = serde_json::to_string(&reply).expect("a reply has only text keys");
        if socket.send(text.into()).await.is_err() {
            return;
        }
    }
}

fn outcome(ended: Option<Result<Box<RawValue>>>) -> Outcome {
    ended.map_or(Outcome::Cancelled(true), |answer| answer.map_or_else(Outcome::Error, Outcome::Result))
}

/// The message's id is kept even if the rest is wrong, so that its sender learns which one was refused.
fn read(bytes: &[u8]) -> (Value, Result<Call>) {
    let refuse = |error| ApiError::bad_request(format!(r#"a message must be {{"id", "method", "params"}}: {error}"#));
    match serde_json::from_slice::<Value>(bytes) {
        Ok(message) => (message["id"].clone(), serde_json::from_value(message).map_err(refuse)),
        Err(error) => (Value::Null, Err(refuse(error))),
    }
}
