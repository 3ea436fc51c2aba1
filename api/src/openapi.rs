use std::sync::LazyLock;

use axum::{http::header, response::IntoResponse};
use utoipa::{
    OpenApi,
    openapi::{
        Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{Api, error::ApiError};

#[derive(OpenApi)]
#[openapi(
    info(title = "Millrace", description = "Run stream topologies on Kafka, exactly once. Any node answers any request."),
    components(schemas(ApiError)),
    security((), ("token" = []))
)]
struct Frame;

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(get_openapi))
}

/// The OpenAPI document, as JSON text.
pub fn openapi() -> &'static str {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| {
        let mut document = Frame::openapi().merge_from(crate::routes().into_openapi());
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document.components.get_or_insert_default().add_security_scheme("token", bearer);
        let failure = ResponseBuilder::new()
            .description("A refusal or a failure; 429 and 503 are worth trying again")
            .content("application/json", Content::new(Some(Ref::from_schema_name("ApiError"))))
            .build();
        for path in document.paths.paths.values_mut() {
            let operations = [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete];
            for operation in operations.into_iter().flatten() {
                operation.responses.responses.insert("default".into(), failure.clone().into());
            }
        }
        document.to_pretty_json().expect("the document has only text keys")
    });
    &DOCUMENT
}

/// This document
#[utoipa::path(get, path = "/openapi.json", tag = "node", responses((status = OK, description = "OpenAPI 3.1", body = Object)))]
async fn get_openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], openapi())
}
