//! Reading and moving a topology's positions in its source topics.

use std::collections::BTreeMap;
use std::sync::Arc;

use millrace_coordinator::state::{Command, EditKind, Refusal, Target};
use millrace_protocol::{Deployment, Epoch, OffsetMove};
use millrace_topology::{Origin, Plan, Reset};
use millrace_worker::OffsetQuery;

use super::find;
use super::topologies::is_ready;
use crate::{Error, MoveOffsets, Node, OffsetChange, OffsetTarget, Offsets, PartitionOffset, Result};

/// The source topics that tasks read, with their partition counts. Global tables have no position.
pub(crate) fn source_inputs(plan: &Plan) -> impl Iterator<Item = (&str, u32)> {
    plan.subs.iter().flat_map(|sub| &sub.inputs).filter_map(|input| match &input.origin {
        Origin::Topic(topic) => Some((topic.as_str(), input.partitions)),
        _ => None,
    })
}

/// The move gets its epoch when the deployment takes effect.
pub(crate) fn set_position(deployment: &mut Deployment, topic: &str, partition: u32, offset: i64) {
    deployment.moves.retain(|moved| (moved.topic.as_str(), moved.partition) != (topic, partition));
    deployment.moves.push(OffsetMove { topic: topic.to_owned(), partition, offset, at: Epoch::default() });
}

impl Node {
    pub async fn offsets(&self, name: &str) -> Result<Offsets> {
        let deployment = find(&*self.current().await?, name)?.spec.deployment.clone();
        self.require_kafka()?;
        Ok(Offsets { offsets: self.off_thread(move |node| node.read_offsets(&deployment)).await?, message: None })
    }

    fn read_offsets(&self, deployment: &Arc<Deployment>) -> Result<Vec<PartitionOffset>> {
        let plan = self.plan_for(deployment)?;
        let (positions, mut offsets) = (self.kafka.positions(deployment, &plan)?, Vec::new());
        for (topic, partitions) in source_inputs(&plan) {
            let list = |query| self.kafka.topic_offsets(topic, partitions, query);
            let bounds = list(OffsetQuery::Start)?.into_iter().zip(list(OffsetQuery::StableEnd)?);
            for ((partition, &offset), (start, end)) in (0..).zip(&positions[topic]).zip(bounds) {
                offsets.push(PartitionOffset { topic: topic.to_owned(), partition, offset, start, end });
            }
        }
        Ok(offsets)
    }

    pub async fn move_offsets(&self, name: &str, request: MoveOffsets) -> Result<Offsets> {
        let state = self.current().await?;
        let topology = find(&state, name)?;
        if topology.spec.target != Target::Stopped || !topology.is_released() {
            return Err(Refusal::NotStopped(name.to_owned()).into());
        }
        self.require_kafka()?;
        let old = topology.spec.deployment.clone();
        let (next, message) = self.off_thread(move |node| node.with_moved_offsets(&old, &request)).await?;
        self.change(name, Command::Edit { next: Arc::new(next), kind: EditKind::Offsets }, is_ready).await?;
        Ok(Offsets { message: Some(message), ..self.offsets(name).await? })
    }

