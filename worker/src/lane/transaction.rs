//! One transactional producer, and the sending of sealed batches through it.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_engine::{Destination, OutputRecord, Placement, SinkRules};
use millrace_protocol::{LaneId, TaskId};
use millrace_statestore::Changes;
use rdkafka::TopicPartitionList;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::Producer as _;

use super::committer::{Batch, Then};
use super::watch::Watch;
use crate::blueprint::{Blueprint, USUAL_RULES};
use crate::deploy::{dead_letter_spec, sink_spec};
use crate::kafka::{BATCH_BYTES, Producer, is_refusal};
use crate::positions::{self, Note};
use crate::raw::{self, Topic};
use crate::trouble::Trouble;
use crate::{Kafka, KafkaError, NewTopicSpec, wall_ms};

const CALL_TIMEOUT: Duration = Duration::from_secs(1);
/// librdkafka answers a timeout of this call by demanding an abort.
const OFFSETS_TIMEOUT: Duration = Duration::from_secs(10);
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
/// How soon a sink's added partitions are written to.
const TOPIC_CACHE_AGE: Duration = Duration::from_secs(60);
/// How long a transaction waits before it asks whether the topics that it waits for are still there.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_CACHED_TOPICS: usize = 10_000;
const CHANGES_AT_ONCE: usize = 256;

/// Why a transaction did not commit.
#[derive(Clone, Debug)]
pub enum Setback {
    /// Nothing of it stands. `culprit` is the topic or group at fault, if one is.
    Aborted { culprit: Option<String>, trouble: Trouble },
    /// The producer is of no more use, and the transaction may or may not stand.
    Lost(String),
}

impl Setback {
    fn about(culprit: &str, code: Code) -> Self {
        let cause = format!("writing to '{culprit}' failed: {code}");
        let trouble = match code {
            Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::UnknownPartition => {
                Trouble::Passing(format!("{cause}. If the topic was deleted, create it again"))
            }
            code if is_refusal(code) => Trouble::in_topic(
                culprit,
                format!("{cause}. Change the topic's settings or permissions, then restart the topology"),
            ),
            _ => Trouble::Passing(cause),
        };
        Self::Aborted { culprit: Some(culprit.to_owned()), trouble }
    }
}

struct Target {
    name: String,
    topic: Topic<Producer>,
    partitions: u32,
    rules: SinkRules,
    /// We flush before a partition has more than one batch waiting: librdkafka spins while a second waits for its turn,
    /// and does not know that a topic takes only small ones.
    batch_bytes: usize,
    /// For each partition, the bytes queued since a flush, and the count of flushes then.
    queued: Vec<Cell<(usize, u64)>>,
    looked_up: Instant,
}

impl Target {
    /// For a topic whose rules the task may not know. It opens again with them, and the record then goes to `onError`.
    fn check(&self, record: &OutputRecord, blueprint: &Blueprint) -> Result<(), Setback> {
        if self
            .rules
            .refusal(record.bytes(), record.key.is_some(), || record.timestamp.saturating_sub(wall_ms()))
            .is_none()
        {
            return Ok(());
        }
        blueprint.strict_topics.lock().insert(self.name.clone());
        let trouble = Trouble::Passing(format!("topic '{}' would refuse a record; reading its settings", self.name));
        Err(Setback::Aborted { culprit: Some(self.name.clone()), trouble })
    }
}

#[derive(Default)]
struct Use {
    is_written: bool,
    /// A group that commits offsets of the topic.
    read_by: Option<String>,
}

pub struct Transactions {
    targets: HashMap<String, Rc<Target>>,
    producer: Arc<Producer>,
    kafka: Kafka,
    watch: Arc<Watch>,
    /// Records with no key go to one partition in each transaction.
    round: u32,
    flushes: u64,
    is_open: bool,
    /// The topics that the open transaction writes or commits offsets of.
    involved: BTreeMap<String, Use>,
    checked: Instant,
}

