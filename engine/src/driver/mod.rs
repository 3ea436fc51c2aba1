//! Runs a plan with no broker, on the same tasks as a worker: for files, tests and the editor's preview.

mod resume;
mod storage;
mod topics;

use std::sync::Arc;

use millrace_codec::{Codecs, partition};
use millrace_expr::{Functions, Value};
use millrace_statestore::{Backend, Changes, StoreError};
use millrace_topology::{Origin, Plan, Port};

pub use storage::Storage;
pub use topics::Message;

use self::storage::MemoryStorage;
use self::topics::{Log, LogFeed, Logs};
use crate::record::Record;
use crate::trace::{Trace, TraceSize};
use crate::{
    ClockStatus, Destination, GlobalLoader, Halt, Headers, NodeCounts, Placement, Position, Sealed, SetupError, Task,
    TaskSetup, Traced,
};

pub struct DriverSetup {
    pub codecs: Codecs,
    pub functions: Functions,
    /// The wall clock's start. Only [`Driver::wait`] moves it.
    pub wall_ms: i64,
    /// Whether to keep what each node does, for [`Driver::take_trace`].
    pub trace: bool,
    pub storage: Box<dyn Storage>,
    /// Whether each commit reaches the storage, as restarts and queries need. If not, state is written only now and then,
    /// so that a large accumulator is not encoded again for every record.
    pub stores_each_commit: bool,
    pub cache_bytes: usize,
    pub max_record_bytes: usize,
}

impl Default for DriverSetup {
    fn default() -> Self {
        Self {
            codecs: Codecs::default().rehearsal(),
            functions: Functions::default(),
            wall_ms: jiff::Timestamp::now().as_millisecond(),
            trace: false,
            storage: Box::new(MemoryStorage::default()),
            stores_each_commit: true,
            cache_bytes: 64 << 20,
            max_record_bytes: 1_000_000,
        }
    }
}

/// A record that a sink wrote, or a dead letter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Produced {
    pub topic: String,
    /// An index into the plan's sinks. A dead letter has none.
    pub sink: Option<usize>,
    pub message: Message,
    /// The key is a string, which the bytes of a new key do not tell.
    pub text_key: bool,
}

pub struct Driver {
    plan: Arc<Plan>,
    setup: DriverSetup,
    /// Each with its sub-topology and partition.
    tasks: Vec<(usize, u32, Task)>,
    logs: Logs,
    /// Each with the offset of its next record.
    globals: Vec<(GlobalLoader, i64)>,
    output: Vec<Produced>,
    counts: Vec<NodeCounts>,
    trace: Option<Trace>,
}

