use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// An error with the registry's own code, whose first three digits are the HTTP status.
pub(crate) struct Error {
    code: u32,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(code: u32, message: impl Into<String>) -> Error {
        Error { code, message: message.into() }
    }

    pub(crate) fn no_subject(subject: &str) -> Error {
        Error::new(40401, format!("Subject '{subject}' not found."))
    }

    pub(crate) fn no_schema() -> Error {
        Error::new(40403, "Schema not found")
    }

    pub(crate) fn invalid_schema(cause: impl Into<String>) -> Error {
        Error::new(42201, cause)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = if self.code > 999 { self.code / 100 } else { self.code };
        let status = StatusCode::from_u16(status as u16).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, Json(json!({ "error_code": self.code, "message": self.message }))).into_response()
    }
}
