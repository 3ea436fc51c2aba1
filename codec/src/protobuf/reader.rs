use std::sync::Arc;

use millrace_expr::{Origin, Reads, Value};
use smallvec::SmallVec;

use super::well_known::WellKnown;
use super::wire::{self, SIZED, START_GROUP, Scalar, VARINT, Wire};
use super::{Field, Kind, Label, Message, MessageId, Schema};
use crate::error::Flaw;
use crate::fields::{Budget, Selection, deeper};
use crate::plain_field::{Numbers, Step};
use crate::varint;

/// Reads payloads of one message. It checks every field, and builds those that are read.
pub(crate) struct Reader {
    schema: Arc<Schema>,
    top: MessageId,
    fields: Fields,
    /// By slot, and null between records.
    values: Box<[Value]>,
    state: State,
}

/// Which fields of a message are built, and how the plain ones are read.
struct Fields {
    selection: Selection,
    /// By tag.
    steps: Box<[Step]>,
}

/// Fields with higher numbers take the general way.
const MAX_STEPPED_NUMBER: u32 = 255;

impl Fields {
    fn new(message: &Message, reads: &Reads) -> Fields {
        let (selection, mut steps) = (Selection::new(&message.names, reads), Vec::new());
        for (field, &slot) in message.fields.iter().zip(&selection.slots) {
            let (Kind::Scalar(scalar), Label::Implicit | Label::Optional) = (field.kind, field.label) else { continue };
            if let Some(plain) =
                scalar.plain().filter(|_| field.rivals.is_empty() && field.number <= MAX_STEPPED_NUMBER)
            {
                let tag = (field.number << 3 | u32::from(scalar.wire_type())) as usize;
                steps.resize(steps.len().max(tag + 1), Step::default());
                steps[tag] = Step::new(plain, slot);
            }
        }
        Fields { selection, steps: steps.into() }
    }

    /// Reads up to the first field that is not plain, and gives the input from there.
    #[inline(always)]
    fn take_plain<'a>(&self, mut input: &'a [u8], values: &mut [Value]) -> &'a [u8] {
        let mut take = |mut input: &'a [u8]| {
            let tag = usize::try_from(varint::read(&mut input)?).ok()?;
            self.steps.get(tag)?.take::<TwosComplement>(input, values)
        };
        while let Some(rest) = take(input) {
            input = rest;
        }
        input
    }
}

struct TwosComplement;

impl Numbers for TwosComplement {
    #[inline(always)]
    fn long(bits: u64) -> i64 {
        bits as i64
    }

    #[inline(always)]
    fn int(bits: u64) -> Option<i32> {
        Some(bits as i32)
    }
}

struct State {
    /// By message: all of its fields.
    whole: Vec<Option<Arc<Fields>>>,
    stack: Vec<Value>,
    budget: Budget,
}

/// The occurrences of fields that are built once all are known, each with its field's index. A list's items may be
/// spread over the message, and the occurrences of an inner message merge. Until then the field's slot counts
/// those since a rival in its oneof last unset it.
type Pieces<'a> = Vec<(usize, Wire<'a>)>;

impl Reader {
    pub(crate) fn new(schema: Arc<Schema>, top: MessageId, reads: &Reads) -> Reader {
        let message = &schema.messages[top];
        let fields = Fields::new(message, if message.well_known.is_some() { &Reads::All } else { reads });
        let state = State { whole: vec![None; schema.messages.len()], stack: Vec::new(), budget: Budget::default() };
        Reader { schema, top, values: vec![Value::Null; fields.selection.len()].into(), fields, state }
    }

    #[inline]
    pub(crate) fn read(&mut self, payload: &[u8], origin: Option<Origin>) -> Result<Value, Flaw> {
        let message = &self.schema.messages[self.top];
        let rest = self.fields.take_plain(payload, &mut self.values);
        if rest.is_empty() && message.well_known.is_none() {
            return Ok(finish(message, &self.fields.selection, &mut self.values, origin));
        }
        self.state.budget = Budget::for_bytes(payload.len());
        self.state.stack.extend(self.values.iter_mut().map(std::mem::take));
        let read = self.state.message(&self.schema, message, &self.fields, &[rest], 0, origin);
        read.inspect_err(|_| self.state.stack = Vec::new())
    }
}