    fn with_moved_offsets(&self, old: &Arc<Deployment>, request: &MoveOffsets) -> Result<(Deployment, String)> {
        let plan = self.plan_for(old)?;
        let mut draft = Deployment { revision: old.revision + 1, ..(**old).clone() };
        if request.reset_state {
            draft.born = plan.topology.nodes.iter().map(|node| (node.id.clone(), draft.revision)).collect();
            draft.former_sources.clear();
        }
        let mut next = Arc::new(self.kafka.prepare(&plan.topology, draft)?);
        let is_stateful = plan.subs.iter().any(|sub| !sub.stores.is_empty());
        if !request.reset_state {
            let (draft, difference) = self.keep_what_fits(old, &next, Vec::new())?;
            if let Some(Reset { node, reason }) = difference.resets.first() {
                return Err(Error::Conflict(format!(
                    "the state of '{node}' cannot be kept: {reason}. Set reset_state to go on"
                )));
            }
            next = Arc::new(self.kafka.prepare(&plan.topology, draft)?);
        }

        let current = self.read_offsets(&next)?;
        let mut targets = BTreeMap::new();
        for change in &request.offsets {
            let matching: Vec<_> =
                current.iter().enumerate().filter(|(_, partition)| change.matches(partition)).collect();
            // A global table has no position: naming its topic accepts that it was created again.
            let is_global = plan.globals.iter().any(|global| change.topic.as_ref() == Some(&global.topic));
            if matching.is_empty() && !is_global {
                return Err(change.matches_nothing(&current));
            }
            for (index, partition) in matching {
                targets.insert(index, self.resolve(partition, change.to)?);
            }
        }
        let mut next = Arc::unwrap_or_clone(next);
        let (mut back, mut forward) = (false, false);
        for (index, PartitionOffset { topic, partition, offset, .. }) in current.iter().enumerate() {
            let source = next.sources.get_mut(topic).expect("a plan reads only its deployment's topics");
            let is_recreated = old.sources.get(topic).is_some_and(|before| before.topic_id != source.topic_id);
            let Some(&target) = targets.get(&index) else {
                if is_recreated {
                    return Err(Error::Conflict(format!(
                        "topic '{topic}' was created again, so every partition of it must be moved"
                    )));
                }
                continue;
            };
            (back, forward) = (back || target < *offset, forward || target > *offset);
            // A source passes over records before its own start, which must not undo a move backwards.
            if target <= *offset || is_recreated || request.reset_state {
                source.starts.values_mut().for_each(|starts| starts[*partition as usize] = target);
            }
            set_position(&mut next, topic, *partition, target);
        }
        let consequences = [
            (request.reset_state, "Every store is emptied."),
            (!request.reset_state && is_stateful, "State is kept."),
            (back && is_stateful && !request.reset_state, "Records that are read again will count again."),
            (back, "Their output will be written again."),
            (forward, "Records that were passed over will not be processed."),
            (true, "Resume the topology to go on from here."),
        ];
        let message: Vec<_> = consequences.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect();
        Ok((next, message.join(" ")))
    }

    fn resolve(&self, at: &PartitionOffset, target: OffsetTarget) -> Result<i64> {
        let PartitionOffset { topic, partition, start, end, .. } = at;
        let offset = match target {
            OffsetTarget::Earliest => *start,
            OffsetTarget::Latest => *end,
            OffsetTarget::Timestamp(time) => {
                match self.kafka.list_offsets(&[(topic, *partition)], OffsetQuery::At(time))?[0] {
                    none if none < 0 => *end,
                    found => found,
                }
            }
            OffsetTarget::Offset(offset) => offset,
            OffsetTarget::Past(offset) if offset == at.offset => offset + 1,
            OffsetTarget::Past(offset) => {
                return Err(Error::Conflict(format!(
                    "topic '{topic}' partition {partition} stands at offset {}, not at {offset}; name the topic, partition and offset of the failure",
                    at.offset
                )));
            }
        };
        if !(*start..=*end).contains(&offset) {
            return Err(Error::BadRequest(format!(
                "offset {offset} is outside topic '{topic}' partition {partition}, which runs from {start} to {end}"
            )));
        }
        Ok(offset)
    }
}

impl OffsetChange {
    fn matches(&self, at: &PartitionOffset) -> bool {
        self.topic.as_ref().is_none_or(|topic| *topic == at.topic)
            && self.partition.is_none_or(|partition| partition == at.partition)
    }

    fn matches_nothing(&self, current: &[PartitionOffset]) -> Error {
        let counts: BTreeMap<_, _> = current.iter().map(|at| (&at.topic, at.partition)).collect();
        let known: Vec<_> = counts.iter().map(|(topic, last)| format!("'{topic}' (partitions 0 to {last})")).collect();
        Error::BadRequest(format!(
            "no source partition matches; the sources are {}. To get past a record in an internal topic, set onError to deadLetter or skip",
            known.join(", ")
        ))
    }
}
