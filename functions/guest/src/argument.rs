use std::collections::BTreeMap;

use crate::value::{Bytes, Decimal, Value, optional, tag};

/// The arguments that are still to be read.
pub struct Input<'a>(pub(crate) &'a [u8]);

/// Millrace checks each argument against its parameter's type, but not the items of a list or the members of a map.
pub struct Mismatch {
    wanted: &'static str,
    found: u8,
}

impl Mismatch {
    #[cold]
    pub(crate) fn message(self, parameter: &str) -> String {
        const BY_TAG: [&str; 11] = [
            "null",
            "a boolean",
            "a boolean",
            "an integer",
            "a double",
            "a string",
            "bytes",
            "a list",
            "a map",
            "a decimal",
            "a UUID",
        ];
        let found = BY_TAG.get(usize::from(self.found)).unwrap_or(&"an unknown value");
        ["`", parameter, "` holds ", found, " where ", self.wanted, " is needed"].concat()
    }
}

impl<'a> Input<'a> {
    /// The `N` bytes after the tag, which must be `tag`.
    #[inline(always)]
    fn after<const N: usize>(&mut self, tag: u8, wanted: &'static str) -> Result<[u8; N], Mismatch> {
        let (&found, rest) = self.0.split_first().expect("the arguments are cut short");
        if found != tag {
            return Err(Mismatch { wanted, found });
        }
        let (content, rest) = rest.split_first_chunk().expect("the arguments are cut short");
        self.0 = rest;
        Ok(*content)
    }

    #[inline(always)]
    fn count(&mut self, tag: u8, wanted: &'static str) -> Result<usize, Mismatch> {
        Ok(u32::from_le_bytes(self.after(tag, wanted)?) as usize)
    }

    #[inline(always)]
    fn sized(&mut self, tag: u8, wanted: &'static str) -> Result<&'a [u8], Mismatch> {
        let length = self.count(tag, wanted)?;
        Ok(self.0.split_off(..length).expect("the arguments are cut short"))
    }

    #[inline(always)]
    fn text(&mut self, tag: u8, wanted: &'static str) -> Result<&'a str, Mismatch> {
        Ok(str::from_utf8(self.sized(tag, wanted)?).expect("Millrace passes only UTF-8"))
    }

    fn pairs<K: Argument<'a>, V: Argument<'a>, C: FromIterator<(K, V)>>(&mut self) -> Result<C, Mismatch> {
        (0..self.count(tag::MAP, "a map")?).map(|_| Ok((K::read(self)?, V::read(self)?))).collect()
    }
}

/// A type that a parameter can have.
pub trait Argument<'a>: Sized {
    fn type_name() -> String;
    fn read(input: &mut Input<'a>) -> Result<Self, Mismatch>;
}

macro_rules! arguments {
    ($($(<$item:ident>)? for $type:ty, $name:expr, |$input:ident| $read:expr;)*) => {$(
        impl<'a $(, $item: Argument<'a>)?> Argument<'a> for $type {
            fn type_name() -> String {
                $name.into()
            }

            #[inline]
            fn read($input: &mut Input<'a>) -> Result<Self, Mismatch> {
                $read
            }
        }
    )*};
}

arguments! {
    for bool, "boolean", |input| {
        let flag = input.0[0] == tag::TRUE;
        input.after::<0>(if flag { tag::TRUE } else { tag::FALSE }, "a boolean").map(|_| flag)
    };
    for i64, "integer", |input| input.after(tag::INTEGER, "an integer").map(i64::from_le_bytes);
    for f64, "double", |input| match input.0[0] {
        tag::INTEGER => i64::read(input).map(|number| number as f64),
        tag::DECIMAL => input.text(tag::DECIMAL, "a decimal").map(|text| text.parse().expect("it is a number's text")),
        _ => input.after(tag::DOUBLE, "a number").map(f64::from_le_bytes),
    };
    for &'a str, "string", |input| input.text(tag::STRING, "a string");
    for String, "string", |input| <&str>::read(input).map(str::to_owned);
    for &'a [u8], "bytes", |input| input.sized(tag::BYTES, "a byte string");
    for Bytes, "bytes", |input| <&[u8]>::read(input).map(|bytes| Bytes(bytes.to_vec()));
    for Decimal, "decimal", |input| input.text(tag::DECIMAL, "a decimal").map(|text| Decimal(text.to_owned()));
    <T> for Vec<T>, "list", |input| (0..input.count(tag::LIST, "a list")?).map(|_| T::read(input)).collect();
    <T> for BTreeMap<String, T>, "map", |input| input.pairs();
    <T> for Option<T>, optional(T::type_name()), |input| match input.0.split_first() {
        Some((&tag::NULL, rest)) => {
            input.0 = rest;
            Ok(None)
        }
        _ => T::read(input).map(Some),
    };
    for Value, "any", |input| match input.0[0] {
        tag::FALSE | tag::TRUE => Argument::read(input).map(Value::Bool),
        tag::INTEGER => Argument::read(input).map(Value::Integer),
        tag::DOUBLE => Argument::read(input).map(Value::Double),
        tag::STRING => Argument::read(input).map(Value::String),
        tag::BYTES => Argument::read(input).map(Value::Bytes),
        tag::LIST => Argument::read(input).map(Value::List),
        tag::DECIMAL => Argument::read(input).map(Value::Decimal),
        tag::MAP => input.pairs().map(Value::Map),
        tag::UUID => input.after(tag::UUID, "a UUID").map(Value::Uuid),
        _ => input.after::<0>(tag::NULL, "a known value").map(|_| Value::Null),
    };
}
