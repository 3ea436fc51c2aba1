//! The leader's work in Kafka. Each piece runs off the leader's loop, and ends in the command that records it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use millrace_coordinator::leader::Effect;
use millrace_coordinator::state::{Command, Revision};
use millrace_protocol::{Deployment, LaneId, SourceTopic};
use millrace_worker::KafkaError;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::requests::{set_position, source_inputs};
use crate::{Error, Node, Result};

const MAX_FENCES_AT_ONCE: usize = 64;
const MAX_TOPIC_CHANGES_AT_ONCE: usize = 8;
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Kafka would give the same answer until someone changes a permission or a setting.
const REFUSED_PAUSE: Duration = Duration::from_secs(10);

/// One effect at a time works on each of these, so that a deletion never overtakes a creation.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    Lane(LaneId),
    Incarnation(String),
}

pub struct Effects {
    node: Node,
    busy: HashSet<Subject>,
    running: JoinSet<Subject>,
    fences: Arc<Semaphore>,
    topic_changes: Arc<Semaphore>,
}

impl Effects {
    pub fn new(node: Node) -> Self {
        let [fences, topic_changes] = [MAX_FENCES_AT_ONCE, MAX_TOPIC_CHANGES_AT_ONCE].map(Semaphore::new).map(Arc::new);
        Self { node, busy: HashSet::new(), running: JoinSet::new(), fences, topic_changes }
    }

    /// Starts those that are not under way.
    pub fn start(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            let (subject, permits) = match &effect {
                Effect::Fence(lane) => (Subject::Lane(lane.clone()), self.fences.clone()),
                Effect::Provision { deployment, .. }
                | Effect::Switch { deployment, .. }
                | Effect::Remove { deployment, .. } => {
                    (Subject::Incarnation(deployment.incarnation.clone()), self.topic_changes.clone())
                }
            };
            if self.busy.insert(subject.clone()) {
                let node = self.node.clone();
                self.running.spawn(async move {
                    node.carry_out(effect, &permits).await;
                    subject
                });
            }
        }
    }

    /// Called before the state is read, so that an effect that has just finished is not started again.
    pub fn forget_finished(&mut self) {
        while let Some(finished) = self.running.try_join_next() {
            match finished {
                Ok(subject) => drop(self.busy.remove(&subject)),
                Err(panic) => self.node.fail(format!("a fault in Millrace: {panic}")),
            }
        }
    }
}

impl Node {
    async fn carry_out(&self, effect: Effect, permits: &Semaphore) {
        let permit = permits.acquire().await;
        let held_up = match &effect {
            Effect::Switch { deployment, .. } | Effect::Remove { deployment, .. } => Some(Revision::of(deployment)),
            _ => None,
        };
        let done = self.off_thread(move |node| node.perform(effect)).await;
        drop(permit);
        match done {
            Ok(command) => drop(self.consensus.propose(vec![command]).await),
            Err(error) => {
                tracing::warn!("{error}; retrying");
                if let Some(revision) = held_up.filter(|_| !matches!(error, Error::Unavailable(_))) {
                    let cause = format!("{error}. Mend that, and the change goes on by itself");
                    self.consensus.propose(vec![Command::Broken(revision, cause)]).await.ok();
                }
                tokio::time::sleep(if matches!(error, Error::Unavailable(_)) { RETRY_PAUSE } else { REFUSED_PAUSE })
                    .await;
            }
        }
        self.step_now.notify_one();
    }

