//! Sends each record to the partition of its key, with only what is read of it there.

use millrace_codec::{Encoded, Encoder, Side, partition};
use millrace_expr::{NULL, Reads, Value};
use millrace_statestore::Register;
use millrace_topology::{Hashing, Op, PartitionBy};

use super::aggregate::partials;
use super::{Built, Workshop};
use crate::Headers;
use crate::fault::Outcome;
use crate::flow::{Context, Operator};
use crate::formula::Formula;
use crate::pack::{self, Mark};
use crate::record::Record;
use crate::stored::KeyBuffer;
use crate::time::NEVER;
use crate::wire::{RecordCodec, ValueCodec};

pub(super) fn build(shop: &mut Workshop, index: usize) -> Built {
    let repartition = &shop.plan.repartitions[index];
    let needs = &repartition.edge.needs;
    let by = match (&shop.node().op, repartition.by) {
        (Op::Deduplicate { by, .. }, PartitionBy::DeduplicateBy) => shop.optional(by.as_ref())?,
        _ => None,
    };
    let divisible = partials::divisible(shop);
    let value = if divisible.is_some() { Reads::All } else { shop.kept(&needs.value) };
    let inline_times =
        (repartition.marks && divisible.is_none() && shop.timeline.moves_per_record).then(|| InlineTimes {
            frontier: shop.timeline.steps[shop.id.1].frontier,
            sent: (0..repartition.partitions).map(|_| shop.state.register(None, "", NEVER)).collect(),
        });
    let writer = Box::new(Repartition {
        first_outlet: shop.batch.packs.add_outlets(index as u32, repartition.partitions),
        partitions: repartition.partitions,
        home: shop.partition % repartition.partitions,
        by,
        member: KeyBuffer::default(),
        format: match &repartition.hashing {
            Hashing::Format(format) => Some(Encoder::new(format, &repartition.name, Side::Key, shop.setup.codecs)),
            Hashing::Canonical => None,
        },
        buffer: Vec::new(),
        codec: RecordCodec { values: ValueCodec::projecting(&value), ..RecordCodec::default() },
        sends_headers: needs.headers || shop.batch.trace.is_some(),
        sends_old: needs.old_value,
        inline_times,
    });
    match divisible {
        Some(aggregate) => partials::build(shop, aggregate, writer),
        None => Ok(writer),
    }
}

struct Repartition {
    first_outlet: usize,
    partitions: u32,
    /// Where a null key goes.
    home: u32,
    by: Option<Formula>,
    member: KeyBuffer,
    format: Option<Encoder>,
    buffer: Vec<u8>,
    codec: RecordCodec,
    sends_headers: bool,
    sends_old: bool,
    inline_times: Option<InlineTimes>,
}

/// Under `idleTimeout` only marks move a reader's clock, and it must move before the record that moved it here.
struct InlineTimes {
    frontier: Register,
    /// For each partition.
    sent: Vec<Register>,
}

impl Repartition {
    #[inline]
    fn partition_of(&mut self, key: &Value) -> u32 {
        let key = if let Value::Windowed(windowed) = key { &windowed.key } else { key };
        if key.is_null() || self.partitions == 1 {
            return self.home;
        }
        self.buffer.clear();
        let fits = |format: &mut Encoder| matches!(format.encode(key, &mut self.buffer), Ok(Encoded::Bytes));
        let hash = match (self.format.as_mut().is_some_and(fits), key) {
            (true, _) => partition::hash(&self.buffer),
            (_, Value::Str(text)) => partition::hash(text.as_bytes()),
            (_, Value::Char(_) | Value::Uuid(_)) => partition::hash(key.to_string().as_bytes()),
            _ => {
                self.buffer.clear();
                millrace_codec::internal::canonical_key(key, &mut self.buffer);
                partition::hash(&self.buffer)
            }
        };
        hash % self.partitions
    }
}

impl Operator for Repartition {
    fn process(&mut self, _: usize, record: &Record, cx: &mut Context) -> Outcome {
        let by = self.by.as_ref().map(|by| by.eval(record)).transpose()?;
        let partition = self.partition_of(by.as_ref().unwrap_or(record.key)) as usize;
        let member = match &by {
            Some(by) if !by.is_null() => Some(self.member.encode(by)?),
            _ => record.member,
        };
        if let Some(InlineTimes { frontier, sent }) = &self.inline_times {
            let time = cx.state.read(*frontier);
            if time > cx.state.read(sent[partition]) {
                cx.state.write(sent[partition], time);
                cx.batch.packs.append(self.first_outlet + partition, |out| pack::write_time(time, out))?;
            }
        }
        let headers = if self.sends_headers { record.headers } else { Headers::NONE };
        let record = Record { headers, member, old: if self.sends_old { record.old } else { &NULL }, ..*record };
        cx.batch.packs.append(self.first_outlet + partition, |out| self.codec.write(&record, out))
    }

    fn announce(&mut self, mark: Mark, cx: &mut Context) -> Outcome {
        let mut outlets = self.first_outlet..self.first_outlet + self.partitions as usize;
        outlets.try_for_each(|outlet| cx.batch.packs.append(outlet, |out| pack::write_mark(mark, out)))
    }
}
