use std::sync::Arc;

use millrace_expr::{Layout, List, Map, Origin, Reads, Value};

use super::{DURATION_PARTS, Meaning, Node, NodeId, Record, Schema};
use crate::coerce;
use crate::error::Flaw;
use crate::fields::{self, Budget, Selection, deeper, truncated};
use crate::plain_field::{Numbers, Plain, Step};
use crate::varint::{self, take, take_array};

/// Reads payloads of one schema. It checks every field, and builds those that are read.
pub(crate) struct Reader {
    schema: Arc<Schema>,
    reads: Reads,
    /// By node, for records at the top.
    selected: Vec<Option<Top>>,
    state: State,
}

struct Top {
    selection: Selection,
    /// By field.
    steps: Box<[Step]>,
    /// By slot. Every field is set by every record.
    values: Box<[Value]>,
}

impl Top {
    #[cold]
    fn new(nodes: &[Node], record: &Record, reads: &Reads) -> Top {
        let selection = Selection::new(&record.names, reads);
        let steps = record.fields.iter().zip(&selection.slots).map(|(field, &slot)| match nodes[field.node] {
            Node::String | Node::UuidText => Step::new(Plain::Text, slot),
            Node::Int(_) => Step::new(Plain::Int, slot),
            Node::Long(_) => Step::new(Plain::Long, slot),
            Node::Double => Step::new(Plain::Double, slot),
            _ => Step::default(),
        });
        Top { steps: steps.collect(), values: vec![Value::Null; selection.len()].into(), selection }
    }
}

struct Zigzag;

impl Numbers for Zigzag {
    #[inline(always)]
    fn long(bits: u64) -> i64 {
        varint::unzigzag(bits)
    }

    #[inline(always)]
    fn int(bits: u64) -> Option<i32> {
        varint::unzigzag(bits).try_into().ok()
    }
}

struct State {
    /// By node, for nested records.
    layouts: Vec<Option<Layout>>,
    stack: Vec<Value>,
    budget: Budget,
}

impl Reader {
    pub(crate) fn new(schema: Arc<Schema>, reads: &Reads) -> Reader {
        let state = State { layouts: vec![None; schema.nodes.len()], stack: Vec::new(), budget: Budget::default() };
        Reader { selected: schema.nodes.iter().map(|_| None).collect(), schema, reads: reads.clone(), state }
    }

    pub(crate) fn read(&mut self, mut payload: &[u8], origin: Option<Origin>) -> Result<Value, Flaw> {
        self.state.budget = Budget::for_bytes(payload.len());
        let value = self.top(&mut payload, origin).inspect_err(|_| self.state.stack = Vec::new())?;
        match payload.len() {
            0 => Ok(value),
            left => Err(Flaw::new(format!("{left} bytes are left after the last field"))),
        }
    }

    #[inline(always)]
    fn top(&mut self, input: &mut &[u8], origin: Option<Origin>) -> Result<Value, Flaw> {
        let (nodes, state) = (&self.schema.nodes[..], &mut self.state);
        let id = resolve(nodes, self.schema.root, input)?;
        let record = match &nodes[id] {
            Node::Record(record) => record,
            Node::Binary { meaning, .. } if self.schema.is_raw_bytes() => {
                return binary(std::mem::take(input), *meaning);
            }
            _ => return state.value(nodes, id, input, 0),
        };
        let Top { selection, steps, values } =
            self.selected[id].get_or_insert_with(|| Top::new(nodes, record, &self.reads));
        state.budget.spend(record.fields.len())?;
        let mut rest = *input;
        for (index, step) in steps.iter().enumerate() {
            rest = match step.take::<Zigzag>(rest, values) {
                Some(rest) => rest,
                None => {
                    let into = selection.slots[index].map(|slot| &mut values[slot]);
                    let read = state.top_field(nodes, record.fields[index].node, rest, into);
                    read.map_err(|flaw| flaw.in_field(&record.names.keys()[index]))?
                }
            };
        }
        *input = rest;
        Ok(selection.finish(values, origin))
    }
}

