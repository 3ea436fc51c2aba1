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

/// Shared by the tasks and expressions of one run.
#[derive(Clone, Default)]
pub(crate) struct Trace(Arc<Mutex<Vec<Traced>>>);

impl Trace {
    #[cold]
    pub fn add(&self, node: usize, record: &Record, event: Event) {
        let Record { key, value, timestamp, headers, .. } = *record;
        let record = TracedRecord { key: key.clone(), value: value.clone(), timestamp, headers: headers.clone() };
        self.0.lock().push(Traced { node, record, event });
    }

    pub fn take(&self) -> Vec<Traced> {
        std::mem::take(&mut self.0.lock())
    }
}
