//! Reading and writing a topic's records.

mod reading;

use std::collections::BTreeMap;

use axum::extract::State;
use millrace_codec::{Codecs, Encoded, Encoder, Format, Side, plain};
use millrace_worker::browse::{self, Cursor};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

pub use self::reading::{Reading, TopicRecord};
use crate::{
    Api,
    error::{ApiError, Result},
    extract::{Json, Path, Query},
    limits::{MAX_PAGE_ITEMS, page_size},
    topics::OfTopic,
};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new().routes(routes!(read_records, write_records))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Selection {
    /// 100 by default.
    #[param(minimum = 1, maximum = 10_000)]
    limit: Option<usize>,
    partition: Option<u32>,
    /// `start`, an earlier page's `next`, or `PARTITION:OFFSET` pairs with commas: read on from there, oldest first.
    after: Option<String>,
    /// A format's name, or its object as JSON. By default it is guessed for each record.
    key_format: Option<String>,
    value_format: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct RecordPage {
    items: Vec<TopicRecord>,
    /// As `after`, gives the records that follow.
    next: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewRecords {
    #[schema(max_items = 10_000)]
    records: Vec<NewRecord>,
    /// As on a sink. By default a key is written as text if it is a string, and as JSON otherwise.
    key_format: Option<Value>,
    /// `json` by default.
    value_format: Option<Value>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRecord {
    #[schema(value_type = Option<Value>)]
    key: Option<Box<RawValue>>,
    /// Null for a tombstone.
    #[schema(value_type = Value)]
    value: Box<RawValue>,
    /// Epoch milliseconds; now by default.
    #[schema(minimum = 1)]
    timestamp: Option<i64>,
    headers: Option<BTreeMap<String, Option<String>>>,
    /// By default, where Java's producer would put the key.
    partition: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Written {
    /// In the order of the request.
    offsets: Vec<RecordPlace>,
}

#[derive(Serialize, ToSchema)]
struct RecordPlace {
    partition: u32,
    offset: i64,
}

/// A topic's committed records
///
/// The newest first, or with `after` the oldest first. A page of large records may hold fewer than `limit`.
#[utoipa::path(get, path = "/topics/{topic}/records", tag = "topics", params(OfTopic, Selection),
    responses((status = OK, description = "A page", body = RecordPage)))]
async fn read_records(
    State(api): State<Api>,
    Path(OfTopic { topic }): Path<OfTopic>,
    Query(selection): Query<Selection>,
) -> Result<Json<RecordPage>> {
    let Selection { limit, partition, after, key_format, value_format } = selection;
    let (limit, after) = (page_size(limit)?, after.as_deref().map(parse_cursor).transpose()?);
    let in_query = |text: String| serde_json::from_str(&text).unwrap_or(Value::String(text));
    let (browser, codecs) = (api.browser.clone(), api.node.codecs().clone());
    let key_format = format("keyFormat", key_format.map(in_query), &codecs)?;
    let value_format = format("valueFormat", value_format.map(in_query), &codecs)?;
    let read = move || {
        let page = browser.page(&topic, partition, after.as_ref(), limit)?;
        let mut reading = Reading::new(&topic, key_format, value_format, &codecs);
        Ok(Json(RecordPage {
            items: page.records.iter().map(|record| reading.show(record)).collect(),
            next: show_cursor(&page.next),
        }))
    };
    api.blocking(read).await?
}

/// Write records to a topic
///
/// None is written unless all can be encoded.
#[utoipa::path(post, path = "/topics/{topic}/records", tag = "topics", params(OfTopic), request_body = NewRecords,
    responses((status = OK, description = "Written", body = Written)))]
