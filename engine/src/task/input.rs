//! A task's inputs: source topics, and repartition topics whose records are packs.

use std::collections::BTreeSet;

use millrace_codec::partition;
use millrace_expr::{Reads, Value, Var};
use millrace_topology::{Action, Op, Origin, SinkKey};

use super::attempt;
use super::source::{SourceReader, SourceRecord, Wanted};
use crate::fault::{Cause, Fault, Outcome};
use crate::flow::{Evidence, Flow, Work};
use crate::formula::check_not_future;
use crate::ops::Workshop;
use crate::pack::{self, Entry};
use crate::record::{Place, Record};
use crate::survey::Survey;
use crate::time::{NEVER, Pass, Timeline};
use crate::wire::{Decoded, RecordCodec};
use crate::{DropReason, Position, RawRecord, SetupError};

pub(super) struct Input {
    index: usize,
    place: Place,
    /// Each source's node, and the first offset that it takes.
    starts: Vec<(usize, i64)>,
    /// The first of its lanes.
    lanes: usize,
    reader: Reader,
}

enum Reader {
    Topic(Vec<SourceStep>),
    Packs(Box<PackReader>),
}

struct SourceStep {
    step: usize,
    node: usize,
    reader: SourceReader,
    start_offset: i64,
    max_future: Option<i64>,
    /// The task's partition and the topic's count, if keys are joined as they lie.
    placement: Option<(u32, u32)>,
    /// The record at this offset, decoded ahead because the merge needed its timestamp.
    ahead: Option<(i64, SourceRecord)>,
}

struct PackReader {
    input: usize,
    step: usize,
    node: usize,
    codec: RecordCodec,
    /// The offset of the pack being read, its writer, and how many of its bytes are done.
    cursor: Option<(i64, usize, usize)>,
}

impl Input {
    pub fn new(shop: &mut Workshop, index: usize) -> Result<Self, SetupError> {
        let input = &shop.plan.subs[shop.id.0].inputs[index];
        let topic = match &input.origin {
            Origin::Topic(topic) => topic,
            Origin::Pattern(pattern) => pattern.as_str(),
            Origin::Repartition(repartition) => &shop.plan.repartitions[*repartition].name,
        };
        let reader = if let Origin::Repartition(_) = input.origin {
            shop.id.1 = input.steps[0];
            Reader::Packs(Box::new(PackReader {
                input: index,
                step: shop.id.1,
                node: shop.step().node,
                codec: RecordCodec::default(),
                cursor: None,
            }))
        } else {
            Reader::Topic(
                input
                    .steps
                    .iter()
                    .map(|&step| SourceStep::new(shop, step, topic, input.partitions))
                    .collect::<Result<_, _>>()?,
            )
        };
        let place = Place { topic: topic.into(), partition: i64::from(shop.partition).into(), offset: Value::Null };
        let sources = if let Reader::Topic(steps) = &reader { steps.as_slice() } else { &[] };
        let starts = sources.iter().map(|source| (source.node, source.start_offset)).collect();
        Ok(Self { index, place, starts, lanes: shop.timeline.lanes.of_input[index].start, reader })
    }

    /// Names the topic of the records that follow, for an input that stands for every topic of a pattern.
    pub fn rename(&mut self, topic: &str) {
        self.place.topic = topic.into();
    }

    /// The timestamp by which the record is merged. One that will fail, and a mark, go first.
    #[inline]
    pub fn timestamp(&mut self, raw: &RawRecord, position: Position) -> i64 {
        match &mut self.reader {
            Reader::Topic(steps) => {
                let Some(source) = steps.iter_mut().find(|source| source.reader.sets_timestamps()) else {
                    return raw.timestamp;
                };
                if source.ahead.as_ref().is_none_or(|(offset, _)| *offset != raw.offset) {
                    self.place.offset = Value::Int(raw.offset);
                    source.ahead =
                        source.reader.read(raw, &self.place).ok().flatten().map(|decoded| (raw.offset, decoded));
                }
                source.ahead.as_ref().map_or(NEVER, |(_, decoded)| decoded.timestamp)
            }
            Reader::Packs(packs) => {
                match packs.seek(raw, position).and_then(|(_, mut rest)| pack::read_entry(&mut rest)) {
                    Ok(Entry::Record { timestamp }) => timestamp,
                    _ => NEVER,
                }
            }
        }
    }

    /// Processes the record, or the next entry of the pack, and moves `position` past it.
    #[inline]
    pub fn take(
        &mut self,
        raw: &RawRecord,
        position: &mut Position,
        flow: &mut Flow,
        timeline: &mut Timeline,
    ) -> Outcome {
        self.place.offset = Value::Int(raw.offset);
        let is_done = match &mut self.reader {
            Reader::Topic(steps) => {
                let work = Work::Source { input: self.index, raw, starts: &self.starts };
                attempt(flow, Evidence { place: Some(&self.place), work }, |flow| {
                    let mut sources =
                        steps.iter_mut().zip(self.lanes..).filter(|(source, _)| raw.offset >= source.start_offset);
                    sources.try_for_each(|(source, lane)| source.take(raw, &self.place, lane, flow, timeline))
                })?;
                true
            }
            Reader::Packs(packs) => packs.take(raw, *position, &self.place, self.lanes, flow, timeline)?,
        };
        *position = match is_done {
            true => Position { offset: raw.offset + 1, skip: 0 },
            false => Position { offset: raw.offset, skip: done_in(raw, *position) + 1 },
        };
        Ok(())
    }

