//! Which of a topology's dead letters have been replayed.
//!
//! A letter's receipt names one partition that the topology reads. The task that reads it replays the letter, and commits
//! how far it has come in the dead-letter topic beside its offset in that partition. So a letter's results and the fact
//! that it was replayed are one transaction, and nothing is copied or written to a source topic.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use millrace_engine::{Entrance, Headers, Receipt};
use millrace_protocol::{Deployment, Replay};
use millrace_topology::Plan;

use crate::blueprint::Names;
use crate::browse::Record;
use crate::raw::PartitionOffset;
use crate::{Kafka, KafkaError, OffsetQuery, positions};

/// An offset for each has to fit the 4,096 bytes that Kafka keeps beside a committed offset.
const MAX_PARTITIONS: u32 = 200;

/// For one input, the offset in each partition of the dead-letter topic before which its letters are dealt with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Replayed {
    topic_id: String,
    pub offsets: Vec<i64>,
}

impl Replayed {
    pub fn parse(text: &str) -> Option<Self> {
        let (topic_id, offsets) = text.split_once(':')?;
        let offsets = offsets.split(',').map(|offset| offset.parse().ok()).collect::<Option<_>>()?;
        Some(Self { topic_id: topic_id.to_owned(), offsets })
    }

    /// An input with no commit of ours has no letters, or its offset was set by hand and nothing says which were
    /// replayed. Either way it replays none of those that have been asked for so far.
    fn of(replay: &Replay, committed: &PartitionOffset) -> Self {
        let mut offsets = match positions::replayed(committed) {
            Some(known) if known.topic_id == replay.topic_id => known.offsets,
            Some(_) => Vec::new(),
            None => replay.ends.clone(),
        };
        offsets.resize(replay.ends.len(), 0);
        Self { topic_id: replay.topic_id.clone(), offsets }
    }
}

impl fmt::Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.topic_id, self.offsets.iter().map(i64::to_string).collect::<Vec<_>>().join(","))
    }
}

/// The way into the deployed plan for a letter of one of its inputs, or why there is none.
pub fn entrance(
    deployment: &Deployment,
    plan: &Plan,
    receipt: &Receipt,
    input: (usize, usize),
) -> Result<Entrance, &'static str> {
    if deployment.replay.as_ref().is_some_and(|replay| receipt.revision < replay.since_revision) {
        return Err("it is older than a replay from another dead-letter topic");
    }
    receipt.entrance(plan, input, |node| deployment.born.get(node).copied().unwrap_or(0))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Waiting,
    Replaying,
    Replayed,
    /// It stays in its topic and no replay takes it, for this reason.
    Kept(&'static str),
}

/// What has become of a topology's dead letters.
pub struct Ledger {
    pub topic: String,
    deployment: Arc<Deployment>,
    plan: Arc<Plan>,
    group: String,
    /// The sub-topology and the input that read each topic.
    readers: BTreeMap<String, (usize, usize)>,
    /// The last replay's, if that was of the topic as it is now.
    ends: Vec<i64>,
    replayed: BTreeMap<(String, u32), Replayed>,
}

impl Ledger {
    pub fn is_replaying(&self) -> bool {
        self.replayed.values().any(|done| done.offsets.iter().zip(&self.ends).any(|(done, end)| done < end))
    }

    pub fn fate(&self, letter: &Record) -> Fate {
        let mut headers = Headers::default();
        letter.headers.iter().for_each(|(name, value)| headers.push(name.as_bytes(), value.as_deref()));
        let Some(receipt) = Receipt::find(&headers).filter(|receipt| receipt.group == self.group) else {
            return Fate::Kept("another topology wrote it, or one of this name that was deleted");
        };
        let Some(input) = self.readers.get(&receipt.input) else {
            return Fate::Kept("the topology no longer reads the topic that it came through");
        };
        if let Err(reason) = entrance(&self.deployment, &self.plan, &receipt, *input) {
            return Fate::Kept(reason);
        }
        let is_before =
            |offsets: &[i64]| offsets.get(letter.partition as usize).is_some_and(|end| letter.offset < *end);
        match self.replayed.get(&(receipt.input, receipt.partition)) {
            _ if !is_before(&self.ends) => Fate::Waiting,
            Some(done) if is_before(&done.offsets) => Fate::Replayed,
            _ => Fate::Replaying,
        }
    }
}

