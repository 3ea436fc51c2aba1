//! As much of Kafka as ownership rests on: a commit stands unless its transactional id has been fenced.

use std::collections::{BTreeMap, BTreeSet};

use millrace_coordinator::backup::{Changes, Entries};
use millrace_protocol::{Epoch, LaneId, TaskId};

/// A task of one incarnation.
pub type Position = (String, TaskId);

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: u64,
    pub lane: LaneId,
    /// Each task moves on by one record from the given offset.
    pub tasks: Vec<(Position, Epoch, u64)>,
}

#[derive(Default)]
pub struct Kafka {
    pub fenced: BTreeSet<LaneId>,
    pub offsets: BTreeMap<Position, u64>,
    /// The last grant under which each task read its offset.
    starts: BTreeMap<Position, Epoch>,
    /// Whether each commit that has arrived stood.
    pub outcomes: BTreeMap<u64, bool>,
    pub control_topic: Entries,
    /// Rises when a leader initialises the control topic's producer, which fences the one before.
    pub control_epoch: u64,
}

impl Kafka {
    /// `None` if a later owner has started, which a zombie learns from the epoch beside the offset.
    pub fn start(&mut self, task: &Position, epoch: Epoch) -> Option<u64> {
        let latest = self.starts.entry(task.clone()).or_default();
        *latest = epoch.max(*latest);
        (*latest == epoch).then(|| self.offsets.get(task).copied().unwrap_or(0))
    }

    pub fn commit(&mut self, commit: Commit) -> Result<(), String> {
        let stands = !self.fenced.contains(&commit.lane);
        self.outcomes.insert(commit.id, stands);
        for (task, epoch, from) in commit.tasks.into_iter().filter(|_| stands) {
            let (latest, offset) = (self.starts[&task], self.offsets.entry(task.clone()).or_default());
            if epoch != latest || from != *offset {
                return Err(format!(
                    "two owners: {} committed {} under {epoch:?}, after {latest:?} started",
                    commit.lane, task.1
                ));
            }
            *offset += 1;
        }
        Ok(())
    }

    pub fn write_control(&mut self, changes: Changes) {
        for (key, value) in changes {
            match value {
                Some(value) => self.control_topic.insert(key, value),
                None => self.control_topic.remove(&key),
            };
        }
    }
}
