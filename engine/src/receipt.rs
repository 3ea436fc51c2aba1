//! The header that says where a dead letter's work was undone, so that a later version can take it up again there.

use base64::prelude::{BASE64_STANDARD, Engine};
use millrace_topology::{Action, Kind, Op, Origin, Plan};
use serde::{Deserialize, Serialize};

use crate::RawHeaders;
use crate::record::{Held, Record};
use crate::wire::RecordCodec;

pub(crate) const HEADER: &[u8] = b"millrace.replay";
const VERSION: u8 = 1;

const SUPERSEDED: &str = "it changes a table, and a newer change may have followed; write the row again, or reset the \
                          table's source to read its topic again";
const RESET: &str = "the node that had it has been removed or reset since";
const UNREPEATABLE: &str = "it is a timer's work, an update that later ones replace, or too large to keep whole";

/// What a deployed task knows of itself, for its receipts.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Tells this topology from others, and from earlier ones of its name.
    pub group: String,
    pub revision: u64,
    pub partition: u32,
    /// The topic of each input, or `None` for one that lacks the partition.
    pub inputs: Vec<Option<String>>,
}

/// JSON, so that tools that take headers for text can show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    version: u8,
    pub group: String,
    pub revision: u64,
    /// The letter belongs to whichever task reads this partition. Unlike a task's number, that outlasts edits.
    pub input: String,
    pub partition: u32,
    undone: Option<Undone>,
}

/// `record` is in the form of repartition topics, in base64.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "at", rename_all = "camelCase")]
pub(crate) enum Undone {
    /// The letter has the record's key, value and, before ours, its `headers`.
    Source {
        nodes: Vec<String>,
        offset: i64,
        timestamp: i64,
        headers: usize,
    },
    Repartition {
        offset: i64,
        record: String,
    },
    Held {
        node: String,
        spot: Spot,
        record: String,
    },
}

/// Where a node held a record, with the side at which it had arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Spot {
    /// Before the operator, which was busy.
    Line(usize),
    /// In the operator, until its time came.
    Waiting(usize),
    Result,
}

/// Where a letter enters a task of the plan that is deployed now.
pub struct Entrance {
    pub(crate) input: usize,
    pub(crate) door: Door,
}

pub(crate) enum Door {
    Sources { nodes: Vec<usize>, offset: i64, timestamp: i64, headers: usize },
    Repartition { offset: i64, record: Held },
    Held { step: usize, spot: Spot, record: Held },
}

impl Receipt {
    /// Work that came from no input is put down to the first.
    pub(crate) fn new(signature: &Signature, input: Option<usize>, undone: Option<Undone>) -> Self {
        let Signature { group, revision, partition, inputs } = signature.clone();
        let input = inputs.into_iter().skip(input.unwrap_or(0)).flatten().next().unwrap_or_default();
        Self { version: VERSION, group, revision, input, partition, undone }
    }

    /// The last one: a record that was another topology's dead letter has that one's too.
    pub fn find(headers: &dyn RawHeaders) -> Option<Self> {
        let mut found = None;
        headers.for_each(&mut |name, value| {
            if name == HEADER {
                found = value.and_then(|json| serde_json::from_slice::<Self>(json).ok());
            }
        });
        found.filter(|receipt| receipt.version == VERSION)
    }

    pub(crate) fn without_work(self) -> Self {
        Self { undone: None, ..self }
    }

    pub(crate) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a receipt has only text keys")
    }

    /// The way back in for a letter of this input, or why there is none. `born` gives the revision at which a node was
    /// added or last reset: a later source reads the record by itself, and any other later node never had it.
    pub fn entrance(
        &self,
        plan: &Plan,
        (sub, input): (usize, usize),
        born: impl Fn(&str) -> u64,
    ) -> Result<Entrance, &'static str> {
        let (steps, read) = (&plan.subs[sub].steps, &plan.subs[sub].inputs[input]);
        let node_of = |step: usize| &plan.topology.nodes[steps[step].node];
        let is = |step: usize, id: &String| node_of(step).id == *id && born(id) <= self.revision;
        let door = match (self.undone.as_ref().ok_or(UNREPEATABLE)?, &read.origin) {
            (&Undone::Source { ref nodes, offset, timestamp, headers }, Origin::Topic(_)) => {
                let same = read.steps.iter().filter(|&&step| nodes.iter().any(|id| is(step, id)));
                let (streams, tables): (Vec<usize>, _) =
                    same.partition(|&&step| matches!(node_of(step).op, Op::Stream(_)));
                if streams.is_empty() {
                    return Err(if tables.is_empty() { RESET } else { SUPERSEDED });
                }
                Door::Sources {
                    nodes: streams.iter().map(|&step| steps[step].node).collect(),
                    offset,
                    timestamp,
                    headers,
                }
            }
            (Undone::Repartition { offset, record }, Origin::Repartition(index)) => {
                let is_foreign_key = matches!(&node_of(read.steps[0]).op, Op::Join(join) if join.foreign_key.is_some());
                if is_foreign_key || !is_stream(plan.repartitions[*index].edge.kind) {
                    return Err(SUPERSEDED);
                }
                Door::Repartition { offset: *offset, record: unpack(record)? }
            }
            (Undone::Held { node, spot, record }, _) => {
                let holds = |step: usize| {
                    matches!(
                        steps[step].action,
                        Action::Apply | Action::Suppress { .. } | Action::StreamJoin | Action::LookupJoin { .. }
                    )
                };
                let mut own = (0..steps.len()).filter(|&step| is(step, node)).peekable();
                own.peek().ok_or(RESET)?;
                let step = own.find(|&step| holds(step)).ok_or(SUPERSEDED)?;
                if let Spot::Line(side) | Spot::Waiting(side) = *spot
                    && !steps[step].inputs.get(side).is_some_and(|edge| is_stream(edge.kind))
                {
                    return Err(SUPERSEDED);
                }
                Door::Held { step, spot: *spot, record: unpack(record)? }
            }
            _ => return Err(RESET),
        };
        Ok(Entrance { input, door })
    }
}

fn is_stream(kind: Kind) -> bool {
    matches!(kind, Kind::Stream | Kind::GroupedStream)
}

pub(crate) fn pack(record: &Record) -> String {
    let mut bytes = Vec::new();
    RecordCodec::default().write(record, &mut bytes);
    BASE64_STANDARD.encode(bytes)
}

fn unpack(text: &str) -> Result<Held, &'static str> {
    let held = BASE64_STANDARD.decode(text).ok().and_then(|bytes| RecordCodec::default().read(&mut &*bytes).ok());
    held.ok_or("its millrace.replay header is damaged")
}
