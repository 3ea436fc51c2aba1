//! The bytes of Kafka's own serdes.

use millrace_expr::{Shape, Value, json};

use crate::coerce;
use crate::error::Flaw;

/// A format with no options and no structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    String,
    Bytes,
    Short,
    Int,
    Long,
    Float,
    Double,
    Boolean,
    Uuid,
    Void,
}

impl Primitive {
    pub(crate) fn named(name: &str) -> Option<Primitive> {
        use Primitive::*;
        [String, Bytes, Short, Int, Long, Float, Double, Boolean, Uuid, Void].into_iter().find(|it| it.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Primitive::String => "string",
            Primitive::Bytes => "bytes",
            Primitive::Short => "short",
            Primitive::Int => "int",
            Primitive::Long => "long",
            Primitive::Float => "float",
            Primitive::Double => "double",
            Primitive::Boolean => "boolean",
            Primitive::Uuid => "uuid",
            Primitive::Void => "void",
        }
    }

    /// Of the values that it reads.
    pub fn shape(self) -> Shape {
        match self {
            Primitive::String => Shape::Str,
            Primitive::Bytes => Shape::Bytes,
            Primitive::Short | Primitive::Int | Primitive::Long => Shape::Int,
            Primitive::Float => Shape::Float,
            Primitive::Double => Shape::Double,
            Primitive::Boolean => Shape::Bool,
            Primitive::Uuid => Shape::Uuid,
            Primitive::Void => Shape::Null,
        }
    }

    /// Whether writing what was read always gives the same bytes again.
    pub fn round_trips(self) -> bool {
        !matches!(self, Primitive::Boolean | Primitive::Uuid | Primitive::Void)
    }

    #[inline]
    pub(crate) fn read(self, bytes: &[u8]) -> Result<Value, Flaw> {
        Ok(match self {
            Primitive::String => str::from_utf8(bytes).map_or_else(|_| Value::BadText(bytes.into()), Value::str),
            Primitive::Bytes => Value::bytes(bytes),
            Primitive::Short => Value::Int(i16::from_be_bytes(exactly(bytes)?).into()),
            Primitive::Int => Value::Int(i32::from_be_bytes(exactly(bytes)?).into()),
            Primitive::Long => Value::Int(i64::from_be_bytes(exactly(bytes)?)),
            Primitive::Float => Value::Float(f32::from_be_bytes(exactly(bytes)?)),
            Primitive::Double => Value::Double(f64::from_be_bytes(exactly(bytes)?)),
            Primitive::Boolean => match exactly(bytes)? {
                [byte @ (0 | 1)] => Value::Bool(byte == 1),
                [byte] => return Err(Flaw::new(format!("its byte is {byte}, not 0 or 1"))),
            },
            Primitive::Uuid => Value::Uuid(
                uuid::Uuid::try_parse_ascii(&exactly::<36>(bytes)?)
                    .map_err(|_| Flaw::new("it is not five groups of hexadecimal digits"))?,
            ),
            Primitive::Void => Value::Null,
        })
    }

    #[inline]
    pub(crate) fn write(self, value: &Value, out: &mut Vec<u8>) -> Result<(), Flaw> {
        match (self, value) {
            (Primitive::String | Primitive::Bytes, Value::Str(text)) => out.extend_from_slice(text.as_bytes()),
            (Primitive::String, Value::BadText(bytes)) => out.extend_from_slice(bytes),
            (Primitive::String, Value::Char(_) | Value::Uuid(_)) => out.extend_from_slice(value.to_text().as_bytes()),
            (Primitive::String, _) => json::write(value, out)?,
            (Primitive::Bytes, _) => out.extend_from_slice(&coerce::bytes(value)?),
            (Primitive::Short, _) => out.extend_from_slice(&coerce::integer::<i16>(value)?.to_be_bytes()),
            (Primitive::Int, _) => out.extend_from_slice(&coerce::integer::<i32>(value)?.to_be_bytes()),
            (Primitive::Long, _) => out.extend_from_slice(&coerce::integer::<i64>(value)?.to_be_bytes()),
            (Primitive::Float, _) => out.extend_from_slice(&coerce::float(value)?.to_be_bytes()),
            (Primitive::Double, _) => out.extend_from_slice(&coerce::double(value)?.to_be_bytes()),
            (Primitive::Boolean, _) => out.push(coerce::boolean(value)?.into()),
            (Primitive::Uuid, _) => out.extend_from_slice(coerce::uuid(value)?.to_string().as_bytes()),
            (Primitive::Void, _) => {}
        }
        Ok(())
    }
}

fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N], Flaw> {
    bytes.try_into().map_err(|_| Flaw::new(format!("its length is {} bytes, not {N}", bytes.len())))
}
