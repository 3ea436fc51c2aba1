use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Deployment, Epoch};

/// What Kafka was seen to hold of a topology. Without it, something lost could not be told from something new.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    /// The last revision whose tasks have all committed.
    pub revision: u64,
    /// Offset moves up to this epoch have taken effect.
    pub as_of: Epoch,
    /// For each input topic, how many partitions have a committed offset.
    pub committed: BTreeMap<String, u32>,
    pub internal_topic_ids: BTreeMap<String, String>,
}

impl Baseline {
    /// Whether the partition goes on from a committed offset, so that having none means that it was lost.
    pub fn expects_offset(&self, deployment: &Deployment, topic: &str, partition: u32) -> bool {
        let mut pending = deployment.moves.iter().filter(|moved| moved.at > self.as_of);
        self.committed.get(topic).is_some_and(|count| partition < *count)
            && !pending.any(|moved| moved.topic == topic && moved.partition == partition)
    }

    /// Keeps what still holds once `next` has replaced `old`.
    pub fn carry_over(&mut self, old: &Deployment, next: &Deployment) {
        let is_kept = |topic: &String| match (old.sources.get(topic), next.sources.get(topic)) {
            (Some(before), Some(after)) => before.topic_id == after.topic_id,
            _ => next.internal_topics.contains(topic),
        };
        self.committed.retain(|topic, _| is_kept(topic));
        self.internal_topic_ids.retain(|topic, _| is_kept(topic));
    }
}