impl Transactions {
    pub fn open(kafka: &Kafka, id: &LaneId, queue_bytes: usize, watch: Arc<Watch>) -> Result<Self, String> {
        let producer = Arc::new(kafka.producer(id, queue_bytes).map_err(|error| error.to_string())?);
        while let Err(error) = producer.init_transactions(CALL_TIMEOUT) {
            producer.poll(Duration::ZERO);
            let retriable = matches!(&error, rdkafka::error::KafkaError::Transaction(error) if error.is_retriable());
            if !retriable || watch.is_given_up() {
                return Err(error.to_string());
            }
        }
        Ok(Self {
            targets: HashMap::new(),
            producer,
            kafka: kafka.clone(),
            watch,
            round: 0,
            flushes: 0,
            is_open: false,
            involved: BTreeMap::new(),
            checked: Instant::now(),
        })
    }

    /// Serves the producer's events.
    pub fn poll(&self) {
        let mut before = i32::MAX;
        while (1..before).contains(&self.producer.in_flight_count()) {
            before = self.producer.in_flight_count();
            self.producer.poll(Duration::ZERO);
        }
    }

    /// Adds the batches to the transaction. After a setback it is over.
    pub fn step(&mut self, batches: &mut [Batch], then: Then) -> Result<(), Setback> {
        if !std::mem::replace(&mut self.is_open, then == Then::StayOpen) {
            self.begin()?;
        }
        self.checked = Instant::now();
        let sent = batches.iter_mut().try_for_each(|batch| self.send(batch)).and_then(|()| match then {
            Then::StayOpen => Ok(()),
            Then::Commit => self.send_offsets(batches).and_then(|()| self.flush()).and_then(|()| self.end(true)),
            Then::Abort => self.end(false),
        });
        self.abort_unless(sent)
    }

    /// The grant is held meanwhile, so nobody else commits between the read and the write.
    pub fn keep_offsets(&mut self, task: &TaskId, blueprint: &Blueprint) -> Result<(), Setback> {
        let (group, topics) = (&blueprint.names.stem, blueprint.input_topics(task.sub, task.partition));
        let inputs: Vec<_> = topics.iter().flatten().map(|topic| (topic.as_str(), task.partition)).collect();
        let offsets = positions::again(&self.kafka.group_offsets(group, &inputs).unwrap_or_default());
        if offsets.count() == 0 {
            return Ok(());
        }
        self.begin()?;
        let sent = self.call(Some(group), || raw::send_offsets(&*self.producer, group, &offsets, OFFSETS_TIMEOUT));
        self.abort_unless(sent.and_then(|()| self.end(true)))
    }

    fn abort_unless(&mut self, sent: Result<(), Setback>) -> Result<(), Setback> {
        let Err(setback) = sent else { return Ok(()) };
        self.is_open = false;
        if matches!(setback, Setback::Lost(_)) {
            return Err(setback);
        }
        self.end(false).map_err(|error| Setback::Lost(format!("{setback:?}, then {error:?}")))?;
        self.targets.clear();
        self.poll();
        let undelivered = self.producer.context().undelivered.lock().take();
        let unexplained = matches!(setback, Setback::Aborted { culprit: None, .. });
        let cause = undelivered.map(|(topic, code)| Setback::about(&topic, code));
        Err(cause.or_else(|| unexplained.then(|| self.topic_at_fault())?).unwrap_or(setback))
    }

    fn begin(&mut self) -> Result<(), Setback> {
        self.round = self.round.wrapping_add(1);
        if self.targets.len() > MAX_CACHED_TOPICS {
            self.targets.clear();
        }
        self.involved.clear();
        self.producer.begin_transaction().map_err(|error| Setback::Lost(error.to_string()))
    }

