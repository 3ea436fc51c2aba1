//! Methods of numbers, and `T(Double)` and `T(Float)`.

use super::entry::{Owner, Section, section};
use super::math::{max, min};
use super::{Call, Type};
use crate::error::{EvalError, Result, shorten};
use crate::ops::comparison::compare_doubles;
use crate::ops::{compare, convert, decimal};
use crate::value::{Kind, Kinds, Value};

pub(super) static METHODS: Section = section! { "Numbers", Owner::Values(Kinds::NUMBER);
    /// The whole part, narrowed to 32 bits as Java does.
    "intValue() -> integer" ["3.9.intValue()" => "3"] |c| narrowed(c.this)?;
    /// The whole part.
    "longValue() -> integer" ["(-3.9).longValue()" => "-3"] |c| whole(c.this)?;
    /// The whole part, narrowed to 16 bits.
    "shortValue() -> integer" ["65537.shortValue()" => "1"] |c| i32::from(narrowed(c.this)? as i16);
    /// The whole part, narrowed to 8 bits.
    "byteValue() -> integer" ["255.byteValue()" => "-1"] |c| i32::from(narrowed(c.this)? as i8);
    /// As a double.
    "doubleValue() -> double" ["7.doubleValue() / 2" => "3.5"] |c| c.this.as_double();
    /// As a 32-bit float.
    "floatValue() -> float" ["0.1.floatValue()" => "0.1"]
        |c| c.this.as_int().map(|number| number as f32).or_else(|| c.this.as_double().map(|number| number as f32));
    /// -1, 0 or 1 as it is less than, equal to or greater than `other`, which is first made a number of its own type.
    "compareTo(other: double) -> integer" ["2.5.compareTo(3)" => "-1"] |c| compare(c.this, &alike(c)?)? as i64;
};

pub(super) static FLOATING_METHODS: Section = section! {
    "Doubles and floats", Owner::Values(Kinds::of(&[Kind::Double, Kind::Float]));
    /// Whether it is not a number.
    "isNaN() -> boolean" ["(0.0 / 0).isNaN()" => "true"] |c| c.this.as_double().is_some_and(f64::is_nan);
    /// Whether it is infinite.
    "isInfinite() -> boolean" ["(1.0 / 0).isInfinite()" => "true"] |c| c.this.as_double().is_some_and(f64::is_infinite);
};

pub(super) static SHARED_STATICS: Section = section! { "T(Double) and T(Float)", Owner::Types(&[Type::Double, Type::Float]);
    /// Whether `x` is not a number.
    "isNaN(x: double) -> boolean" ["T(Double).isNaN(1)" => "false"] |c| c.double(0).is_nan();
    /// Whether `x` is infinite.
    "isInfinite(x: double) -> boolean" ["T(Double).isInfinite(1.0 / 0)" => "true"] |c| c.double(0).is_infinite();
    /// Whether `x` is neither infinite nor NaN.
    "isFinite(x: double) -> boolean" ["T(Double).isFinite(1.5)" => "true"] |c| c.double(0).is_finite();
    /// -1, 0 or 1, with NaN greatest.
    "compare(x: double, y: double) -> integer" ["T(Double).compare(1, 2.5)" => "-1"]
        |c| compare_doubles(c.double(0), c.double(1)) as i64;
};