impl State {
    /// Gives what follows the field.
    #[inline(never)]
    fn top_field<'a>(
        &mut self,
        nodes: &[Node],
        id: NodeId,
        mut input: &'a [u8],
        into: Option<&mut Value>,
    ) -> Result<&'a [u8], Flaw> {
        match into {
            Some(into) => *into = self.push(nodes, id, &mut input, 1).map(|()| self.stack.pop().unwrap_or_default())?,
            None => self.skip(nodes, id, &mut input, 1)?,
        }
        Ok(input)
    }

    #[inline(always)]
    fn push(&mut self, nodes: &[Node], id: NodeId, input: &mut &[u8], depth: usize) -> Result<(), Flaw> {
        let id = resolve(nodes, id, input)?;
        match &nodes[id] {
            Node::String | Node::UuidText => self.stack.push(Value::str(fields::text(sized(input, None)?)?)),
            Node::Long(_) => self.stack.push(Value::Int(long(input)?)),
            Node::Int(_) => self.stack.push(Value::Int(int(input)?)),
            Node::Double => {
                self.stack.push(Value::Double(f64::from_le_bytes(take_array(input).ok_or_else(truncated)?)))
            }
            _ => {
                let value = self.value(nodes, id, input, depth)?;
                self.stack.push(value);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn value(&mut self, nodes: &[Node], id: NodeId, input: &mut &[u8], depth: usize) -> Result<Value, Flaw> {
        let base = self.stack.len();
        match &nodes[id] {
            Node::Record(record) => self.record(nodes, id, record, input, deeper(depth)?),
            Node::Array(item) => {
                let depth = deeper(depth)?;
                self.blocks(input, |state, input| state.push(nodes, *item, input, depth))?;
                let items = List::take(&mut self.stack[base..]);
                self.stack.truncate(base);
                Ok(items.into())
            }
            Node::Map(member) => {
                let (depth, mut keys) = (deeper(depth)?, Vec::new());
                self.blocks(input, |state, input| {
                    keys.push(Value::str(fields::text(sized(input, None)?)?));
                    state.push(nodes, *member, input, depth)
                })?;
                Ok(Value::map(keys.into_iter().zip(self.stack.drain(base..))))
            }
            node => scalar(node, input),
        }
    }

    fn record(
        &mut self,
        nodes: &[Node],
        id: NodeId,
        record: &Record,
        input: &mut &[u8],
        depth: usize,
    ) -> Result<Value, Flaw> {
        let base = self.stack.len();
        self.budget.spend(record.fields.len())?;
        for (field, name) in record.fields.iter().zip(record.names.keys()) {
            self.push(nodes, field.node, input, depth).map_err(|flaw| flaw.in_field(name))?;
        }
        let layout = self.layouts[id].get_or_insert_with(|| Layout::closed(record.names.keys().to_vec()));
        Ok(Map::new(layout.clone(), self.stack.drain(base..)).into())
    }

    #[inline(always)]
    fn skip(&mut self, nodes: &[Node], id: NodeId, input: &mut &[u8], depth: usize) -> Result<(), Flaw> {
        match &nodes[resolve(nodes, id, input)?] {
            Node::String | Node::UuidText => fields::check_text(sized(input, None)?),
            Node::Long(_) => long(input).map(drop),
            node => self.skip_other(nodes, node, input, depth),
        }
    }

    #[inline(never)]
    fn skip_other(&mut self, nodes: &[Node], node: &Node, input: &mut &[u8], depth: usize) -> Result<(), Flaw> {
        match node {
            Node::Record(record) => {
                let depth = deeper(depth)?;
                self.budget.spend(record.fields.len())?;
                let mut fields = record.fields.iter().zip(record.names.keys());
                fields.try_for_each(|(field, name)| {
                    self.skip(nodes, field.node, input, depth).map_err(|flaw| flaw.in_field(name))
                })
            }
            Node::Array(item) | Node::Map(item) => {
                let depth = deeper(depth)?;
                self.blocks(input, |state, input| {
                    if matches!(node, Node::Map(_)) {
                        fields::check_text(sized(input, None)?)?;
                    }
                    state.skip(nodes, *item, input, depth)
                })
            }
            Node::Binary { size, meaning: Meaning::Bytes } => sized(input, *size).map(drop),
            Node::Binary { size, meaning: Meaning::Decimal { scale, .. } } => {
                coerce::check_decimal(sized(input, *size)?, *scale)
            }
            _ => scalar(node, input).map(drop),
        }
    }

    /// Arrays and maps come in blocks. A negative count is followed by the block's size, which we do not need.
    #[inline(always)]
    fn blocks(
        &mut self,
        input: &mut &[u8],
        mut each: impl FnMut(&mut State, &mut &[u8]) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        let mut done = 0;
        loop {
            let count = match long(input)? {
                0 => return Ok(()),
                count @ 1.. => count.unsigned_abs(),
                count => long(input).map(|_| count.unsigned_abs())?,
            };
            let count = usize::try_from(count).unwrap_or(usize::MAX);
            self.budget.spend(count)?;
            for index in done..done + count {
                each(self, input).map_err(|flaw| flaw.in_item(index))?;
            }
            done += count;
        }
    }
}

/// The node itself, or the branch of a union that the input names.
#[inline(always)]
fn resolve(nodes: &[Node], id: NodeId, input: &mut &[u8]) -> Result<NodeId, Flaw> {
    match &nodes[id] {
        Node::Union(branches) => pick(branches, input, "branch of the union").copied(),
        _ => Ok(id),
    }
}

#[inline(always)]
fn pick<'a, T>(choices: &'a [T], input: &mut &[u8], what: &str) -> Result<&'a T, Flaw> {
    let index = long(input)?;
    let choice = usize::try_from(index).ok().and_then(|index| choices.get(index));
    choice.ok_or_else(|| Flaw::new(format!("no {what} has the index {index}")))
}

