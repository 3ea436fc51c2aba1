//! Shows any record as JSON: by the format that was asked for, or by the first that fits.

use std::collections::BTreeMap;

use millrace_codec::{CodecError, Codecs, Decoder, Format, Headers, Side};
use millrace_expr::{Reads, Value, json};
use millrace_worker::browse::Record;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopicRecord {
    partition: u32,
    offset: i64,
    timestamp: i64,
    #[schema(value_type = Value)]
    key: Box<RawValue>,
    #[schema(value_type = Value)]
    value: Box<RawValue>,
    /// As text; of several with one name, the last.
    headers: BTreeMap<String, Option<String>>,
    /// The format in which the key is shown; `bytes` is base64. Null for a null key.
    key_format: Option<&'static str>,
    value_format: Option<&'static str>,
    /// Why the format that was asked for does not fit, in which case the record is shown in one that does.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub struct Reading {
    keys: SideReading,
    values: SideReading,
}

impl Reading {
    pub fn new(topic: &str, key_format: Option<Format>, value_format: Option<Format>, codecs: &Codecs) -> Self {
        Self {
            keys: SideReading::new(key_format, topic, Side::Key, codecs),
            values: SideReading::new(value_format, topic, Side::Value, codecs),
        }
    }

    pub fn show(&mut self, record: &Record) -> TopicRecord {
        let (mut error, headers) = (None, RecordHeaders(record));
        let (key_format, key) = self.keys.read(record.key.as_deref(), &headers, &mut error);
        let (value_format, value) = self.values.read(record.value.as_deref(), &headers, &mut error);
        let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
        let headers = record.headers.iter().map(|(name, value)| (name.clone(), value.as_ref().map(text))).collect();
        let Record { partition, offset, timestamp, .. } = *record;
        TopicRecord { partition, offset, timestamp, key, value, headers, key_format, value_format, error }
    }
}

struct RecordHeaders<'a>(&'a Record);

impl Headers for RecordHeaders<'_> {
    fn last(&self, name: &str) -> Option<&[u8]> {
        self.0.headers.iter().rfind(|(candidate, _)| candidate == name)?.1.as_deref()
    }
}

struct Candidate {
    format: Format,
    decoder: Decoder,
    is_guess: bool,
}

struct SideReading {
    side: Side,
    candidates: Vec<Candidate>,
    /// Once the registry has failed, it is not asked again for each record of the page.
    outage: Option<String>,
}

impl SideReading {
    fn new(asked: Option<Format>, topic: &str, side: Side, codecs: &Codecs) -> Self {
        let guesses = ["avro", "protobuf", "jsonSchema", "json", "string", "bytes"]
            .map(|name| Format::parse(&name.into()).expect("these are formats"))
            .into_iter()
            .filter(|format| codecs.has_registry() || !format.needs_registry());
        let formats = asked.map(|format| (format, false)).into_iter().chain(guesses.map(|format| (format, true)));
        let candidate = |(format, is_guess)| Candidate {
            decoder: Decoder::new(&format, &Reads::All, topic, side, codecs),
            format,
            is_guess,
        };
        Self { side, candidates: formats.map(candidate).collect(), outage: None }
    }

    fn read(
        &mut self,
        bytes: Option<&[u8]>,
        headers: &dyn Headers,
        error: &mut Option<String>,
    ) -> (Option<&'static str>, Box<RawValue>) {
        let Some(bytes) = bytes else { return (None, RawValue::NULL.to_owned()) };
        for Candidate { format, decoder, is_guess } in &mut self.candidates {
            if *is_guess && !is_plausible(format, self.side, bytes, headers) {
                continue;
            }
            let decoded = match &self.outage {
                Some(outage) if format.needs_registry() => Err(CodecError::Outage(outage.clone())),
                _ => decoder.decode(Some(bytes), headers),
            };
            match decoded.and_then(|value| as_json(&value)) {
                Ok(json) => return (Some(format.name()), json),
                Err(CodecError::Outage(outage)) => *error = Some(self.outage.insert(outage).clone()),
                Err(misfit) if !*is_guess => *error = Some(misfit.to_string()),
                Err(_) => {}
            }
        }
        unreachable!("anything can be shown as bytes")
    }
}

fn is_plausible(format: &Format, side: Side, bytes: &[u8], headers: &dyn Headers) -> bool {
    match format.name() {
        _ if format.needs_registry() => {
            matches!(bytes, [0, _, _, _, _, ..]) || headers.last(side.schema_id_header()).is_some()
        }
        // Sources read the key `7` as text.
        "json" => side == Side::Value || matches!(bytes, [b'{' | b'[', ..]),
        "string" => {
            str::from_utf8(bytes).is_ok_and(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()))
        }
        _ => true,
    }
}

fn as_json(value: &Value) -> Result<Box<RawValue>, CodecError> {
    let text = json::to_string(value).map_err(|error| CodecError::BadRecord(error.to_string()))?;
    RawValue::from_string(text).map_err(|error| CodecError::BadRecord(error.to_string()))
}
