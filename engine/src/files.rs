//! Records as files hold them: plain JSON, whatever the topic's formats.

use millrace_codec::{CodecError, Format, plain};
use millrace_expr::{Value, closest, json};
use millrace_topology::{Plan, SinkKey, Source, Topology};

use crate::{Driver, Halt, Headers, Message, Produced};

const RECORD_FIELDS: [&str; 5] = ["topic", "key", "value", "timestamp", "headers"];

#[derive(Clone, Debug, PartialEq)]
pub enum InputLine {
    Record(FileRecord),
    /// Moves the wall clock by so many milliseconds.
    Wait(i64),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileRecord {
    pub topic: String,
    pub key: Value,
    pub value: Value,
    /// An input record without one has the previous record's.
    pub timestamp: Option<i64>,
    pub headers: Headers,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum PlayError {
    /// The line is no record of this topology.
    #[error("{0}")]
    Input(String),
    #[error(transparent)]
    Halt(#[from] Halt),
}

impl InputLine {
    /// Reads `{"topic", "key"?, "value", "timestamp"?, "headers"?}` or `{"wait"}`.
    pub fn parse(line: &Value) -> Result<Self, String> {
        let example = r#"{"topic": "orders", "key": "a", "value": 1}"#;
        let members = line
            .as_map()
            .ok_or_else(|| format!("a record is an object such as {example}, not {}", line.kind().described()))?;
        if let Some(wait) = members.get("wait") {
            check_fields(line, &["wait"])?;
            return millrace_expr::time::parse_duration(&wait.to_string())
                .map(Self::Wait)
                .map_err(|error| format!("wait: {error}"));
        }
        check_fields(line, &RECORD_FIELDS)?;
        let given = |name| members.get(name).filter(|value| !value.is_null());
        let topic = given("topic")
            .and_then(Value::as_str)
            .ok_or_else(|| format!("a record needs its topic's name, as in {example}"))?;
        let timestamp = given("timestamp").map(|time| match (time.as_int(), time.as_str()) {
            (Some(time @ 0..), _) => Ok(time),
            (_, Some(text)) => millrace_expr::time::parse_instant(text).map_err(|error| format!("timestamp: {error}")),
            _ => Err(format!("timestamp: {time} is not epoch milliseconds, which are whole and not negative")),
        });
        Ok(Self::Record(FileRecord {
            topic: topic.into(),
            key: members.get("key").cloned().unwrap_or_default(),
            value: members
                .get("value")
                .cloned()
                .ok_or("a record needs a value; write \"value\": null for a tombstone")?,
            timestamp: timestamp.transpose()?,
            headers: given("headers").map(Headers::from_value).transpose()?.unwrap_or_default(),
        }))
    }
}

/// Refuses an object's unknown members, since a misspelt one would silently change what is run or compared.
pub(crate) fn check_fields(object: &Value, known: &[&str]) -> Result<(), String> {
    let names = object.as_map().into_iter().flat_map(|map| map.keys()).filter_map(Value::as_str);
    names.into_iter().find(|name| !known.contains(name)).map_or(Ok(()), |name| {
        Err(match closest(name, known.iter().copied()) {
            Some(near) => format!("unknown field \"{name}\"; did you mean \"{near}\"?"),
            None => format!("unknown field \"{name}\"; the fields are {}", known.join(", ")),
        })
    })
}

pub(crate) fn check_record_fields(record: &Value) -> Result<(), String> {
    check_fields(record, &RECORD_FIELDS)
}

/// The first source that reads a topic.
pub fn source_of<'a>(topology: &'a Topology, topic: &str) -> Result<&'a Source, String> {
    let source = topology.sources().map(|(_, source)| source).find(|source| source.topics.matches(topic));
    source.ok_or_else(|| unread_topic(topology, topic))
}

/// The record in the formats of the first source that reads its topic.
pub fn to_message(topology: &Topology, record: &FileRecord, previous_timestamp: i64) -> Result<Message, String> {
    let source = source_of(topology, &record.topic)?;
    let bytes = |side: &str, format: &Format, value| {
        plain::to_bytes(format, value)
            .map_err(|error| format!("the {side} does not fit its source's format, {}: {error}", format.name()))
    };
    Ok(Message {
        key: bytes("key", &source.key_format, &record.key)?,
        value: bytes("value", &source.value_format, &record.value)?,
        timestamp: record.timestamp.unwrap_or(previous_timestamp),
        headers: record.headers.clone(),
    })
}

fn unread_topic(topology: &Topology, topic: &str) -> String {
    let read = topology.sources().flat_map(|(_, source)| match &source.topics {
        millrace_topology::Topics::Named(names) => names.iter().map(String::as_str).collect(),
        millrace_topology::Topics::Pattern(pattern) => vec![pattern.as_str()],
    });
    format!("no source reads the topic \"{topic}\"; the topology reads {}", read.collect::<Vec<_>>().join(", "))
}

impl FileRecord {
    /// Reads a sink's record or a dead letter back. Bytes that fit no format show as text.
    pub fn of(plan: &Plan, produced: Produced) -> Self {
        let Produced { topic, sink, message, text_key } = produced;
        let new_key = if text_key { &Format::STRING } else { &Format::JSON };
        let (key_format, value_format) = match sink.map(|sink| &plan.sinks[sink]) {
            Some(sink) => match &sink.key {
                SinkKey::Declared(format) | SinkKey::Unchanged(format) => (format, &sink.value_format),
                SinkKey::New => (new_key, &sink.value_format),
            },
            None => {
                let origin = millrace_codec::Headers::last(&message.headers, "__streams.errors.topic");
                let source = origin.and_then(|topic| source_of(&plan.topology, str::from_utf8(topic).ok()?).ok());
                source.map_or((new_key, &Format::JSON), |source| (&source.key_format, &source.value_format))
            }
        };
        let shown = |format, bytes: Option<&[u8]>| {
            plain::from_bytes(format, bytes)
                .unwrap_or_else(|_: CodecError| Value::str(String::from_utf8_lossy(bytes.unwrap_or_default())))
        };
        let (key, value) = (shown(key_format, message.key.as_deref()), shown(value_format, message.value.as_deref()));
        Self { topic, key, value, timestamp: Some(message.timestamp), headers: message.headers }
    }