fn scalar(node: &Node, input: &mut &[u8]) -> Result<Value, Flaw> {
    Ok(match node {
        Node::Boolean => match take_array(input).ok_or_else(truncated)? {
            [byte @ (0 | 1)] => Value::Bool(byte == 1),
            [byte] => return Err(Flaw::new(format!("a boolean is 0 or 1, not {byte}"))),
        },
        Node::Int(_) => Value::Int(int(input)?),
        Node::Long(_) => Value::Int(long(input)?),
        Node::Float => Value::Float(f32::from_le_bytes(take_array(input).ok_or_else(truncated)?)),
        Node::Double => Value::Double(f64::from_le_bytes(take_array(input).ok_or_else(truncated)?)),
        Node::String | Node::UuidText => Value::str(fields::text(sized(input, None)?)?),
        Node::Binary { size, meaning } => binary(sized(input, *size)?, *meaning)?,
        Node::Enum(symbols) => pick(symbols.keys(), input, "symbol of the enum")?.clone(),
        // Callers have dealt with all but null.
        Node::Null | Node::Array(_) | Node::Map(_) | Node::Union(_) | Node::Record(_) => Value::Null,
    })
}

pub(super) fn binary(mut bytes: &[u8], meaning: Meaning) -> Result<Value, Flaw> {
    match meaning {
        Meaning::Bytes => Ok(Value::bytes(bytes)),
        Meaning::Decimal { scale, .. } => coerce::from_unscaled(bytes, scale),
        Meaning::BigDecimal => coerce::from_unscaled(sized(&mut bytes, None)?, long(&mut bytes)?),
        Meaning::Uuid => uuid::Uuid::from_slice(bytes).map(Value::Uuid).map_err(|_| Flaw::new("a UUID has 16 bytes")),
        Meaning::Duration => {
            let parts = bytes.as_chunks().0.iter().map(|part| Value::Int(u32::from_le_bytes(*part).into()));
            Ok(Value::map(DURATION_PARTS.into_iter().zip(parts)))
        }
    }
}

#[inline(always)]
fn long(input: &mut &[u8]) -> Result<i64, Flaw> {
    varint::read_signed(input).ok_or_else(truncated)
}

#[inline(always)]
fn int(input: &mut &[u8]) -> Result<i64, Flaw> {
    let number = long(input)?;
    i32::try_from(number).map(i64::from).map_err(|_| Flaw::new(format!("{number} is too large for an int")))
}

#[inline(always)]
fn sized<'a>(input: &mut &'a [u8], size: Option<usize>) -> Result<&'a [u8], Flaw> {
    let size = size.or_else(|| usize::try_from(varint::read_signed(input)?).ok());
    size.and_then(|size| take(input, size)).ok_or_else(truncated)
}
