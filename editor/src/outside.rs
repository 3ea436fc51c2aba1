//! What the editor learns from Kafka and the Schema Registry. It only reads.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use millrace_codec::{CodecError, Codecs, Decoder, Description, Format, Side};
use millrace_engine::Message;
use millrace_expr::{Reads, Shape};
use millrace_topology::{Described, FormatUse, Node, Op, Source, Topics, Topology};

use crate::fetch::{Answer, Fetcher, Haste};

pub const SAMPLES_PER_SOURCE: usize = 100;
/// Resampling goes back this many pages, and then starts again at the newest.
const SAMPLE_PAGES: usize = 10;
/// Of a source that reads more topics, only the first are sampled.
const MAX_TOPICS_PER_SOURCE: usize = 5;
const MAX_SAMPLE_BYTES_PER_SOURCE: usize = 2 << 20;

/// The topics of a Kafka cluster. Calls may block; an error is its cause, for a person.
pub trait TopicReader: Send + Sync {
    fn names(&self) -> Result<Vec<String>, String>;
    /// Whether a topology may not use it, since it is Kafka's own or the cluster's.
    fn is_internal(&self, topic: &str) -> bool {
        is_kafkas_own(topic)
    }
    /// Up to `limit` of the newest committed records over all partitions, newest first.
    fn newest(&self, topic: &str, limit: usize) -> Result<Vec<TopicRecord>, String>;
}

fn is_kafkas_own(topic: &str) -> bool {
    topic.starts_with("__")
}

#[derive(Clone, Debug)]
pub struct TopicRecord {
    pub topic: String,
    pub partition: u32,
    pub offset: i64,
    pub message: Message,
}

/// What a source's topics hold.
#[derive(Default)]
pub struct Drawn {
    /// Oldest first.
    pub records: Vec<TopicRecord>,
    /// The topics hold more.
    pub partial: bool,
    /// Named topics that do not exist, each with the closest that does.
    pub missing: Vec<(String, Option<String>)>,
}

impl Answer for Result<Drawn, String> {
    fn is_empty(&self) -> bool {
        self.as_ref().is_ok_and(|drawn| drawn.records.is_empty())
    }
}

impl Answer for Described {
    fn is_empty(&self) -> bool {
        matches!(self, Ok(None))
    }
}

pub struct Outside {
    pub codecs: Codecs,
    topics: Option<Arc<dyn TopicReader>>,
    drawn: Fetcher<String, Result<Drawn, String>>,
    schemas: Fetcher<String, Described>,
}

/// The answers that came in time for one request.
#[derive(Default)]
pub struct Facts {
    /// By node id.
    pub drawn: HashMap<String, Arc<Result<Drawn, String>>>,
    schemas: HashMap<(usize, String), Arc<Described>>,
    pub notes: BTreeSet<String>,
}

impl Outside {
    pub fn new(codecs: Codecs, topics: Option<Arc<dyn TopicReader>>) -> Self {
        Self { codecs, topics, drawn: Fetcher::default(), schemas: Fetcher::default() }
    }

    pub fn has_kafka(&self) -> bool {
        self.topics.is_some()
    }

    pub fn is_internal(&self, topic: &str) -> bool {
        self.topics.as_ref().map_or_else(|| is_kafkas_own(topic), |topics| topics.is_internal(topic))
    }

    /// Begins every look-up before it waits for any. Only sources for which `wanted` holds are sampled.
    pub fn facts(&self, topology: &Topology, wanted: impl Fn(usize) -> bool, resample: u32, haste: Haste) -> Facts {
        let page = resample as usize % SAMPLE_PAGES;
        let sources = topology.nodes.iter().enumerate().filter(|(index, _)| wanted(*index));
        let sampled: Vec<_> = sources
            .filter_map(|(_, node)| Some((node, self.start_drawing(topology, node.op.source()?, page)?)))
            .collect();
        let formats = topology.nodes.iter().flat_map(Node::formats);
        let with_schemas =
            formats.filter(|used| used.format.needs_registry() || matches!(used.format, Format::Json(Some(_))));
        let described: Vec<_> = with_schemas.map(|used| (self.start_describing(&used), used)).collect();

        let mut facts = Facts::default();
        for (node, key) in sampled {
            let drawn =
                self.drawn.answer(&key, haste).unwrap_or_else(|| Arc::new(Err("Kafka did not answer in time".into())));
            if let Err(why) = &*drawn {
                facts.notes.insert(format!("`{}` is not checked on real records: {why}", node.id));
            }
            facts.drawn.insert(node.id.clone(), drawn);
        }
        for (key, used) in described {
            let late = || Arc::new(Err(CodecError::Outage("the Schema Registry did not answer in time".into())));
            let described = self.schemas.answer(&key, haste).unwrap_or_else(late);
            if let Err(CodecError::Outage(why)) = &*described {
                facts.notes.insert(format!(
                    "the {} schema of `{}` is not known: {why}",
                    used.side.name(),
                    used.node.id
                ));
            }
            facts.schemas.insert(used.place(), described);
        }
        facts
    }

