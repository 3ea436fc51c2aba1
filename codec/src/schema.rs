//! A schema in any of the registry's languages, prepared once for reading and writing.

use std::sync::Arc;

use millrace_expr::{Encoding, Map, Origin, Reads, Value, json};
use parking_lot::Mutex;

use crate::error::Flaw;
use crate::framing::{self, WrittenWith};
use crate::outline::Outline;
pub use crate::registry::resolve_references;
use crate::{Reference, SchemaType, avro, json_schema, protobuf};

const MAX_SCHEMA_BYTES: usize = 4 << 20;

/// A schema as a registry holds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SchemaText {
    pub schema_type: SchemaType,
    pub text: String,
    pub references: Vec<Reference>,
}

/// The text of a schema that another one refers to by `name`.
#[derive(Clone, Debug)]
pub struct Import {
    pub name: String,
    pub text: String,
}

#[derive(Clone)]
pub struct Schema(Language);

#[derive(Clone)]
enum Language {
    Avro(Arc<avro::Schema>),
    Protobuf(Arc<protobuf::Schema>),
    Json(Arc<json_schema::Schema>),
}

impl Schema {
    /// The error is a sentence for whoever wrote the schema.
    pub fn parse(schema_type: SchemaType, text: &str, imports: &[Import]) -> Result<Schema, String> {
        let parsed = match schema_type {
            _ if text.len() > MAX_SCHEMA_BYTES => Err("it is longer than 4 MiB".to_owned()),
            SchemaType::Avro => {
                avro::Schema::parse(text.trim_start_matches('\u{FEFF}'), imports).map(|it| Language::Avro(it.into()))
            }
            SchemaType::Protobuf => protobuf::Schema::parse(text, imports).map(|it| Language::Protobuf(it.into())),
            SchemaType::Json => json_schema::Schema::parse(text, imports).map(|it| Language::Json(it.into())),
        };
        parsed.map(Schema).map_err(|cause| format!("the `{}` schema is not valid: {cause}", schema_type.format_name()))
    }

    /// Why this schema cannot read everything that `writer` wrote, if it cannot. Two JSON Schemas are not compared.
    pub fn cannot_read(&self, writer: &Schema) -> Option<String> {
        match (&self.0, &writer.0) {
            (Language::Avro(reader), Language::Avro(writer)) => reader.cannot_read(writer),
            (Language::Protobuf(reader), Language::Protobuf(writer)) => reader.cannot_read(writer),
            (Language::Json(_), Language::Json(_)) => None,
            _ => Some("the schemas are in different languages".to_owned()),
        }
    }

    /// For Protobuf, the compiled descriptor in base64.
    pub fn serialized(&self) -> Option<String> {
        if let Language::Protobuf(schema) = &self.0 { Some(schema.serialized()) } else { None }
    }

    /// The types that a payload can be, each with its full name.
    fn tops(&self) -> Vec<(usize, &str)> {
        match &self.0 {
            Language::Avro(schema) => schema.top_records().collect(),
            Language::Protobuf(schema) => schema.top_messages().collect(),
            Language::Json(schema) => schema.title.iter().map(|title| (0, title.as_str())).collect(),
        }
    }

    /// The type with this full or short name, or with none the schema's own or its first message.
    pub(crate) fn record_type(&self, name: Option<&str>) -> Result<RecordType, String> {
        let tops = self.tops();
        let top = match (&self.0, name) {
            (Language::Json(_), _) => 0,
            (Language::Avro(schema), None) => schema.root,
            (Language::Protobuf(_), None) => tops.first().ok_or("the `protobuf` schema has no message")?.0,
            (_, Some(name)) => {
                let is_short_name = |full: &str| full.strip_suffix(name).is_some_and(|start| start.ends_with('.'));
                let found = tops
                    .iter()
                    .find(|(_, full)| *full == name)
                    .or_else(|| tops.iter().find(|(_, full)| is_short_name(full)));
                let names = || tops.iter().map(|(_, full)| *full).collect::<Vec<_>>().join(", ");
                found.ok_or_else(|| format!("the schema has no `message` called `{name}`; it has {}", names()))?.0
            }
        };
        Ok(RecordType { schema: self.clone(), top })
    }

