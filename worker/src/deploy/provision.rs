//! Creating and deleting a deployment's topics.

use std::collections::BTreeMap;

use millrace_protocol::Deployment;
use millrace_topology::{OnError, Plan, Sink};

use crate::blueprint::Names;
use crate::kafka::MAX_RECORD_BYTES;
use crate::{Kafka, KafkaError, NewTopicSpec};

impl Kafka {
    /// Creates the internal topics and any missing sink. It can be repeated until the deployment has run; after that, a
    /// missing internal topic is lost data, which [`Kafka::inspect`] reports.
    pub fn provision(&self, deployment: &Deployment, plan: &Plan) -> Result<(), KafkaError> {
        let mut specs = internal_specs(plan, &Names::new(self, deployment));
        specs.extend(plan.sinks.iter().filter_map(|sink| Some(sink_spec(sink.topic.as_ref()?, sink))));
        specs.extend((plan.topology.config.on_error == OnError::DeadLetter).then(|| dead_letter_spec(plan)));
        // A topic that a stream feeds as well must keep every record.
        specs.sort_by_key(|spec| spec.config.is_empty());
        self.ensure_topics(&specs)
    }

    /// Deletes the internal topics and the group. It can be repeated.
    pub fn remove(&self, deployment: &Deployment) -> Result<(), KafkaError> {
        self.delete_topics(&deployment.internal_topics)?;
        self.delete_group(&self.group_of(deployment))
    }

    /// Each internal topic, with the id of the node that it serves and its partition count.
    pub fn internal_topic_owners(&self, deployment: &Deployment, plan: &Plan) -> BTreeMap<String, (String, u32)> {
        let names = Names::new(self, deployment);
        let owner = |node: usize, partitions| (plan.topology.nodes[node].id.clone(), partitions);
        let stores = plan.subs.iter().flat_map(|sub| sub.stores.iter().map(|store| (store, sub.partitions)));
        let changelogs =
            stores.map(|(store, partitions)| (names.changelog(&store.name), owner(store.node, partitions)));
        let repartitions = plan.repartitions.iter();
        changelogs
            .chain(repartitions.map(|topic| (names.repartition(&topic.name), owner(topic.node, topic.partitions))))
            .collect()
    }

    /// The consumer group that holds the deployment's offsets.
    pub fn group_of(&self, deployment: &Deployment) -> String {
        Names::new(self, deployment).stem
    }
}

pub fn sink_spec(topic: &str, sink: &Sink) -> NewTopicSpec {
    let config = sink.from_table.then(|| ("cleanup.policy", "compact".to_owned()));
    NewTopicSpec { name: topic.to_owned(), partitions: sink.partitions, config: config.into_iter().collect() }
}

/// It takes whatever was too large for a sink, and whatever was stamped too far ahead.
pub fn dead_letter_spec(plan: &Plan) -> NewTopicSpec {
    NewTopicSpec { name: plan.topology.dead_letter_topic(), partitions: 1, config: takes_anything() }
}

pub(super) fn internal_specs(plan: &Plan, names: &Names) -> Vec<NewTopicSpec> {
    let spec = |name, partitions, own: &[(&'static str, &str)]| {
        let own = own.iter().map(|(key, value)| (*key, value.to_string()));
        NewTopicSpec { name, partitions, config: takes_anything().into_iter().chain(own).collect() }
    };
    // Only closed segments are compacted or deleted, so they are kept small.
    let segments = ("segment.bytes", "67108864");
    let compacted = [("cleanup.policy", "compact"), ("delete.retention.ms", "86400000"), segments];
    let kept_until_read = [("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1"), segments];

    let changelogs = plan
        .subs
        .iter()
        .flat_map(|sub| sub.stores.iter().map(|store| spec(names.changelog(&store.name), sub.partitions, &compacted)));
    let repartitions =
        plan.repartitions.iter().map(|topic| spec(names.repartition(&topic.name), topic.partitions, &kept_until_read));
    changelogs.chain(repartitions).collect()
}

fn takes_anything() -> Vec<(&'static str, String)> {
    vec![
        ("max.message.bytes", (MAX_RECORD_BYTES * 2).to_string()),
        ("message.timestamp.type", "CreateTime".to_owned()),
        ("message.timestamp.before.max.ms", i64::MAX.to_string()),
        ("message.timestamp.after.max.ms", i64::MAX.to_string()),
    ]
}
