//! What has changed in Kafka underneath a deployment, and where the deployment stands.

use std::collections::BTreeMap;

use millrace_protocol::Deployment;
use millrace_topology::Plan;
use rdkafka::TopicPartitionList;

use super::PrepareError;
use super::provision::internal_specs;
use crate::blueprint::Names;
use crate::{Kafka, KafkaError, positions};

#[derive(Debug, PartialEq, Eq)]
pub enum Inspection {
    Unchanged,
    /// New topics or partitions, which it can take in by running this instead. The revision is the old one.
    Revised(Box<Deployment>),
    /// It cannot go on; this says why, and the way out.
    Broken(String),
}

const MOVE_OFFSETS: &str = "stop the topology, move its offsets in that topic to earliest or latest, and resume it";

impl Kafka {
    /// `existing` is what [`Kafka::topics`] gave after the deployment was provisioned.
    pub fn inspect(
        &self,
        deployment: &Deployment,
        plan: &Plan,
        existing: &BTreeMap<String, u32>,
    ) -> Result<Inspection, KafkaError> {
        let names = Names::new(self, deployment);
        let internal = internal_specs(plan, &names);
        let sinks = plan.sinks.iter().filter_map(|sink| sink.topic.as_deref());
        let unlisted = sinks
            .clone()
            .chain(internal.iter().map(|spec| spec.name.as_str()))
            .filter(|topic| !existing.contains_key(*topic));
        // A listing comes from one broker, which may be behind; so what it lacks is asked for again.
        let described =
            self.describe(&deployment.sources.keys().map(String::as_str).chain(unlisted).collect::<Vec<_>>())?;
        let partitions =
            |topic: &str| described.get(topic).map(|info| info.partitions).or(existing.get(topic).copied());
        let broken = |cause: String| Ok(Inspection::Broken(cause));

        for (topic, (node, planned)) in self.internal_topic_owners(deployment, plan) {
            let fault = match partitions(&topic) {
                None => "was deleted, and with it part of the state".to_owned(),
                Some(count) if count != planned => format!("now has {count} partitions, not {planned}"),
                Some(_) => continue,
            };
            return broken(format!(
                "the internal topic '{topic}' {fault}. PUT the topology with ?reset={node} to go on with that node \
                 empty, or stop it and DELETE its offsets to compute everything again"
            ));
        }
        if let Some(sink) = sinks.into_iter().find(|sink| partitions(sink).is_none()) {
            return broken(format!("the sink topic '{sink}' was deleted. Create it again, then restart the topology"));
        }
        let mut grown = None;
        for (topic, source) in &deployment.sources {
            match described.get(topic) {
                None => {
                    return broken(format!(
                        "the source topic '{topic}' was deleted, perhaps with unread records. Create it again, then {MOVE_OFFSETS}"
                    ));
                }
                Some(info) if info.id != source.topic_id => {
                    return broken(format!(
                        "the source topic '{topic}' was deleted and created again, so its offsets mean nothing now. To go on, {MOVE_OFFSETS}"
                    ));
                }
                Some(info) if info.partitions != source.partitions => {
                    grown = Some((topic, source.partitions, info.partitions))
                }
                Some(_) => {}
            }
        }
        let matched = self.source_topics(&plan.topology, existing);
        let new_topic = matched.iter().find(|topic| !deployment.sources.contains_key(**topic));
        let change = match (grown, new_topic) {
            (Some((topic, from, to)), _) => format!("the source topic '{topic}' went from {from} to {to} partitions"),
            (None, Some(topic)) => format!("the new topic '{topic}' matches a source's pattern"),
            (None, None) => return Ok(Inspection::Unchanged),
        };

        let revised = match self.prepare_among(&plan.topology, deployment.clone(), existing) {
            Ok(revised) => revised,
            Err(PrepareError::Kafka(error)) => return Err(error),
            Err(invalid) => return broken(format!("{change}, and the topology no longer fits: {invalid}")),
        };
        let layout = |plan: &Plan| {
            internal_specs(plan, &names).into_iter().map(|spec| (spec.name, spec.partitions)).collect::<Vec<_>>()
        };
        let revised_plan = Plan::new(&plan.topology, &crate::blueprint::sources_of(&revised.sources));
        let keyed_by_source = grown.is_some_and(|(topic, ..)| keeps_state_as_it_lies(plan, topic));
        if keyed_by_source || !revised_plan.is_ok_and(|revised| layout(&revised) == layout(plan)) {
            return broken(format!(
                "{change}, so its keys no longer lie with their state. Stop the topology and DELETE its offsets to compute the state again"
            ));
        }
        Ok(Inspection::Revised(Box::new(revised)))
    }

    /// The committed offset of each partition that the deployment reads, by topic: where its tasks would go on.
    pub fn positions(&self, deployment: &Deployment, plan: &Plan) -> Result<BTreeMap<String, Vec<i64>>, KafkaError> {
        let mut positions: BTreeMap<String, Vec<i64>> = BTreeMap::new();
        for committed in self.committed(deployment, plan)? {
            let position = positions::resume_at(
                deployment,
                &committed.topic,
                committed.partition as u32,
                positions::read(&committed),
            );
            positions.entry(committed.topic).or_default().push(position.offset);
        }
        Ok(positions)
    }

    /// The committed offsets, ready to be committed again.
    pub(crate) fn offsets_to_keep(
        &self,
        deployment: &Deployment,
        plan: &Plan,
    ) -> Result<TopicPartitionList, KafkaError> {
        let mut again = TopicPartitionList::new();
        for committed in self.committed(deployment, plan)? {
            if let Some((position, note)) = positions::read(&committed) {
                positions::add(&mut again, &committed.topic, committed.partition as u32, position, note);
            }
        }
        Ok(again)
    }

    fn committed(&self, deployment: &Deployment, plan: &Plan) -> Result<Vec<crate::raw::PartitionOffset>, KafkaError> {
        let names = Names::new(self, deployment);
        let topics: Vec<_> = plan
            .subs
            .iter()
            .flat_map(|sub| &sub.inputs)
            .map(|input| (names.input_topic(plan, input), input.partitions))
            .collect();
        let partitions =
            topics.iter().flat_map(|(topic, count)| (0..*count).map(|partition| (topic.as_str(), partition)));
        self.group_offsets(&names.stem, &partitions.collect::<Vec<_>>())
    }
}

fn keeps_state_as_it_lies(plan: &Plan, topic: &str) -> bool {
    let reads = |input: &millrace_topology::Input| matches!(&input.origin, millrace_topology::Origin::Topic(read) if read == topic);
    plan.subs.iter().any(|sub| !sub.stores.is_empty() && sub.inputs.iter().any(reads))
}
