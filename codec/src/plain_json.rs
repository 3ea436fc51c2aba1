//! The `json` format, and telling what a record that fails in one format looks like instead.

use std::sync::Arc;

use millrace_expr::json::{self, JsonError};
use millrace_expr::{Encoding, Map, Reads, Value};

use crate::framing::SchemaId;

/// Marks a map whose origin is its JSON text.
pub(crate) struct JsonText;

impl Encoding for JsonText {
    fn decode(&self, bytes: &[u8]) -> Map {
        json::parse(bytes).ok().and_then(|value| value.as_map().cloned()).unwrap_or_default()
    }
}

pub(crate) struct JsonReader {
    reader: json::Reader,
    keeps: Option<Arc<dyn Encoding>>,
    /// Whether members are read by name, none of which a Connect wrapper has.
    misreads_wrapper: bool,
}

impl JsonReader {
    pub(crate) fn new(reads: &Reads, keeps_bytes: bool) -> JsonReader {
        let misreads_wrapper = matches!(reads, Reads::Fields(names) if !names.is_empty())
            && !reads.includes("schema")
            && !reads.includes("payload");
        JsonReader {
            reader: json::Reader::new(reads),
            keeps: keeps_bytes.then(|| Arc::new(JsonText) as _),
            misreads_wrapper,
        }
    }

    #[inline]
    pub(crate) fn read(&mut self, bytes: &[u8]) -> Result<Value, JsonError> {
        match &self.keeps {
            Some(encoding) => self.reader.read_keeping(bytes, encoding),
            None => self.reader.read(bytes),
        }
    }

    /// Whether all that is read of `value` is null only because it lies inside a Connect wrapper.
    #[inline]
    pub(crate) fn missed_payload(&self, value: &Value, bytes: &[u8]) -> bool {
        self.misreads_wrapper
            && value.as_map().is_some_and(|map| map.decoded().1.iter().all(Value::is_null))
            && is_connect_wrapper(bytes)
    }
}

/// Writes an unchanged map as the text that it came from.
#[inline]
pub(crate) fn write(value: &Value, out: &mut Vec<u8>) -> Result<(), JsonError> {
    match value.as_map().and_then(Map::origin).filter(|origin| origin.encoding::<JsonText>().is_some()) {
        Some(origin) => {
            out.extend_from_slice(origin.bytes());
            Ok(())
        }
        None => json::write(value, out),
    }
}

fn is_connect_wrapper(bytes: &[u8]) -> bool {
    let has_its_members = |map: &Map| {
        let has_type = |schema: &Value| schema.as_map().is_some_and(|schema| schema.get("type").is_some());
        map.len() == 2 && map.get("payload").is_some() && map.get("schema").is_some_and(has_type)
    };
    memchr::memmem::find(bytes, b"\"payload\"").is_some()
        && json::parse(bytes).is_ok_and(|value| value.as_map().is_some_and(has_its_members))
}

/// A sentence that names the format to use, if the bytes look like something other than plain JSON.
pub fn other_format_hint(bytes: &[u8]) -> Option<String> {
    let mut payload = bytes;
    // Ids count up from 1, so four bytes that are all zero or make a huge number are something else.
    if let Some(id @ SchemaId::Number(1..0x0100_0000)) = SchemaId::read(&mut payload) {
        let formats = if json::parse(payload).is_ok() { "`jsonSchema`" } else { "`avro` or `protobuf`" };
        return Some(format!("it starts with a Schema Registry prefix ({id}), so use the format {formats}"));
    }
    is_connect_wrapper(bytes).then(|| {
        "it has Kafka Connect's schema-and-payload wrapper, so use the format `connectJson`, or `debezium` for change \
         events"
            .to_owned()
    })
}