    fn perform(&self, effect: Effect) -> Result<Command> {
        let kafka = self.kafka();
        match effect {
            Effect::Fence(lane) => {
                kafka.fence(&lane)?;
                tracing::info!(%lane, "fenced a lane");
                Ok(Command::Fenced { lane })
            }
            Effect::Provision { deployment, obsolete_topics } => {
                let plan = self.plan_for(&deployment)?;
                let revision = Revision::of(&deployment);
                match kafka.provision(&deployment, &plan).and_then(|()| kafka.delete_topics(&obsolete_topics)) {
                    Ok(()) => Ok(Command::Provisioned(revision)),
                    Err(refusal @ KafkaError::Rejected(_)) => {
                        Ok(Command::Broken(revision, format!("{refusal}. Mend that, then restart the topology")))
                    }
                    Err(outage) => Err(outage.into()),
                }
            }
            Effect::Switch { deployment, next, fresh_sources } => {
                Ok(Command::Switch(self.rewind_for(&deployment, next, &fresh_sources)?))
            }
            Effect::Remove { deployment, obsolete_topics } => {
                kafka.delete_topics(&obsolete_topics)?;
                kafka.remove(&deployment)?;
                tracing::info!(topology = deployment.name, "deleted a topology");
                Ok(Command::Deleted(Revision::of(&deployment)))
            }
        }
    }

    /// The sources of a topic share one position. When a fresh one joins them, reading goes back to its start, and the
    /// others pass over what they have already had.
    fn rewind_for(
        &self,
        old: &Arc<Deployment>,
        mut next: Arc<Deployment>,
        fresh: &[String],
    ) -> Result<Arc<Deployment>> {
        if fresh.is_empty() && readings(old) == readings(&next) {
            return Ok(next);
        }
        let positions = self.kafka.positions(old, &*self.plan_for(old)?)?;
        let topics: BTreeSet<_> = source_inputs(&*self.plan_for(&next)?).map(|(topic, _)| topic.to_owned()).collect();
        let revised = Arc::make_mut(&mut next);
        remember_former_sources(old, &positions, revised, fresh);
        for topic in topics {
            let Some(source) = revised.sources.get_mut(&topic) else { continue };
            let before = old.sources.get(&topic).filter(|before| before.topic_id == source.topic_id);
            let has_read =
                |node: &String| before.is_some_and(|before| before.starts.contains_key(node)) && !fresh.contains(node);
            if source.starts.keys().all(has_read) {
                continue;
            }
            for (_, starts) in source.starts.iter_mut().filter(|(node, _)| has_read(node)) {
                let reached = positions.get(&topic).into_iter().flatten();
                starts.iter_mut().zip(reached).for_each(|(start, reached)| *start = (*start).max(*reached));
            }
            let earliest = |partition: u32| source.starts.values().map(|starts| starts[partition as usize]).min();
            for (partition, offset) in (0..).zip((0..source.partitions).filter_map(earliest).collect::<Vec<_>>()) {
                set_position(revised, &topic, partition, offset);
            }
        }
        Ok(next)
    }
}

/// Each topic and its id, with each node that reads it.
fn readings(deployment: &Deployment) -> BTreeSet<(&String, &String, &String)> {
    let sources = deployment.sources.iter();
    sources.flat_map(|(topic, source)| source.starts.keys().map(move |node| (topic, &source.topic_id, node))).collect()
}

/// A source that loses a topic and later gets it back, as in a rollback, must not read it again into the same state.
fn remember_former_sources(
    old: &Deployment,
    positions: &BTreeMap<String, Vec<i64>>,
    next: &mut Deployment,
    fresh: &[String],
) {
    let mut former = std::mem::take(&mut next.former_sources);
    for (topic, source) in old.sources.iter().filter(|(topic, _)| positions.contains_key(*topic)) {
        let mut starts =
            former.remove(topic).filter(|it| it.topic_id == source.topic_id).map(|it| it.starts).unwrap_or_default();
        for (node, from) in &source.starts {
            starts.insert(node.clone(), from.iter().zip(&positions[topic]).map(|(from, at)| *from.max(at)).collect());
        }
        former.insert(topic.clone(), SourceTopic { starts, ..source.clone() });
    }
    let read = readings(next);
    former.retain(|topic, SourceTopic { topic_id, starts, .. }| {
        let is_kept = |node: &String| read.iter().any(|(.., reader)| *reader == node) && !fresh.contains(node);
        starts.retain(|node, _| is_kept(node) && !read.contains(&(topic, &*topic_id, node)));
        !starts.is_empty()
    });
    next.former_sources = former;
}
