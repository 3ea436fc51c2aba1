//! The bounds of partitions, and the offsets of groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::topics::admin_options;
use super::{Consumer, Kafka, KafkaError, REQUEST_TIMEOUT};
use crate::raw::{self, PartitionOffset};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetQuery {
    Start,
    /// Past open transactions too.
    End,
    /// As far as a read-committed consumer can go.
    StableEnd,
    /// The first record stamped at or after this time; -1 if there is none.
    At(i64),
}

/// Puts the answers in the order of the question, and fails on the first that is an error.
fn in_order(asked: &[(&str, u32)], answers: Vec<PartitionOffset>) -> Result<Vec<PartitionOffset>, KafkaError> {
    let mut answers: BTreeMap<_, _> =
        answers.into_iter().map(|answer| ((answer.topic.clone(), answer.partition as u32), answer)).collect();
    let answer = |&(topic, partition): &(&str, u32)| match answers.remove(&(topic.to_owned(), partition)) {
        Some(answer) if answer.code == Code::NoError => Ok(answer),
        other => {
            let code = other.map_or(Code::UnknownTopicOrPartition, |answer| answer.code);
            Err(KafkaError::about(&format!("topic '{topic}' partition {partition}"), code))
        }
    };
    asked.iter().map(answer).collect()
}

fn list(partitions: &[(&str, u32)], offset: Offset) -> Result<TopicPartitionList, KafkaError> {
    let mut list = TopicPartitionList::with_capacity(partitions.len());
    for &(topic, partition) in partitions {
        list.add_partition(topic, partition as i32).set_offset(offset)?;
    }
    Ok(list)
}

impl Kafka {
    /// One offset for each of the partitions, which must be distinct.
    pub fn list_offsets(&self, partitions: &[(&str, u32)], query: OffsetQuery) -> Result<Vec<i64>, KafkaError> {
        let began = Instant::now();
        loop {
            match self.list_offsets_once(partitions, query) {
                // A new topic is listed before its leaders have opened their logs.
                Err(KafkaError::Unavailable(_)) if began.elapsed() <= REQUEST_TIMEOUT / 2 => {}
                outcome => return outcome,
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub(crate) fn list_offsets_once(
        &self,
        partitions: &[(&str, u32)],
        query: OffsetQuery,
    ) -> Result<Vec<i64>, KafkaError> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let offset = match query {
            OffsetQuery::Start => Offset::Beginning,
            OffsetQuery::End | OffsetQuery::StableEnd => Offset::End,
            OffsetQuery::At(time) => Offset::Offset(time.max(0)),
        };
        let answers =
            raw::list_offsets(&self.0.admin, &list(partitions, offset)?, query != OffsetQuery::End, REQUEST_TIMEOUT);
        let answers = answers.map_err(KafkaError::from).and_then(|answers| in_order(partitions, answers));
        if answers.is_err() {
            // librdkafka would go on asking a former leader, or with its epoch, until its cached metadata expires.
            let topics: BTreeSet<&str> = partitions.iter().map(|(topic, _)| *topic).collect();
            let refresh = |topic| self.0.admin.inner().fetch_metadata(Some(topic), REQUEST_TIMEOUT / 5).map(drop);
            topics.into_iter().try_for_each(refresh).ok();
        }
        Ok(answers?.into_iter().map(|answer| answer.offset).collect())
    }

    /// One offset for each partition of the topic.
    pub fn topic_offsets(&self, topic: &str, partitions: u32, query: OffsetQuery) -> Result<Vec<i64>, KafkaError> {
        self.list_offsets(&(0..partitions).map(|partition| (topic, partition)).collect::<Vec<_>>(), query)
    }

    /// Waits for open transactions. A partition with no committed offset has a negative one.
    pub(crate) fn group_offsets(
        &self,
        group: &str,
        partitions: &[(&str, u32)],
    ) -> Result<Vec<PartitionOffset>, KafkaError> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let (asked, began) = (list(partitions, Offset::Invalid)?, Instant::now());
        loop {
            let answers = self.ask_coordinator(|client, timeout| raw::stable_offsets(client, group, &asked, timeout));
            let answers = answers.map_err(|error| {
                KafkaError::new(error.code, format!("reading the offsets of group '{group}': {error}"))
            })?;
            let is_unstable = answers.iter().any(|answer| answer.code == Code::UnstableOffsetCommit);
            if !is_unstable || began.elapsed() > REQUEST_TIMEOUT / 2 {
                return in_order(partitions, answers);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub(crate) fn delete_group(&self, group: &str) -> Result<(), KafkaError> {
        let delete = |client: &_, timeout| match raw::delete_group(client, group, timeout) {
            Err(error) if error.code == Code::GroupIdNotFound => Ok(()),
            outcome => outcome,
        };
        self.ask_coordinator(delete)
            .map_err(|error| KafkaError::about(&format!("deleting group '{group}'"), error.code))
    }

    /// A client that has failed may still hold the request, or a coordinator that has moved, so it is replaced. The
    /// first try is short: while a new broker creates its offsets topic, librdkafka does not ask again.
    fn ask_coordinator<T>(
        &self,
        request: impl Fn(&Consumer, Duration) -> Result<T, raw::Error>,
    ) -> Result<T, raw::Error> {
        let attempt = |timeout| {
            let client = self.0.groups.lock().clone();
            let answer = request(&client, timeout);
            if answer.is_err() {
                let mut current = self.0.groups.lock();
                if Arc::ptr_eq(&current, &client) {
                    *current = Arc::new(
                        super::clients::group_client(&self.0.settings)
                            .expect("these settings have made a client before"),
                    );
                }
                crate::spawn("close", move || drop(client));
            }
            answer
        };
        attempt(REQUEST_TIMEOUT / 10).or_else(|_| attempt(REQUEST_TIMEOUT / 5)).or_else(|_| attempt(REQUEST_TIMEOUT))
    }

    /// Deletes the records before each offset.
    pub(crate) fn trim(&self, offsets: &[(String, u32, i64)]) -> Result<(), KafkaError> {
        let mut list = TopicPartitionList::new();
        for (topic, partition, offset) in offsets {
            list.add_partition_offset(topic, *partition as i32, Offset::Offset(*offset))?;
        }
        let answers = block_on(self.0.admin.delete_records(&list, &admin_options()))?;
        answers.elements().iter().try_for_each(|answer| {
            let code = |error: rdkafka::error::KafkaError| error.rdkafka_error_code().unwrap_or(Code::Unknown);
            answer.error().map_err(|error| KafkaError::about(&format!("topic '{}'", answer.topic()), code(error)))
        })
    }
}
