//! Loads a global table, which every task of a worker reads from one shared store.

use std::sync::Arc;

use millrace_codec::Codecs;
use millrace_expr::{Functions, Reads, Value};
use millrace_statestore::{Changes, Coder};
use millrace_topology::{OnError, Plan};

use crate::fault::Outcome;
use crate::formula::Formula;
use crate::record::Place;
use crate::stored::{KeyBuffer, Row, tag};
use crate::task::source::{SourceReader, SourceRecord, Wanted};
use crate::trace::Trace;
use crate::{DropReason, Event, Halt, NodeCounts, RawRecord, SetupError};

pub struct GlobalLoader {
    plan: Arc<Plan>,
    node: usize,
    reader: SourceReader,
    place: Place,
    rows: Coder<Row>,
    key: KeyBuffer,
    counts: NodeCounts,
    pub(crate) trace: Option<Trace>,
}

impl GlobalLoader {
    /// `global` is an index into the plan's global tables.
    pub fn new(plan: &Arc<Plan>, global: usize, codecs: &Codecs, functions: &Functions) -> Result<Self, SetupError> {
        let (global, node) = (&plan.globals[global], &plan.topology.nodes[plan.globals[global].node]);
        let source = node.op.source().expect("a global table is a source");
        let functions = &plan.topology.with_functions(functions).0;
        let timestamp = source.timestamp.as_ref().map(|timestamp| Formula::compile(&node.id, timestamp, functions));
        let wanted = Wanted {
            key: Reads::All,
            value: Reads::All,
            on_the_way: None,
            headers: true,
            has_rows: false,
            key_bytes: false,
        };
        Ok(Self {
            plan: plan.clone(),
            node: global.node,
            reader: SourceReader::new(source, &global.topic, &wanted, timestamp.transpose()?, codecs),
            place: Place { topic: (&global.topic).into(), partition: Value::Null, offset: Value::Null },
            rows: Coder::new(tag::ROWS),
            key: KeyBuffer::default(),
            counts: NodeCounts { node: node.id.clone(), ..NodeCounts::default() },
            trace: None,
        })
    }

    /// Adds the record's change. A key may then stand twice in `changes`, which must be applied in order.
    ///
    /// Every worker loads the whole table, so none writes dead letters for it: unless `onError` is `fail`, a bad record
    /// is logged and counted as skipped.
    pub fn load(&mut self, raw: &RawRecord, partition: u32, changes: &mut Changes) -> Result<(), Halt> {
        (self.place.partition, self.place.offset) = (i64::from(partition).into(), raw.offset.into());
        let (decoded, outcome) = match self.reader.read(raw, &self.place) {
            Ok(Some(decoded)) => {
                let outcome = self.write(&decoded, raw, changes);
                (decoded, outcome)
            }
            Ok(None) => (SourceRecord::unread(raw), Ok(Some(DropReason::NotData))),
            Err(fault) => (SourceRecord::unread(raw), Err(fault)),
        };
        let record = self.reader.record(&decoded, raw, &self.place);
        let trace = |event| self.trace.iter().for_each(|trace| trace.add(self.node, &record, Event::clone(&event)));
        trace(Event::In { from: None });
        match outcome {
            Ok(None) => {
                self.counts.records_out += 1;
                [Event::State, Event::Out(millrace_topology::Port::Main)].into_iter().for_each(trace);
            }
            Ok(Some(reason)) => {
                self.counts.dropped[reason as usize] += 1;
                trace(Event::Dropped(reason));
            }
            Err(fault) if fault.is_bad_record() && self.plan.topology.config.on_error != OnError::Fail => {
                self.counts.dropped[DropReason::Skipped as usize] += 1;
                tracing::warn!(
                    node = self.counts.node,
                    partition,
                    offset = raw.offset,
                    "skipped a record that cannot be read"
                );
                trace(fault.0.cause.to_event());
            }
            Err(fault) => {
                return Err(Halt::new(fault.blame(self.node, &record), &self.plan.topology, Some((0, raw.offset))));
            }
        }
        self.counts.records_in += 1;
        Ok(())
    }

    pub fn topology(&self) -> &str {
        &self.plan.topology.name
    }

    /// The counts since this was last called.
    pub fn take_counts(&mut self) -> NodeCounts {
        let fresh = NodeCounts { node: self.counts.node.clone(), ..NodeCounts::default() };
        std::mem::replace(&mut self.counts, fresh)
    }

    fn write(&mut self, decoded: &SourceRecord, raw: &RawRecord, changes: &mut Changes) -> Outcome<Option<DropReason>> {
        if decoded.key.is_null() {
            return Ok(Some(DropReason::NullKey));
        }
        let row = (!decoded.value.is_null()).then(|| Row::of(&self.reader.record(decoded, raw, &self.place)));
        self.rows.write(self.key.encode(&decoded.key)?, row.as_ref(), changes);
        Ok(None)
    }
}
