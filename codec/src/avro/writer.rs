use std::borrow::Cow;
use std::sync::Arc;

use millrace_expr::{NULL, Value};

use super::{DURATION_PARTS, Meaning, Node, NodeId, Record, Schema};
use crate::error::Flaw;
use crate::fields::{Budget, Orders, deeper};
use crate::outline::Time;
use crate::{coerce, varint};

/// Writes values as payloads of one schema.
pub(crate) struct Writer {
    schema: Arc<Schema>,
    /// The schema's root, or the branch of a union there that every value takes.
    top: NodeId,
    state: State,
}

struct State {
    /// By node, for records.
    orders: Vec<Orders>,
    /// Unions of like records inside each other, and defaults inside defaults, could take exponential time.
    budget: Budget,
}

impl Writer {
    pub(crate) fn new(schema: Arc<Schema>, top: NodeId) -> Writer {
        let orders = schema.nodes.iter().map(|_| Orders::default()).collect();
        Writer { schema, top, state: State { orders, budget: Budget::default() } }
    }

    pub(crate) fn write(&mut self, value: &Value, out: &mut Vec<u8>) -> Result<(), Flaw> {
        let schema = &*self.schema;
        match &schema.nodes[schema.root] {
            Node::Binary { size: None, meaning } => {
                out.extend_from_slice(&binary(value, None, *meaning)?);
                return Ok(());
            }
            Node::Union(branches) if let Some(index) = branches.iter().position(|branch| *branch == self.top) => {
                varint::write_signed(index as i64, out);
            }
            _ => {}
        }
        self.state.budget = Budget::for_bytes(value.weight());
        self.state.write(schema, self.top, value, 0, out)
    }
}