    /// Gives a dead letter's record to some of the input's source nodes.
    pub fn replay_source(
        &mut self,
        raw: &RawRecord,
        nodes: &[usize],
        flow: &mut Flow,
        timeline: &mut Timeline,
    ) -> Outcome<bool> {
        let Reader::Topic(steps) = &mut self.reader else { unreachable!("a source's letter enters at a source") };
        self.place.offset = Value::Int(raw.offset);
        let starts: Vec<_> = nodes.iter().map(|node| (*node, raw.offset)).collect();
        let work = Work::Source { input: self.index, raw, starts: &starts };
        attempt(flow, Evidence { place: Some(&self.place), work }, |flow| {
            let mut sources = steps.iter_mut().zip(self.lanes..).filter(|(source, _)| nodes.contains(&source.node));
            sources.try_for_each(|(source, lane)| source.take(raw, &self.place, lane, flow, timeline))
        })
    }

    pub fn replay_packed(&mut self, offset: i64, record: &Record, flow: &mut Flow) -> Outcome<bool> {
        let Reader::Packs(packs) = &self.reader else { unreachable!("a repartition's letter enters at its reader") };
        self.place.offset = Value::Int(offset);
        packs.forward(record, offset, &self.place, flow)
    }
}

/// How many of a pack's entries are done.
fn done_in(raw: &RawRecord, position: Position) -> u32 {
    if position.offset == raw.offset { position.skip } else { 0 }
}

impl SourceStep {
    fn new(shop: &mut Workshop, step: usize, topic: &str, partitions: u32) -> Result<Self, SetupError> {
        shop.id.1 = step;
        let source = shop.node().op.source().expect("an input's steps are sources");
        let needs = &shop.step().inputs[0].needs;
        let value = shop.kept(&needs.value);
        let wanted = Wanted {
            key: shop.kept(&needs.key),
            on_the_way: if value == Reads::All && shop.batch.trace.is_none() {
                read_on_the_way(shop, step)
            } else {
                None
            },
            value,
            headers: needs.headers || shop.batch.trace.is_some(),
            has_rows: matches!(shop.node().op, Op::Table { .. }),
            key_bytes: shop.plan.sinks.iter().any(|sink| matches!(sink.key, SinkKey::Unchanged(_))),
        };
        let is_joined = shop.step().action == Action::Source { check_placement: true };
        Ok(Self {
            step,
            node: shop.step().node,
            reader: SourceReader::new(
                source,
                topic,
                &wanted,
                shop.optional(source.timestamp.as_ref())?,
                shop.setup.codecs,
            ),
            start_offset: (shop.setup.starts)(&shop.node().id, topic),
            max_future: shop.max_future(),
            placement: (is_joined && partitions > 1).then_some((shop.partition, partitions)),
            ahead: None,
        })
    }

    #[inline]
    fn take(
        &mut self,
        raw: &RawRecord,
        place: &Place,
        lane: usize,
        flow: &mut Flow,
        timeline: &mut Timeline,
    ) -> Outcome {
        let decoded = match self.ahead.take() {
            Some((offset, decoded)) if offset == raw.offset => Ok(Some(decoded)),
            _ => self.reader.read(raw, place),
        };
        let decoded = match decoded {
            Ok(Some(decoded)) => decoded,
            unread => return self.refuse(unread.err(), raw, place, flow),
        };

        let record = self.reader.record(&decoded, raw, place);
        flow.enter(self.step).1.count_in(None, &record);
        self.admit(&record, raw, lane, flow, timeline).map_err(|fault| fault.blame(self.node, &record))
    }

    #[inline]
    fn admit(
        &self,
        record: &Record,
        raw: &RawRecord,
        lane: usize,
        flow: &mut Flow,
        timeline: &mut Timeline,
    ) -> Outcome {
        check_not_future(record.timestamp, self.max_future, flow.batch.wall_ms)?;
        if let (Some((here, partitions)), Some(key)) = (self.placement, raw.key)
            && partition::hash(key) % partitions != here
        {
            return Err(misplaced(record, here, partition::hash(key) % partitions));
        }
        if timeline.idleness.is_some() && timeline.lanes.all[lane].restampers.is_empty() {
            timeline.lanes.all[lane].observe(&mut flow.state, record.timestamp, flow.batch.wall_ms);
            if timeline.moves_per_record {
                timeline.pass(Pass::Advance, flow, &[])?;
            }
        }
        flow.enter(self.step).1.forward(record)
    }

