//! Values to bytes, for one side of one topic.

use millrace_expr::Value;

use crate::connect::ConnectWriter;
use crate::error::Flaw;
use crate::primitive::Primitive;
use crate::registered::RegisteredWriter;
use crate::{CodecError, Codecs, Format, Side, coerce, partition, plain_json};

/// What an encoder wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoded {
    /// Nothing: the record's side is null, which differs from empty.
    Null,
    Bytes,
}

/// Writes the keys or the values of a topic.
pub struct Encoder {
    writer: Writer,
    format: &'static str,
    side: Side,
}

enum Writer {
    Primitive(Primitive),
    Json,
    Connect(Box<ConnectWriter>),
    Registered(Box<RegisteredWriter>),
    Windowed { inner: Box<Encoder>, session: bool },
}

impl Encoder {
    pub fn new(format: &Format, topic: &str, side: Side, codecs: &Codecs) -> Encoder {
        let writer = match format {
            Format::Json(_) => Writer::Json,
            Format::ConnectJson(schema) => Writer::Connect(Box::new(ConnectWriter::new(schema.as_deref()))),
            Format::Registry(schema_type, options) => {
                Writer::Registered(Box::new(RegisteredWriter::new(codecs.place(*schema_type, options, topic, side))))
            }
            Format::Windowed(options) => {
                let inner = Box::new(Encoder::new(&options.inner, topic, side, codecs));
                Writer::Windowed { inner, session: options.session }
            }
            // Sinks refuse it. A key that was read as `debezium` has no such form to go back to, and is plain JSON.
            Format::Debezium(_) => Writer::Json,
            Format::Primitive(primitive) => Writer::Primitive(*primitive),
        };
        Encoder { writer, format: format.name(), side }
    }

    /// For a new key at a sink with no `keyFormat`: text if it is a string, else JSON.
    pub fn default_key() -> Encoder {
        Encoder { writer: Writer::Primitive(Primitive::String), format: Format::STRING.name(), side: Side::Key }
    }

    /// Appends the value's bytes. After an error, `out` is as it was.
    #[inline]
    pub fn encode(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<Encoded, CodecError> {
        let start = out.len();
        let written = match &mut self.writer {
            Writer::Registered(writer) => return writer.write(value, out),
            Writer::Windowed { inner, .. } if value.is_null() => return inner.encode(value, out),
            Writer::Primitive(Primitive::Void) => return Ok(Encoded::Null),
            _ if value.is_null() => return Ok(Encoded::Null),
            Writer::Json => plain_json::write(value, out).map_err(Flaw::from),
            Writer::Primitive(primitive) => primitive.write(value, out),
            Writer::Connect(writer) => writer.write(value, out),
            Writer::Windowed { inner, session } => match value {
                Value::Windowed(windowed) => {
                    inner.encode(&windowed.key, out)?;
                    let times = [windowed.end, windowed.start];
                    times[usize::from(!*session)..].iter().for_each(|time| out.extend_from_slice(&time.to_be_bytes()));
                    Ok(())
                }
                _ => Err(coerce::expected("a windowed key", value)),
            },
        };
        written.map(|()| Encoded::Bytes).map_err(|flaw| {
            out.truncate(start);
            flaw.makes(format_args!("the {} cannot be written as `{}`", self.side.name(), self.format))
        })
    }

    /// The hash that places a key, given what [`Encoder::encode`] made of it. A windowed key goes where its inner
    /// key would.
    #[inline]
    pub fn partition_hash(&self, key: &Value, encoded: &[u8]) -> u32 {
        match (&self.writer, key) {
            (Writer::Windowed { inner, session }, Value::Windowed(windowed)) => {
                inner.partition_hash(&windowed.key, &encoded[..encoded.len() - if *session { 16 } else { 8 }])
            }
            (Writer::Primitive(Primitive::String), Value::Windowed(windowed))
                if let Value::Str(text) = &windowed.key =>
            {
                partition::hash(text.as_bytes())
            }
            (Writer::Primitive(Primitive::String) | Writer::Json, Value::Windowed(windowed)) => {
                let mut inner = Vec::new();
                // The whole key was written, so a part of it cannot fail.
                match self.writer {
                    Writer::Json => drop(plain_json::write(&windowed.key, &mut inner)),
                    _ => drop(Primitive::String.write(&windowed.key, &mut inner)),
                }
                self.partition_hash(&windowed.key, &inner)
            }
            (Writer::Registered(_) | Writer::Connect(_), Value::Windowed(windowed)) => {
                let mut inner = Vec::new();
                crate::internal::canonical_key(&windowed.key, &mut inner);
                partition::hash(&inner)
            }
            _ => partition::hash(encoded),
        }
    }

    /// The value for the header [`Side::schema_id_header`] of the last record, if its schema's id goes there.
    #[inline]
    pub fn schema_id_header(&self) -> Option<&[u8]> {
        match &self.writer {
            Writer::Registered(writer) => writer.header(),
            Writer::Windowed { inner, .. } => inner.schema_id_header(),
            _ => None,
        }
    }
}
