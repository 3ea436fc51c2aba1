//! axum's extractors, with refusals in our error body.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use millrace_topology::{Diagnostic, Document, limits::MAX_DOCUMENT_BYTES};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    error::{ApiError, Result},
    limits::{BODY_TIMEOUT, MAX_BODY_BYTES},
};

/// A JSON body, whatever `Content-Type` says: `curl -d` calls everything a form.
pub struct Json<T>(pub T);

pub struct Path<T>(pub T);

pub struct Query<T>(pub T);

/// A topology as its author wrote it. `/schema/topology.json` describes it.
#[derive(Serialize, ToSchema)]
#[schema(value_type = HashMap<String, Value>)]
pub struct Definition(pub Value);

/// A WebAssembly module, whatever `Content-Type` says.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Wasm(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for Wasm {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        body(request, state).await.map(Self)
    }
}

async fn body<S: Send + Sync>(request: Request, state: &S) -> Result<Bytes> {
    let read = tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, state)).await.map_err(|_| {
        let message = format!("a request's body must arrive within {} s", BODY_TIMEOUT.as_secs());
        ApiError::new(StatusCode::REQUEST_TIMEOUT, message)
    })?;
    read.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            ApiError::new(status, format!("a request's body may be at most {} MiB", MAX_BODY_BYTES >> 20))
        }
        status => ApiError::new(status, rejection.body_text()),
    })
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let bytes = body(request, state).await?;
        match axum::Json::from_bytes(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)) {
            Ok(axum::Json(value)) => Ok(Self(value)),
            Err(rejection) => Err(ApiError::bad_request(rejection.body_text())),
        }
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<S: Send + Sync> FromRequest<S> for Definition {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let media_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let is_yaml = media_type.is_some_and(|media_type| media_type.contains("yaml"));
        let bytes = body(request, state).await?;
        if bytes.len() > MAX_DOCUMENT_BYTES {
            let message = format!("a topology may be at most {} MiB", MAX_DOCUMENT_BYTES >> 20);
            return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        let name = if is_yaml { "body.yaml" } else { "body.json" };
        match tokio::task::spawn_blocking(move || Document::parse(name, &bytes)).await? {
            Ok(document) => Ok(Self(document.json)),
            Err(error) => Err(ApiError::invalid(vec![Diagnostic::error("syntax", "", error.to_string())])),
        }
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(axum::extract::Path(value)) => Ok(Self(value)),
            Err(rejection) => Err(ApiError::new(rejection.status(), rejection.body_text())),
        }
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(axum::extract::Query(value)) => Ok(Self(value)),
            Err(rejection) => Err(ApiError::bad_request(rejection.body_text())),
        }
    }
}
