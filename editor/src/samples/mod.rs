//! Chooses each source's samples, and the order in which all of them are run.

mod generated;
mod typed;

use std::collections::BTreeMap;

use millrace_engine::Message;
use millrace_topology::{Diagnostic, Node, Op, Source, Topics, Topology};
pub use typed::{MAX_TYPED_SAMPLES, Typed};

use crate::outside::{Drawn, Facts};
use crate::{Request, SampleOrigin, SourcePreview};

pub enum Feeding {
    Record(Fed),
    Wait(i64),
}

pub struct Fed {
    pub topic: String,
    pub message: Message,
    pub provenance: Provenance,
}

#[derive(Clone, Copy)]
pub enum Provenance {
    /// Its place among the request's samples, from 1.
    Typed(usize),
    Topic {
        partition: u32,
        offset: i64,
    },
    Generated,
}

impl Provenance {
    /// The partition and the offset.
    pub fn position(self) -> Option<(u32, i64)> {
        if let Provenance::Topic { partition, offset } = self { Some((partition, offset)) } else { None }
    }
}

pub struct SampleSet {
    pub feed: Vec<Feeding>,
    /// By node.
    pub sources: BTreeMap<usize, Sampled>,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Sampled {
    pub preview: SourcePreview,
    /// Its topics hold more records than were drawn.
    pub partial: bool,
}

impl SampleSet {
    pub fn new(topology: &Topology, mut typed: Typed, facts: &Facts, request: &Request) -> Self {
        let mut set = SampleSet {
            feed: Vec::new(),
            sources: BTreeMap::new(),
            diagnostics: std::mem::take(&mut typed.diagnostics),
        };
        let (mut tables, mut streams, mut made_up) = (Vec::new(), Vec::new(), Vec::new());
        let mut fed_topics: Vec<&Topics> = Vec::new();
        for (index, node) in topology.nodes.iter().enumerate() {
            let Some(source) = node.op.source() else { continue };
            let drawn = facts.drawn.get(&node.id).map(|drawn| drawn.as_ref().as_ref());
            let found = drawn.and_then(Result::ok);
            set.diagnostics.extend(found.into_iter().flat_map(|drawn| missing_topics(node, drawn)));
            let (origin, description, records) = match (typed.count(node), found) {
                (count @ 1.., _) => (SampleOrigin::Typed, format!("{} typed in", records(count)), Vec::new()),
                (_, Some(drawn)) if !drawn.records.is_empty() => from_topic(source, drawn, request.resample),
                _ => {
                    let why = match drawn {
                        Some(Err(why)) => why.as_str(),
                        Some(Ok(drawn)) if drawn.missing.is_empty() => "its topic has no records",
                        Some(Ok(_)) => "its topic does not exist",
                        None => "no samples were given",
                    };
                    let (origin, how, record) = generated::sample(node, source, facts, request.hints.get(&node.id));
                    (origin, format!("{how}, because {why}"), Vec::from_iter(record))
                }
            };
            // Sources of one topic get the same records, so only the first one's are fed.
            let is_new = |fed: &Fed| !fed_topics.iter().any(|topics| topics.matches(&fed.topic));
            let records: Vec<_> = records.into_iter().filter(is_new).collect();
            fed_topics.extend((!records.is_empty()).then_some(&source.topics));
            match (&node.op, origin) {
                (Op::Stream(_), SampleOrigin::Topic) => streams.push(records),
                (Op::Stream(_), _) => made_up.extend(records),
                _ => tables.extend(records),
            }
            let partial = origin == SampleOrigin::Topic && found.is_some_and(|drawn| drawn.partial);
            set.sources.insert(index, Sampled { preview: SourcePreview { origin, description }, partial });
        }
        // A made-up record must not reach a source whose samples are taken as real.
        let real = set.sources.keys().filter(|&&index| set.is_real(index));
        let real: Vec<_> = real.filter_map(|&index| topology.nodes[index].op.source()).collect();
        for records in [&mut tables, &mut made_up] {
            records.retain(|fed| {
                !matches!(fed.provenance, Provenance::Generated)
                    || real.iter().all(|source| !source.topics.matches(&fed.topic))
            });
        }
        // A table's newest rows stand for rows that were there all along, so they go before any stream.
        set.feed.extend(tables.into_iter().map(Feeding::Record).chain(typed.into_feed()));
        set.feed.extend(by_timestamp(streams).into_iter().chain(made_up).map(Feeding::Record));
        set
    }

    /// Whether the source's samples are records that exist, and not made up.
    pub fn is_real(&self, source: usize) -> bool {
        self.sources.get(&source).is_some_and(|sampled| sampled.preview.origin <= SampleOrigin::Topic)
    }

    pub fn fed(&self, sample: usize) -> Option<&Fed> {
        if let Feeding::Record(fed) = self.feed.get(sample)? { Some(fed) } else { None }
    }

    /// How a person finds the sample.
    pub fn name(&self, sample: usize) -> String {
        let Some(fed) = self.fed(sample) else { return "the passing of time".into() };
        match fed.provenance {
            Provenance::Typed(number) => format!("sample {number}"),
            Provenance::Topic { partition, offset } => format!("partition {partition}, offset {offset}"),
            Provenance::Generated => "a made-up record".into(),
        }
    }
}

/// The topic by which a source is fed. One that names none yet is fed by its id.
pub fn topic_of(node: &Node, source: &Source) -> String {
    match &source.topics {
        Topics::Named(names) => names.first().cloned().unwrap_or_else(|| stand_in_topic(node)),
        Topics::Pattern(_) => stand_in_topic(node),
    }
}

pub fn stand_in_topic(node: &Node) -> String {
    format!("source-{}", node.position)
}

fn records(count: usize) -> String {
    format!("{count} record{}", if count == 1 { "" } else { "s" })
}

fn from_topic(source: &Source, drawn: &Drawn, resample: u32) -> (SampleOrigin, String, Vec<Fed>) {
    let fed = drawn.records.iter().map(|record| Fed {
        topic: record.topic.clone(),
        message: record.message.clone(),
        provenance: Provenance::Topic { partition: record.partition, offset: record.offset },
    });
    let topics = match &source.topics {
        Topics::Named(names) => names.join(", "),
        Topics::Pattern(pattern) => format!("the topics that match {}", pattern.as_str()),
    };
    let which = match (drawn.partial, resample) {
        (false, _) => "all ",
        (true, 0) => "the newest ",
        (true, _) => "",
    };
    (SampleOrigin::Topic, format!("{which}{} of {topics}", records(drawn.records.len())), fed.collect())
}

fn missing_topics<'a>(node: &'a Node, drawn: &'a Drawn) -> impl Iterator<Item = Diagnostic> + 'a {
    drawn.missing.iter().map(|(topic, near)| {
        let advice = near.as_ref().map(|near| format!(", or did you mean `{near}`?")).unwrap_or_default();
        let message = format!("the topic `{topic}` does not exist; create it before deploying{advice}");
        node.warning("unknown-topic", "topic", message).with_fix(near.clone())
    })
}

/// Merges as a task does: the earliest head first, each list in its own order.
fn by_timestamp(lists: Vec<Vec<Fed>>) -> Vec<Fed> {
    let mut lists: Vec<_> = lists.into_iter().map(Vec::into_iter).collect();
    std::iter::from_fn(|| {
        let heads = lists.iter_mut().filter(|list| list.len() > 0);
        heads.min_by_key(|list| list.as_slice()[0].message.timestamp)?.next()
    })
    .collect()
}
