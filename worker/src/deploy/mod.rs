//! From a topology to a deployment: what Kafka holds, and what has to be created there.

mod inspect;
mod placement;
mod provision;

use std::collections::BTreeMap;

use millrace_protocol::{Deployment, SourceTopic, TaskGroup};
use millrace_topology::{Action, Diagnostic, Origin, Plan, StartFrom, Topics, Topology};

pub use inspect::{Inspection, check_source, how_to_reset};
pub use provision::{dead_letter_spec, sink_spec};

use crate::blueprint::{Names, sources_of};
use crate::{Kafka, KafkaError, OffsetQuery, wall_ms};

const MAX_TOPIC_NAME_BYTES: usize = 249;

#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))]
    Invalid(Vec<Diagnostic>),
    #[error(transparent)]
    Kafka(#[from] KafkaError),
}

impl Kafka {
    /// Fills in `sources`, `task_groups`, `standbys` and `internal_topics`, and changes nothing in Kafka.
    ///
    /// The sources that `draft` already has keep their starting offsets, and stay misplaced if they were.
    pub fn prepare(&self, topology: &Topology, draft: Deployment) -> Result<Deployment, PrepareError> {
        self.prepare_among(topology, draft, &self.topics()?)
    }

    fn prepare_among(
        &self,
        topology: &Topology,
        draft: Deployment,
        existing: &BTreeMap<String, u32>,
    ) -> Result<Deployment, PrepareError> {
        let mut problems = topology.internal_topics_named(|topic| self.is_internal(topic));
        let mut wanted = self.source_topics(topology, existing);
        // A listing leaves out what we may not see, and may be a moment behind.
        for (_, source) in topology.sources() {
            if let Topics::Named(names) = &source.topics {
                wanted.extend(names.iter().map(String::as_str).filter(|name| !self.is_internal(name)));
            }
        }
        let mut sources = BTreeMap::new();
        for (topic, info) in self.describe(&wanted)? {
            let known = draft.sources.get(&topic).filter(|known| known.topic_id == info.id);
            let mut source = SourceTopic {
                partitions: info.partitions,
                topic_id: info.id,
                misplaced_keys: known.is_some_and(|known| known.misplaced_keys),
                starts: BTreeMap::new(),
            };
            for (node, read) in topology.sources().filter(|(_, read)| read.topics.matches(&topic)) {
                let former = draft.former_sources.get(&topic).filter(|former| former.topic_id == source.topic_id);
                let had = [known, former].into_iter().flatten().find_map(|had| had.starts.get(&node.id));
                // What appears underneath a deployed source is new in whole, so it is read from its start.
                let is_pattern = matches!(read.topics, Topics::Pattern(_));
                let mut watched = draft.sources.iter().filter(|(name, _)| is_pattern || **name == topic);
                let deployed = had.is_some() || watched.any(|(_, source)| source.starts.contains_key(&node.id));
                let mut starts = had.cloned().unwrap_or_default();
                if starts.len() < source.partitions as usize {
                    let from = if deployed { StartFrom::Earliest } else { read.start_from };
                    starts.extend(self.resolve(&topic, source.partitions, from)?.into_iter().skip(starts.len()));
                }
                source.starts.insert(node.id.clone(), starts);
            }
            sources.insert(topic, source);
        }

        let mut planned = plan(topology, &sources, &mut problems)?;
        // Each misplaced source that is found changes what the others meet.
        let mut sampled = Vec::new();
        while let Some(topic) = joined_as_they_lie(&planned).into_iter().find(|topic| !sampled.contains(topic)) {
            let source = sources.get_mut(&topic).expect("a plan reads only the topics that it was given");
            if self.has_misplaced_keys(&topic, source.partitions)? {
                source.misplaced_keys = true;
                planned = plan(topology, &sources, &mut problems)?;
            }
            sampled.push(topic);
        }

        let internal_topics: Vec<_> =
            provision::internal_specs(&planned, &Names::new(self, &draft)).into_iter().map(|spec| spec.name).collect();
        if let Some(long) = internal_topics.iter().find(|topic| topic.len() > MAX_TOPIC_NAME_BYTES) {
            let message = format!(
                "the internal topic '{long}' would exceed Kafka's {MAX_TOPIC_NAME_BYTES} characters; shorten the name or the node's id"
            );
            return Err(PrepareError::Invalid(vec![Diagnostic::error("name-too-long", "/name", message)]));
        }
        let task_groups = planned
            .subs
            .iter()
            .map(|sub| TaskGroup {
                partitions: sub.partitions,
                stateful: !sub.stores.is_empty() || !planned.globals.is_empty(),
            })
            .collect();
        Ok(Deployment { sources, task_groups, standbys: topology.config.standbys, internal_topics, ..draft })
    }

    /// A pattern passes over internal topics, and over the topology's own output, which would feed on itself.
    fn source_topics<'a>(&self, topology: &Topology, existing: &'a BTreeMap<String, u32>) -> Vec<&'a str> {
        let own_output: Vec<_> = topology.written_topics().map(|(_, topic)| topic).collect();
        let is_read = |topic: &str| {
            let passed_over =
                |topics: &Topics| matches!(topics, Topics::Pattern(_)) && own_output.iter().any(|own| own == topic);
            !self.is_internal(topic)
                && topology.sources().any(|(_, source)| source.topics.matches(topic) && !passed_over(&source.topics))
        };
        existing.keys().map(String::as_str).filter(|topic| is_read(topic)).collect()
    }

    fn resolve(&self, topic: &str, partitions: u32, from: StartFrom) -> Result<Vec<i64>, KafkaError> {
        let list = |query| self.topic_offsets(topic, partitions, query);
        let time = match from {
            StartFrom::Earliest => return list(OffsetQuery::Start),
            StartFrom::Latest => return list(OffsetQuery::StableEnd),
            StartFrom::At(time) => time,
            StartFrom::Ago(millis) => wall_ms().saturating_sub(millis),
        };
        let ends = list(OffsetQuery::StableEnd)?;
        Ok(list(OffsetQuery::At(time))?
            .into_iter()
            .zip(ends)
            .map(|(found, end)| if found < 0 { end } else { found })
            .collect())
    }
}

/// Fails with `problems` too, so that all are told at once.
fn plan(
    topology: &Topology,
    sources: &BTreeMap<String, SourceTopic>,
    problems: &mut Vec<Diagnostic>,
) -> Result<Plan, PrepareError> {
    match Plan::new(topology, &sources_of(sources)) {
        Ok(plan) if problems.is_empty() => return Ok(plan),
        Ok(_) => {}
        Err(more) => {
            let fresh: Vec<_> =
                more.into_iter().filter(|new| !problems.iter().any(|old| old.pointer == new.pointer)).collect();
            problems.extend(fresh);
        }
    }
    Err(PrepareError::Invalid(std::mem::take(problems)))
}

fn joined_as_they_lie(plan: &Plan) -> Vec<String> {
    let inputs = plan.subs.iter().flat_map(|sub| sub.inputs.iter().map(move |input| (sub, input)));
    let checked = inputs.filter(|(sub, input)| {
        input.partitions > 1
            && input.steps.iter().any(|step| sub.steps[*step].action == Action::Source { check_placement: true })
    });
    checked
        .filter_map(|(_, input)| if let Origin::Topic(topic) = &input.origin { Some(topic.clone()) } else { None })
        .collect()
}