    fn start_drawing(&self, topology: &Topology, source: &Source, page: usize) -> Option<String> {
        let (reader, codecs, source) = (self.topics.clone()?, self.codecs.clone(), source.clone());
        // A deployment's pattern passes over its own output too.
        let is_passed_over =
            |topic: &String| matches!(&source.topics, Topics::Pattern(pattern) if pattern.matches(topic));
        let passed_over: Vec<_> = topology.written_topics().map(|(_, topic)| topic).filter(is_passed_over).collect();
        let topics = match &source.topics {
            Topics::Named(names) if names.is_empty() => return None,
            Topics::Named(names) => format!("{names:?}"),
            Topics::Pattern(pattern) => format!("/{}/ {passed_over:?}", pattern.as_str()),
        };
        let key =
            format!("{topics} {page} {} {}", source.key_format.needs_registry(), source.value_format.needs_registry());
        self.drawn.start(&key, move || {
            let drawn = draw(&*reader, &source.topics, &passed_over, page)?;
            fetch_writers_schemas(&drawn, &source, &codecs)?;
            Ok(drawn)
        });
        Some(key)
    }

    fn start_describing(&self, used: &FormatUse<'_>) -> String {
        let (codecs, format, topic, side) =
            (self.codecs.clone(), used.format.clone(), used.topic.to_owned(), used.side);
        let written = matches!(used.node.op, Op::To(_));
        let key = format!("{topic} {} {written} {}", side.name(), format.to_json());
        self.schemas.start(&key, move || {
            let description = codecs.describe(&format, &topic, side)?;
            if written {
                // So that the registry's word on compatibility is at hand when the sink is checked.
                codecs.check_sink(&format, &topic, side, &Shape::Unknown, false)?;
            }
            Ok(description)
        });
        key
    }
}

impl Facts {
    pub fn described(&self, used: &FormatUse<'_>) -> Option<&Described> {
        self.schemas.get(&used.place()).map(Arc::as_ref)
    }

    pub fn schema(&self, used: &FormatUse<'_>) -> Option<&Description> {
        self.described(used)?.as_ref().ok()?.as_ref()
    }
}

fn draw(reader: &dyn TopicReader, topics: &Topics, passed_over: &[String], page: usize) -> Result<Drawn, String> {
    let existing = reader.names()?;
    let mut drawn = Drawn::default();
    if let Topics::Named(names) = topics {
        let near = |name| millrace_expr::closest(name, existing.iter().map(String::as_str)).map(Into::into);
        drawn.missing = names
            .iter()
            .filter(|name| !existing.contains(name) && !reader.is_internal(name))
            .map(|name| (name.clone(), near(name)))
            .collect();
    }
    let mut newest: Vec<TopicRecord> = Vec::new();
    let mut read = existing.iter().filter(|topic| topics.matches(topic) && !passed_over.contains(topic));
    for topic in read.by_ref().take(MAX_TOPICS_PER_SOURCE) {
        let mut more = reader.newest(topic, (page + 1) * SAMPLES_PER_SOURCE + 1)?.into_iter().peekable();
        // A merge and not a sort, since timestamps need not rise with offsets.
        for record in std::mem::take(&mut newest) {
            newest
                .extend(std::iter::from_fn(|| more.next_if(|next| next.message.timestamp > record.message.timestamp)));
            newest.push(record);
        }
        newest.extend(more);
    }
    let (total, mut bytes) = (newest.len(), 0);
    let skipped = page % total.div_ceil(SAMPLES_PER_SOURCE).max(1) * SAMPLES_PER_SOURCE;
    let has_room = |record: &TopicRecord| {
        let before = bytes;
        bytes += [&record.message.key, &record.message.value].into_iter().flatten().map(Vec::len).sum::<usize>();
        before < MAX_SAMPLE_BYTES_PER_SOURCE
    };
    drawn.records = newest.into_iter().skip(skipped).take(SAMPLES_PER_SOURCE).take_while(has_room).collect();
    drawn.records.reverse();
    drawn.partial = drawn.records.len() < total || read.next().is_some();
    Ok(drawn)
}

/// Reads each record once, so that the schemas that wrote them are at hand when they are run.
fn fetch_writers_schemas(drawn: &Drawn, source: &Source, codecs: &Codecs) -> Result<(), String> {
    let sides = [(Side::Key, &source.key_format), (Side::Value, &source.value_format)];
    for (side, format) in sides.into_iter().filter(|(_, format)| format.needs_registry()) {
        let mut decoder = Decoder::new(format, &Reads::Nothing, "", side, codecs);
        for TopicRecord { message, .. } in &drawn.records {
            let bytes = if side == Side::Key { &message.key } else { &message.value };
            if let Err(CodecError::Outage(why)) = decoder.decode(bytes.as_deref(), &message.headers) {
                return Err(why);
            }
        }
    }
    Ok(())
}
