//! Methods of decimals, as Java's `BigDecimal` has them.

use std::borrow::Cow;

use bigdecimal::{BigDecimal, RoundingMode};
use num_traits::{Signed, Zero};

use super::Call;
use super::entry::{Owner, Section, section};
use crate::error::{EvalError, Result, describe};
use crate::limits::MAX_DECIMAL_DIGITS;
use crate::ops::{compare, decimal};
use crate::syntax::Arithmetic;
use crate::value::{Kind, Kinds, Value};

pub(super) static METHODS: Section = section! { "Decimals", Owner::Values(Kinds::of(&[Kind::Decimal]));
    /// The sum. With `+`, one decimal operand makes the result a decimal too.
    "add(other: text or number) -> decimal" ["#decimal('0.1').add(0.2)" => "0.3"] |c| apply(c, Arithmetic::Add)?;
    /// The difference.
    "subtract(other: text or number) -> decimal" ["#decimal('1.50').subtract(1)" => "0.50"] |c| apply(c, Arithmetic::Subtract)?;
    /// The product.
    "multiply(other: text or number) -> decimal" ["#decimal('1.5').multiply(3)" => "4.5"] |c| apply(c, Arithmetic::Multiply)?;
    /// The quotient: exact, or rounded to `scale` places. Given only a rounding mode, it keeps its own scale.
    "divide(other: text or number, scale?: text or number, rounding?: text or number) -> decimal"
        ["#decimal(10).divide(3, 2, 'HALF_UP')" => "3.33"] |c| divide(c)?;
    /// The remainder.
    "remainder(other: text or number) -> decimal" ["#decimal('7.5').remainder(2)" => "1.5"] |c| apply(c, Arithmetic::Remainder)?;
    /// To a power that is not negative.
    "pow(exponent: integer) -> decimal" ["#decimal('1.1').pow(2)" => "1.21"] |c| apply(c, Arithmetic::Power)?;
    /// With the other sign.
    "negate() -> decimal" ["#decimal(1).negate()" => "-1"] |c| -&*this(c)?;
    /// Without its sign.
    "abs() -> decimal" ["#decimal(-1).abs()" => "1"] |c| super::math::abs(c.this)?;
    /// The greater.
    "max(other: text or number) -> decimal" ["#decimal(1).max(2)" => "2"]
        |c| { let other = operand(c.arg(0))?; if compare(c.this, &other)?.is_ge() { c.this.clone() } else { other } };
    /// The lesser.
    "min(other: text or number) -> decimal" ["#decimal(1).min(2)" => "1"]
        |c| { let other = operand(c.arg(0))?; if compare(c.this, &other)?.is_le() { c.this.clone() } else { other } };
    /// With `scale` places. `rounding` is `'UP'`, `'DOWN'`, `'CEILING'`, `'FLOOR'`, `'HALF_UP'`, `'HALF_DOWN'` or
    /// `'HALF_EVEN'`; without it, no digit may be lost.
    "setScale(scale: integer, rounding?: text or number) -> decimal" ["#decimal('2.345').setScale(2, 'HALF_EVEN')" => "2.34"]
        |c| decimal::finish(decimal::round(&*this(c)?, c.int(0), rounding(c.arg(1))?)?)?;
    /// The number of places after the point.
    "scale() -> integer" ["#decimal('1.50').scale()" => "2"] |c| this(c)?.fractional_digit_count();
    /// The number of digits.
    "precision() -> integer" ["#decimal('1.50').precision()" => "3"] |c| this(c)?.digits() as i64;
    /// -1, 0 or 1, by the sign.
    "signum() -> integer" ["#decimal('-1.5').signum()" => "-1"] |c| decimal::whole_part(&this(c)?.signum());
    /// The digits without the point.
    "unscaledValue() -> decimal" ["#decimal('1.50').unscaledValue()" => "150"]
        |c| BigDecimal::from(this(c)?.as_bigint_and_exponent().0);
    /// Without zeros at the end.
    "stripTrailingZeros() -> decimal" ["#decimal('1.50').stripTrailingZeros()" => "1.5"] |c| this(c)?.normalized();
    /// Divided by ten to the power `places`.
    "movePointLeft(places: integer) -> decimal" ["#decimal(150).movePointLeft(2)" => "1.50"] |c| move_point(c, 1)?;
    /// Multiplied by ten to the power `places`.
    "movePointRight(places: integer) -> decimal" ["#decimal('1.5').movePointRight(2)" => "150"] |c| move_point(c, -1)?;
    /// The whole part.
    "toBigInteger() -> decimal" ["#decimal('1.9').toBigInteger()" => "1"] |c| this(c)?.with_scale(0);
    /// As an integer; it must have no fraction.
    "longValueExact() -> integer" ["#decimal('2.00').longValueExact()" => "2"] |c| exact(c)?;
    /// As a 32-bit integer; it must have no fraction.
    "intValueExact() -> integer" ["#decimal('2.00').intValueExact()" => "2"] |c| super::integer::within(exact(c)?, 32)?;
    /// As text with no exponent.
    "toPlainString() -> string" ["#decimal('1e3').toPlainString()" => r#""1000""#] |c| this(c)?.to_plain_string();
};

fn this<'a>(call: &Call<'a>) -> Result<Cow<'a, BigDecimal>> {
    decimal::of(call.this)
}