    fn send(&mut self, batch: &mut Batch) -> Result<(), Setback> {
        let (blueprint, output) = (&batch.blueprint, &batch.sealed.output);
        let mut resolved: Vec<(Destination, Rc<Target>)> = Vec::new();
        for record in output.iter() {
            let index = match resolved.iter().position(|(destination, _)| *destination == record.destination) {
                Some(index) => index,
                None => {
                    let (name, create) = destination_topic(blueprint, output, record.destination);
                    if create.is_some() && self.kafka.is_internal(&name) {
                        let cause = format!(
                            "a record is addressed to '{name}', which is an internal topic. Change the sink's topicExpression"
                        );
                        return Err(Setback::Aborted {
                            trouble: Trouble::in_topic(&name, cause),
                            culprit: Some(blueprint.names.stem.clone()),
                        });
                    }
                    batch.topics.insert(name.clone());
                    resolved.push((record.destination, self.target(&name, create)?));
                    resolved.len() - 1
                }
            };
            let target = &resolved[index].1;
            if matches!(record.destination, Destination::Computed(_) | Destination::DeadLetter) {
                target.check(&record, blueprint)?;
            }
            let partition = match record.placement {
                Placement::Hash(hash) => hash % target.partitions,
                Placement::Exact(partition) => partition,
                Placement::Any => self.round.wrapping_add(batch.grant.task.partition) % target.partitions,
            };
            self.produce(target, partition, &record)?;
        }

        let stores = blueprint.store_names(batch.grant.task.sub).zip(&batch.sealed.changes);
        for (store, changes) in stores.filter(|(_, changes)| !changes.is_empty()) {
            let name = blueprint.names.changelog(store);
            batch.topics.insert(name.clone());
            let target = self.target(&name, None)?;
            self.produce_changes(&target, batch.grant.task.partition, changes)?;
        }
        Ok(())
    }

    fn produce_changes(&mut self, target: &Target, partition: u32, changes: &Changes) -> Result<(), Setback> {
        let mut sent = 0;
        while sent < changes.len() {
            let records = || (sent..changes.len().min(sent + CHANGES_AT_ONCE)).map(|index| changes.get(index));
            let sizes = records().map(|(key, value)| wire_bytes(Some(key), value));
            let count = self.make_room(target, partition, sizes)?;
            sent += match target.topic.produce_all(partition as i32, records().take(count)) {
                Ok(()) => count,
                Err((queued, error)) => self.overcome(target, error).map(|()| queued)?,
            };
        }
        Ok(())
    }

    #[inline]
    fn produce(&mut self, target: &Target, partition: u32, record: &OutputRecord) -> Result<(), Setback> {
        let headers: usize = record.headers.map(|(name, value)| part_bytes(Some(name)) + part_bytes(value)).sum();
        loop {
            self.make_room(target, partition, [wire_bytes(record.key, record.value) + headers])?;
            match target.topic.produce(partition as i32, record) {
                Ok(()) => return Ok(()),
                Err(error) => self.overcome(target, error)?,
            }
        }
    }

    /// Counts records of these sizes into the partition's waiting batch, and tells how many fit: at least the first.
    #[inline]
    fn make_room(
        &mut self,
        target: &Target,
        partition: u32,
        sizes: impl IntoIterator<Item = usize>,
    ) -> Result<usize, Setback> {
        let queued = target.queued.get(partition as usize);
        let queued = queued.ok_or_else(|| Setback::about(&target.name, Code::UnknownPartition))?;
        let mut waiting = Some(queued.get()).filter(|(_, at)| *at == self.flushes).map_or(0, |(bytes, _)| bytes);
        let mut count = 0;
        for bytes in sizes {
            if waiting > 0 && waiting + bytes > target.batch_bytes {
                if count > 0 {
                    break;
                }
                self.flush()?;
                waiting = 0;
            }
            (waiting, count) = (waiting + bytes, count + 1);
        }
        queued.set((waiting, self.flushes));
        Ok(count)
    }

    /// Succeeds if the record that the producer did not take can be tried again.
    fn overcome(&mut self, target: &Target, error: raw::Error) -> Result<(), Setback> {
        match error.code {
            Code::QueueFull => self.flush(),
            // The transaction has already failed, perhaps through another topic.
            Code::State | Code::Fatal => self.end(true).and(Err(Setback::Lost(error.message))),
            code => Err(Setback::about(&target.name, code)),
        }
    }

