//! Kafka Connect's JSON: `{"schema": …, "payload": …}`, where the schema tells bytes and decimals from strings.

mod types;

use std::sync::Arc;

use millrace_expr::{Encoding, Map, Origin, Reads, Value, json};
pub(crate) use types::Type;

use crate::error::Flaw;

/// How many schemas a reader remembers: a topic's records have few.
const MAX_KNOWN: usize = 8;

/// Marks a map whose origin is its whole wrapper. Such a map is always wholly decoded.
struct Wrapped;

impl Encoding for Wrapped {
    fn decode(&self, _: &[u8]) -> Map {
        Map::default()
    }
}

pub(crate) struct ConnectReader {
    json: json::Reader,
    /// The text before the payload, which is most of a record and rarely changes, with its schema.
    known: Vec<(Vec<u8>, Type)>,
    keeps: Option<Arc<dyn Encoding>>,
    takes_bare_payload: bool,
}

impl ConnectReader {
    pub(crate) fn new(keeps_bytes: bool, takes_bare_payload: bool) -> ConnectReader {
        let keeps = keeps_bytes.then(|| Arc::new(Wrapped) as _);
        ConnectReader { json: json::Reader::new(&Reads::All), known: Vec::new(), keeps, takes_bare_payload }
    }

    pub(crate) fn read(&mut self, bytes: &[u8]) -> Result<Value, Flaw> {
        let bytes = json::without_byte_order_mark(bytes);
        let value = match self.read_known(bytes) {
            Some(read) => read?,
            None => {
                let whole = self.json.read(bytes)?;
                match whole.as_map().and_then(|map| Some((map.get("schema")?, map.get("payload")?, map.len()))) {
                    Some((schema, payload, 2)) => self.read_new(bytes, schema, payload)?,
                    _ if self.takes_bare_payload || whole.is_null() => return Ok(whole),
                    _ => {
                        return Err(Flaw::new(
                            "it lacks the wrapper of `schema` and `payload`; for a connector that has \
                             schemas.enable=false, use the format `json` (inside `debezium`, as its `inner`)",
                        ));
                    }
                }
            }
        };
        Ok(match (&value, &self.keeps) {
            (Value::Map(map), Some(encoding)) => {
                let origin = Origin::new(bytes, Arc::clone(encoding));
                Map::with_origin(map.layout().clone(), map.values().iter().cloned(), origin).into()
            }
            _ => value,
        })
    }

    fn read_known(&mut self, bytes: &[u8]) -> Option<Result<Value, Flaw>> {
        let (start, schema) = self.known.iter().find(|(start, _)| bytes.starts_with(start))?;
        let payload = bytes[start.len()..].strip_suffix(b"}").filter(|text| text.first().is_some_and(u8::is_ascii))?;
        Some(schema.read(&self.json.read(payload).ok()?))
    }

    fn read_new(&mut self, bytes: &[u8], schema: &Value, payload: &Value) -> Result<Value, Flaw> {
        if schema.is_null() {
            return Ok(payload.clone());
        }
        let parsed = Type::parse(schema).map_err(|flaw| flaw.in_field("schema"))?;
        let value = parsed.read(payload);
        let start = wrapper_start(schema)?;
        if bytes.starts_with(&start) && self.known.iter().all(|(known, _)| *known != start) {
            self.known.truncate(MAX_KNOWN - 1);
            self.known.insert(0, (start, parsed));
        }
        value
    }
}

fn wrapper_start(schema: &Value) -> Result<Vec<u8>, Flaw> {
    let mut start = b"{\"schema\":".to_vec();
    json::write(schema, &mut start)?;
    start.extend_from_slice(b",\"payload\":");
    Ok(start)
}

/// Writes with the topology's schema if it gives one, else with the source's or one inferred from each value.
pub(crate) struct ConnectWriter {
    last: Option<(Vec<u8>, Type)>,
    is_given: bool,
}

impl ConnectWriter {
    pub(crate) fn new(given: Option<&str>) -> ConnectWriter {
        // A format's schema was checked when the format was parsed.
        let last = given.and_then(|text| {
            let schema = json::parse(text.as_bytes()).ok()?;
            Some((wrapper_start(&schema).ok()?, Type::parse(&schema).ok()?))
        });
        ConnectWriter { is_given: last.is_some(), last }
    }

    pub(crate) fn write(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<(), Flaw> {
        let origin = value.as_map().and_then(Map::origin).filter(|origin| origin.encoding::<Wrapped>().is_some());
        if let Some(origin) = origin.filter(|_| !self.is_given) {
            out.extend_from_slice(origin.bytes());
            return Ok(());
        }
        let inferred = if self.is_given { None } else { Some(Type::of(value)?) };
        let (start, schema) = match (&mut self.last, inferred) {
            (Some(last), None) => last,
            (Some(last), Some(inferred)) if last.1 == inferred => last,
            (last, inferred) => {
                let inferred = inferred.unwrap_or_default();
                last.insert((wrapper_start(&inferred.to_schema(None))?, inferred))
            }
        };
        out.extend_from_slice(start);
        json::write(&schema.payload(value)?, out)?;
        out.push(b'}');
        Ok(())
    }
}