impl Kafka {
    /// The replay of every letter that is committed now. `None` if the topology has no dead-letter topic.
    pub fn next_replay(&self, deployment: &Deployment, plan: &Plan) -> Result<Option<Replay>, KafkaError> {
        let topic = plan.topology.dead_letter_topic();
        let Some(info) = self.describe(&[&topic])?.remove(&topic) else { return Ok(None) };
        if info.partitions > MAX_PARTITIONS {
            return Err(KafkaError::Rejected(format!(
                "'{topic}' has {} partitions, and dead letters are replayed from at most {MAX_PARTITIONS}",
                info.partitions
            )));
        }
        let mut ends = self.topic_offsets(&topic, info.partitions, OffsetQuery::StableEnd)?;
        let mut replay = Replay { topic, topic_id: info.id, requested_at: deployment.revision, ..Replay::default() };
        match &deployment.replay {
            Some(last) if last.topic_id == replay.topic_id => {
                ends.iter_mut().zip(&last.ends).for_each(|(end, last)| *end = (*end).max(*last));
                replay.since_revision = last.since_revision;
            }
            // Progress is kept for one topic only, and this one may have been replayed from before.
            Some(last) => replay.since_revision = last.requested_at + 1,
            None => {}
        }
        Ok(Some(Replay { ends, ..replay }))
    }

    pub fn ledger(&self, deployment: Arc<Deployment>, plan: Arc<Plan>) -> Result<Ledger, KafkaError> {
        let (names, topic) = (Names::new(self, &deployment), plan.topology.dead_letter_topic());
        let mut readers = BTreeMap::new();
        for (sub, planned) in plan.subs.iter().enumerate() {
            let topics = planned.inputs.iter().map(|input| names.input_topic(&plan, input));
            readers.extend(topics.enumerate().map(|(input, topic)| (topic, (sub, input))));
        }
        let (mut ends, mut replayed) = (Vec::new(), BTreeMap::new());
        if let Some(replay) = deployment.replay.as_ref().filter(|replay| replay.topic == topic)
            && self.still_holds(replay)?
        {
            ends.clone_from(&replay.ends);
            for input in self.committed(&deployment, &plan)? {
                replayed.insert((input.topic.clone(), input.partition as u32), Replayed::of(replay, &input));
            }
        }
        Ok(Ledger { topic, deployment, plan, group: names.stem, readers, ends, replayed })
    }

    /// Where each of a task's inputs goes on with the replay, past any letters that Kafka no longer has.
    pub(crate) fn resume_replay(
        &self,
        deployment: &Deployment,
        committed: &[PartitionOffset],
    ) -> Result<Vec<Replayed>, KafkaError> {
        let Some(replay) = &deployment.replay else { return Ok(vec![Replayed::default(); committed.len()]) };
        let mut inputs: Vec<_> = committed.iter().map(|input| Replayed::of(replay, input)).collect();
        if inputs.iter().any(|done| done.offsets != replay.ends) {
            let starts = match self.still_holds(replay)? {
                true => self.topic_offsets(&replay.topic, replay.ends.len() as u32, OffsetQuery::Start)?,
                false => replay.ends.clone(),
            };
            for done in &mut inputs {
                for ((done, start), end) in done.offsets.iter_mut().zip(&starts).zip(&replay.ends) {
                    *done = (*done).max(*start.min(end));
                }
            }
        }
        Ok(inputs)
    }

    fn still_holds(&self, replay: &Replay) -> Result<bool, KafkaError> {
        Ok(self.describe(&[&replay.topic])?.get(&replay.topic).is_some_and(|info| info.id == replay.topic_id))
    }
}
