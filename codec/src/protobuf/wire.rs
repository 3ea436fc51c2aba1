//! Protobuf's wire types, and the scalars that they carry.

use millrace_expr::Value;

use crate::error::Flaw;
use crate::fields::{self, deeper, truncated};
use crate::outline::Part;
use crate::plain_field::Plain;
use crate::{coerce, varint};

pub(super) const VARINT: u8 = 0;
const FIXED64: u8 = 1;
pub(super) const SIZED: u8 = 2;
pub(super) const START_GROUP: u8 = 3;
pub(super) const END_GROUP: u8 = 4;
const FIXED32: u8 = 5;

const MAX_FIELD_NUMBER: u64 = (1 << 29) - 1;

/// One field's content, before its schema gives it a meaning.
#[derive(Clone, Copy)]
pub(super) struct Wire<'a> {
    pub wire_type: u8,
    pub bits: u64,
    /// Of a sized field or a group.
    pub bytes: &'a [u8],
}

/// Takes a field's number and wire type.
#[inline(always)]
pub(super) fn read_tag(input: &mut &[u8]) -> Result<(u32, u8), Flaw> {
    let tag = varint::read(input).ok_or_else(truncated)?;
    match tag >> 3 {
        number @ 1..=MAX_FIELD_NUMBER => Ok((number as u32, tag as u8 & 7)),
        number => Err(Flaw::new(format!("no field can have the number {number}"))),
    }
}

#[inline(always)]
pub(super) fn write_tag(number: u32, wire_type: u8, out: &mut Vec<u8>) {
    varint::write(u64::from(number) << 3 | u64::from(wire_type), out);
}

impl<'a> Wire<'a> {
    #[inline(always)]
    pub(super) fn read(number: u32, wire_type: u8, input: &mut &'a [u8], depth: usize) -> Result<Wire<'a>, Flaw> {
        let (bits, bytes) = match wire_type {
            SIZED => (0, varint::read_bytes(input).ok_or_else(truncated)?),
            VARINT => (varint::read(input).ok_or_else(truncated)?, &[][..]),
            FIXED64 => (u64::from_le_bytes(varint::take_array(input).ok_or_else(truncated)?), &[][..]),
            FIXED32 => (u32::from_le_bytes(varint::take_array(input).ok_or_else(truncated)?).into(), &[][..]),
            START_GROUP => (0, read_group(number, input, deeper(depth)?)?),
            _ => return Err(Flaw::new(format!("field {number} has the wire type {wire_type}, which is out of place"))),
        };
        Ok(Wire { wire_type, bits, bytes })
    }

    #[inline(always)]
    pub(super) fn expect(self, wire_type: u8) -> Result<Wire<'a>, Flaw> {
        if self.wire_type == wire_type {
            return Ok(self);
        }
        Err(Flaw::new(format!("the field has the wire type {}, where its schema says {wire_type}", self.wire_type)))
    }
}

#[inline(never)]
fn read_group<'a>(group: u32, input: &mut &'a [u8], depth: usize) -> Result<&'a [u8], Flaw> {
    let start = *input;
    loop {
        let inside = &start[..start.len() - input.len()];
        match read_tag(input)? {
            (number, END_GROUP) if number == group => return Ok(inside),
            (number, wire_type) => Wire::read(number, wire_type, input, depth)?,
        };
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    String,
    Bytes,
}

pub(super) fn unsigned(number: u64) -> Value {
    i64::try_from(number).map_or_else(|_| Value::decimal(number.into()), Value::Int)
}

impl Scalar {
    /// The scalar that a kind is, or that it is sent as.
    pub(super) fn of(kind: &prost_reflect::Kind) -> Scalar {
        use prost_reflect::Kind;
        match kind {
            Kind::Double => Scalar::Double,
            Kind::Float => Scalar::Float,
            Kind::Int32 | Kind::Enum(_) => Scalar::Int32,
            Kind::Int64 => Scalar::Int64,
            Kind::Uint32 => Scalar::Uint32,
            Kind::Uint64 => Scalar::Uint64,
            Kind::Sint32 => Scalar::Sint32,
            Kind::Sint64 => Scalar::Sint64,
            Kind::Fixed32 => Scalar::Fixed32,
            Kind::Fixed64 => Scalar::Fixed64,
            Kind::Sfixed32 => Scalar::Sfixed32,
            Kind::Sfixed64 => Scalar::Sfixed64,
            Kind::Bool => Scalar::Bool,
            Kind::String => Scalar::String,
            Kind::Bytes | Kind::Message(_) => Scalar::Bytes,
        }
    }

