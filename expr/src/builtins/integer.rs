//! `T(Integer)`, `T(Long)`, `T(Short)` and `T(Byte)`. There is one integer type; these check the narrower ranges.

use bigdecimal::num_bigint::BigInt;

use super::character::radix;
use super::entry::{Owner, Section, section};
use super::{Call, Type};
use crate::error::{EvalError, Result, shorten};
use crate::ops::{arithmetic, convert};

pub(super) static INTEGER_STATICS: Section = section! { "T(Integer)", Owner::Types(&[Type::Integer]);
    /// The 32-bit integer that the text spells.
    "parseInt(text: string, radix?: integer) -> integer" ["T(Integer).parseInt('ff', 16)" => "255"] |c| parse(c, 32)?;
    /// Text or a number as a 32-bit integer.
    "valueOf(x: text or number, radix?: integer) -> integer" ["T(Integer).valueOf('7')" => "7"] |c| value_of(c, 32)?;
    /// As `parseInt`, with `0x` or `#` for hexadecimal and `0` for octal.
    "decode(text: string) -> integer" ["T(Integer).decode('0x1F')" => "31"] |c| decode(c.str(0), 32)?;
    /// The 32 bits in hexadecimal.
    "toHexString(x: integer) -> string" ["T(Integer).toHexString(-1)" => r#""ffffffff""#] |c| format!("{:x}", bits(c)?);
    /// The 32 bits in octal.
    "toOctalString(x: integer) -> string" ["T(Integer).toOctalString(8)" => r#""10""#] |c| format!("{:o}", bits(c)?);
    /// The 32 bits in binary.
    "toBinaryString(x: integer) -> string" ["T(Integer).toBinaryString(5)" => r#""101""#] |c| format!("{:b}", bits(c)?);
    /// The 32 bits as a number that is not negative.
    "toUnsignedLong(x: integer) -> integer" ["T(Integer).toUnsignedLong(-1)" => "4294967295"] |c| i64::from(bits(c)?);
    /// The 32 bits as the text of a number that is not negative.
    "toUnsignedString(x: integer) -> string" ["T(Integer).toUnsignedString(-1)" => r#""4294967295""#] |c| bits(c)?.to_string();
    /// The 32 bits in reverse order.
    "reverse(x: integer) -> integer" ["T(Integer).reverse(1)" => "-2147483648"] |c| bits(c)?.reverse_bits() as i32;
    /// The 32 bits turned left by `distance`.
    "rotateLeft(x: integer, distance: integer) -> integer" ["T(Integer).rotateLeft(3, 31)" => "-2147483647"]
        |c| bits(c)?.rotate_left(c.int(1) as u32) as i32;
    /// The 32 bits turned right by `distance`.
    "rotateRight(x: integer, distance: integer) -> integer" ["T(Integer).rotateRight(1, 2)" => "1073741824"]
        |c| bits(c)?.rotate_right(c.int(1) as u32) as i32;
    /// The 32 bits of the unsigned number that the text spells.
    "parseUnsignedInt(text: string, radix?: integer) -> integer" ["T(Integer).parseUnsignedInt('ffffffff', 16)" => "-1"]
        |c| parse_unsigned(c, 32)? as i32;
    /// The quotient, with both read as 32 unsigned bits.
    "divideUnsigned(x: integer, y: integer) -> integer" ["T(Integer).divideUnsigned(-1, 2)" => "2147483647"]
        |c| divide_unsigned(c, 32)?.0 as i32;
    /// The remainder, with both read as 32 unsigned bits.
    "remainderUnsigned(x: integer, y: integer) -> integer" ["T(Integer).remainderUnsigned(-1, 7)" => "3"]
        |c| divide_unsigned(c, 32)?.1 as i32;
    /// How many of the 32 bits are set.
    "bitCount(x: integer) -> integer" ["T(Integer).bitCount(7)" => "3"] |c| i64::from(bits(c)?.count_ones());
    /// The zeros above the highest set bit of 32.
    "numberOfLeadingZeros(x: integer) -> integer" ["T(Integer).numberOfLeadingZeros(1)" => "31"]
        |c| i64::from(bits(c)?.leading_zeros());
    /// The zeros below the lowest set bit of 32.
    "numberOfTrailingZeros(x: integer) -> integer" ["T(Integer).numberOfTrailingZeros(8)" => "3"]
        |c| i64::from(bits(c)?.trailing_zeros());
    /// The highest set bit of 32, alone.
    "highestOneBit(x: integer) -> integer" ["T(Integer).highestOneBit(100)" => "64"]
        |c| bits(c)?.checked_ilog2().map_or(0, |bit| 1i32 << bit);
    /// The same as `x`.
    "hashCode(x: integer) -> integer" ["T(Integer).hashCode(-5)" => "-5"] |c| within(c.int(0), 32)?;
    /// The greatest 32-bit integer.
    "MAX_VALUE -> integer" ["T(Integer).MAX_VALUE" => "2147483647"] |_| i32::MAX;
    /// The least 32-bit integer.
    "MIN_VALUE -> integer" ["T(Integer).MIN_VALUE" => "-2147483648"] |_| i32::MIN;
    /// Its bits.
    "SIZE -> integer" ["T(Integer).SIZE" => "32"] |_| 32;
    /// Its bytes.
    "BYTES -> integer" ["T(Integer).BYTES" => "4"] |_| 4;
};

pub(super) static LONG_STATICS: Section = section! { "T(Long)", Owner::Types(&[Type::Long]);
    /// The integer that the text spells.
    "parseLong(text: string, radix?: integer) -> integer" ["T(Long).parseLong('5000000000')" => "5000000000"] |c| parse(c, 64)?;
    /// Text or a number as an integer.
    "valueOf(x: text or number, radix?: integer) -> integer" ["T(Long).valueOf('-7')" => "-7"] |c| value_of(c, 64)?;
    /// As `parseLong`, with `0x` or `#` for hexadecimal and `0` for octal.
    "decode(text: string) -> integer" ["T(Long).decode('010')" => "8"] |c| decode(c.str(0), 64)?;
    /// The 64 bits in hexadecimal.
    "toHexString(x: integer) -> string" ["T(Long).toHexString(255)" => r#""ff""#] |c| format!("{:x}", c.int(0));
    /// The 64 bits in octal.
    "toOctalString(x: integer) -> string" ["T(Long).toOctalString(8)" => r#""10""#] |c| format!("{:o}", c.int(0));
    /// The 64 bits in binary.
    "toBinaryString(x: integer) -> string" ["T(Long).toBinaryString(5)" => r#""101""#] |c| format!("{:b}", c.int(0));
    /// The 64 bits as the text of a number that is not negative.
    "toUnsignedString(x: integer) -> string" ["T(Long).toUnsignedString(-1)" => r#""18446744073709551615""#]
        |c| (c.int(0) as u64).to_string();
    /// The 64 bits in reverse order.
    "reverse(x: integer) -> integer" ["T(Long).reverse(2)" => "4611686018427387904"] |c| c.int(0).reverse_bits();
    /// The 64 bits turned left by `distance`.
    "rotateLeft(x: integer, distance: integer) -> integer" ["T(Long).rotateLeft(1, 32)" => "4294967296"]
        |c| c.int(0).rotate_left(c.int(1) as u32);
    /// The 64 bits turned right by `distance`.
    "rotateRight(x: integer, distance: integer) -> integer" ["T(Long).rotateRight(1, 32)" => "4294967296"]
        |c| c.int(0).rotate_right(c.int(1) as u32);
    /// The 64 bits of the unsigned number that the text spells.
    "parseUnsignedLong(text: string, radix?: integer) -> integer" ["T(Long).parseUnsignedLong('18446744073709551615')" => "-1"]
        |c| parse_unsigned(c, 64)? as i64;
    /// The quotient, with both read as 64 unsigned bits.
    "divideUnsigned(x: integer, y: integer) -> integer" ["T(Long).divideUnsigned(-1, 2)" => "9223372036854775807"]
        |c| divide_unsigned(c, 64)?.0 as i64;
    /// The remainder, with both read as 64 unsigned bits.
    "remainderUnsigned(x: integer, y: integer) -> integer" ["T(Long).remainderUnsigned(-1, 7)" => "1"]
        |c| divide_unsigned(c, 64)?.1 as i64;
    /// How many of the 64 bits are set.
    "bitCount(x: integer) -> integer" ["T(Long).bitCount(-1)" => "64"] |c| i64::from(c.int(0).count_ones());
    /// The zeros above the highest set bit.
    "numberOfLeadingZeros(x: integer) -> integer" ["T(Long).numberOfLeadingZeros(1)" => "63"]
        |c| i64::from(c.int(0).leading_zeros());
    /// The zeros below the lowest set bit.
    "numberOfTrailingZeros(x: integer) -> integer" ["T(Long).numberOfTrailingZeros(8)" => "3"]
        |c| i64::from(c.int(0).trailing_zeros());
    /// The highest set bit, alone.
    "highestOneBit(x: integer) -> integer" ["T(Long).highestOneBit(100)" => "64"]
        |c| (c.int(0) as u64).checked_ilog2().map_or(0, |bit| 1i64 << bit);
    /// The same as `x.hashCode()`.
    "hashCode(x: integer) -> integer" ["T(Long).hashCode(5)" => "5"] |c| super::object::hash_code(c.arg(0));
    /// The greatest integer.
    "MAX_VALUE -> integer" ["T(Long).MAX_VALUE" => "9223372036854775807"] |_| i64::MAX;
    /// The least integer.
    "MIN_VALUE -> integer" ["T(Long).MIN_VALUE" => "-9223372036854775808"] |_| i64::MIN;
    /// Its bits.
    "SIZE -> integer" ["T(Long).SIZE" => "64"] |_| 64;
    /// Its bytes.
    "BYTES -> integer" ["T(Long).BYTES" => "8"] |_| 8;
};

pub(super) static SHARED_STATICS: Section = section! { "T(Integer) and T(Long)", Owner::Types(&[Type::Integer, Type::Long]);
    /// As text, in `radix` or else in decimal.
    "toString(x: integer, radix?: integer) -> string" ["T(Long).toString(-255, 16)" => r#""-ff""#]
        |c| BigInt::from(c.int(0)).to_str_radix(radix(c.int(1)).unwrap_or(10));
    /// -1, 0 or 1 as `x` is less than, equal to or greater than `y`.
    "compare(x: integer, y: integer) -> integer" ["T(Integer).compare(1, 2)" => "-1"] |c| c.int(0).cmp(&c.int(1)) as i64;
    /// As `compare`, with both read as unsigned.
    "compareUnsigned(x: integer, y: integer) -> integer" ["T(Integer).compareUnsigned(-1, 2)" => "1"]
        |c| (c.int(0) as u64).cmp(&(c.int(1) as u64)) as i64;
    /// The greater.
    "max(x: integer, y: integer) -> integer" ["T(Long).max(1, 2)" => "2"] |c| c.int(0).max(c.int(1));
    /// The lesser.
    "min(x: integer, y: integer) -> integer" ["T(Long).min(1, 2)" => "1"] |c| c.int(0).min(c.int(1));
    /// The sum.
    "sum(x: integer, y: integer) -> integer" ["T(Long).sum(1, 2)" => "3"] |c| crate::ops::add(c.arg(0), c.arg(1))?;
    /// -1, 0 or 1, by the sign.
    "signum(x: integer) -> integer" ["T(Long).signum(-9)" => "-1"] |c| c.int(0).signum();
    /// The lowest set bit, alone.
    "lowestOneBit(x: integer) -> integer" ["T(Long).lowestOneBit(12)" => "4"] |c| c.int(0) & c.int(0).wrapping_neg();
};

pub(super) static SHORT_STATICS: Section = section! { "T(Short)", Owner::Types(&[Type::Short]);
    /// The 16-bit integer that the text spells.
    "parseShort(text: string, radix?: integer) -> integer" ["T(Short).parseShort('12')" => "12"] |c| parse(c, 16)?;
    /// Text or a number as a 16-bit integer.
    "valueOf(x: text or number, radix?: integer) -> integer" ["T(Short).valueOf('12')" => "12"] |c| value_of(c, 16)?;
    /// As text.
    "toString(x: integer) -> string" ["T(Short).toString(12)" => r#""12""#] |c| within(c.int(0), 16)?.to_string();
    /// The 16 bits as a number that is not negative.
    "toUnsignedInt(x: integer) -> integer" ["T(Short).toUnsignedInt(-1)" => "65535"] |c| within(c.int(0), 16)? & 0xffff;
    /// The difference of the two.
    "compare(x: integer, y: integer) -> integer" ["T(Short).compare(1, 5)" => "-4"] |c| within(c.int(0), 16)? - within(c.int(1), 16)?;
    /// The greatest 16-bit integer.
    "MAX_VALUE -> integer" ["T(Short).MAX_VALUE" => "32767"] |_| i32::from(i16::MAX);
    /// The least 16-bit integer.
    "MIN_VALUE -> integer" ["T(Short).MIN_VALUE" => "-32768"] |_| i32::from(i16::MIN);
};

pub(super) static BYTE_STATICS: Section = section! { "T(Byte)", Owner::Types(&[Type::Byte]);
    /// The 8-bit integer that the text spells.
    "parseByte(text: string, radix?: integer) -> integer" ["T(Byte).parseByte('12')" => "12"] |c| parse(c, 8)?;
    /// Text or a number as an 8-bit integer.
    "valueOf(x: text or number, radix?: integer) -> integer" ["T(Byte).valueOf('12')" => "12"] |c| value_of(c, 8)?;
    /// As text.
    "toString(x: integer) -> string" ["T(Byte).toString(12)" => r#""12""#] |c| within(c.int(0), 8)?.to_string();
    /// The 8 bits as a number that is not negative.
    "toUnsignedInt(x: integer) -> integer" ["T(Byte).toUnsignedInt(-1)" => "255"] |c| within(c.int(0), 8)? & 0xff;
    /// The difference of the two.
    "compare(x: integer, y: integer) -> integer" ["T(Byte).compare(1, 5)" => "-4"] |c| within(c.int(0), 8)? - within(c.int(1), 8)?;
    /// The greatest 8-bit integer.
    "MAX_VALUE -> integer" ["T(Byte).MAX_VALUE" => "127"] |_| i32::from(i8::MAX);
    /// The least 8-bit integer.
    "MIN_VALUE -> integer" ["T(Byte).MIN_VALUE" => "-128"] |_| i32::from(i8::MIN);
};

pub(super) fn within(number: i64, width: u32) -> Result<i64> {
    match number >> (width - 1) {
        0 | -1 => Ok(number),
        _ => Err(EvalError::new("overflow", format!("{number} does not fit {width} bits; `T(Long)` has 64"))),
    }
}

fn bits(call: &Call) -> Result<u32> {
    within(call.int(0), 32).map(|number| number as u32)
}

fn not_an_integer(text: &str) -> EvalError {
    EvalError::invalid(format!("'{}' is not an integer", shorten(text)))
}

fn radix_of(call: &Call) -> Result<u32> {
    radix(call.int_or(1, 10)).ok_or_else(|| EvalError::invalid("a radix must be from 2 to 36"))
}

fn parse_unsigned(call: &Call, width: u32) -> Result<u64> {
    let (text, most) = (call.str(0), u64::MAX >> (64 - width));
    let number = u64::from_str_radix(text, radix_of(call)?).ok().filter(|number| *number <= most);
    number.ok_or_else(|| EvalError::invalid(format!("'{}' is not an integer from 0 to {most}", shorten(text))))
}

/// The quotient and the remainder.
fn divide_unsigned(call: &Call, width: u32) -> Result<(u64, u64)> {
    let unsigned = |index| within(call.int(index), width).map(|number| number as u64 & (u64::MAX >> (64 - width)));
    let (x, y) = (unsigned(0)?, unsigned(1)?);
    x.checked_div(y).zip(x.checked_rem(y)).ok_or_else(arithmetic::division_by_zero)
}

fn parse(call: &Call, width: u32) -> Result<i64> {
    let text = call.arg(0).to_text();
    within(i64::from_str_radix(&text, radix_of(call)?).map_err(|_| not_an_integer(&text))?, width)
}

fn value_of(call: &Call, width: u32) -> Result<i64> {
    match call.args {
        [number] if number.kind().is_number() => {
            within(convert::to_int(number).ok_or_else(EvalError::overflow)?, width)
        }
        _ => parse(call, width),
    }
}

fn decode(text: &str, width: u32) -> Result<i64> {
    let radix = if text.trim_start_matches(['-', '+']).starts_with('0') { 8 } else { 10 };
    within(convert::decode_int(text, radix).ok_or_else(|| not_an_integer(text))?, width)
}