impl State {
    /// The message's slots are the top of the stack.
    #[inline(never)]
    fn message(
        &mut self,
        schema: &Schema,
        message: &Message,
        fields: &Fields,
        parts: &[&[u8]],
        depth: usize,
        origin: Option<Origin>,
    ) -> Result<Value, Flaw> {
        let selection = &fields.selection;
        let (base, depth) = (self.stack.len() - selection.len(), deeper(depth)?);
        self.budget.spend(message.weight)?;
        let mut pieces = Pieces::new();
        for &(mut input) in parts {
            loop {
                input = fields.take_plain(input, &mut self.stack[base..]);
                if input.is_empty() {
                    break;
                }
                let (number, wire_type) = wire::read_tag(&mut input)?;
                let wire = Wire::read(number, wire_type, &mut input, depth);
                let Some(index) = message.index_of(number) else {
                    wire?;
                    continue;
                };
                let field = &message.fields[index];
                let read = wire.and_then(|wire| {
                    // Of the fields of a oneof, the last to appear wins.
                    for slot in field.rivals.iter().filter_map(|&rival| selection.slots[rival]) {
                        self.stack[base + slot] = Value::Null;
                    }
                    match (selection.slots[index], field.kind, field.label) {
                        (None, ..) => return self.check(schema, field, wire, depth),
                        (Some(slot), Kind::Scalar(scalar), Label::Implicit | Label::Optional) => {
                            self.stack[base + slot] = scalar.read(wire)?;
                        }
                        (Some(slot), Kind::Enum(id), Label::Implicit | Label::Optional) => {
                            self.stack[base + slot] = symbol(schema, id, wire)?;
                        }
                        (Some(slot), ..) => {
                            pieces.push((index, wire));
                            let count = &mut self.stack[base + slot];
                            *count = Value::Int(count.as_int().unwrap_or(0) + 1);
                        }
                    }
                    Ok(())
                });
                read.map_err(|flaw| flaw.in_field(&message.names.keys()[index]))?;
            }
        }
        if !pieces.is_empty() {
            self.assemble(schema, message, selection, base, pieces, depth)?;
        }
        let values = &mut self.stack[base..];
        let simple = match message.well_known {
            Some(well_known) => well_known.simplify(with_unset_filled(message, selection, values))?,
            None => None,
        };
        let value = simple.unwrap_or_else(|| finish(message, selection, values, origin));
        self.stack.truncate(base);
        Ok(value)
    }

    #[inline(never)]
    fn assemble(
        &mut self,
        schema: &Schema,
        message: &Message,
        selection: &Selection,
        base: usize,
        mut pieces: Pieces<'_>,
        depth: usize,
    ) -> Result<(), Flaw> {
        pieces.sort_by_key(|(index, _)| *index);
        for pieces in pieces.chunk_by(|a, b| a.0 == b.0) {
            let index = pieces[0].0;
            let (field, Some(slot)) = (&message.fields[index], selection.slots[index]) else { continue };
            let (lost, kept) = pieces.split_at(pieces.len() - self.stack[base + slot].as_int().unwrap_or(0) as usize);
            let checked = lost.iter().try_for_each(|(_, wire)| self.check(schema, field, *wire, depth));
            let built = checked.and_then(|()| self.field(schema, field, kept, depth));
            self.stack[base + slot] = built.map_err(|flaw| flaw.in_field(&message.names.keys()[index]))?;
        }
        Ok(())
    }

