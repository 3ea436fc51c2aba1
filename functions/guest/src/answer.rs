use std::collections::BTreeMap;
use std::fmt::Display;

use crate::value::{Bytes, Decimal, Value, optional, tag};

/// A type that a function can return.
pub trait Answer {
    fn type_name() -> String;
    fn write(self, out: &mut Vec<u8>);
}

#[inline]
fn fixed(tag: u8, content: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(content);
}

#[inline]
fn counted(tag: u8, count: usize, out: &mut Vec<u8>) {
    let [a, b, c, d] = (count as u32).to_le_bytes();
    out.extend_from_slice(&[tag, a, b, c, d]);
}

#[inline]
fn sized(tag: u8, content: &[u8], out: &mut Vec<u8>) {
    counted(tag, content.len(), out);
    out.extend_from_slice(content);
}

fn pairs(members: impl ExactSizeIterator<Item = (impl Answer, impl Answer)>, out: &mut Vec<u8>) {
    counted(tag::MAP, members.len(), out);
    for (key, member) in members {
        key.write(out);
        member.write(out);
    }
}

macro_rules! answers {
    ($($(<$item:ident>)? for $type:ty, $name:expr, |$value:pat_param, $out:ident| $write:expr;)*) => {$(
        impl$(<$item: Answer>)? Answer for $type {
            fn type_name() -> String {
                $name.into()
            }

            #[inline]
            fn write(self, $out: &mut Vec<u8>) {
                let $value = self;
                $write
            }
        }
    )*};
}

answers! {
    for bool, "boolean", |flag, out| out.push(if flag { tag::TRUE } else { tag::FALSE });
    for i64, "integer", |number, out| fixed(tag::INTEGER, &number.to_le_bytes(), out);
    for f64, "double", |number, out| fixed(tag::DOUBLE, &number.to_le_bytes(), out);
    for &str, "string", |text, out| sized(tag::STRING, text.as_bytes(), out);
    for String, "string", |text, out| text.as_str().write(out);
    for Bytes, "bytes", |Bytes(bytes), out| sized(tag::BYTES, &bytes, out);
    for Decimal, "decimal", |Decimal(text), out| sized(tag::DECIMAL, text.as_bytes(), out);
    <T> for BTreeMap<String, T>, "map", |members, out| pairs(members.into_iter(), out);
    <T> for Vec<T>, "list", |items, out| {
        counted(tag::LIST, items.len(), out);
        items.into_iter().for_each(|item| item.write(out));
    };
    <T> for Option<T>, optional(T::type_name()), |option, out| match option {
        Some(value) => value.write(out),
        None => out.push(tag::NULL),
    };
    for Value, "any", |value, out| match value {
        Value::Null => out.push(tag::NULL),
        Value::Bool(flag) => flag.write(out),
        Value::Integer(number) => number.write(out),
        Value::Double(number) => number.write(out),
        Value::String(text) => text.write(out),
        Value::Bytes(bytes) => bytes.write(out),
        Value::List(items) => items.write(out),
        Value::Map(members) => pairs(members.into_iter(), out),
        Value::Decimal(number) => number.write(out),
        Value::Uuid(bytes) => fixed(tag::UUID, &bytes, out),
    };
}

impl<T: Answer, E: Display> Answer for Result<T, E> {
    fn type_name() -> String {
        T::type_name()
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        match self {
            Ok(value) => value.write(out),
            Err(error) => sized(tag::ERROR, error.to_string().as_bytes(), out),
        }
    }
}