    fn send_offsets(&mut self, batches: &[Batch]) -> Result<(), Setback> {
        let mut groups: BTreeMap<&str, TopicPartitionList> = BTreeMap::new();
        for Batch { grant, blueprint, sealed, checkpoints, backlog_time, replayed, .. } in batches {
            let note = Note {
                epoch: grant.epoch,
                skip: 0,
                revision: blueprint.deployment.revision,
                changelog_total: checkpoints.iter().sum(),
                backlog_time: *backlog_time,
            };
            let (offsets, mut replayed) = (groups.entry(&blueprint.names.stem).or_default(), replayed.iter());
            for (topic, position) in
                blueprint.input_topics(grant.task.sub, grant.task.partition).iter().zip(&sealed.positions)
            {
                if let Some(topic) = topic {
                    self.involved
                        .entry(topic.clone())
                        .or_default()
                        .read_by
                        .get_or_insert_with(|| blueprint.names.stem.clone());
                    positions::add(offsets, topic, grant.task.partition, *position, note, replayed.next());
                }
            }
        }
        groups.iter().try_for_each(|(group, offsets)| {
            self.call(Some(group), || raw::send_offsets(&*self.producer, group, offsets, OFFSETS_TIMEOUT))
        })
    }

    fn flush(&mut self) -> Result<(), Setback> {
        self.flushes += 1;
        while !raw::flush(&*self.producer, Duration::from_millis(50)) {
            self.check_deliverable()?;
        }
        Ok(())
    }

    fn end(&self, commit: bool) -> Result<(), Setback> {
        // An abort waits until we have polled the reports of what it purged.
        let timeout = if commit { CALL_TIMEOUT } else { Duration::from_millis(50) };
        if commit && !self.watch.begin_doubt() {
            return self.check_wanted();
        }
        self.call(None, || raw::end_transaction(&*self.producer, commit, timeout)).inspect(|()| self.watch.end_doubt())
    }

    /// Repeats a call of the transaction protocol until it has an outcome.
    fn call(&self, group: Option<&str>, call: impl Fn() -> Result<(), raw::Error>) -> Result<(), Setback> {
        loop {
            match call() {
                Ok(()) => return Ok(()),
                Err(error) if error.requires_abort => {
                    return Err(match (group, error.code) {
                        (Some(group), Code::GroupAuthorizationFailed) => Setback::about(group, error.code),
                        // The offsets may still arrive, and Kafka would add them to this producer's next transaction.
                        (
                            Some(_),
                            Code::OperationTimedOut
                            | Code::TimedOutQueue
                            | Code::RequestTimedOut
                            | Code::BrokerTransportFailure,
                        ) => Setback::Lost(error.message),
                        _ => Setback::Aborted { culprit: None, trouble: Trouble::Passing(error.message) },
                    });
                }
                Err(error) if error.retriable => self.check_wanted()?,
                Err(error) => return Err(Setback::Lost(error.message)),
            }
            self.poll();
        }
    }

    fn check_wanted(&self) -> Result<(), Setback> {
        if self.watch.is_given_up() { Err(Setback::Lost("the lane was retired".into())) } else { Ok(()) }
    }

    /// librdkafka would wait for a deleted topic until the transaction timed out, and the lane's other topologies with it.
    fn check_deliverable(&mut self) -> Result<(), Setback> {
        self.check_wanted()?;
        self.poll();
        if self.checked.elapsed() < PATIENCE {
            return Ok(());
        }
        let fault = self.topic_at_fault();
        self.checked = Instant::now();
        fault.map_or(Ok(()), Err)
    }

