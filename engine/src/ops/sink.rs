//! `to`: encodes records into the task's output.

use hashbrown::HashMap;
use millrace_codec::{Codecs, Encoded, Encoder, Format, Side, partition};
use millrace_expr::{SmolStr, Value};
use millrace_topology::{Port, SinkKey, To};

use super::stateless::{Stamp, operator};
use super::{Built, Workshop};
use crate::fault::{Outcome, codec_fault};
use crate::flow::Context;
use crate::formula::Formula;
use crate::output::OutputEntry;
use crate::record::Record;
use crate::{ComputedTopic, Destination, Headers, Placement};

/// How many computed topics keep their encoders.
const MAX_CACHED_TOPICS: usize = 4_096;

pub(super) fn build(shop: &mut Workshop, index: usize, to: &To) -> Built {
    let (sink, stamp) = (&shop.plan.sinks[index], Stamp::new(shop, &to.metadata)?);
    let formats =
        Formats { key: sink.key.clone(), value: sink.value_format.clone(), codecs: shop.setup.codecs.clone() };
    Ok(match &to.destination {
        millrace_topology::Destination::Topic(topic) => {
            let (mut writer, destination) = (formats.writer(topic), Destination::Sink(index as u32));
            operator(move |record, cx| {
                stamp.apply(record, *record, cx, |cx, record| writer.write(destination, record, cx))
            })
        }
        millrace_topology::Destination::Computed(topic) => {
            let mut router = Router { topic: shop.formula(topic)?, sink: index as u32, formats, known: HashMap::new() };
            operator(move |record, cx| {
                let (destination, writer) = router.route(record, cx)?;
                stamp.apply(record, *record, cx, |cx, record| writer.write(destination, record, cx))
            })
        }
    })
}

struct Formats {
    key: SinkKey,
    value: Format,
    codecs: Codecs,
}

impl Formats {
    fn writer(&self, topic: &str) -> Writer {
        Writer {
            key: match &self.key {
                SinkKey::Declared(format) | SinkKey::Unchanged(format) => {
                    Encoder::new(format, topic, Side::Key, &self.codecs)
                }
                SinkKey::New => Encoder::default_key(),
            },
            keeps_key_bytes: matches!(self.key, SinkKey::Unchanged(_)),
            value: Encoder::new(&self.value, topic, Side::Value, &self.codecs),
        }
    }
}

struct Writer {
    key: Encoder,
    keeps_key_bytes: bool,
    value: Encoder,
}

impl Writer {
    #[inline]
    fn write(&mut self, destination: Destination, record: &Record, cx: &mut Context) -> Outcome {
        let arena = &mut cx.batch.output.arena;
        let start = arena.len();
        let kept_key = record.key_bytes.filter(|_| self.keeps_key_bytes);
        let (key_len, placement) = match kept_key {
            Some(bytes) => {
                arena.extend_from_slice(bytes);
                (Some(bytes.len() as u32), Placement::Hash(partition::hash(bytes)))
            }
            None => match encode(&mut self.key, record.key, arena, "write the key")? {
                None => (None, Placement::Any),
                len => (len, Placement::Hash(self.key.partition_hash(record.key, &arena[start..]))),
            },
        };
        let value_len = encode(&mut self.value, record.value, arena, "write the value")?;
        let text_key = matches!(record.key, Value::Str(_) | Value::Char(_) | Value::Uuid(_) | Value::BadText(_));
        let entry = OutputEntry {
            destination,
            placement,
            start,
            key_len,
            value_len,
            headers_len: 0,
            timestamp: record.timestamp,
            text_key,
        };
        let key_id = self.key.schema_id_header().filter(|_| kept_key.is_none() && key_len.is_some());
        let value_id = self.value.schema_id_header().filter(|_| value_len.is_some());
        if record.headers.is_empty() && key_id.is_none() && value_id.is_none() {
            cx.batch.send(entry, record.headers)?;
        } else {
            let ids = [(Side::Value, value_id), (Side::Key, key_id)];
            cx.batch.send(entry, &with_schema_ids(record.headers, &ids[..if kept_key.is_some() { 1 } else { 2 }]))?;
        }
        cx.count_out(Port::Main, record);
        Ok(())
    }
}

#[inline]
fn encode(encoder: &mut Encoder, value: &Value, arena: &mut Vec<u8>, doing: &str) -> Outcome<Option<u32>> {
    let start = arena.len();
    Ok(match encoder.encode(value, arena).map_err(|error| codec_fault(doing, error))? {
        Encoded::Null => None,
        Encoded::Bytes => Some((arena.len() - start) as u32),
    })
}

/// A header that names the schema of a side's old bytes would be wrong for its new ones.
fn with_schema_ids(headers: &Headers, ids: &[(Side, Option<&[u8]>)]) -> Headers {
    let is_stale = |name: &[u8]| ids.iter().any(|(side, _)| side.schema_id_header().as_bytes() == name);
    let mut kept = Headers::default();
    if headers.iter().any(|(name, _)| is_stale(name)) {
        headers.iter().filter(|(name, _)| !is_stale(name)).for_each(|(name, value)| kept.push(name, value));
    } else {
        kept = headers.clone();
    }
    ids.iter().filter(|(_, id)| id.is_some()).for_each(|(side, id)| kept.push(side.schema_id_header().as_bytes(), *id));
    kept
}

struct Router {
    topic: Formula,
    sink: u32,
    formats: Formats,
    /// With the topic's place among the computed topics of the last batch that named it.
    known: HashMap<SmolStr, (Writer, usize)>,
}

impl Router {
    fn route(&mut self, record: &Record, cx: &mut Context) -> Outcome<(Destination, &mut Writer)> {
        let name = self.topic.eval(record)?;
        let Value::Str(name) = name else { return Err(self.topic.wrong_kind(&name, "the name of a topic")) };
        if !millrace_topology::is_topic_name(&name) {
            let rule = "1 to 249 letters, digits, dots, underscores and hyphens";
            return Err(self.topic.refuse(format!("'{name}' is not the name of a topic, which is {rule}")));
        }
        if self.known.len() == MAX_CACHED_TOPICS {
            self.known.clear();
        }
        let (writer, index) = self.known.entry(name.clone()).or_insert_with(|| (self.formats.writer(&name), 0));
        let topics = &mut cx.batch.output.computed_topics;
        if !topics.get(*index).is_some_and(|topic| topic.sink == self.sink && topic.name == name) {
            *index = topics.len();
            topics.push(ComputedTopic { name: name.into(), sink: self.sink });
        }
        Ok((Destination::Computed(*index as u32), writer))
    }
}