pub(super) static DOUBLE_STATICS: Section = section! { "T(Double)", Owner::Types(&[Type::Double]);
    /// The double that the text spells.
    "parseDouble(text: string) -> double" ["T(Double).parseDouble('1e2')" => "100.0"] |c| parse::<f64>(c.str(0))?;
    /// Text or a number as a double.
    "valueOf(x: text or number) -> double" ["T(Double).valueOf('2.50')" => "2.5"]
        |c| c.arg(0).as_double().map_or_else(|| parse(&c.arg(0).to_text()), Ok)?;
    /// As text.
    "toString(x: double) -> string" ["T(Double).toString(2)" => r#""2.0""#] |c| Value::Double(c.double(0)).to_string();
    /// The greater.
    "max(x: double, y: double) -> double" ["T(Double).max(1, 2)" => "2.0"] |c| max(c.double(0), c.double(1));
    /// The lesser.
    "min(x: double, y: double) -> double" ["T(Double).min(1, 2)" => "1.0"] |c| min(c.double(0), c.double(1));
    /// The sum.
    "sum(x: double, y: double) -> double" ["T(Double).sum(1, 2)" => "3.0"] |c| c.double(0) + c.double(1);
    /// The 64 bits of `x`.
    "doubleToLongBits(x: double) -> integer" ["T(Double).doubleToLongBits(2)" => "4611686018427387904"]
        |c| (if c.double(0).is_nan() { f64::NAN } else { c.double(0) }).to_bits() as i64;
    /// The double with these 64 bits.
    "longBitsToDouble(bits: integer) -> double" ["T(Double).longBitsToDouble(0)" => "0.0"] |c| f64::from_bits(c.int(0) as u64);
    /// The same as `x.hashCode()`.
    "hashCode(x: double) -> integer" ["T(Double).hashCode(1.5)" => "1073217536"] |c| super::object::hash_code(&Value::Double(c.double(0)));
    /// In hexadecimal, with a binary exponent.
    "toHexString(x: double) -> string" ["T(Double).toHexString(-0.75)" => r#""-0x1.8p-1""#] |c| hexadecimal(c.double(0));
    /// The greatest finite double.
    "MAX_VALUE -> double" ["T(Double).MAX_VALUE > 1e308" => "true"] |_| f64::MAX;
    /// The least positive double.
    "MIN_VALUE -> double" ["T(Double).MIN_VALUE > 0" => "true"] |_| f64::from_bits(1);
    /// The least positive double of full precision.
    "MIN_NORMAL -> double" ["T(Double).MIN_NORMAL > 0" => "true"] |_| f64::MIN_POSITIVE;
    /// Infinity.
    "POSITIVE_INFINITY -> double" ["'' + T(Double).POSITIVE_INFINITY" => r#""Infinity""#] |_| f64::INFINITY;
    /// Minus infinity.
    "NEGATIVE_INFINITY -> double" ["T(Double).NEGATIVE_INFINITY < 0" => "true"] |_| f64::NEG_INFINITY;
    /// Not a number.
    "NaN -> double" ["T(Double).NaN.isNaN()" => "true"] |_| f64::NAN;
};

pub(super) static FLOAT_STATICS: Section = section! { "T(Float)", Owner::Types(&[Type::Float]);
    /// The float that the text spells.
    "parseFloat(text: string) -> float" ["T(Float).parseFloat('0.5')" => "0.5"] |c| parse::<f32>(c.str(0))?;
    /// Text or a number as a float.
    "valueOf(x: text or number) -> float" ["T(Float).valueOf('2.5')" => "2.5"]
        |c| c.arg(0).as_double().map_or_else(|| parse(&c.arg(0).to_text()), |number| Ok(number as f32))?;
    /// As text.
    "toString(x: double) -> string" ["T(Float).toString(0.1)" => r#""0.1""#] |c| Value::Float(c.double(0) as f32).to_string();
    /// The greater.
    "max(x: double, y: double) -> float" ["T(Float).max(1, 2)" => "2.0"] |c| max(c.double(0), c.double(1)) as f32;
    /// The lesser.
    "min(x: double, y: double) -> float" ["T(Float).min(1, 2)" => "1.0"] |c| min(c.double(0), c.double(1)) as f32;
    /// The sum.
    "sum(x: double, y: double) -> float" ["T(Float).sum(1, 2)" => "3.0"] |c| c.double(0) as f32 + c.double(1) as f32;
    /// The 32 bits of `x`.
    "floatToIntBits(x: double) -> integer" ["T(Float).floatToIntBits(-2f)" => "-1073741824"]
        |c| (if c.double(0).is_nan() { f32::NAN } else { c.double(0) as f32 }).to_bits() as i32;
    /// The float with these 32 bits.
    "intBitsToFloat(bits: integer) -> float" ["T(Float).intBitsToFloat(1069547520)" => "1.5"]
        |c| f32::from_bits(super::integer::within(c.int(0), 32)? as u32);
    /// The greatest finite float.
    "MAX_VALUE -> float" ["'' + T(Float).MAX_VALUE" => r#""3.4028235E38""#] |_| f32::MAX;
    /// The least positive float.
    "MIN_VALUE -> float" ["T(Float).MIN_VALUE > 0" => "true"] |_| f32::from_bits(1);
    /// Infinity.
    "POSITIVE_INFINITY -> float" ["T(Float).POSITIVE_INFINITY > 0" => "true"] |_| f32::INFINITY;
    /// Minus infinity.
    "NEGATIVE_INFINITY -> float" ["T(Float).NEGATIVE_INFINITY < 0" => "true"] |_| f32::NEG_INFINITY;
    /// Not a number.
    "NaN -> float" ["T(Float).NaN.isNaN()" => "true"] |_| f32::NAN;
};

fn parse<F: std::str::FromStr>(text: &str) -> Result<F> {
    convert::parse_floating(text).ok_or_else(|| EvalError::invalid(format!("'{}' is not a number", shorten(text))))
}

fn hexadecimal(number: f64) -> String {
    if !number.is_finite() {
        return Value::Double(number).to_string();
    }
    let (lead, exponent) = match (number.to_bits() >> 52 & 0x7ff) as i32 {
        0 => (0, if number == 0.0 { 0 } else { -1022 }),
        biased => (1, biased - 1023),
    };
    let fraction = format!("{:013x}", number.to_bits() & ((1 << 52) - 1));
    let sign = if number.is_sign_negative() { "-" } else { "" };
    format!("{sign}0x{lead}.{:0<1}p{exponent}", fraction.trim_end_matches('0'))
}

fn whole(number: &Value) -> Result<i64> {
    match number {
        Value::Int(number) => Ok(*number),
        Value::Decimal(number) => decimal::whole_part(number).ok_or_else(EvalError::overflow),
        floating => Ok(floating.as_double().unwrap_or_default() as i64),
    }
}

/// Java keeps an integer's low bits, and clamps a double.
fn narrowed(number: &Value) -> Result<i32> {
    match number {
        Value::Int(_) | Value::Decimal(_) => Ok(whole(number)? as i32),
        floating => Ok(floating.as_double().unwrap_or_default() as i32),
    }
}

fn alike(call: &Call) -> Result {
    Ok(match call.this {
        Value::Int(_) => convert::to_int(call.arg(0)).ok_or_else(EvalError::overflow)?.into(),
        Value::Float(_) => (call.double(0) as f32).into(),
        Value::Double(_) => call.double(0).into(),
        _ => call.arg(0).clone(),
    })
}