impl State {
    #[inline(always)]
    fn write(
        &mut self,
        schema: &Schema,
        id: NodeId,
        value: &Value,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Flaw> {
        match (&schema.nodes[id], value) {
            (Node::String, Value::Str(text)) => sized(text.as_bytes(), out),
            (Node::Long(_), Value::Int(number)) => varint::write_signed(*number, out),
            (Node::Double, Value::Double(number)) => out.extend_from_slice(&number.to_le_bytes()),
            _ => return self.write_other(schema, id, value, depth, out),
        }
        Ok(())
    }

    #[inline(never)]
    fn write_other(
        &mut self,
        schema: &Schema,
        id: NodeId,
        value: &Value,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Flaw> {
        match &schema.nodes[id] {
            Node::Record(record) => self.record(schema, (id, record), value, deeper(depth)?, out),
            Node::Union(branches) => self.union(schema, branches, value, depth, out),
            Node::Array(item) => block(coerce::items(value)?.iter().enumerate(), out, |(index, value), out| {
                self.write(schema, *item, value, deeper(depth)?, out).map_err(|flaw| flaw.in_item(index))
            }),
            Node::Map(member) => block(coerce::map(value)?.iter(), out, |(key, value), out| {
                sized(key.to_text().as_bytes(), out);
                self.write(schema, *member, value, deeper(depth)?, out).map_err(|flaw| flaw.in_field(key))
            }),
            node => scalar(node, value, out),
        }
    }

    fn record(
        &mut self,
        schema: &Schema,
        (id, record): (NodeId, &Record),
        value: &Value,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Flaw> {
        let map = coerce::map(value)?;
        self.budget.spend(record.fields.len())?;
        let alias = |name: &str| record.fields.iter().position(|field| field.aliases.iter().any(|alias| alias == name));
        let (order, values) = (self.orders[id].of(&map, &record.names, alias)?, map.values());
        for ((field, slot), name) in record.fields.iter().zip(&*order).zip(record.names.keys()) {
            let member = match (slot, &field.default) {
                (Some(slot), _) => &values[*slot],
                (None, Some(default)) => default,
                (None, None) if schema.is_nullable(field.node) => &NULL,
                (None, None) => return Err(coerce::missing_field(&name.to_text())),
            };
            self.write(schema, field.node, member, depth, out).map_err(|flaw| flaw.in_field(name))?;
        }
        Ok(())
    }

    /// Takes the first branch that the value fits, trying those of its own kind first.
    fn union(
        &mut self,
        schema: &Schema,
        branches: &[NodeId],
        value: &Value,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Flaw> {
        let (start, mut first_flaw) = (out.len(), None);
        for wanted in [Match::Exact, Match::SameKind, Match::Converted] {
            for (index, &branch) in branches.iter().enumerate() {
                if matching(&schema.nodes[branch], value) == Some(wanted) {
                    varint::write_signed(index as i64, out);
                    let Err(flaw) = self.write(schema, branch, value, depth, out) else { return Ok(()) };
                    out.truncate(start);
                    self.budget.spend(COST_OF_A_WRONG_BRANCH).map_err(|_| flaw.clone())?;
                    first_flaw.get_or_insert(flaw);
                }
            }
        }
        Err(first_flaw.unwrap_or_else(|| {
            let kinds: Vec<_> = branches.iter().map(|&branch| kind_name(&schema.nodes[branch])).collect();
            coerce::expected(&kinds.join(" or "), value)
        }))
    }
}

const COST_OF_A_WRONG_BRANCH: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Match {
    Exact,
    SameKind,
    Converted,
}

#[inline]
fn matching(node: &Node, value: &Value) -> Option<Match> {
    use Meaning::{BigDecimal, Bytes, Decimal, Duration, Uuid};
    let is_number = value.kind().is_number();
    Some(match (node, value.plain()) {
        (Node::Null, Value::Null)
        | (Node::Boolean, Value::Bool(_))
        | (Node::Int(_) | Node::Long(_), Value::Int(_))
        | (Node::Float, Value::Float(_))
        | (Node::Double, Value::Double(_))
        | (Node::String | Node::UuidText | Node::Enum(_), Value::Str(_) | Value::Char(_))
        | (Node::UuidText | Node::Binary { meaning: Uuid, .. }, Value::Uuid(_))
        | (Node::Binary { meaning: Bytes, .. }, Value::Bytes(_) | Value::BadText(_))
        | (Node::Binary { meaning: Decimal { .. } | BigDecimal, .. }, Value::Decimal(_))
        | (Node::Array(_), Value::List(_) | Value::Set(_)) => Match::Exact,
        (Node::Record(record), Value::Map(map)) if record.names.keys() == map.keys() => Match::Exact,
        (
            Node::Record(_) | Node::Binary { meaning: Duration, .. },
            Value::Map(_) | Value::Entry(_) | Value::Windowed(_),
        )
        | (Node::Int(_) | Node::Long(_), Value::Decimal(_))
        | (Node::Double, Value::Int(_) | Value::Float(_))
        | (Node::String, Value::Uuid(_)) => Match::SameKind,
        (Node::Binary { meaning: Decimal { .. } | BigDecimal, .. }, _) if is_number => Match::SameKind,
        (Node::Float | Node::Double, _) if is_number => Match::Converted,
        (Node::Map(_), Value::Map(_) | Value::Entry(_) | Value::Windowed(_))
        | (Node::Binary { meaning: Bytes | Uuid, .. }, Value::Str(_)) => Match::Converted,
        _ => return None,
    })
}

fn kind_name(node: &Node) -> &'static str {
    match node {
        Node::Null => "null",
        Node::Boolean => "a boolean",
        Node::Int(_) | Node::Long(_) => "an integer",
        Node::Float | Node::Double => "a number",
        Node::String | Node::Enum(_) => "a string",
        Node::UuidText | Node::Binary { meaning: Meaning::Uuid, .. } => "a UUID",
        Node::Binary { meaning: Meaning::Bytes, .. } => "bytes",
        Node::Binary { meaning: Meaning::Decimal { .. } | Meaning::BigDecimal, .. } => "a decimal",
        Node::Array(_) => "a list",
        Node::Binary { meaning: Meaning::Duration, .. } | Node::Map(_) | Node::Record(_) | Node::Union(_) => "a map",
    }
}

fn block<T>(
    items: impl ExactSizeIterator<Item = T>,
    out: &mut Vec<u8>,
    mut each: impl FnMut(T, &mut Vec<u8>) -> Result<(), Flaw>,
) -> Result<(), Flaw> {
    if items.len() > 0 {
        varint::write_signed(items.len() as i64, out);
    }
    items.into_iter().try_for_each(|item| each(item, out))?;
    out.push(0);
    Ok(())
}

fn scalar(node: &Node, value: &Value, out: &mut Vec<u8>) -> Result<(), Flaw> {
    match node {
        Node::Null if value.is_null() => {}
        Node::Boolean => out.push(coerce::boolean(value)?.into()),
        Node::Long(Some(Time::Epoch { .. })) if value.as_str().is_some() => {
            return Err(coerce::expected("an integer", value).advising("`#parseTime` gives epoch milliseconds"));
        }
        Node::Int(_) => varint::write_signed(coerce::integer::<i32>(value)?.into(), out),
        Node::Long(_) => varint::write_signed(coerce::integer(value)?, out),
        Node::Float => out.extend_from_slice(&coerce::float(value)?.to_le_bytes()),
        Node::Double => out.extend_from_slice(&coerce::double(value)?.to_le_bytes()),
        Node::String => sized(coerce::text(value)?.as_bytes(), out),
        Node::UuidText => sized(coerce::uuid(value).and(coerce::text(value))?.as_bytes(), out),
        Node::Binary { size: None, meaning } => sized(&binary(value, None, *meaning)?, out),
        Node::Binary { size, meaning } => out.extend_from_slice(&binary(value, *size, *meaning)?),
        Node::Enum(symbols) => {
            let unknown = || coerce::unknown_name("symbol", value, symbols.keys().iter().filter_map(Value::as_str));
            varint::write_signed(symbols.slot(&coerce::text(value)?).ok_or_else(unknown)? as i64, out);
        }
        _ => return Err(coerce::expected(kind_name(node), value)),
    }
    Ok(())
}

fn binary(value: &Value, size: Option<usize>, meaning: Meaning) -> Result<Cow<'_, [u8]>, Flaw> {
    let bytes: Cow<[u8]> = match meaning {
        Meaning::Bytes => coerce::bytes(value)?,
        Meaning::Uuid => coerce::uuid(value)?.as_bytes().to_vec().into(),
        Meaning::Decimal { precision, scale } => {
            let digits = coerce::unscaled(value, scale, Some(precision))?;
            let padding = size.unwrap_or(0).min(coerce::MAX_DECIMAL_BYTES).saturating_sub(digits.len());
            [vec![if digits[0] < 0x80 { 0 } else { 0xFF }; padding], digits].concat().into()
        }
        Meaning::BigDecimal => {
            let (scale, mut bytes) = (coerce::decimal(value)?.fractional_digit_count(), Vec::new());
            sized(&coerce::unscaled(value, scale, None)?, &mut bytes);
            varint::write_signed(scale, &mut bytes);
            bytes.into()
        }
        Meaning::Duration => {
            let parts = coerce::map(value)?;
            let part = |name| coerce::integer(parts.get(name).unwrap_or(&NULL)).map_err(|flaw| flaw.in_field(name));
            DURATION_PARTS
                .iter()
                .map(|name| part(name).map(u32::to_le_bytes))
                .collect::<Result<Vec<_>, _>>()?
                .concat()
                .into()
        }
    };
    match size {
        Some(size) if size != bytes.len() => {
            Err(Flaw::new(format!("expected {size} bytes, but found {}", bytes.len())))
        }
        _ => Ok(bytes),
    }
}

#[inline(always)]
fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    varint::write_signed(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}
