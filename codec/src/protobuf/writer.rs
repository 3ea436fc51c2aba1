use std::borrow::Cow;
use std::sync::Arc;

use millrace_expr::{NULL, Value};

use super::well_known::WellKnown;
use super::wire::{END_GROUP, SIZED, START_GROUP, Scalar, VARINT, write_tag};
use super::{Field, Kind, Label, MessageId, Schema};
use crate::error::Flaw;
use crate::fields::{Orders, deeper};
use crate::{coerce, varint};

/// Writes values as payloads of one message.
pub(crate) struct Writer {
    schema: Arc<Schema>,
    top: MessageId,
    /// By message.
    orders: Vec<Orders>,
}

impl Writer {
    pub(crate) fn new(schema: Arc<Schema>, top: MessageId) -> Writer {
        Writer { orders: schema.messages.iter().map(|_| Orders::default()).collect(), schema, top }
    }

    pub(crate) fn write(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<(), Flaw> {
        Output { schema: &self.schema, orders: &mut self.orders, out }.message(self.top, value, 0)
    }
}

struct Output<'a> {
    schema: &'a Schema,
    orders: &'a mut [Orders],
    out: &'a mut Vec<u8>,
}

impl Output<'_> {
    /// Fields go in the order of their numbers, as other writers put them, so that equal keys have equal bytes.
    fn message(&mut self, id: MessageId, value: &Value, depth: usize) -> Result<(), Flaw> {
        let (message, depth) = (&self.schema.messages[id], deeper(depth)?);
        let names = message.names.keys();
        let map = match message.well_known {
            Some(well_known) => Cow::Owned(well_known.to_fields(&names[0], value)?),
            None => coerce::map(value)?,
        };
        let (order, values) = (self.orders[id].of(&map, &message.names, |_| None)?, map.values());
        let member = |index: usize| order[index].map_or(&NULL, |slot| &values[slot]);
        for &(_, index) in &message.by_number {
            let (field, value) = (&message.fields[index], member(index));
            if write_plain(field, value, self.out) {
                continue;
            }
            if value.is_null() {
                match field.required {
                    true if field.unset.is_null() => return Err(coerce::missing_field(&names[index].to_text())),
                    true => self.field(field, &field.unset, depth)?,
                    false => {}
                }
                continue;
            }
            if let Some(&rival) = field.rivals.iter().find(|&&rival| !member(rival).is_null()) {
                let (name, rival) = (&names[index], &names[rival]);
                return Err(Flaw::new(format!("`{name}` and `{rival}` are in one oneof, so one of them must be null")));
            }
            let written = self.field(field, value, depth);
            written.map_err(|flaw| if message.well_known.is_some() { flaw } else { flaw.in_field(&names[index]) })?;
        }
        Ok(())
    }

    #[inline(always)]
    fn field(&mut self, field: &Field, value: &Value, depth: usize) -> Result<(), Flaw> {
        match field.label {
            Label::Optional => self.tagged(field, value, depth).map(drop),
            Label::Implicit => {
                let start = self.out.len();
                let content = self.tagged(field, value, depth)?;
                // Every scalar's zero is written as zero bytes and nothing else.
                if self.out[content..].iter().all(|byte| *byte == 0) {
                    self.out.truncate(start);
                }
                Ok(())
            }
            Label::Repeated { packed } => self.list(field, packed, coerce::items(value)?, depth),
            Label::Map => self.map(field, value, depth),
        }
    }

    /// Gives where the content starts, after the tag.
    #[inline(always)]
    fn tagged(&mut self, field: &Field, value: &Value, depth: usize) -> Result<usize, Flaw> {
        let wire_type = match field.kind {
            Kind::Scalar(scalar) => scalar.wire_type(),
            Kind::Enum(_) => VARINT,
            Kind::Message(_) if field.is_group => START_GROUP,
            Kind::Message(_) => SIZED,
        };
        write_tag(field.number, wire_type, self.out);
        let content = self.out.len();
        match field.kind {
            Kind::Scalar(scalar) => scalar.write(value, self.out)?,
            _ => self.content(field, value, depth)?,
        }
        Ok(content)
    }

    #[inline(never)]
    fn content(&mut self, field: &Field, value: &Value, depth: usize) -> Result<(), Flaw> {
        match field.kind {
            Kind::Scalar(scalar) => scalar.write(value, self.out),
            Kind::Enum(_) if value.as_int().is_some() => Scalar::Int32.write(value, self.out),
            Kind::Enum(id) => {
                let symbols = &self.schema.enums[id];
                let unknown =
                    || coerce::unknown_name("symbol", value, symbols.names.keys().iter().filter_map(Value::as_str));
                let index = symbols.names.slot(&coerce::text(value)?).ok_or_else(unknown)?;
                Scalar::Int32.write(&symbols.numbers[index].into(), self.out)
            }
            Kind::Message(id) if field.is_group => {
                self.message(id, value, depth).map(|()| write_tag(field.number, END_GROUP, self.out))
            }
            Kind::Message(id) => self.sized(|output| output.message(id, value, depth)),
        }
    }

    #[inline(never)]
    fn list(&mut self, field: &Field, packed: bool, items: &[Value], depth: usize) -> Result<(), Flaw> {
        let each = |output: &mut Self| {
            items.iter().enumerate().try_for_each(|(index, item)| {
                let written =
                    if packed { output.content(field, item, depth) } else { output.present(field, item, depth) };
                written.map_err(|flaw| flaw.in_item(index))
            })
        };
        if !packed || items.is_empty() {
            return each(self);
        }
        write_tag(field.number, SIZED, self.out);
        self.sized(each)
    }

    #[inline(never)]
    fn map(&mut self, field: &Field, value: &Value, depth: usize) -> Result<(), Flaw> {
        let Kind::Message(entry) = field.kind else { return Ok(()) };
        let [key_field, value_field] = &self.schema.messages[entry].fields[..] else { return Ok(()) };
        for (key, member) in coerce::map(value)?.iter() {
            // The names of a JSON object are all text, whatever the type of the schema's keys.
            let typed_key = match (key_field.kind, key) {
                (Kind::Scalar(Scalar::String), _) => Value::str(key.to_text()),
                (_, Value::Str(text)) => millrace_expr::json::parse(text.as_bytes()).unwrap_or_else(|_| key.clone()),
                _ => key.clone(),
            };
            write_tag(field.number, SIZED, self.out);
            let written = self.sized(|output| {
                output.present(key_field, &typed_key, depth)?;
                output.present(value_field, member, deeper(depth)?)
            });
            written.map_err(|flaw| flaw.in_field(key))?;
        }
        Ok(())
    }

    /// In a list or a map nothing can be unset, so null fits only `google.protobuf.Value`.
    fn present(&mut self, field: &Field, value: &Value, depth: usize) -> Result<(), Flaw> {
        let takes_null =
            matches!(field.kind, Kind::Message(id) if self.schema.messages[id].well_known == Some(WellKnown::Json));
        if value.is_null() && !takes_null {
            return Err(Flaw::new("Protobuf has no null inside a list or a map"));
        }
        self.tagged(field, value, depth).map(drop)
    }

    /// Writes content after its length, which is known only afterwards.
    fn sized(&mut self, content: impl FnOnce(&mut Self) -> Result<(), Flaw>) -> Result<(), Flaw> {
        let start = self.out.len();
        content(self)?;
        let len = self.out.len() - start;
        varint::write(len as u64, self.out);
        let written = &mut self.out[start..];
        written.rotate_right(written.len() - len);
        Ok(())
    }
}

/// Writes the commonest fields, which cannot fail, and says whether this was one.
#[inline(always)]
fn write_plain(field: &Field, value: &Value, out: &mut Vec<u8>) -> bool {
    let (Kind::Scalar(scalar), Label::Implicit | Label::Optional, []) = (field.kind, field.label, &field.rivals[..])
    else {
        return false;
    };
    // A zero may have to be left out.
    match (scalar, value) {
        (Scalar::String, Value::Str(text)) if !text.is_empty() => {
            write_tag(field.number, SIZED, out);
            varint::write_bytes(text.as_bytes(), out);
        }
        (Scalar::Int64, Value::Int(number)) if *number != 0 => {
            write_tag(field.number, VARINT, out);
            varint::write(*number as u64, out);
        }
        (Scalar::Double, Value::Double(number)) if *number != 0.0 => {
            write_tag(field.number, scalar.wire_type(), out);
            out.extend_from_slice(&number.to_le_bytes());
        }
        _ => return false,
    }
    true
}
