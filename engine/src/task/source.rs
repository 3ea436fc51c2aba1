//! Turns a topic's bytes into a source node's records.

use millrace_codec::{CodecError, Codecs, Decoder, Format, Side, fill_unavailable};
use millrace_expr::{Reads, Value, Var};
use millrace_topology::Source;

use crate::fault::{Fault, Outcome, codec_fault};
use crate::formula::Formula;
use crate::record::{Place, Record};
use crate::{Headers, RawRecord};

pub(crate) struct SourceReader {
    key: Decoder,
    value: Decoder,
    timestamp: Option<Formula>,
    reads_headers: bool,
    keeps_key_bytes: bool,
    has_rows: bool,
}

/// What is read of a source's records.
pub(crate) struct Wanted {
    pub key: Reads,
    pub value: Reads,
    /// If the value goes on whole: the part that expressions read on the way. The rest stays undecoded.
    pub on_the_way: Option<Reads>,
    pub headers: bool,
    /// A table keeps them, and can supply the columns that Debezium leaves out.
    pub has_rows: bool,
    /// A sink writes the key as it came.
    pub key_bytes: bool,
}

pub(crate) struct SourceRecord {
    pub key: Value,
    pub value: Value,
    pub timestamp: i64,
    pub headers: Headers,
    partial: bool,
}

impl SourceReader {
    pub fn new(source: &Source, topic: &str, wanted: &Wanted, timestamp: Option<Formula>, codecs: &Codecs) -> Self {
        let Source { key_format, value_format, .. } = source;
        let encodes_alike = matches!(key_format, Format::Primitive(primitive) if primitive.round_trips());
        Self {
            key: Decoder::new(key_format, &wanted.key, topic, Side::Key, codecs),
            value: match &wanted.on_the_way {
                Some(reads) => Decoder::passing(value_format, reads, topic, Side::Value, codecs),
                None => Decoder::new(value_format, &wanted.value, topic, Side::Value, codecs),
            },
            timestamp,
            reads_headers: wanted.headers || key_format.needs_registry() || value_format.needs_registry(),
            has_rows: wanted.has_rows,
            keeps_key_bytes: wanted.key_bytes && !encodes_alike,
        }
    }

    pub fn sets_timestamps(&self) -> bool {
        self.timestamp.is_some()
    }

    /// `None` if the format says that the record is no change to a row.
    #[inline]
    pub fn read(&mut self, raw: &RawRecord, place: &Place) -> Outcome<Option<SourceRecord>> {
        let headers = if self.reads_headers { Headers::read(raw.headers) } else { Headers::default() };
        let value = match self.value.decode(raw.value, &headers) {
            Err(CodecError::NotData) => return Ok(None),
            value => value.map_err(|error| codec_fault("read the value", error))?,
        };
        let key = self.key.decode(raw.key, &headers).map_err(|error| codec_fault("read the key", error))?;
        let partial = self.value.has_unavailable_columns();
        if partial && !self.has_rows {
            fill_unavailable(&value, None).map_err(|error| codec_fault("read the value", error))?;
        }
        let mut decoded = SourceRecord { key, value, timestamp: raw.timestamp, headers, partial };
        match &self.timestamp {
            Some(formula) => {
                let time =
                    formula.eval_with(&self.record(&decoded, raw, place), Var::Envelope, self.value.envelope())?;
                decoded.timestamp = formula.as_timestamp(&time)?;
            }
            None if raw.timestamp < 0 => {
                return Err(Fault::record("the record has no timestamp; give the source a timestamp expression"));
            }
            None => {}
        }
        Ok(Some(decoded))
    }

    #[inline]
    pub fn record<'a>(&self, decoded: &'a SourceRecord, raw: &RawRecord<'a>, place: &'a Place) -> Record<'a> {
        Record {
            key_bytes: raw.key.filter(|_| self.keeps_key_bytes),
            headers: &decoded.headers,
            place: Some(place),
            partial: decoded.partial,
            ..Record::new(&decoded.key, &decoded.value, decoded.timestamp)
        }
    }
}

impl SourceRecord {
    /// Stands in for a record that could not be read.
    #[cold]
    pub fn unread(raw: &RawRecord) -> Self {
        let text = |bytes: Option<&[u8]>| bytes.map(|bytes| Value::str(String::from_utf8_lossy(bytes))).into();
        Self {
            key: text(raw.key),
            value: text(raw.value),
            timestamp: raw.timestamp,
            headers: Headers::read(raw.headers),
            partial: false,
        }
    }
}
