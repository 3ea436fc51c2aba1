//! Listing and creating Kafka topics.

use axum::{extract::State, http::StatusCode};
use millrace_topology::limits::MAX_PARTITIONS;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Api,
    error::{ApiError, Result},
    extract::{Json, Path},
};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(list_topics, create_topic))
        .routes(routes!(get_topic))
        .routes(routes!(list_subjects))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct OfTopic {
    /// The topic's name.
    pub topic: String,
}

#[derive(Serialize, ToSchema)]
struct TopicSummary {
    name: String,
    partitions: u32,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewTopic {
    name: String,
    /// 1 by default.
    #[schema(minimum = 1, maximum = 10_000)]
    partitions: Option<u32>,
    /// Keep only the last record of each key, as for a table.
    #[serde(default)]
    compacted: bool,
}

#[derive(Serialize, ToSchema)]
struct TopicDetail {
    name: String,
    partitions: Vec<PartitionExtent>,
}

#[derive(Serialize, ToSchema)]
struct PartitionExtent {
    partition: u32,
    start: i64,
    /// The offset after the last committed record.
    end: i64,
}

/// List the topics, except the internal ones
#[utoipa::path(get, path = "/topics", tag = "topics",
    responses((status = OK, description = "The topics, by name", body = Vec<TopicSummary>)))]
async fn list_topics(State(api): State<Api>) -> Result<Json<Vec<TopicSummary>>> {
    let browser = api.browser.clone();
    let topics = api.blocking(move || browser.topics()).await??;
    Ok(Json(topics.into_iter().map(|(name, partitions)| TopicSummary { name, partitions }).collect()))
}

/// Create a topic, with the broker's defaults
#[utoipa::path(post, path = "/topics", tag = "topics", request_body = NewTopic,
    responses((status = CREATED, description = "Created", body = TopicSummary)))]
async fn create_topic(State(api): State<Api>, Json(new): Json<NewTopic>) -> Result<(StatusCode, Json<TopicSummary>)> {
    let partitions = new.partitions.unwrap_or(1);
    if !(1..=MAX_PARTITIONS).contains(&partitions.into()) {
        return Err(ApiError::bad_request(format!("`partitions` is from 1 to {MAX_PARTITIONS}")));
    }
    let (browser, name) = (api.browser.clone(), new.name.clone());
    api.blocking(move || browser.create(&name, partitions, new.compacted)).await??;
    Ok((StatusCode::CREATED, Json(TopicSummary { name: new.name, partitions })))
}

/// A topic's partitions and their offsets
#[utoipa::path(get, path = "/topics/{topic}", tag = "topics", params(OfTopic),
    responses((status = OK, description = "The topic", body = TopicDetail)))]
async fn get_topic(State(api): State<Api>, Path(OfTopic { topic }): Path<OfTopic>) -> Result<Json<TopicDetail>> {
    let (browser, name) = (api.browser.clone(), topic.clone());
    let extents = api.blocking(move || browser.extents(&topic, None)).await??;
    let partitions = extents.iter().map(|it| PartitionExtent { partition: it.partition, start: it.start, end: it.end });
    Ok(Json(TopicDetail { name, partitions: partitions.collect() }))
}

/// List the Schema Registry's subjects
#[utoipa::path(get, path = "/subjects", tag = "topics",
    responses((status = OK, description = "The names; none without a registry", body = Vec<String>)))]
async fn list_subjects(State(api): State<Api>) -> Result<Json<Vec<String>>> {
    let codecs = api.node.codecs().clone();
    Ok(Json(api.blocking(move || codecs.subjects()).await??))
}
