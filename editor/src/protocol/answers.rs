use std::collections::BTreeMap;

use millrace_expr::Value;
use millrace_topology::Diagnostic;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Validation {
    /// No diagnostic is an error.
    pub valid: bool,
    pub diagnostics: Vec<Diagnostic>,
    /// What could not be checked, and why: an unreachable broker, say.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// For a topology: `sources`, `nodes` and `diagnostics`. For an expression by itself: `value`, or `diagnostics`.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Preview {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sources: Option<BTreeMap<String, SourcePreview>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<BTreeMap<String, NodePreview>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnostics: Option<Vec<Diagnostic>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SourcePreview {
    pub origin: SampleOrigin,
    /// Where the samples come from, and why nothing better was to be had.
    pub description: String,
}

/// Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SampleOrigin {
    Typed,
    Topic,
    Schema,
    Primitive,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct NodePreview {
    /// How many records came in and went out, whether or not they are listed.
    pub counts: PreviewCounts,
    #[serde(rename = "in")]
    pub input: Vec<PreviewRecord>,
    pub out: Vec<PreviewRecord>,
    /// What is known of each input, in the order of `from`.
    pub takes: Vec<EdgeTypes>,
    /// What is known of its main output, or of its branches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gives: Option<EdgeTypes>,
    /// What a stateful node holds after each record: an accumulator, a row, or the state of a `process`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Vec<PreviewRecord>>,
    /// The windows of an aggregate, as the samples leave them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<Vec<PreviewWindow>>,
    /// How many records it dropped, by reason. Each such record of `in` says so too.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub dropped: BTreeMap<String, u64>,
    /// The records that it failed on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<PreviewFailure>,
    /// It gave more records than are shown.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct PreviewCounts {
    #[serde(rename = "in")]
    pub input: usize,
    pub out: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EdgeTypes {
    /// The output's name, as in `from`.
    pub from: String,
    /// `stream`, `table`, `global table`, `grouped stream` or `grouped table`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    pub key: KnownType,
    pub value: KnownType,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct KnownType {
    /// Such as `string` or `{item: string, quantity: integer}`.
    #[serde(rename = "type")]
    pub type_name: String,
    pub origin: KnowledgeOrigin,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct PreviewRecord {
    #[schema(value_type = serde_json::Value)]
    pub key: Value,
    #[schema(value_type = serde_json::Value)]
    pub value: Value,
    pub timestamp: i64,
    #[serde(skip_serializing_if = "Value::is_null")]
    #[schema(value_type = Option<HashMap<String, serde_json::Value>>)]
    pub headers: Value,
    /// The number of the sample that caused it, the same at every node.
    pub sample: usize,
    /// Where a sample drawn from a topic lies, on a source's records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i64>,
    /// The topic that a source read it from or that a sink writes it to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    /// On what a `debezium` source takes, the whole change event, which is the form that a sample has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub event: Option<Value>,
    /// Which input it came by, where a node has several: `left` or `right` of a join, or else its name in `from`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// The named output that it left by: a branch, or `late`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// On a record of `out` or `state`, the index in `in` of the record that led to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<usize>,
    /// On a join's result, and on a record that it failed on, the values that the joiner was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair: Option<PreviewPair>,
    /// On a record of `in`, why the node dropped it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<&'static str>,
    /// On a record of `in`, why the node failed on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Its sample went on to fail in the same task, which takes this back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undone: bool,
    /// No sample came this far, so this one was carried on to keep the shapes known.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub assumed: bool,
}

/// A side with no partner is null.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PreviewPair {
    #[schema(value_type = serde_json::Value)]
    pub left: Value,
    #[schema(value_type = serde_json::Value)]
    pub right: Value,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PreviewWindow {
    #[schema(value_type = serde_json::Value)]
    pub key: Value,
    pub start: i64,
    pub end: i64,
    #[schema(value_type = serde_json::Value)]
    pub value: Value,
    pub closed: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PreviewFailure {
    pub sample: usize,
    /// Names the record for a person: `partition 0, offset 30`.
    pub record: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub message: String,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Completions {
    /// Best first.
    pub items: Vec<CompletionItem>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompletionItem {
    pub label: String,
    /// Takes the place of `start..end`.
    pub insert_text: String,
    pub start: usize,
    pub end: usize,
    /// `field`, `method`, `function`, `variable`, `value` and so on.
    pub kind: String,
    /// The type of what it gives.
    #[serde(rename = "type")]
    pub type_name: String,
    pub origin: KnowledgeOrigin,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub documentation: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KnowledgeOrigin {
    /// From a schema, a format or a node's `output`.
    Declared,
    /// From upstream expressions or from samples.
    Inferred,
    Hint,
    /// Part of the language.
    Builtin,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Tokens {
    pub tokens: Vec<Token>,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ExpressionToken)]
pub struct Token {
    pub start: usize,
    pub end: usize,
    pub line: usize,
    pub column: usize,
    #[serde(rename = "type")]
    pub kind: String,
    pub modifiers: Vec<String>,
}

/// Empty if nothing is under the cursor.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Hover {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<usize>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<KnowledgeOrigin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub documentation: Option<String>,
    /// Its value in the latest sample that reached it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub value: Option<Value>,
    /// A few of its different values over all samples.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<serde_json::Value>)]
    pub values: Vec<Value>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ProposedSchema {
    /// The text for a sink format's `schema`.
    pub schema: String,
}
