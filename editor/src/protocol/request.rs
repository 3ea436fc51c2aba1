use std::collections::BTreeMap;

use millrace_engine::files::InputLine;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

/// The body of every editor route. Each route reads the members that it needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = EditorRequest)]
#[serde(default)]
pub struct Request {
    /// The topology so far, however unfinished.
    #[schema(value_type = Option<HashMap<String, serde_json::Value>>)]
    pub topology: Json,
    /// The id of the node that is being edited.
    pub node: Option<String>,
    /// The path from that node to an expression, such as `predicate`, `branches/0/predicate` or `fields/total/of`.
    pub field: Option<String>,
    /// The cursor; the end of the expression if left out.
    pub offset: Option<usize>,
    /// Text in place of that field's. Without `node`, an expression by itself, which sees `key` and `value` below.
    pub expression: Option<String>,
    #[schema(value_type = Option<serde_json::Value>)]
    pub key: Json,
    #[schema(value_type = Option<serde_json::Value>)]
    pub value: Json,
    /// Records to use in place of the topics' own.
    pub samples: Option<Samples>,
    /// For a node's id, an example of what it gives. It is used only where nothing better is known.
    pub hints: BTreeMap<String, Hint>,
    /// 0 takes the newest records of each topic; each higher number draws others.
    pub resample: u32,
    /// The ids of the nodes whose records a preview lists; all if left out.
    pub only: Option<Vec<String>>,
    /// The format to propose a schema in: `avro`, `protobuf` or `jsonSchema`. It is for keys if `field` is `keyFormat`.
    pub format: Option<String>,
    /// More samples, as read from a file.
    #[serde(skip)]
    pub lines: Vec<InputLine>,
    /// It stands for an expression by itself, so its topic is no real one.
    #[serde(skip)]
    pub is_standalone: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = EditorSamples)]
#[serde(untagged, expecting = "`samples` must be a list of {topic, key, value} or lists of them by source id")]
pub enum Samples {
    /// As in a case file, in order.
    List(Vec<Sample>),
    /// By the id of a source, or by topic.
    BySource(BTreeMap<String, Vec<Sample>>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = EditorSample)]
#[serde(default)]
pub struct Sample {
    /// A topic, or the id of a source. It may be left out where there is only one source.
    pub topic: Option<String>,
    #[schema(value_type = Option<serde_json::Value>)]
    pub key: Json,
    #[schema(value_type = Option<serde_json::Value>)]
    pub value: Json,
    /// In place of `value`: the value as it lies in the topic, such as JSON text or a line of a log.
    pub text: Option<String>,
    /// Epoch milliseconds or ISO-8601 text; the previous sample's if left out.
    #[schema(value_type = Option<serde_json::Value>)]
    pub timestamp: Json,
    #[schema(value_type = Option<HashMap<String, Option<String>>>)]
    pub headers: Json,
    /// In place of a record: a duration by which the wall clock moves.
    #[schema(value_type = Option<serde_json::Value>)]
    pub wait: Json,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = EditorHint)]
#[serde(default, deny_unknown_fields)]
pub struct Hint {
    #[schema(value_type = Option<serde_json::Value>)]
    pub key: Json,
    #[schema(value_type = Option<serde_json::Value>)]
    pub value: Json,
}

/// A request that the editor cannot answer at all. Mistakes in the topology are diagnostics instead.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    BadRequest(String),
    #[error("a newer request took its place")]
    Cancelled,
}
