//! Listing, creating and deleting topics.

use std::collections::{BTreeMap, BTreeSet};

use futures::executor::block_on;
use millrace_engine::SinkRules;
use rdkafka::admin::{AdminOptions, NewTopic, OwnedResourceSpecifier, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::{Kafka, KafkaError, OffsetQuery, REQUEST_TIMEOUT};
use crate::kafka::MAX_RECORD_BYTES;
use crate::raw;

/// What a batch of one record adds to the record's own bytes.
const BATCH_OVERHEAD_BYTES: usize = 128;
const BROKER_DEFAULT: i32 = -1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicInfo {
    pub id: String,
    pub partitions: u32,
}

/// What is not given is the broker's default.
#[derive(Clone, Debug)]
pub struct NewTopicSpec {
    pub name: String,
    pub partitions: u32,
    pub config: Vec<(&'static str, String)>,
}

pub(super) fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT * 2)).operation_timeout(Some(REQUEST_TIMEOUT))
}

impl Kafka {
    /// Every topic that we may see, with its partition count.
    pub fn topics(&self) -> Result<BTreeMap<String, u32>, KafkaError> {
        let metadata = self.0.admin.inner().fetch_metadata(None, REQUEST_TIMEOUT)?;
        Ok(metadata.topics().iter().map(|topic| (topic.name().to_owned(), topic.partitions().len() as u32)).collect())
    }

    /// Those of the topics that exist.
    pub fn describe(&self, names: &[&str]) -> Result<BTreeMap<String, TopicInfo>, KafkaError> {
        let mut names = names.to_vec();
        names.sort_unstable();
        names.dedup();
        let mut found = BTreeMap::new();
        for (name, facts) in self.topic_facts(&names)? {
            match facts {
                Ok(raw::TopicFacts { id, partitions, .. }) => {
                    drop(found.insert(name, TopicInfo { id, partitions: partitions.len() as u32 }))
                }
                Err(error) if error.code == Code::UnknownTopicOrPartition => {}
                Err(error) => return Err(KafkaError::about(&format!("topic '{name}'"), error.code)),
            }
        }
        Ok(found)
    }

    /// What the brokers say of each topic, or why they will not.
    pub(crate) fn topic_facts(&self, names: &[&str]) -> Result<Vec<raw::Described>, KafkaError> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        Ok(raw::describe_topics(&self.0.admin, names, REQUEST_TIMEOUT)?)
    }

    /// Why one of the topics can take no writes for now, if one cannot. A missing or forbidden one is passed over.
    pub(crate) fn unwritable(&self, names: &BTreeSet<String>) -> Result<Option<String>, KafkaError> {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let mut short_of_replicas = BTreeMap::new();
        for (name, facts) in self.topic_facts(&names)? {
            let partitions = facts.map_or_else(|_| Vec::new(), |facts| facts.partitions);
            if partitions.iter().any(|partition| !partition.has_leader) {
                return Ok(Some(format!("a partition of topic '{name}' has no leader")));
            }
            let short = partitions.iter().filter(|partition| partition.in_sync < partition.replicas);
            short_of_replicas.extend(short.map(|partition| partition.in_sync).min().map(|fewest| (name, fewest)));
        }
        if short_of_replicas.is_empty() {
            return Ok(None);
        }
        let asked: Vec<_> = short_of_replicas.keys().map(|name| ResourceSpecifier::Topic(name)).collect();
        let resources = block_on(self.0.admin.describe_configs(&asked, &admin_options()))?;
        Ok(resources.into_iter().flatten().find_map(|resource| {
            let needed: usize = resource.get("min.insync.replicas")?.value.as_deref()?.parse().ok()?;
            let OwnedResourceSpecifier::Topic(name) = resource.specifier else { return None };
            (*short_of_replicas.get(&name)? < needed)
                .then(|| format!("a partition of topic '{name}' has fewer than its {needed} in-sync replicas"))
        }))
    }

    /// Creates those that are missing, and waits until their leaders answer.
    pub fn ensure_topics(&self, specs: &[NewTopicSpec]) -> Result<(), KafkaError> {
        let names: Vec<_> = specs.iter().map(|spec| spec.name.as_str()).collect();
        let existing = self.describe(&names)?;
        let missing: BTreeMap<_, _> = specs
            .iter()
            .filter(|spec| !existing.contains_key(&spec.name))
            .map(|spec| (spec.name.as_str(), spec))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let requests: Vec<_> = missing
            .values()
            .map(|spec| {
                let topic = NewTopic::new(&spec.name, spec.partitions as i32, TopicReplication::Fixed(BROKER_DEFAULT));
                spec.config.iter().fold(topic, |topic, (key, value)| topic.set(key, value))
            })
            .collect();
        for result in block_on(self.0.admin.create_topics(&requests, &admin_options()))? {
            match result {
                Ok(_) | Err((_, Code::TopicAlreadyExists)) => {}
                Err((name, code)) => return Err(KafkaError::about(&format!("creating topic '{name}'"), code)),
            }
        }
        let partitions =
            missing.values().flat_map(|spec| (0..spec.partitions).map(|partition| (spec.name.as_str(), partition)));
        self.list_offsets(&partitions.collect::<Vec<_>>(), OffsetQuery::End).map(drop)
    }

    pub fn delete_topics(&self, names: &[String]) -> Result<(), KafkaError> {
        let names: &Vec<_> = &names.iter().map(String::as_str).collect();
        if names.is_empty() {
            return Ok(());
        }
        for result in block_on(self.0.admin.delete_topics(names, &admin_options()))? {
            match result {
                Ok(_) | Err((_, Code::UnknownTopicOrPartition | Code::UnknownTopicId)) => {}
                Err((name, code)) => return Err(KafkaError::about(&format!("deleting topic '{name}'"), code)),
            }
        }
        Ok(())
    }

    /// What each of the topics takes, where we may read its settings. The names must be distinct.
    pub(crate) fn sink_rules(&self, names: &[&str]) -> Result<BTreeMap<String, SinkRules>, KafkaError> {
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        let asked: Vec<_> = names.iter().map(|name| ResourceSpecifier::Topic(name)).collect();
        let resources = block_on(self.0.admin.describe_configs(&asked, &admin_options()))?;
        let rules = resources.into_iter().flatten().filter_map(|resource| {
            let setting = |name| resource.get(name)?.value.as_deref();
            let batch_bytes: usize = setting("max.message.bytes")?.parse().ok()?;
            let own_time = setting("message.timestamp.type") == Some("CreateTime");
            let ahead = setting("message.timestamp.after.max.ms").filter(|_| own_time);
            let rules = SinkRules {
                max_bytes: batch_bytes.saturating_sub(BATCH_OVERHEAD_BYTES).min(MAX_RECORD_BYTES),
                needs_key: setting("cleanup.policy")?.contains("compact"),
                max_ahead_ms: ahead.and_then(|millis| millis.parse().ok()).unwrap_or(i64::MAX),
            };
            let OwnedResourceSpecifier::Topic(name) = resource.specifier else { return None };
            Some((name, rules))
        });
        Ok(rules.collect())
    }
}
