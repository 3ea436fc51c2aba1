//! The public name-or-object form of a format, and its checks.

use std::borrow::Cow;
use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value as Json, json};

use crate::Primitive;

mod parse;
mod schema;

pub use parse::FormatProblem;

/// Every format's name, with the line that the editor and the published schema show for it.
pub const FORMATS: [(&str, &str); 17] = [
    ("json", "JSON text"),
    ("string", "UTF-8 text"),
    ("bytes", "Bytes, as they are"),
    ("short", "A 16-bit big-endian integer"),
    ("int", "A 32-bit big-endian integer"),
    ("long", "A 64-bit big-endian integer"),
    ("float", "A 32-bit big-endian floating-point number"),
    ("double", "A 64-bit big-endian floating-point number"),
    ("boolean", "One byte, 0 or 1"),
    ("uuid", "A UUID as its 36-character text"),
    ("void", "Always null"),
    ("connectJson", "JSON in Kafka Connect's schema-and-payload wrapper"),
    ("avro", "Avro, through a Schema Registry"),
    ("protobuf", "Protobuf, through a Schema Registry"),
    ("jsonSchema", "JSON with a JSON Schema, through a Schema Registry"),
    ("windowed", "A windowed key of Kafka Streams"),
    ("debezium", "Debezium change events, read as rows"),
];

/// How a key or a value is laid out in a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    Primitive(Primitive),
    /// Only `subject` and `version` apply, and they only inform the editor.
    Json(Option<Box<SchemaOptions>>),
    /// With the text of the Connect schema that a sink writes, if one is given.
    ConnectJson(Option<String>),
    Registry(SchemaType, Box<SchemaOptions>),
    Windowed(Box<WindowedOptions>),
    Debezium(Box<Format>),
}

/// A schema language of the Schema Registry, by the name that its API uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum SchemaType {
    #[default]
    Avro,
    Protobuf,
    Json,
}

/// Which schema a sink writes with, and which one the editor assumes for a source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SchemaOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// `None` is the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// The text of a schema given inline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
    /// The Protobuf message or Avro record to write, which also names the subject under a record strategy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub subject_strategy: SubjectStrategy,
    #[serde(skip_serializing_if = "is_default")]
    pub schema_id: SchemaIdPlace,
    /// See [`Format::read_from`].
    #[serde(skip)]
    pub source_topic: Option<String>,
}

/// A registered schema that another one uses under `name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reference {
    pub name: String,
    pub subject: String,
    pub version: i32,
}

/// How the subject is named when `subject` is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SubjectStrategy {
    /// `{topic}-key` or `{topic}-value`.
    #[default]
    Topic,
    /// The record's full name.
    Record,
    /// `{topic}-{full name}`.
    TopicRecord,
}

/// Where a sink puts the schema's id. Sources read both places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SchemaIdPlace {
    #[default]
    Prefix,
    Header,
}

/// The layout of a Kafka Streams windowed key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct WindowedOptions {
    pub inner: Format,
    /// The bytes of a time window hold only its start, so without this a source cannot know its end.
    #[serde(rename = "size", skip_serializing_if = "Option::is_none")]
    pub size_ms: Option<i64>,
    /// The key is followed by the end and the start, instead of the start alone.
    #[serde(skip_serializing_if = "is_default")]
    pub session: bool,
}

/// The half of a record that a format applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Key,
    Value,
}