    #[cold]
    fn refuse(&self, fault: Option<Fault>, raw: &RawRecord, place: &Place, flow: &mut Flow) -> Outcome {
        let unread = SourceRecord::unread(raw);
        let (record, (_, mut cx)) = (self.reader.record(&unread, raw, place), flow.enter(self.step));
        cx.count_in(None, &record);
        fault.map_or_else(|| cx.discard(DropReason::NotData, &record), |fault| Err(fault.blame(self.node, &record)))
    }
}

#[cold]
fn misplaced(record: &Record, here: u32, expected: u32) -> Fault {
    Fault::new(Cause::Fatal(format!(
        "the key '{}' lies in partition {here}, but Java's partitioner puts it in {expected}, so a join would miss it. \
         Set \"trustPartitioning\": false on this source to repartition it, or have its producers hash keys as Java \
         does (in librdkafka, partitioner=murmur2_random)",
        record.key
    )))
}

/// The members that are read from a source's step on while the value stays the source's, unless something other than a
/// sink needs it whole.
fn read_on_the_way(shop: &Workshop, source: usize) -> Option<Reads> {
    let (mut reads, mut open) = (Reads::Nothing, BTreeSet::from([source]));
    while let Some(index) = open.pop_first() {
        let (step, op) = (Survey(shop.plan).step((shop.id.0, index)), Survey(shop.plan).op((shop.id.0, index)));
        match (&step.action, op) {
            (Action::Source { .. } | Action::Sink { .. }, _) => {}
            (
                Action::Apply,
                Op::Filter { .. } | Op::Split { .. } | Op::Peek { .. } | Op::Merge | Op::SelectKey { .. },
            ) => {}
            _ => return None,
        }
        for expression in op.expressions() {
            reads = reads.union(&shop.formula(expression).ok()?.reads(Var::Value));
        }
        for target in step.outputs.iter().flat_map(|output| &output.targets) {
            match &Survey(shop.plan).step((shop.id.0, target.step)).inputs[target.side].needs.value {
                Reads::All => open.extend([target.step]),
                fields => reads = reads.union(fields),
            }
        }
    }
    (reads != Reads::All).then_some(reads)
}

impl PackReader {
    #[inline]
    fn forward(&self, record: &Record, offset: i64, place: &Place, flow: &mut Flow) -> Outcome<bool> {
        let work = Work::Repartition { input: self.input, offset, record };
        attempt(flow, Evidence { place: Some(place), work }, |flow| flow.enter(self.step).1.forward(record))
    }

    /// The pack's writer, and its entries from the next one on.
    #[inline]
    fn seek<'a>(&mut self, raw: &RawRecord<'a>, position: Position) -> Decoded<(usize, &'a [u8])> {
        let pack = raw.value.unwrap_or_default();
        if let Some((_, writer, done)) = self.cursor.filter(|(offset, ..)| *offset == raw.offset) {
            return Ok((writer, &pack[done..]));
        }
        let mut rest = pack;
        let writer = pack::read_header(&mut rest)?;
        for _ in 0..done_in(raw, position) {
            if let Entry::Record { .. } = pack::read_entry(&mut rest)? {
                self.codec.read(&mut rest)?;
            }
        }
        self.cursor = Some((raw.offset, writer, pack.len() - rest.len()));
        Ok((writer, rest))
    }

    /// Tells whether that was the pack's last entry.
    #[inline]
    fn take(
        &mut self,
        raw: &RawRecord,
        position: Position,
        place: &Place,
        lanes: usize,
        flow: &mut Flow,
        timeline: &mut Timeline,
    ) -> Outcome<bool> {
        let (node, step) = (self.node, self.step);
        let unreadable = |error| {
            let cause = format!("its repartition topic holds a record that Millrace cannot read ({error})");
            Fault::new(Cause::Fatal(cause)).blame(node, &Record::new(&Value::Null, &Value::Null, 0))
        };
        let (writer, mut rest) = self.seek(raw, position).map_err(unreadable)?;
        let entry = pack::read_entry(&mut rest).map_err(unreadable)?;
        if let Entry::Record { .. } = entry {
            let held = self.codec.read(&mut rest).map_err(unreadable)?;
            let record = held.as_record();
            if !self.forward(&record, raw.offset, place, flow)? {
                flow.enter(step).1.note_lost(&record)?;
            }
        } else if let Some(lane) = timeline.lanes.all.get_mut(lanes + writer).filter(|lane| lane.step == step) {
            match entry {
                Entry::Mark(mark) => lane.take_mark(&mut flow.state, mark, flow.batch.wall_ms),
                Entry::Time(time) | Entry::Record { timestamp: time } => {
                    lane.observe(&mut flow.state, time, flow.batch.wall_ms)
                }
            }
            flow.batch.unfinished = true;
        }
        self.cursor = Some((raw.offset, writer, raw.value.unwrap_or_default().len() - rest.len()));
        Ok(rest.is_empty())
    }
}
