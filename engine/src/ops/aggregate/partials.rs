//! Aggregates before a repartition, so that a hot key sends one record a commit to the task that owns it.

use millrace_expr::Value;
use millrace_statestore::{Key, Slot, Space, Stored};
use millrace_topology::{Aggregate, AggregateFunction, Emit, Kind, OnError, Op, Port, WindowKind};

use super::fold::Fold;
use super::window::FirstWindows;
use super::{Closing, Hops};
use crate::fault::Outcome;
use crate::flow::{Context, Operator};
use crate::ops::{Built, Workshop};
use crate::pack::Mark;
use crate::record::Record;
use crate::stored::{KeyBuffer, Row};
use crate::survey::Survey;
use crate::wire::ValueCodec;

/// A partial aggregate this large is sent at once, so that none outgrows a record.
const MAX_PARTIAL_BYTES: usize = 32 << 10;

/// The aggregate that the current step repartitions for, if nobody could tell that it was done in parts.
pub(crate) fn divisible<'p>(shop: &Workshop<'_, 'p>) -> Option<&'p Aggregate> {
    let (survey, Op::Aggregate(aggregate)) = (Survey(shop.plan), &shop.node().op) else { return None };
    // A merge that fails takes a whole part with it, which only stopping can answer for.
    let may_fail = |function: &AggregateFunction| {
        use AggregateFunction::{Count, First, Last, Percentile};
        !matches!(function, Count | First | Last | Percentile { .. })
            && shop.plan.topology.config.on_error != OnError::Fail
    };
    let merges = match &aggregate.fold {
        millrace_topology::Fold::Fields(fields) => !fields.iter().any(|field| may_fail(&field.function)),
        fold => *fold == millrace_topology::Fold::Count,
    };
    let has_panes = !matches!(
        aggregate.window.as_ref().map(|window| &window.kind),
        Some(WindowKind::Sliding { .. } | WindowKind::Session { .. })
    );
    let own_steps = shop
        .plan
        .downstream(shop.id)
        .into_iter()
        .map(|id| survey.step(id))
        .filter(|step| step.node == shop.step().node);
    let gives_late = own_steps.flat_map(|step| &step.outputs).any(|output| output.port == Port::Late);
    let of_many_streams = shop.step().inputs[0].kind != Kind::GroupedTable && shop.plan.subs[shop.id.0].partitions > 1;
    (merges && has_panes && aggregate.emit != Emit::Every && aggregate.ttl.is_none() && !gives_late && of_many_streams)
        .then_some(aggregate)
}

pub(crate) fn build(shop: &mut Workshop, aggregate: &Aggregate, writer: Box<dyn Operator>) -> Built {
    let panes = aggregate.window.as_ref().map(|window| match window.kind {
        WindowKind::Hopping { size, advance } => Panes::Hopping(Hops { size, advance }),
        _ => Panes::Whole(FirstWindows::new(Closing(window.clone()))),
    });
    Ok(Box::new(Combiner {
        fold: Fold::new(shop, &aggregate.fold)?,
        panes,
        partials: shop.state.open_scratch()?,
        begun: Vec::new(),
        writer,
        key: KeyBuffer::default(),
        codec: ValueCodec::default(),
    }))
}

enum Panes {
    Hopping(Hops),
    Whole(FirstWindows),
}

struct Combiner {
    fold: Fold,
    panes: Option<Panes>,
    /// By key and pane. They are never evicted, since each is gone before its batch is sealed.
    partials: Space<Row>,
    /// The keys of those begun in this batch. One that was undone or sent is passed over.
    begun: Vec<Key>,
    writer: Box<dyn Operator>,
    key: KeyBuffer,
    codec: ValueCodec,
}

impl Combiner {
    fn send(&mut self, slot: Slot<Row>, cx: &mut Context) -> Outcome {
        let Some(row) = cx.state.value(slot).cloned() else { return Ok(()) };
        let (key, mut content) = (row.spelling.key(cx.state.key(slot))?, Vec::new());
        row.content.write(&mut self.codec, &mut content);
        cx.state.set(slot, None)?;
        self.writer.process(
            0,
            &Record { partial: true, ..row.spelling.record(&key, &Value::bytes(content), row.timestamp) },
            cx,
        )
    }
}

impl Operator for Combiner {
    fn process(&mut self, side: usize, record: &Record, cx: &mut Context) -> Outcome {
        if record.key.is_null() || record.value.is_null() {
            return self.writer.process(side, record, cx);
        }
        let pane = match &mut self.panes {
            Some(Panes::Hopping(hops)) => hops.pane_start(record.timestamp),
            Some(Panes::Whole(windows)) => windows.of(record.timestamp)?.0,
            None => 0,
        };
        let key = Key::of(self.key.encode(record.key)?).time(pane);
        let slot = cx.state.slot(self.partials, &key)?;
        if cx.state.value(slot).is_none() {
            self.begun.push(key);
        }
        self.fold.next_record(record)?;
        let row = self.fold.add_to_row(0, cx.state.value(slot), record)?;
        let is_large = row.max_encoded_bytes() > MAX_PARTIAL_BYTES;
        cx.state.set(slot, Some(row))?;
        if is_large { self.send(slot, cx) } else { Ok(()) }
    }

    fn flush(&mut self, cx: &mut Context) -> Outcome {
        self.spill(cx)
    }

    fn spill(&mut self, cx: &mut Context) -> Outcome {
        for index in 0..self.begun.len() {
            if let Some(slot) = cx.state.find(self.partials, &self.begun[index])? {
                self.send(slot, cx)?;
            }
        }
        Ok(())
    }

    fn sealed(&mut self) {
        self.begun.clear();
    }

    fn announce(&mut self, mark: Mark, cx: &mut Context) -> Outcome {
        self.writer.announce(mark, cx)
    }
}
