//! The samples that a request brings.

use std::borrow::Cow;
use std::collections::HashMap;

use millrace_codec::{CodecError, Format, Primitive, Side, plain};
use millrace_engine::Message;
use millrace_engine::files::{FileRecord, InputLine};
use millrace_expr::{Value, json};
use millrace_topology::names::unknown;
use millrace_topology::{Diagnostic, Node, Op, Source, Topology};
use serde_json::Value as Json;

use super::{Fed, Feeding, Provenance, topic_of};
use crate::{Refusal, Request, Sample, Samples};

pub const MAX_TYPED_SAMPLES: usize = 10_000;

#[derive(Default)]
pub struct Typed {
    feed: Vec<Feeding>,
    /// By source id.
    counts: HashMap<String, usize>,
    /// Samples that no source reads. The source may be half typed, so they are no mistake.
    pub notes: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}

/// A sample as a line of a file, and its value as text if it was given so.
type Line<'a> = (Cow<'a, InputLine>, Option<&'a str>);

impl Typed {
    pub fn new(topology: &Topology, request: &Request) -> Result<Self, Refusal> {
        let (mut typed, mut timestamp) = (Typed::default(), 0);
        for (number, (line, text)) in (1..).zip(lines(topology, request)?) {
            match &*line {
                InputLine::Wait(millis) => typed.feed.push(Feeding::Wait(*millis)),
                InputLine::Record(record) => {
                    timestamp = record.timestamp.unwrap_or(timestamp);
                    typed.add(topology, number, record, text, timestamp);
                }
            }
        }
        Ok(typed)
    }

    fn add(&mut self, topology: &Topology, number: usize, record: &FileRecord, text: Option<&str>, timestamp: i64) {
        let Some((node, source, topic)) = reader(topology, &record.topic) else {
            let topics: Vec<_> = topology.sources().map(|(node, source)| topic_of(node, source)).collect();
            let why = match &*record.topic {
                "" => "give it a `topic`, to say which source reads it".into(),
                name => unknown("no source reads", name, topics.iter().map(String::as_str)).0,
            };
            return self.notes.extend(self.notes.is_empty().then(|| format!("sample {number} is left out: {why}")));
        };
        match message(source, record, text, timestamp) {
            Ok(message) => {
                let readers =
                    topology.sources().filter(|(other, its)| other.id == node.id || its.topics.matches(&topic));
                readers.for_each(|(reader, _)| *self.counts.entry(reader.id.clone()).or_default() += 1);
                self.feed.push(Feeding::Record(Fed { topic, message, provenance: Provenance::Typed(number) }));
            }
            Err((side, why)) if self.diagnostics.is_empty() => {
                let message = format!("sample {number} is left out, as its {} does not fit: {why}", side.name());
                self.diagnostics.push(node.warning("unfit-sample", &format!("{}Format", side.name()), message));
            }
            Err(_) => {}
        }
    }

    pub fn count(&self, source: &Node) -> usize {
        self.counts.get(&source.id).copied().unwrap_or(0)
    }

    pub fn into_feed(self) -> Vec<Feeding> {
        self.feed
    }
}

fn lines<'a>(topology: &Topology, request: &'a Request) -> Result<Vec<Line<'a>>, Refusal> {
    let named: Vec<(&str, &Sample)> = match &request.samples {
        None => Vec::new(),
        Some(Samples::List(samples)) => {
            samples.iter().map(|sample| (sample.topic.as_deref().unwrap_or_default(), sample)).collect()
        }
        Some(Samples::BySource(lists)) => {
            let mut lists: Vec<_> = lists.iter().collect();
            // They give no order between sources, so tables go first.
            lists.sort_by_cached_key(|(name, _)| {
                reader(topology, name).map(|(node, ..)| matches!(node.op, Op::Stream(_)))
            });
            lists.into_iter().flat_map(|(name, list)| list.iter().map(move |sample| (&**name, sample))).collect()
        }
    };
    let count = named.len() + request.lines.len();
    if count > MAX_TYPED_SAMPLES {
        return Err(Refusal::BadRequest(format!("there are {count} samples and the limit is {MAX_TYPED_SAMPLES}")));
    }
    let read = |(number, (topic, sample)): (usize, (&str, &'a Sample))| {
        let Sample { key, value, timestamp, headers, wait, .. } = sample;
        let members = [("key", key), ("value", value), ("timestamp", timestamp), ("headers", headers)];
        let line = match wait {
            Json::Null => Value::map(
                members.map(|(name, json)| (name, json.into())).into_iter().chain([("topic", Value::str(topic))]),
            ),
            _ => Value::map([("wait", wait.into())]),
        };
        let line = InputLine::parse(&line).map_err(|why| Refusal::BadRequest(format!("sample {number}: {why}")))?;
        Ok((Cow::Owned(line), sample.text.as_deref()))
    };
    (1..).zip(named).map(read).chain(request.lines.iter().map(|line| Ok((Cow::Borrowed(line), None)))).collect()
}

/// The source that a sample names, by topic or else by id, and the topic by which it is fed. An empty name will do
/// where there is one source.
fn reader<'a>(topology: &'a Topology, name: &str) -> Option<(&'a Node, &'a Source, String)> {
    if let Some((node, source)) = topology.sources().find(|(_, source)| !name.is_empty() && source.topics.matches(name))
    {
        return Some((node, source, name.into()));
    }
    let mut named = topology.sources().filter(|(node, _)| name.is_empty() || node.id == name);
    let (node, source) = named.next().filter(|_| named.next().is_none())?;
    Some((node, source, topic_of(node, source)))
}

fn message(
    source: &Source,
    record: &FileRecord,
    text: Option<&str>,
    timestamp: i64,
) -> Result<Message, (Side, CodecError)> {
    let bytes = |side, format, value: &Value| plain::to_bytes(format, value).map_err(|why| (side, why));
    let format = &source.value_format;
    let is_binary = matches!(format, Format::Primitive(it) if !matches!(it, Primitive::String | Primitive::Bytes | Primitive::Uuid));
    let value = match text {
        Some(text) if is_binary => {
            bytes(Side::Value, format, &json::parse(text.as_bytes()).unwrap_or_else(|_| Value::str(text)))?
        }
        Some(text) => Some(text.into()),
        None => bytes(Side::Value, format, &record.value)?,
    };
    Ok(Message {
        key: bytes(Side::Key, &source.key_format, &record.key)?,
        value,
        timestamp,
        headers: record.headers.clone(),
    })
}