    #[inline(always)]
    pub(super) fn wire_type(self) -> u8 {
        match self {
            Scalar::String | Scalar::Bytes => SIZED,
            Scalar::Double | Scalar::Fixed64 | Scalar::Sfixed64 => FIXED64,
            Scalar::Float | Scalar::Fixed32 | Scalar::Sfixed32 => FIXED32,
            _ => VARINT,
        }
    }

    pub(super) fn plain(self) -> Option<Plain> {
        match self {
            Scalar::String => Some(Plain::Text),
            Scalar::Int32 => Some(Plain::Int),
            Scalar::Int64 => Some(Plain::Long),
            Scalar::Double => Some(Plain::Double),
            _ => None,
        }
    }

    pub(super) fn part(self) -> Part {
        match self {
            Scalar::Double => Part::Double,
            Scalar::Float => Part::Float,
            Scalar::Bool => Part::Bool,
            Scalar::String => Part::Str,
            Scalar::Bytes => Part::Bytes(None),
            _ => Part::Int,
        }
    }

    #[inline(always)]
    pub(super) fn read(self, wire: Wire<'_>) -> Result<Value, Flaw> {
        let Wire { bits, bytes, .. } = wire.expect(self.wire_type())?;
        Ok(match self {
            Scalar::String => Value::str(fields::text(bytes)?),
            Scalar::Bytes => Value::bytes(bytes),
            Scalar::Double => Value::Double(f64::from_bits(bits)),
            Scalar::Float => Value::Float(f32::from_bits(bits as u32)),
            Scalar::Int32 | Scalar::Sfixed32 => Value::Int((bits as i32).into()),
            Scalar::Int64 | Scalar::Sfixed64 => Value::Int(bits as i64),
            Scalar::Uint32 | Scalar::Fixed32 => Value::Int((bits as u32).into()),
            Scalar::Uint64 | Scalar::Fixed64 => unsigned(bits),
            Scalar::Sint32 => Value::Int(varint::unzigzag((bits as u32).into())),
            Scalar::Sint64 => Value::Int(varint::unzigzag(bits)),
            Scalar::Bool => Value::Bool(bits != 0),
        })
    }

    #[inline(always)]
    pub(super) fn check(self, wire: Wire<'_>) -> Result<(), Flaw> {
        wire.expect(self.wire_type())?;
        if self == Scalar::String { fields::check_text(wire.bytes) } else { Ok(()) }
    }

    /// Appends the content without a tag.
    #[inline(always)]
    pub(super) fn write(self, value: &Value, out: &mut Vec<u8>) -> Result<(), Flaw> {
        match self {
            Scalar::String => varint::write_bytes(coerce::text(value)?.as_bytes(), out),
            Scalar::Bytes => varint::write_bytes(&coerce::bytes(value)?, out),
            Scalar::Double => out.extend_from_slice(&coerce::double(value)?.to_le_bytes()),
            Scalar::Float => out.extend_from_slice(&coerce::float(value)?.to_le_bytes()),
            Scalar::Int32 => varint::write(i64::from(coerce::integer::<i32>(value)?) as u64, out),
            Scalar::Int64 => varint::write(coerce::integer::<i64>(value)? as u64, out),
            Scalar::Uint32 => varint::write(coerce::integer::<u32>(value)?.into(), out),
            Scalar::Uint64 => varint::write(coerce::integer(value)?, out),
            Scalar::Sint32 => varint::write_signed(coerce::integer::<i32>(value)?.into(), out),
            Scalar::Sint64 => varint::write_signed(coerce::integer(value)?, out),
            Scalar::Fixed32 => out.extend_from_slice(&coerce::integer::<u32>(value)?.to_le_bytes()),
            Scalar::Fixed64 => out.extend_from_slice(&coerce::integer::<u64>(value)?.to_le_bytes()),
            Scalar::Sfixed32 => out.extend_from_slice(&coerce::integer::<i32>(value)?.to_le_bytes()),
            Scalar::Sfixed64 => out.extend_from_slice(&coerce::integer::<i64>(value)?.to_le_bytes()),
            Scalar::Bool => out.push(coerce::boolean(value)?.into()),
        }
        Ok(())
    }
}
