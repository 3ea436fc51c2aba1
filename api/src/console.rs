//! The web console: the files that `npm run build` leaves in `console/dist`.
//!
//! A release build embeds them; a debug build reads them from there at each request.

use axum::{
    Router,
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use rust_embed::Embed;

/// Nothing is loaded from elsewhere, and no script runs but ours. Monaco and the canvas set styles inline.
const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const NOT_BUILT: &str = "This binary was built without its console. The REST API works as usual.\n\n\
                         To include it, run `make build` in the repository, or run `npm ci && npm run build` \
                         in console/ and then build Millrace again.\n";
/// The names in this folder hold a hash of the content.
const HASHED: &str = "assets/";

#[derive(Embed)]
#[folder = "../console/dist"]
#[allow_missing = true]
struct Files;

pub fn router() -> Router {
    Router::new()
        .route("/console", get(Redirect::permanent("/console/")))
        .route("/console/", get(serve))
        .route("/console/{*path}", get(serve))
}

async fn serve(uri: Uri) -> Response {
    let path = uri.path().trim_start_matches("/console/");
    let is_hashed = path.starts_with(HASHED);
    // Any other path is one of the console's own pages.
    let Some(file) = Files::get(path).or_else(|| Files::get("index.html").filter(|_| !is_hashed)) else {
        let message = if is_hashed { "The console has no such file; reload the page.\n" } else { NOT_BUILT };
        return (StatusCode::NOT_FOUND, message).into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::CACHE_CONTROL, if is_hashed { "public, max-age=31536000, immutable" } else { "no-cache" }),
        (header::CONTENT_SECURITY_POLICY, POLICY),
    ];
    (headers, file.data).into_response()
}