    fn field(
        &mut self,
        schema: &Schema,
        field: &Field,
        pieces: &[(usize, Wire<'_>)],
        depth: usize,
    ) -> Result<Value, Flaw> {
        let mut wires = pieces.iter().map(|(_, wire)| *wire);
        let mut items = Vec::new();
        match (field.kind, field.label) {
            _ if pieces.is_empty() => return Ok(Value::Null),
            (Kind::Message(id), Label::Optional | Label::Implicit) => {
                let parts = wires.map(|wire| inside(field, wire)).collect::<Result<SmallVec<[_; 1]>, _>>()?;
                return self.inner(schema, id, &parts, depth);
            }
            (Kind::Message(id), Label::Map) => return self.map(schema, field, id, wires, depth),
            (Kind::Message(id), _) => {
                for (index, wire) in wires.enumerate() {
                    let item = inside(field, wire).and_then(|bytes| self.inner(schema, id, &[bytes], depth));
                    items.push(item.map_err(|flaw| flaw.in_item(index))?);
                }
            }
            (Kind::Scalar(scalar), _) => wires.try_for_each(|wire| {
                unpack(scalar.wire_type(), wire, |wire| scalar.read(wire).map(|item| items.push(item)))
            })?,
            (Kind::Enum(id), _) => wires.try_for_each(|wire| {
                unpack(VARINT, wire, |wire| symbol(schema, id, wire).map(|item| items.push(item)))
            })?,
        }
        Ok(items.into())
    }

    fn map<'a>(
        &mut self,
        schema: &Schema,
        field: &Field,
        entry: MessageId,
        wires: impl Iterator<Item = Wire<'a>>,
        depth: usize,
    ) -> Result<Value, Flaw> {
        let mut members = Vec::new();
        for wire in wires {
            let read = self.inner(schema, entry, &[inside(field, wire)?], depth)?;
            let Some([key, value]) = read.as_map().map(|entry| entry.values()) else { continue };
            let value = match schema.messages[entry].fields[1].kind {
                Kind::Message(id) if value.is_null() => self.inner(schema, id, &[], 0)?,
                _ => value.clone(),
            };
            members.push((key.clone(), value));
        }
        Ok(Value::map(members))
    }

    fn inner(&mut self, schema: &Schema, id: MessageId, parts: &[&[u8]], depth: usize) -> Result<Value, Flaw> {
        let message = &schema.messages[id];
        let whole = self.whole[id].get_or_insert_with(|| Arc::new(Fields::new(message, &Reads::All))).clone();
        self.stack.resize_with(self.stack.len() + whole.selection.len(), || Value::Null);
        self.message(schema, message, &whole, parts, depth, None)
    }

    /// Refuses whatever building the field would.
    #[inline(always)]
    fn check(&mut self, schema: &Schema, field: &Field, wire: Wire<'_>, depth: usize) -> Result<(), Flaw> {
        match (field.kind, field.label) {
            (Kind::Scalar(scalar), Label::Implicit | Label::Optional) => scalar.check(wire),
            _ => self.check_other(schema, field, wire, depth),
        }
    }

    #[inline(never)]
    fn check_other(&mut self, schema: &Schema, field: &Field, wire: Wire<'_>, depth: usize) -> Result<(), Flaw> {
        let scalar = match field.kind {
            Kind::Message(id) => return self.check_message(schema, id, inside(field, wire)?, depth),
            Kind::Scalar(scalar) => scalar,
            Kind::Enum(_) => Scalar::Int32,
        };
        match field.label {
            Label::Repeated { .. } => unpack(scalar.wire_type(), wire, |wire| scalar.check(wire)),
            _ => scalar.check(wire),
        }
    }

    fn check_message(&mut self, schema: &Schema, id: MessageId, mut input: &[u8], depth: usize) -> Result<(), Flaw> {
        let message = &schema.messages[id];
        if message.well_known == Some(WellKnown::Decimal) {
            return self.inner(schema, id, &[input], depth).map(drop);
        }
        let depth = deeper(depth)?;
        // Twice for an entry, as building one that lacks its value pays for that value again.
        self.budget.spend(message.weight * (1 + usize::from(message.descriptor.is_map_entry())))?;
        while !input.is_empty() {
            let (number, wire_type) = wire::read_tag(&mut input)?;
            let wire = Wire::read(number, wire_type, &mut input, depth)?;
            if let Some(index) = message.index_of(number) {
                let checked = self.check(schema, &message.fields[index], wire, depth);
                checked.map_err(|flaw| flaw.in_field(&message.names.keys()[index]))?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn finish(message: &Message, selection: &Selection, values: &mut [Value], origin: Option<Origin>) -> Value {
    if values.iter().any(Value::is_null) {
        with_unset_filled(message, selection, values);
    }
    selection.finish(values, origin)
}

#[inline(never)]
fn with_unset_filled<'a>(message: &Message, selection: &Selection, values: &'a mut [Value]) -> &'a [Value] {
    for (field, slot) in message.fields.iter().zip(&selection.slots) {
        if let Some(value) = slot.map(|slot| &mut values[slot]).filter(|value| value.is_null()) {
            *value = field.unset.clone();
        }
    }
    values
}

/// The bytes of an inner message.
fn inside<'a>(field: &Field, wire: Wire<'a>) -> Result<&'a [u8], Flaw> {
    Ok(wire.expect(if field.is_group { START_GROUP } else { SIZED })?.bytes)
}

/// Numbers may come packed or one by one, whatever the schema says.
fn unpack<'a>(wire_type: u8, wire: Wire<'a>, mut each: impl FnMut(Wire<'a>) -> Result<(), Flaw>) -> Result<(), Flaw> {
    if wire.wire_type != SIZED || wire_type == SIZED {
        return each(wire);
    }
    let mut packed = wire.bytes;
    while !packed.is_empty() {
        each(Wire::read(0, wire_type, &mut packed, 0)?)?;
    }
    Ok(())
}

/// An enum's name, or its number if the schema has no name for it.
fn symbol(schema: &Schema, id: usize, wire: Wire<'_>) -> Result<Value, Flaw> {
    let (symbols, number) = (&schema.enums[id], wire.expect(VARINT)?.bits as i32);
    let index = symbols.numbers.iter().position(|known| *known == number);
    Ok(index.map_or(number.into(), |index| symbols.names.keys()[index].clone()))
}