async fn write_records(
    State(api): State<Api>,
    Path(OfTopic { topic }): Path<OfTopic>,
    Json(new): Json<NewRecords>,
) -> Result<Json<Written>> {
    if new.records.len() > MAX_PAGE_ITEMS {
        return Err(ApiError::bad_request(format!(
            "a request may hold at most {MAX_PAGE_ITEMS} records; send several"
        )));
    }
    let (browser, codecs) = (api.browser.clone(), api.node.codecs().clone());
    let key_format = format("keyFormat", new.key_format, &codecs)?;
    let value_format = format("valueFormat", new.value_format, &codecs)?.unwrap_or(Format::JSON);
    let write = move || {
        // Encoding may register a schema, which a topic that is missing or internal must not get.
        browser.extents(&topic, Some(0))?;
        let mut keys = Writing::new(key_format, &topic, Side::Key, &codecs);
        let mut values = Writing::new(Some(value_format), &topic, Side::Value, &codecs);
        let encode = |(index, record): (usize, NewRecord)| {
            encode(record, &mut keys, &mut values).map_err(|error| error.within(&format!("records[{index}]")))
        };
        let records = new.records.into_iter().enumerate().map(encode).collect::<Result<Vec<_>>>()?;
        let places = browser.produce(&topic, &records)?.into_iter();
        Ok(Json(Written { offsets: places.map(|(partition, offset)| RecordPlace { partition, offset }).collect() }))
    };
    api.blocking(write).await?
}

pub fn show_cursor(cursor: &Cursor) -> String {
    let pairs: Vec<_> = cursor.iter().map(|(partition, offset)| format!("{partition}:{offset}")).collect();
    if pairs.is_empty() { "start".to_owned() } else { pairs.join(",") }
}

pub fn parse_cursor(text: &str) -> Result<Cursor> {
    let pair = |pair: &str| {
        let (partition, offset) = pair.split_once(':')?;
        Some((partition.parse().ok()?, offset.parse().ok()?))
    };
    let cursor = if text == "start" { Some(Cursor::new()) } else { text.split(',').map(pair).collect() };
    cursor.ok_or_else(|| ApiError::bad_request("`after` is `start`, or a page's `next`, such as 0:120,1:98"))
}

fn format(field: &str, given: Option<Value>, codecs: &Codecs) -> Result<Option<Format>> {
    let refuse = |reason: &str| ApiError::bad_request(format!("{field}: {reason}"));
    match given.as_ref().map(Format::parse).transpose() {
        Ok(Some(format)) if format.needs_registry() && !codecs.has_registry() => {
            Err(refuse("this format needs a Schema Registry; start the node with --schema-registry"))
        }
        Ok(format) => Ok(format),
        Err(problems) => Err(refuse(&problems.iter().map(|it| it.message.as_str()).collect::<Vec<_>>().join("; "))),
    }
}

fn encode(record: NewRecord, keys: &mut Writing, values: &mut Writing) -> Result<browse::NewRecord> {
    // librdkafka takes 0 to mean now.
    if record.timestamp.is_some_and(|timestamp| timestamp < 1) {
        return Err(ApiError::bad_request("a timestamp is epoch milliseconds, from 1"));
    }
    let mut headers =
        Vec::from_iter(record.headers.into_iter().flatten().map(|(name, text)| (name, text.map(String::into_bytes))));
    let key = keys
        .write(record.key.as_deref().unwrap_or(RawValue::NULL), &mut headers)
        .map_err(|error| error.within("key"))?;
    let value = values.write(&record.value, &mut headers).map_err(|error| error.within("value"))?;
    Ok(browse::NewRecord { partition: record.partition, timestamp: record.timestamp, key, value, headers })
}

/// Turns the plain JSON of keys, or of values, into bytes.
enum Writing {
    Plain(Format),
    Encoder(Box<Encoder>, Side),
}

impl Writing {
    fn new(format: Option<Format>, topic: &str, side: Side, codecs: &Codecs) -> Self {
        match format {
            None => Self::Encoder(Box::new(Encoder::default_key()), side),
            Some(format) if format.needs_registry() => {
                Self::Encoder(Box::new(Encoder::new(&format, topic, side, codecs)), side)
            }
            Some(format) => Self::Plain(format),
        }
    }

    fn write(&mut self, json: &RawValue, headers: &mut Vec<(String, Option<Vec<u8>>)>) -> Result<Option<Vec<u8>>> {
        let value = millrace_expr::json::parse(json.get().as_bytes())
            .map_err(|error| ApiError::bad_request(error.to_string()))?;
        match self {
            Self::Plain(format) => Ok(plain::to_bytes(format, &value)?),
            Self::Encoder(encoder, side) => {
                let mut bytes = Vec::new();
                if matches!(encoder.encode(&value, &mut bytes)?, Encoded::Null) {
                    return Ok(None);
                }
                headers.extend(
                    encoder.schema_id_header().map(|id| (side.schema_id_header().to_owned(), Some(id.to_vec()))),
                );
                Ok(Some(bytes))
            }
        }
    }
}