impl Driver {
    pub fn new(plan: Arc<Plan>, setup: DriverSetup) -> Result<Self, SetupError> {
        let partitions = |input: &millrace_topology::Input| (0..input.partitions).map(|_| Log::default()).collect();
        let mut driver = Self {
            logs: plan.subs.iter().map(|sub| sub.inputs.iter().map(partitions).collect()).collect(),
            counts: plan.topology.nodes.iter().map(NodeCounts::of).collect(),
            trace: setup.trace.then(Trace::default),
            plan: plan.clone(),
            setup,
            tasks: Vec::new(),
            globals: Vec::new(),
            output: Vec::new(),
        };
        for (index, global) in plan.globals.iter().enumerate() {
            let mut loader = GlobalLoader::new(&plan, index, &driver.setup.codecs, &driver.setup.functions)?;
            loader.trace = driver.trace.clone();
            driver.globals.push((loader, 0));
            driver.store(&plan.topology.nodes[global.node].id, 0)?;
        }
        for (sub, planned) in plan.subs.iter().enumerate() {
            for partition in 0..planned.partitions {
                let task = driver.start(sub, partition)?;
                driver.tasks.push((sub, partition, task));
            }
        }
        Ok(driver)
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Appends a record where Java's partitioner would, and runs and commits until all that it set off is done.
    /// A topic that no source reads is ignored.
    pub fn pipe(&mut self, topic: &str, message: Message) -> Result<(), Halt> {
        self.append(topic, message.key.as_deref().map_or(0, partition::hash), message)?;
        self.settle()
    }

    /// Moves the wall clock.
    pub fn wait(&mut self, millis: i64) -> Result<(), Halt> {
        self.settle()?;
        self.pass_time(millis);
        self.settle()
    }

    /// Sends a record on as if the node had given it.
    pub fn inject(&mut self, node: usize, port: Port, key: &Value, value: &Value, timestamp: i64) -> Result<(), Halt> {
        self.settle()?;
        for (_, _, task) in self.tasks.iter_mut().filter(|(_, partition, _)| *partition == 0) {
            task.inject(node, port, &Record::new(key, value, timestamp))?;
        }
        self.settle()
    }

    /// What has been committed to sinks since the last call, in order.
    pub fn take_output(&mut self) -> Vec<Produced> {
        std::mem::take(&mut self.output)
    }

    /// From the first time that `allows` says no, every traced expression fails at once, which ends the run.
    pub fn limit_trace(&mut self, allows: impl Fn(TraceSize) -> bool + Send + 'static) {
        if let Some(trace) = &self.trace {
            trace.limit(Box::new(allows));
        }
    }

    pub fn is_past_limit(&self) -> bool {
        self.trace.as_ref().is_some_and(Trace::is_stopped)
    }

    /// Makes traced expressions see the partition and the offset at which a record really lies.
    pub fn set_position(&mut self, position: Option<(u32, i64)>) {
        self.trace.iter().for_each(|trace| trace.set_position(position));
    }

    pub fn take_trace(&mut self) -> Vec<Traced> {
        self.trace.as_ref().map(Trace::take).unwrap_or_default()
    }

    /// The committed totals of each node of the topology.
    pub fn counts(&self) -> &[NodeCounts] {
        &self.counts
    }

    pub fn clocks(&self) -> Vec<ClockStatus> {
        self.tasks.iter().flat_map(|(_, _, task)| task.clocks()).collect()
    }

    pub fn store(&mut self, name: &str, partition: u32) -> Result<Arc<dyn Backend>, StoreError> {
        self.setup.storage.open(name, partition)
    }

    /// Appends a record to the partition that is `hash` modulo the topic's count, and runs nothing.
    pub fn append(&mut self, topic: &str, hash: u32, message: Message) -> Result<(), Halt> {
        for (global, (loader, offset)) in
            self.plan.globals.iter().zip(&mut self.globals).filter(|(global, _)| global.topic == topic)
        {
            let mut changes = Changes::default();
            loader.load(&message.at(*offset), 0, &mut changes)?;
            *offset += 1;
            self.setup.storage.apply(&self.plan.topology.nodes[global.node].id, 0, &changes)?;
            self.counts[global.node].add(&loader.take_counts());
        }
        let mut previous: Option<&mut Log> = None;
        for (sub, (planned, logs)) in self.plan.subs.iter().zip(&mut self.logs).enumerate() {
            for (index, (input, partitions)) in planned.inputs.iter().zip(logs).enumerate() {
                match &input.origin {
                    Origin::Topic(name) if name == topic => {}
                    Origin::Pattern(pattern) if pattern.matches(topic) => {
                        self.tasks
                            .iter_mut()
                            .filter(|task| task.0 == sub)
                            .for_each(|task| task.2.rename_input(index, topic));
                    }
                    _ => continue,
                }
                if let Some(log) = previous.replace(&mut partitions[(hash % input.partitions) as usize]) {
                    log.push(message.clone());
                }
            }
        }
        previous.into_iter().zip([message]).for_each(|(log, message)| log.push(message));
        Ok(())
    }

    /// Moves the wall clock, and runs nothing.
    pub fn pass_time(&mut self, millis: i64) {
        self.setup.wall_ms = self.setup.wall_ms.saturating_add(millis);
    }

    /// Runs and commits every task until none has anything to do. What came before a failure is still carried through.
    pub fn settle(&mut self) -> Result<(), Halt> {
        let mut first_halt = None;
        loop {
            let mut is_settled = true;
            for task in 0..self.tasks.len() {
                let ran = self.run_task(task, usize::MAX).unwrap_or_else(|halt| {
                    first_halt.get_or_insert(halt);
                    true
                });
                is_settled &= !self.commit_task(task)? && ran;
            }
            if is_settled {
                return first_halt.map_or(Ok(()), Err);
            }
        }
    }

    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    /// Runs one task without committing. Tells whether it has drained its input.
    pub fn run_task(&mut self, task: usize, max_records: usize) -> Result<bool, Halt> {
        let (sub, partition, task) = &mut self.tasks[task];
        let mut feed = LogFeed { plan: &self.plan, logs: &mut self.logs, sub: *sub, partition: *partition as usize };
        Ok(task.run(&mut feed, self.setup.wall_ms, max_records)?.drained)
    }

    /// Tells whether there was anything to commit.
    pub fn commit_task(&mut self, index: usize) -> Result<bool, Halt> {
        let (sub, partition, ref mut task) = self.tasks[index];
        if !task.has_changes() {
            return Ok(false);
        }
        let sealed = task.seal(self.setup.wall_ms);
        self.deliver(&sealed);
        for (store, changes) in
            self.plan.subs[sub].stores.iter().zip(&sealed.changes).filter(|(_, changes)| !changes.is_empty())
        {
            self.setup.storage.apply(&store.name, partition, changes)?;
        }
        for (partitions, position) in self.logs[sub].iter_mut().zip(&sealed.positions) {
            partitions.get_mut(partition as usize).into_iter().for_each(|log| log.commit(*position));
        }
        for (steps, counts) in self.plan.subs[sub].steps.chunk_by(|a, b| a.node == b.node).zip(&sealed.counts) {
            self.counts[steps[0].node].add(counts);
        }
        self.tasks[index].2.committed(sealed);
        Ok(true)
    }

    /// Drops a task with all that it has not committed, as a crash would, and builds it again from its stores.
    pub fn restart_task(&mut self, task: usize) -> Result<(), SetupError> {
        self.tasks[task].2 = self.start(self.tasks[task].0, self.tasks[task].1)?;
        Ok(())
    }

    fn start(&mut self, sub: usize, partition: u32) -> Result<Task, SetupError> {
        let DriverSetup { codecs, functions, storage, cache_bytes, max_record_bytes, .. } = &mut self.setup;
        let logs = self.logs[sub].iter_mut().map(|partitions| partitions.get_mut(partition as usize));
        let rewind = |log: &mut Log| {
            log.rewind();
            log.committed
        };
        let globals = self.plan.globals.iter().map(|global| &self.plan.topology.nodes[global.node].id);
        let setup = TaskSetup {
            stores: self.plan.subs[sub]
                .stores
                .iter()
                .map(|store| storage.open(&store.name, partition))
                .collect::<Result<_, _>>()?,
            globals: globals.map(|name| storage.open(name, 0)).collect::<Result<_, _>>()?,
            positions: logs.map(|log| log.map_or(Position::default(), rewind)).collect(),
            starts: &|_, _| 0,
            codecs,
            functions,
            cache_bytes: *cache_bytes,
            max_record_bytes: *max_record_bytes,
            sink_rules: vec![crate::SinkRules::of_size(*max_record_bytes); self.plan.sinks.len()],
        };
        let mut task = Task::assemble(&self.plan, sub, partition, setup, self.trace.clone())?;
        task.deferred_state_bytes = if self.setup.stores_each_commit { 0 } else { self.setup.cache_bytes / 2 };
        Ok(task)
    }

    fn deliver(&mut self, sealed: &Sealed) {
        for (record, entry) in sealed.output.iter().zip(&sealed.output.entries) {
            let (key, value) = (record.key.map(Vec::from), record.value.map(Vec::from));
            let message =
                Message { key, value, timestamp: record.timestamp, headers: Headers::from_bytes(record.headers.0) };
            let (topic, sink) = match (record.destination, record.placement) {
                (Destination::Repartition(index), placement) => {
                    let Placement::Exact(partition) = placement else { unreachable!("a pack has its partition") };
                    let (sub, origin) =
                        (self.plan.repartitions[index as usize].reader_sub, Origin::Repartition(index as usize));
                    let input = self.plan.subs[sub].inputs.iter().position(|input| input.origin == origin);
                    self.logs[sub][input.expect("its reader has it as an input")][partition as usize].push(message);
                    continue;
                }
                (Destination::Sink(sink), _) => {
                    (self.plan.sinks[sink as usize].topic.clone().unwrap_or_default(), Some(sink))
                }
                (Destination::Computed(index), _) => {
                    let topic = &sealed.output.computed_topics[index as usize];
                    (topic.name.clone(), Some(topic.sink))
                }
                (Destination::DeadLetter, _) => (self.plan.topology.dead_letter_topic(), None),
            };
            self.output.push(Produced {
                topic,
                sink: sink.map(|sink| sink as usize),
                message,
                text_key: entry.text_key,
            });
        }
    }
}