/// A number, by the digits that it was written with if it has kept them, or text.
pub(super) fn read(value: &Value) -> Result<BigDecimal> {
    match value {
        Value::Digits(digits) => decimal::parse(&digits.text),
        Value::Str(_) | Value::Char(_) => decimal::parse(value.to_text().trim()),
        number => decimal::of(number).map(Cow::into_owned),
    }
}

fn operand(value: &Value) -> Result {
    read(value.plain()).map(Value::decimal)
}

fn apply(call: &Call, op: Arithmetic) -> Result {
    decimal::apply(op, call.this, &operand(call.arg(0))?)
}

fn exact(call: &Call) -> Result<i64> {
    decimal::whole_part(&decimal::round(&*this(call)?, 0, None)?).ok_or_else(EvalError::overflow)
}

/// By name, or by Java's number. `UNNECESSARY` is none.
fn rounding(mode: &Value) -> Result<Option<RoundingMode>> {
    const MODES: [(&str, Option<RoundingMode>); 8] = [
        ("UP", Some(RoundingMode::Up)),
        ("DOWN", Some(RoundingMode::Down)),
        ("CEILING", Some(RoundingMode::Ceiling)),
        ("FLOOR", Some(RoundingMode::Floor)),
        ("HALF_UP", Some(RoundingMode::HalfUp)),
        ("HALF_DOWN", Some(RoundingMode::HalfDown)),
        ("HALF_EVEN", Some(RoundingMode::HalfEven)),
        ("UNNECESSARY", None),
    ];
    let found = (0..).zip(MODES).find(|(code, (name, _))| mode.as_int() == Some(*code) || mode.as_str() == Some(name));
    found.map(|(_, (_, rounding))| rounding).or(mode.is_null().then_some(None)).ok_or_else(|| {
        EvalError::invalid(format!("{} is not a rounding mode, such as 'HALF_UP' or 'DOWN'", describe(mode)))
    })
}

fn divide(call: &Call) -> Result {
    let (left, right) = (this(call)?, read(call.arg(0).plain())?);
    let own_scale = left.fractional_digit_count();
    decimal::finish(match call.args {
        [_] => {
            call.budget.spend(MAX_DECIMAL_DIGITS)?;
            let quotient = decimal::divide(&left, &right, MAX_DECIMAL_DIGITS as i64, None)?;
            decimal::shed_zeros(quotient, own_scale - right.fractional_digit_count())
        }
        [_, mode] => decimal::divide(&left, &right, own_scale, rounding(mode)?)?,
        _ => {
            let scale =
                call.arg(1).as_int().ok_or_else(|| EvalError::mismatch(2, call.arg(1), "a scale needs an integer"))?;
            decimal::divide(&left, &right, scale, rounding(call.arg(2))?)?
        }
    })
}

fn move_point(call: &Call, direction: i64) -> Result {
    decimal::check_scale(call.int(0))?;
    let (digits, scale) = this(call)?.as_bigint_and_exponent();
    let scale = scale + direction * call.int(0);
    let moved = BigDecimal::new(digits, scale);
    decimal::finish(if scale < 0 || moved.is_zero() { moved.with_scale(scale.max(0)) } else { moved })
}
