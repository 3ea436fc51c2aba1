//! The one place where failures become HTTP answers.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use millrace_codec::CodecError;
use millrace_topology::Diagnostic;
use millrace_worker::browse;
use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

/// The body of every answer that is not a success, as in Kafka Connect.
#[derive(Debug, Serialize, ToSchema)]
pub struct ApiError {
    /// The HTTP status.
    error_code: u16,
    /// What went wrong and what to do about it.
    message: String,
    /// For an invalid topology, every problem in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    diagnostics: Option<Vec<Diagnostic>>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { error_code: status.as_u16(), message: message.into(), diagnostics: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// Says which part of the request is meant.
    pub fn within(self, part: &str) -> Self {
        Self { message: format!("{part}: {}", self.message), ..self }
    }

    pub fn invalid(diagnostics: Vec<Diagnostic>) -> Self {
        let mut errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let message = match (errors.next(), errors.count()) {
            (None, _) => "the topology is not valid".to_owned(),
            (Some(only), 0) => format!("the topology is not valid: {only}"),
            (Some(first), more) => format!("the topology is not valid: {first} (and {more} more in `diagnostics`)"),
        };
        Self { diagnostics: Some(diagnostics), ..Self::bad_request(message) }
    }
}

impl From<millrace_node::Error> for ApiError {
    fn from(error: millrace_node::Error) -> Self {
        use millrace_node::Error::*;
        match error {
            Invalid(diagnostics) => Self::invalid(diagnostics),
            BadRequest(message) => Self::bad_request(message),
            NotFound(message) => Self::new(StatusCode::NOT_FOUND, message),
            Conflict(message) => Self::new(StatusCode::CONFLICT, message),
            VersionMismatch(message) => Self::new(StatusCode::PRECONDITION_FAILED, message),
            Unavailable(message) => Self::new(StatusCode::SERVICE_UNAVAILABLE, message),
            Internal(message) => Self::new(StatusCode::INTERNAL_SERVER_ERROR, message),
        }
    }
}

impl From<browse::Error> for ApiError {
    fn from(error: browse::Error) -> Self {
        use browse::Error::*;
        let status = match error {
            NoSuchTopic(_) => StatusCode::NOT_FOUND,
            TopicExists(_) => StatusCode::CONFLICT,
            Internal(_) => StatusCode::FORBIDDEN,
            Rejected(_) => StatusCode::BAD_REQUEST,
            Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.error_code).expect("made from a status");
        let mut response = (status, Json(self)).into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

impl From<tokio::task::JoinError> for ApiError {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the request met a fault in Millrace; the node's log has more")
    }
}

impl From<CodecError> for ApiError {
    fn from(error: CodecError) -> Self {
        let is_outage = matches!(error, CodecError::Outage(_));
        Self::new(if is_outage { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST }, error.to_string())
    }
}
