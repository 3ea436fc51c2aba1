//! What has changed in Kafka underneath a deployment, and where the deployment stands.

use std::collections::BTreeMap;

use millrace_protocol::{Baseline, Deployment, SourceTopic};
use millrace_topology::Plan;
use rdkafka::TopicPartitionList;

use super::PrepareError;
use super::provision::internal_specs;
use crate::blueprint::Names;
use crate::{Kafka, KafkaError, OffsetQuery, TopicInfo, positions};

#[derive(Debug, PartialEq, Eq)]
pub enum Inspection {
    Unchanged,
    /// New topics or partitions, which it can take in by running this instead. The revision is the old one.
    Revised(Box<Deployment>),
    /// It cannot go on; this says why, and the way out.
    Broken(String),
}

const MOVE_OFFSETS: &str = "stop the topology, move its offsets in that topic to earliest or latest, and resume it";

pub fn how_to_reset(node: &str) -> String {
    format!(
        "PUT the topology with ?reset={node} to go on with that node empty, or stop it and DELETE its offsets to compute \
         everything again"
    )
}

/// The topic's partition count, if it is still the one that was deployed on.
pub fn check_source(topic: &str, source: &SourceTopic, described: &BTreeMap<String, TopicInfo>) -> Result<u32, String> {
    match described.get(topic) {
        None => Err(format!(
            "the source topic '{topic}' was deleted, perhaps with unread records. Create it again, then {MOVE_OFFSETS}"
        )),
        Some(info) if info.id != source.topic_id => Err(format!(
            "the source topic '{topic}' was deleted and created again, so its offsets mean nothing now. To go on, {MOVE_OFFSETS}"
        )),
        Some(info) => Ok(info.partitions),
    }
}

impl Kafka {
    /// `existing` is what [`Kafka::topics`] gave after the deployment was provisioned.
    pub fn inspect(
        &self,
        deployment: &Deployment,
        baseline: &Baseline,
        plan: &Plan,
        existing: &BTreeMap<String, u32>,
    ) -> Result<Inspection, KafkaError> {
        let names = Names::new(self, deployment);
        let sinks = plan.sinks.iter().filter_map(|sink| sink.topic.as_deref());
        let unlisted = sinks.clone().filter(|topic| !existing.contains_key(*topic));
        // A listing comes from one broker, which may be behind; so what it lacks is asked for again.
        let described =
            self.describe(&deployment.sources.keys().map(String::as_str).chain(unlisted).collect::<Vec<_>>())?;
        let partitions =
            |topic: &str| described.get(topic).map(|info| info.partitions).or(existing.get(topic).copied());
        let broken = |cause: String| Ok(Inspection::Broken(cause));

        if let Some((node, fault)) = self.damaged_internal_topics(deployment, baseline, plan)?.first() {
            return broken(format!("{fault}. {}", how_to_reset(node)));
        }
        if let Some(sink) = sinks.into_iter().find(|sink| partitions(sink).is_none()) {
            return broken(format!("the sink topic '{sink}' was deleted. Create it again, then restart the topology"));
        }
        let mut grown = None;
        for (topic, source) in &deployment.sources {
            match check_source(topic, source, &described) {
                Err(cause) => return broken(cause),
                Ok(now) if now != source.partitions => grown = Some((topic, source.partitions, now)),
                Ok(_) => {}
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

    /// For each internal topic that no longer holds what was written to it, its node and what happened.
    pub fn damaged_internal_topics(
        &self,
        deployment: &Deployment,
        baseline: &Baseline,
        plan: &Plan,
    ) -> Result<Vec<(String, String)>, KafkaError> {
        let owners = self.internal_topic_owners(deployment, plan);
        let described = self.describe(&owners.keys().map(String::as_str).collect::<Vec<_>>())?;
        // Compaction never moves a partition's start. One that has no leader is looked at another time.
        let changelogs = described.iter().filter(|(topic, _)| topic.ends_with("-changelog"));
        let asked: Vec<_> =
            changelogs.flat_map(|(topic, info)| (0..info.partitions).map(|index| (topic.as_str(), index))).collect();
        let starts = self.list_offsets_once(&asked, OffsetQuery::Start).unwrap_or_default();
        let is_trimmed = |topic: &str| asked.iter().zip(&starts).any(|((name, _), start)| *name == topic && *start > 0);

        let damage = owners.iter().filter_map(|(topic, (node, planned))| {
            let fault = match described.get(topic) {
                None => "was deleted, and with it part of the state".to_owned(),
                Some(info) if baseline.internal_topic_ids.get(topic).is_some_and(|id| *id != info.id) => {
                    "was deleted and created again, which lost part of the state".to_owned()
                }
                Some(info) if info.partitions != *planned => {
                    format!("now has {} partitions, not {planned}", info.partitions)
                }
                Some(_) if is_trimmed(topic) => "was trimmed, so the state cannot be rebuilt from it".to_owned(),
                Some(_) => return None,
            };
            Some((node.clone(), format!("the internal topic '{topic}' {fault}")))
        });
        Ok(damage.collect())
    }

    /// `None` until every task has committed, and so carried out its offset moves.
    pub fn baseline(&self, deployment: &Deployment, plan: &Plan) -> Result<Option<Baseline>, KafkaError> {
        let mut baseline = Baseline { revision: deployment.revision, ..Baseline::default() };
        for committed in self.committed(deployment, plan)? {
            if positions::read(&committed).is_none_or(|(_, note)| note.revision != deployment.revision) {
                return Ok(None);
            }
            *baseline.committed.entry(committed.topic).or_default() += 1;
        }
        let internal = self.describe(&deployment.internal_topics.iter().map(String::as_str).collect::<Vec<_>>())?;
        baseline.internal_topic_ids = internal.into_iter().map(|(topic, info)| (topic, info.id)).collect();
        Ok(Some(baseline))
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
        Ok(positions::again(&self.committed(deployment, plan)?))
    }

    pub(crate) fn committed(
        &self,
        deployment: &Deployment,
        plan: &Plan,
    ) -> Result<Vec<crate::raw::PartitionOffset>, KafkaError> {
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