/// Whether a format is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Source,
    Sink,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Format {
    /// Plain `json`, the default for values.
    pub const JSON: Format = Format::Json(None);
    /// The default for a source's keys.
    pub const STRING: Format = Format::Primitive(Primitive::String);

    pub fn name(&self) -> &'static str {
        match self {
            Format::Primitive(primitive) => primitive.name(),
            Format::Json(_) => "json",
            Format::ConnectJson(_) => "connectJson",
            Format::Registry(schema_type, _) => schema_type.format_name(),
            Format::Windowed(_) => "windowed",
            Format::Debezium(_) => "debezium",
        }
    }

    /// Whether equal keys always have equal bytes, so that a topic in this format is partitioned by key.
    ///
    /// `json` is not: an object's members may come in any order, and any value with any spacing.
    pub fn is_byte_stable(&self) -> bool {
        matches!(self, Format::Primitive(_))
    }

    /// Whether records in this format cannot be read or written without a Schema Registry.
    pub fn needs_registry(&self) -> bool {
        self.schema_type().is_some()
    }

    /// The language of the registered schemas that it uses, if it uses any.
    pub fn schema_type(&self) -> Option<SchemaType> {
        match self {
            Format::Registry(schema_type, _) => Some(*schema_type),
            Format::Windowed(options) => options.inner.schema_type(),
            Format::Debezium(inner) => inner.schema_type(),
            _ => None,
        }
    }

    /// This format for keys that come from session windows, which Kafka Streams lays out differently.
    pub fn for_session_keys(&self) -> Cow<'_, Format> {
        match self {
            Format::Windowed(options) => {
                Cow::Owned(Format::Windowed(Box::new(WindowedOptions { session: true, ..(**options).clone() })))
            }
            _ => Cow::Borrowed(self),
        }
    }

    /// This format for a sink whose keys or values may come unchanged from `topic`.
    ///
    /// A record remembers its schema, but a bare Avro string or number cannot. If the sink's subject has no schema,
    /// it is written with the latest one of that topic.
    #[must_use]
    pub fn read_from(&self, topic: &str) -> Format {
        let mut format = self.clone();
        match &mut format {
            Format::Registry(_, options) => options.source_topic = Some(topic.to_owned()),
            Format::Windowed(options) => options.inner = options.inner.read_from(topic),
            _ => {}
        }
        format
    }

    /// Why this format cannot be used in that place, if it cannot.
    pub fn misuse(&self, side: Side, direction: Direction) -> Option<&'static str> {
        match (self, side, direction) {
            (Format::Debezium(_), _, Direction::Sink) => {
                Some("`debezium` is only for sources; write rows as `json`, `connectJson` or `avro`")
            }
            (Format::Windowed(_), Side::Value, _) => Some("`windowed` is only for keys; use `json` for this value"),
            (Format::Windowed(options), ..) => options.inner.misuse(side, direction),
            (Format::Json(Some(_)), _, Direction::Sink) => {
                Some("a `json` sink uses no schema; remove `subject`, or write `jsonSchema`")
            }
            _ => None,
        }
    }

    /// The shortest JSON that [`Format::parse`] reads back as this format.
    pub fn to_json(&self) -> Json {
        let options = match self {
            Format::Json(Some(options)) | Format::Registry(_, options) => json!(options),
            Format::Windowed(options) => json!(options),
            Format::ConnectJson(Some(schema)) => json!({ "schema": schema }),
            Format::Debezium(inner) if **inner != Format::ConnectJson(None) => json!({ "inner": inner }),
            _ => Json::Null,
        };
        match options {
            Json::Object(options) if !options.is_empty() => Json::Object(
                [("type".to_owned(), json!(self.name()))].into_iter().chain(options).collect::<Map<_, _>>(),
            ),
            _ => json!(self.name()),
        }
    }
}

impl WindowedOptions {
    /// Where a time window ends. One of unknown length never does, as for Kafka's deserializer when it has no size.
    pub fn end_of(&self, start: i64) -> i64 {
        self.size_ms.map_or(i64::MAX, |size| start.saturating_add(size))
    }
}

impl SchemaType {
    /// The name of the format that reads and writes this schema language.
    pub fn format_name(self) -> &'static str {
        match self {
            SchemaType::Avro => "avro",
            SchemaType::Protobuf => "protobuf",
            SchemaType::Json => "jsonSchema",
        }
    }
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Side::Key => "key",
            Side::Value => "value",
        }
    }

    /// The header that may name the schema of this side. It wins over a prefix, so whoever encodes the side afresh
    /// must drop it.
    pub fn schema_id_header(self) -> &'static str {
        match self {
            Side::Key => "__key_schema_id",
            Side::Value => "__value_schema_id",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Format::parse(&Json::deserialize(deserializer)?).map_err(|problems| {
            D::Error::custom(problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("; "))
        })
    }
}
