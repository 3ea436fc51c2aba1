use std::collections::BTreeMap;

use crate::value::{Bytes, Decimal, Value, optional, tag};

/// The arguments that are still to be read. Millrace checks each against its parameter's type, but not the items of
/// a list or a map: one of the wrong type panics here.
pub struct Input<'a>(pub(crate) &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    fn take<const N: usize>(&mut self) -> [u8; N] {
        let (first, rest) = self.0.split_first_chunk().expect("the arguments are cut short");
        self.0 = rest;
        *first
    }

    /// The `N` bytes after the tag, which must be `wanted`.
    #[inline]
    fn after<const N: usize>(&mut self, wanted: u8, described: &str) -> [u8; N] {
        assert!(self.take() == [wanted], "an item or a member is not {described}");
        self.take()
    }

    #[inline]
    fn count(&mut self, wanted: u8, described: &str) -> usize {
        u32::from_le_bytes(self.after(wanted, described)) as usize
    }

    #[inline]
    fn sized(&mut self, wanted: u8, described: &str) -> &'a [u8] {
        let length = self.count(wanted, described);
        self.0.split_off(..length).expect("the arguments are cut short")
    }

    #[inline]
    fn text(&mut self, wanted: u8, described: &str) -> &'a str {
        str::from_utf8(self.sized(wanted, described)).expect("Millrace passes only UTF-8")
    }

    fn pairs<K: Argument<'a>, V: Argument<'a>, C: FromIterator<(K, V)>>(&mut self) -> C {
        (0..self.count(tag::MAP, "a map")).map(|_| (K::read(self), V::read(self))).collect()
    }
}

/// A type that a parameter can have.
pub trait Argument<'a> {
    fn type_name() -> String;
    fn read(input: &mut Input<'a>) -> Self;
}

macro_rules! arguments {
    ($($(<$item:ident>)? for $type:ty, $name:expr, |$input:ident| $read:expr;)*) => {$(
        impl<'a $(, $item: Argument<'a>)?> Argument<'a> for $type {
            fn type_name() -> String {
                $name.into()
            }

            #[inline]
            fn read($input: &mut Input<'a>) -> Self {
                $read
            }
        }
    )*};
}

arguments! {
    for bool, "boolean", |input| {
        let flag = input.0[0] == tag::TRUE;
        input.after::<0>(if flag { tag::TRUE } else { tag::FALSE }, "a boolean");
        flag
    };
    for i64, "integer", |input| i64::from_le_bytes(input.after(tag::INTEGER, "an integer"));
    for f64, "double", |input| match input.0[0] {
        tag::INTEGER => i64::read(input) as f64,
        _ => f64::from_le_bytes(input.after(tag::DOUBLE, "a number")),
    };
    for &'a str, "string", |input| input.text(tag::STRING, "a string");
    for String, "string", |input| <&str>::read(input).to_owned();
    for &'a [u8], "bytes", |input| input.sized(tag::BYTES, "bytes");
    for Bytes, "bytes", |input| Bytes(<&[u8]>::read(input).to_vec());
    for Decimal, "decimal", |input| Decimal(input.text(tag::DECIMAL, "a decimal").to_owned());
    <T> for Vec<T>, "list", |input| (0..input.count(tag::LIST, "a list")).map(|_| T::read(input)).collect();
    <T> for BTreeMap<String, T>, "map", |input| input.pairs();
    <T> for Option<T>, optional(T::type_name()), |input| match input.0.split_first() {
        Some((&tag::NULL, rest)) => {
            input.0 = rest;
            None
        }
        _ => Some(T::read(input)),
    };
    for Value, "any", |input| match input.0[0] {
        tag::FALSE | tag::TRUE => Value::Bool(Argument::read(input)),
        tag::INTEGER => Value::Integer(Argument::read(input)),
        tag::DOUBLE => Value::Double(Argument::read(input)),
        tag::STRING => Value::String(Argument::read(input)),
        tag::BYTES => Value::Bytes(Argument::read(input)),
        tag::LIST => Value::List(Argument::read(input)),
        tag::DECIMAL => Value::Decimal(Argument::read(input)),
        tag::MAP => Value::Map(input.pairs()),
        tag::UUID => Value::Uuid(input.after(tag::UUID, "a UUID")),
        _ => {
            input.after::<0>(tag::NULL, "of a known type");
            Value::Null
        }
    };
}