    /// One that is deleted or forbidden. librdkafka's own error does not say which.
    fn topic_at_fault(&self) -> Option<Setback> {
        let described = self.kafka.topic_facts(&self.involved.keys().map(String::as_str).collect::<Vec<_>>()).ok()?;
        described.into_iter().find_map(|(topic, facts)| {
            let (may_read, may_write) = match facts {
                Ok(facts) => (facts.may_read, facts.may_write),
                Err(error) if error.code == Code::TopicAuthorizationFailed => (false, false),
                Err(error) => {
                    return (error.code == Code::UnknownTopicOrPartition)
                        .then(|| Setback::about(&topic, Code::UnknownTopic));
                }
            };
            let Use { is_written, read_by } = self.involved.get(&topic)?;
            if *is_written && !may_write {
                return Some(Setback::about(&topic, Code::TopicAuthorizationFailed));
            }
            let cause =
                "Kafka refuses to let us read (Topic authorization failed). Grant it, then restart the topology";
            let culprit = Some(read_by.clone().filter(|_| !may_read)?);
            Some(Setback::Aborted { culprit, trouble: Trouble::in_topic(&topic, cause) })
        })
    }

    fn target(&mut self, name: &str, create: Option<NewTopicSpec>) -> Result<Rc<Target>, Setback> {
        self.involved.entry(name.to_owned()).or_default().is_written = true;
        if let Some(target) = self.targets.get(name).filter(|target| target.looked_up.elapsed() < TOPIC_CACHE_AGE) {
            return Ok(target.clone());
        }
        let failed = |error: KafkaError| Setback::Aborted { culprit: Some(name.to_owned()), trouble: error.into() };
        self.kafka.ensure_topics(create.as_slice()).map_err(failed)?;
        let topic = Topic::new(&self.producer, name).map_err(|error| failed(error.into()))?;
        // Through the producer, so that it knows every partition that we count.
        let metadata = self
            .producer
            .client()
            .fetch_metadata(Some(name), METADATA_TIMEOUT)
            .map_err(|error| failed(error.into()))?;
        let found = metadata.topics().first();
        let partitions = found.map_or(0, |topic| topic.partitions().len() as u32);
        if partitions == 0 {
            return Err(Setback::about(
                name,
                found.and_then(|topic| topic.error()).map_or(Code::UnknownTopic, Code::from),
            ));
        }
        let limits = if self.kafka.is_internal(name) {
            BTreeMap::new()
        } else {
            self.kafka.sink_rules(&[name]).map_err(failed)?
        };
        let batch_bytes = limits.get(name).map_or(BATCH_BYTES, |rules| rules.max_bytes.min(BATCH_BYTES));
        let queued = vec![Cell::default(); partitions as usize];
        let target = Rc::new(Target {
            name: name.to_owned(),
            topic,
            partitions,
            rules: limits.get(name).copied().unwrap_or(USUAL_RULES),
            batch_bytes,
            queued,
            looked_up: Instant::now(),
        });
        self.targets.insert(name.to_owned(), target.clone());
        Ok(target)
    }
}

/// No less than a record without headers takes in a batch.
fn wire_bytes(key: Option<&[u8]>, value: Option<&[u8]>) -> usize {
    16 + part_bytes(key) + part_bytes(value)
}

fn part_bytes(part: Option<&[u8]>) -> usize {
    part.map_or(0, <[u8]>::len) + 4
}

/// The topic's name and, if it is one that appears on first use, how to create it.
fn destination_topic(
    blueprint: &Blueprint,
    output: &millrace_engine::Output,
    destination: Destination,
) -> (String, Option<NewTopicSpec>) {
    let plan = &blueprint.plan;
    let created = |spec: NewTopicSpec| (spec.name.clone(), Some(spec));
    match destination {
        Destination::Sink(index) => (plan.sinks[index as usize].topic.clone().unwrap_or_default(), None),
        Destination::Repartition(index) => (blueprint.names.repartition(&plan.repartitions[index as usize].name), None),
        Destination::DeadLetter => created(dead_letter_spec(plan)),
        Destination::Computed(index) => {
            let computed = &output.computed_topics()[index as usize];
            blueprint.note_computed_topic(&computed.name);
            created(sink_spec(&computed.name, &plan.sinks[computed.sink as usize]))
        }
    }
}
