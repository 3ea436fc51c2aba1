//! Messages that stand for something simpler than their fields.

use millrace_expr::{Map, Value};
use prost_reflect::MessageDescriptor;

use crate::coerce;
use crate::error::Flaw;
use crate::outline::{Part, Record};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WellKnown {
    /// It is its only field: `Int32Value` and its like, `Struct` and `ListValue`.
    Wrapper,
    /// `google.protobuf.Value`: any JSON.
    Json,
    Decimal,
    /// It is read as its fields, which keeps the nanoseconds, and is also written from a time.
    Timestamp,
}

impl WellKnown {
    pub(super) fn of(message: &MessageDescriptor) -> Option<WellKnown> {
        let fields: Vec<_> = message.fields().map(|field| field.name().to_owned()).collect();
        match (message.package_name(), message.name()) {
            ("google.protobuf", "Value") if fields.len() == 6 => Some(WellKnown::Json),
            ("google.protobuf", "Timestamp") if fields == ["seconds", "nanos"] => Some(WellKnown::Timestamp),
            ("google.protobuf", name) if fields.len() == 1 && (name == "Struct" || name.ends_with("Value")) => {
                Some(WellKnown::Wrapper)
            }
            ("confluent.type", "Decimal") if fields == ["value", "precision", "scale"] => Some(WellKnown::Decimal),
            _ => None,
        }
    }

    /// What a message with these values for its fields stands for, unless it stays a map.
    pub(super) fn simplify(self, fields: &[Value]) -> Result<Option<Value>, Flaw> {
        Ok(match (self, fields) {
            (WellKnown::Wrapper, [only]) => Some(only.clone()),
            (WellKnown::Json, [_null, kinds @ ..]) => Some(kinds.iter().find(|kind| !kind.is_null()).cloned().into()),
            (WellKnown::Decimal, [Value::Bytes(digits), _, Value::Int(scale)]) => {
                Some(coerce::from_unscaled(digits, *scale)?)
            }
            _ => None,
        })
    }

    /// The inverse of [`WellKnown::simplify`].
    pub(super) fn to_fields(self, first_field: &Value, value: &Value) -> Result<Map, Flaw> {
        let one = |name: Value| Map::from_iter([(name, value.clone())]);
        Ok(match (self, value.plain()) {
            (WellKnown::Wrapper, _) => one(first_field.clone()),
            (WellKnown::Json, Value::Null) => Map::from_iter([("null_value", Value::Int(0))]),
            (WellKnown::Json, Value::Bool(_)) => one("bool_value".into()),
            (WellKnown::Json, Value::List(_) | Value::Set(_)) => one("list_value".into()),
            (WellKnown::Json, Value::Map(_) | Value::Entry(_) | Value::Windowed(_)) => one("struct_value".into()),
            (WellKnown::Json, number) if number.kind().is_number() => one("number_value".into()),
            (WellKnown::Json, _) => one("string_value".into()),
            (WellKnown::Decimal, _) => {
                let number = coerce::decimal(value)?;
                let (digits, scale) = (number.digits() as i64, number.fractional_digit_count());
                let unscaled = Value::bytes(coerce::unscaled(value, scale, None)?);
                Map::from_iter([("value", unscaled), ("precision", digits.into()), ("scale", scale.into())])
            }
            (WellKnown::Timestamp, Value::Int(millis)) => timestamp(i128::from(*millis) * 1_000_000),
            (WellKnown::Timestamp, Value::Str(text)) => match text.parse::<jiff::Timestamp>() {
                Ok(time) => timestamp(time.as_nanosecond()),
                Err(_) => {
                    return Err(Flaw::new(format!("`{}` is no ISO-8601 time with an offset", coerce::excerpt(value))));
                }
            },
            (WellKnown::Timestamp, _) => coerce::map(value)?.into_owned(),
        })
    }

    pub(super) fn part(self, fields: Record) -> Part {
        match self {
            WellKnown::Wrapper => Part::Union(fields.members.iter().map(|member| member.part).collect()),
            WellKnown::Json => Part::Any,
            WellKnown::Decimal => Part::Decimal(2),
            WellKnown::Timestamp => Part::Record(Record { is_timestamp: true, ..fields }),
        }
    }
}

fn timestamp(nanos: i128) -> Map {
    let (seconds, nanos) = (nanos.div_euclid(1_000_000_000) as i64, nanos.rem_euclid(1_000_000_000) as i64);
    Map::from_iter([("seconds", seconds.into()), ("nanos", nanos.into())])
}