    /// Appends `{"topic", "key", "value", "timestamp"}`, with `headers` if there are any.
    pub fn write(&self, out: &mut Vec<u8>) {
        let (topic, timestamp) = (Value::from(&self.topic), Value::from(self.timestamp));
        let headers = (!self.headers.is_empty()).then(|| self.headers.to_value());
        for (name, value) in
            RECORD_FIELDS.iter().zip([&topic, &self.key, &self.value, &timestamp].into_iter().chain(&headers))
        {
            out.extend_from_slice(if *name == "topic" { b"{\"" } else { b",\"" });
            out.extend_from_slice(name.as_bytes());
            out.extend_from_slice(b"\":");
            write_json(value, out);
        }
        out.push(b'}');
    }
}

/// What JSON has no form for, such as a `double` sink's NaN, is written as a string.
pub(crate) fn write_json(value: &Value, out: &mut Vec<u8>) {
    let start = out.len();
    if json::write(value, out).is_err() {
        out.truncate(start);
        out.extend(serde_json::to_vec(value).unwrap_or_default());
    }
}

/// Feeds a driver the lines of a file.
pub struct Player {
    pub driver: Driver,
    timestamp: i64,
}

impl Player {
    pub fn new(driver: Driver) -> Self {
        Self { driver, timestamp: 0 }
    }

    pub fn play(&mut self, line: &InputLine) -> Result<(), PlayError> {
        match line {
            InputLine::Wait(millis) => Ok(self.driver.wait(*millis)?),
            InputLine::Record(record) => {
                let message =
                    to_message(&self.driver.plan().topology, record, self.timestamp).map_err(PlayError::Input)?;
                self.timestamp = message.timestamp;
                Ok(self.driver.pipe(&record.topic, message)?)
            }
        }
    }

    pub fn take_output(&mut self) -> impl Iterator<Item = FileRecord> {
        let produced = self.driver.take_output();
        produced.into_iter().map(|produced| FileRecord::of(self.driver.plan(), produced))
    }
}
