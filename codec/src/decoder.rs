//! Bytes to values, for one side of one topic.

use millrace_expr::{Reads, Value};

use crate::connect::ConnectReader;
use crate::error::Flaw;
use crate::plain_json::{JsonReader, other_format_hint};
use crate::primitive::Primitive;
use crate::registered::RegisteredReader;
use crate::{CodecError, Codecs, Format, Headers, Side, WindowedOptions, debezium};

/// Reads the keys or the values of a topic. It learns from each record, so keep it.
pub struct Decoder {
    reader: Reader,
    format: &'static str,
    side: Side,
    envelope: Value,
    has_unavailable_columns: bool,
}

enum Reader {
    Primitive(Primitive),
    Json(Box<JsonReader>),
    Connect(Box<ConnectReader>),
    Registered(Box<RegisteredReader>),
    Windowed(Box<Decoder>, Box<WindowedOptions>),
    Debezium(Box<Decoder>),
}

impl Decoder {
    /// A decoder whose maps may hold no more than `reads` asks for.
    pub fn new(format: &Format, reads: &Reads, topic: &str, side: Side, codecs: &Codecs) -> Decoder {
        Decoder::build(format, reads, false, topic, side, codecs)
    }

    /// A decoder for values that may reach a sink unchanged. Its maps are whole: they build what `reads` asks for at
    /// once, and keep their bytes for the rest and for the sink.
    pub fn passing(format: &Format, reads: &Reads, topic: &str, side: Side, codecs: &Codecs) -> Decoder {
        Decoder::build(format, reads, true, topic, side, codecs)
    }

    fn build(format: &Format, reads: &Reads, passing: bool, topic: &str, side: Side, codecs: &Codecs) -> Decoder {
        let whole = |inner| Box::new(Decoder::new(inner, &Reads::All, topic, side, codecs));
        // A sink writes an unchanged value with the schema that it came with, which only its bytes tell.
        let keeps_schema = passing || *reads == Reads::All;
        let reader = match format {
            Format::Json(_) => Reader::Json(Box::new(JsonReader::new(reads, passing))),
            Format::ConnectJson(_) => {
                Reader::Connect(Box::new(ConnectReader::new(keeps_schema, codecs.is_rehearsal())))
            }
            Format::Registry(schema_type, options) => {
                let place = codecs.place(*schema_type, options, topic, side);
                Reader::Registered(Box::new(RegisteredReader::new(place, reads, keeps_schema)))
            }
            Format::Windowed(options) => Reader::Windowed(whole(&options.inner), options.clone()),
            Format::Debezium(inner) => Reader::Debezium(whole(inner)),
            Format::Primitive(primitive) => Reader::Primitive(*primitive),
        };
        Decoder { reader, format: format.name(), side, envelope: Value::Null, has_unavailable_columns: false }
    }

    /// A null stays null in every format.
    #[inline]
    pub fn decode(&mut self, bytes: Option<&[u8]>, headers: &dyn Headers) -> Result<Value, CodecError> {
        match (&mut self.reader, bytes) {
            (Reader::Json(reader), Some(bytes)) => match reader.read(bytes) {
                Ok(value) if reader.missed_payload(&value, bytes) => Err(self.wrapped(bytes)),
                Ok(value) => Ok(value),
                Err(error) => Err(self.invalid(error.into(), bytes, headers)),
            },
            (Reader::Primitive(primitive), Some(bytes)) => {
                primitive.read(bytes).map_err(|flaw| self.invalid(flaw, bytes, headers))
            }
            (Reader::Registered(reader), Some(bytes)) => reader.read(bytes, headers),
            _ => self.decode_layered(bytes, headers),
        }
    }

    /// The whole change event of the last `debezium` value.
    pub fn envelope(&self) -> &Value {
        &self.envelope
    }

    /// Whether the last `debezium` row needs [`fill_unavailable`](crate::fill_unavailable).
    #[inline]
    pub fn has_unavailable_columns(&self) -> bool {
        self.has_unavailable_columns
    }

    fn decode_layered(&mut self, bytes: Option<&[u8]>, headers: &dyn Headers) -> Result<Value, CodecError> {
        match (&mut self.reader, bytes) {
            (Reader::Debezium(inner), _) if self.side == Side::Key => inner.decode(bytes, headers).map(debezium::key),
            (Reader::Debezium(inner), _) => {
                (self.envelope, self.has_unavailable_columns) = (inner.decode(bytes, headers)?, false);
                let row = debezium::row(&self.envelope)?;
                self.has_unavailable_columns = debezium::has_unavailable(&row);
                Ok(row)
            }
            (Reader::Connect(reader), Some(bytes)) => {
                reader.read(bytes).map_err(|flaw| self.invalid(flaw, bytes, headers))
            }
            (Reader::Windowed(inner, options), Some(bytes)) => match split_window(bytes, options) {
                Some((key, start, end)) => Ok(Value::windowed(inner.decode(Some(key), headers)?, start, end)),
                None => Err(self.invalid(Flaw::new("it is too short to end with a window"), bytes, headers)),
            },
            _ => Ok(Value::Null),
        }
    }

    #[cold]
    fn invalid(&self, flaw: Flaw, bytes: &[u8], headers: &dyn Headers) -> CodecError {
        let header = self.side.schema_id_header();
        let hint = match headers.last(header) {
            Some(_) => {
                Some(format!("it has the header {header}, so use the format `avro`, `protobuf` or `jsonSchema`"))
            }
            // The first bytes of a small long are those of a registry prefix.
            None if matches!(self.reader, Reader::Primitive(_)) && bytes.len() == 8 => None,
            None => other_format_hint(bytes).filter(|hint| !hint.contains(&format!("`{}`", self.format))),
        };
        let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
        CodecError::BadRecord(format!("the {} is not valid `{}`: {flaw}{hint}", self.side.name(), self.format))
    }

    #[cold]
    fn wrapped(&self, bytes: &[u8]) -> CodecError {
        let hint = other_format_hint(bytes).unwrap_or_default();
        CodecError::BadRecord(format!("the {} has none of the fields that are read: {hint}", self.side.name()))
    }
}

fn split_window<'a>(bytes: &'a [u8], options: &WindowedOptions) -> Option<(&'a [u8], i64, i64)> {
    let (rest, start) = bytes.split_last_chunk()?;
    let start = i64::from_be_bytes(*start);
    if options.session {
        return rest.split_last_chunk().map(|(key, end)| (key, start, i64::from_be_bytes(*end)));
    }
    Some((rest, start, options.end_of(start)))
}