    /// The type that a record names, taking a Protobuf message's path off the front of `input`.
    pub(crate) fn read_record_type(&self, input: &mut &[u8]) -> Result<RecordType, String> {
        let Language::Protobuf(schema) = &self.0 else { return self.record_type(None) };
        let path = framing::read_message_path(input).ok_or("the path to its message is damaged")?;
        let top = schema.message_at(&path).ok_or_else(|| format!("its schema has no message at the path {path:?}"))?;
        Ok(RecordType { schema: self.clone(), top })
    }
}

/// What a payload is: a schema, and one message of it or one branch of a union at its top.
#[derive(Clone)]
pub(crate) struct RecordType {
    schema: Schema,
    top: usize,
}

impl RecordType {
    pub(crate) fn full_name(&self) -> Option<&str> {
        self.schema.tops().into_iter().find(|(top, _)| *top == self.top).map(|(_, name)| name)
    }

    pub(crate) fn message_path(&self) -> Option<Vec<usize>> {
        if let Language::Protobuf(schema) = &self.schema.0 { Some(schema.path_of(self.top)) } else { None }
    }

    pub(crate) fn outline(&self) -> Outline {
        match &self.schema.0 {
            Language::Avro(schema) => schema.outline(self.top),
            Language::Protobuf(schema) => schema.outline(self.top),
            Language::Json(schema) => schema.outline.clone(),
        }
    }

    /// With the `name` that its records carry, maps keep their bytes and that name.
    pub(crate) fn reader(&self, reads: &Reads, name: Option<&[u8]>) -> PayloadReader {
        let language = match &self.schema.0 {
            Language::Avro(schema) => Reader::Avro(avro::Reader::new(Arc::clone(schema), reads)),
            Language::Protobuf(schema) => Reader::Protobuf(protobuf::Reader::new(Arc::clone(schema), self.top, reads)),
            Language::Json(_) => Reader::Json(Box::new(json::Reader::new(reads))),
        };
        let whole = || Arc::new(WholePayload(Mutex::new(self.reader(&Reads::All, None))));
        PayloadReader { language, encoding: name.map(|name| Arc::new(WrittenWith::new(name, whole())) as _) }
    }

    pub(crate) fn writer(&self) -> PayloadWriter {
        match &self.schema.0 {
            Language::Avro(schema) => PayloadWriter::Avro(avro::Writer::new(Arc::clone(schema), self.top)),
            Language::Protobuf(schema) => PayloadWriter::Protobuf(protobuf::Writer::new(Arc::clone(schema), self.top)),
            Language::Json(schema) => PayloadWriter::Json(Arc::clone(schema)),
        }
    }
}

pub(crate) struct PayloadReader {
    language: Reader,
    encoding: Option<Arc<dyn Encoding>>,
}

enum Reader {
    Avro(avro::Reader),
    Protobuf(protobuf::Reader),
    Json(Box<json::Reader>),
}

impl PayloadReader {
    #[inline]
    pub(crate) fn read(&mut self, payload: &[u8]) -> Result<Value, Flaw> {
        let origin = || self.encoding.as_ref().map(|encoding| Origin::new(payload, Arc::clone(encoding)));
        match (&mut self.language, &self.encoding) {
            (Reader::Avro(reader), _) => reader.read(payload, origin()),
            (Reader::Protobuf(reader), _) => reader.read(payload, origin()),
            (Reader::Json(reader), Some(encoding)) => Ok(reader.read_keeping(payload, encoding)?),
            (Reader::Json(reader), None) => Ok(reader.read(payload)?),
        }
    }
}

/// Decodes the rest of a payload when something asks for it. Each decoder has its own, so the lock is never contended.
struct WholePayload(Mutex<PayloadReader>);

impl Encoding for WholePayload {
    fn decode(&self, bytes: &[u8]) -> Map {
        self.0.lock().read(bytes).ok().and_then(|value| value.as_map().cloned()).unwrap_or_default()
    }
}

pub(crate) enum PayloadWriter {
    Avro(avro::Writer),
    Protobuf(protobuf::Writer),
    Json(Arc<json_schema::Schema>),
}

impl PayloadWriter {
    #[inline]
    pub(crate) fn write(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<(), Flaw> {
        match self {
            PayloadWriter::Avro(writer) => writer.write(value, out),
            PayloadWriter::Protobuf(writer) => writer.write(value, out),
            PayloadWriter::Json(schema) => schema.write(value, out),
        }
    }
}
