//! What each node did with each record, for the preview.

use std::sync::Arc;

use millrace_expr::{EvalError, Value, Var};
use millrace_topology::Port;
use parking_lot::Mutex;

use crate::record::Record;
use crate::{DropReason, Headers};

/// One thing that happened, in order. Events stay even if the record then fails and its work is undone.
#[derive(Clone, Debug)]
pub struct Traced {
    /// An index into the topology's nodes.
    pub node: usize,
    pub record: TracedRecord,
    pub event: Event,
}

#[derive(Clone, Debug)]
pub struct TracedRecord {
    pub key: Value,
    pub value: Value,
    pub timestamp: i64,
    pub headers: Headers,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// `from` is the node and output that gave the record; a source has none.
    In {
        from: Option<(usize, Port)>,
    },
    Out(Port),
    /// The node now holds the record's value under its key; null means nothing.
    State,
    Dropped(DropReason),
    /// An expression ran. `bindings` are in the order of [`Var::ALL`].
    Evaluated {
        field: String,
        bindings: Box<[Value; Var::ALL.len()]>,
        result: Result<Value, EvalError>,
    },
    /// The record is the node's input. `field` and `error` are set if an expression failed.
    Failed {
        cause: String,
        field: Option<String>,
        error: Option<EvalError>,
    },
}

/// How much a trace holds, for whoever decides that a run has gone on long enough.
#[derive(Clone, Copy, Default)]
pub struct TraceSize {
    /// Those not yet taken.
    pub events: usize,
    /// Of all that expressions have given.
    pub result_bytes: usize,
}

/// Shared by the tasks and expressions of one run.
#[derive(Clone, Default)]
pub(crate) struct Trace(Arc<Mutex<Run>>);

#[derive(Default)]
struct Run {
    events: Vec<Traced>,
    result_bytes: usize,
    allows: Option<Box<dyn Fn(TraceSize) -> bool + Send>>,
    is_stopped: bool,
    position: Option<[Value; 2]>,
}

impl Trace {
    #[cold]
    pub fn add(&self, node: usize, record: &Record, event: Event) {
        let mut run = self.0.lock();
        if let Event::Evaluated { result: Ok(result), .. } = &event {
            run.result_bytes += result.weight();
        }
        if !run.is_stopped {
            let Record { key, value, timestamp, headers, .. } = *record;
            let record = TracedRecord { key: key.clone(), value: value.clone(), timestamp, headers: headers.clone() };
            run.events.push(Traced { node, record, event });
        }
    }

    pub fn limit(&self, allows: Box<dyn Fn(TraceSize) -> bool + Send>) {
        self.0.lock().allows = Some(allows);
    }

    pub fn is_stopped(&self) -> bool {
        self.0.lock().is_stopped
    }

    pub fn set_position(&self, position: Option<(u32, i64)>) {
        self.0.lock().position = position.map(|(partition, offset)| [i64::from(partition).into(), offset.into()]);
    }

    /// Fails once the run is past its limit. It gives the partition and the offset to show, if any were set.
    pub fn before_evaluating(&self) -> Result<Option<[Value; 2]>, EvalError> {
        let mut run = self.0.lock();
        let size = TraceSize { events: run.events.len(), result_bytes: run.result_bytes };
        run.is_stopped = run.is_stopped || run.allows.as_ref().is_some_and(|allows| !allows(size));
        if run.is_stopped { Err(EvalError::new("stopped", "the run was stopped")) } else { Ok(run.position.clone()) }
    }

    pub fn take(&self) -> Vec<Traced> {
        let events = &mut self.0.lock().events;
        std::mem::replace(events, Vec::with_capacity(events.len()))
    }
}
