//! `T(Math)`.

use std::cmp::Ordering;
use std::f64::consts;

use bigdecimal::RoundingMode;

use super::entry::{Known, Owner, Section, section};
use super::integer::within;
use super::{Call, Type};
use crate::error::{EvalError, Result};
use crate::ops::arithmetic::{self, Pair, integers, power, promote};
use crate::ops::{compare, decimal};
use crate::shape::Shape;
use crate::syntax::Arithmetic;
use crate::value::Value;

pub(super) static STATICS: Section = section! { "T(Math)", Owner::Types(&[Type::Math]);
    /// Without its sign.
    "abs(x: number) -> same" ["T(Math).abs(-3)" => "3"].free() |c| abs(c.arg(0))?;
    /// The greater, in the wider of the two types.
    "max(x: number, y: number) -> number" ["T(Math).max(2, 3.5)" => "3.5"].free().shaped(|known, _| wider(known))
        |c| extreme(c, Ordering::Greater, max)?;
    /// The lesser, in the wider of the two types.
    "min(x: number, y: number) -> number" ["T(Math).min(2, 3)" => "2"].free().shaped(|known, _| wider(known))
        |c| extreme(c, Ordering::Less, min)?;
    /// The nearest integer; a half goes up.
    "round(x: number) -> integer" ["T(Math).round(-2.5)" => "-2"].free() |c| round(c.arg(0))?;
    /// Rounded down.
    "floor(x: double) -> double" ["T(Math).floor(-1.5)" => "-2.0"].free() |c| c.double(0).floor();
    /// Rounded up.
    "ceil(x: double) -> double" ["T(Math).ceil(1.2)" => "2.0"].free() |c| c.double(0).ceil();
    /// Rounded to the nearest; a half goes to the even one.
    "rint(x: double) -> double" ["T(Math).rint(2.5)" => "2.0"].free() |c| c.double(0).round_ties_even();
    /// -1.0, 0.0 or 1.0, by the sign.
    "signum(x: number) -> number" ["T(Math).signum(-2.5)" => "-1.0"].free().shaped(|known, _| floating_shape(known))
        |c| floating_like(c.arg(0), if c.double(0) == 0.0 { c.double(0) } else { c.double(0).signum() });
    /// `x` with the sign of `y`.
    "copySign(x: number, y: number) -> number" ["T(Math).copySign(3.0, -1.0)" => "-3.0"].free()
        .shaped(|known, _| floating_shape(known)) |c| floating_like(c.arg(0), c.double(0).copysign(c.double(1)));
    /// `x` to the power `y`.
    "pow(x: double, y: double) -> double" ["T(Math).pow(2, 10)" => "1024.0"].free() |c| power(c.double(0), c.double(1));
    /// The square root.
    "sqrt(x: double) -> double" ["T(Math).sqrt(16)" => "4.0"].free() |c| c.double(0).sqrt();
    /// The cube root.
    "cbrt(x: double) -> double" ["T(Math).cbrt(27)" => "3.0"].free() |c| libm::cbrt(c.double(0));
    /// The length of the vector (`x`, `y`).
    "hypot(x: double, y: double) -> double" ["T(Math).hypot(3, 4)" => "5.0"].free() |c| libm::hypot(c.double(0), c.double(1));
    /// e to the power `x`.
    "exp(x: double) -> double" ["T(Math).exp(0)" => "1.0"].free() |c| c.double(0).exp();
    /// `exp(x) - 1`, exact near 0.
    "expm1(x: double) -> double" ["T(Math).expm1(0)" => "0.0"].free() |c| libm::expm1(c.double(0));
    /// The natural logarithm.
    "log(x: double) -> double" ["T(Math).log(1)" => "0.0"].free() |c| c.double(0).ln();
    /// The logarithm to base 10.
    "log10(x: double) -> double" ["T(Math).log10(1000)" => "3.0"].free() |c| libm::log10(c.double(0));
    /// `log(1 + x)`, exact near 0.
    "log1p(x: double) -> double" ["T(Math).log1p(0)" => "0.0"].free() |c| libm::log1p(c.double(0));
    /// The sine of an angle in radians.
    "sin(x: double) -> double" ["T(Math).sin(0)" => "0.0"].free() |c| c.double(0).sin();
    /// The cosine.
    "cos(x: double) -> double" ["T(Math).cos(0)" => "1.0"].free() |c| c.double(0).cos();
    /// The tangent.
    "tan(x: double) -> double" ["T(Math).tan(0)" => "0.0"].free() |c| c.double(0).tan();
    /// The arc sine.
    "asin(x: double) -> double" ["T(Math).asin(0)" => "0.0"].free() |c| libm::asin(c.double(0));
    /// The arc cosine.
    "acos(x: double) -> double" ["T(Math).acos(1)" => "0.0"].free() |c| libm::acos(c.double(0));
    /// The arc tangent.
    "atan(x: double) -> double" ["T(Math).atan(0)" => "0.0"].free() |c| libm::atan(c.double(0));
    /// The angle of the point (`x`, `y`).
    "atan2(y: double, x: double) -> double" ["T(Math).atan2(0, 1)" => "0.0"].free() |c| libm::atan2(c.double(0), c.double(1));
    /// The hyperbolic sine.
    "sinh(x: double) -> double" ["T(Math).sinh(0)" => "0.0"].free() |c| libm::sinh(c.double(0));
    /// The hyperbolic cosine.
    "cosh(x: double) -> double" ["T(Math).cosh(0)" => "1.0"].free() |c| libm::cosh(c.double(0));
    /// The hyperbolic tangent.
    "tanh(x: double) -> double" ["T(Math).tanh(0)" => "0.0"].free() |c| libm::tanh(c.double(0));
    /// Degrees as radians.
    "toRadians(x: double) -> double" ["T(Math).toRadians(180) == T(Math).PI" => "true"].free() |c| c.double(0).to_radians();
    /// Radians as degrees.
    "toDegrees(x: double) -> double" ["T(Math).toDegrees(T(Math).PI)" => "180.0"].free() |c| c.double(0).to_degrees();
    /// The remainder of division to the nearest integer.
    "IEEEremainder(x: double, y: double) -> double" ["T(Math).IEEEremainder(7, 4)" => "-1.0"].free()
        |c| libm::remainder(c.double(0), c.double(1));
    /// `x * y + z`, rounded once.
    "fma(x: double, y: double, z: double) -> double" ["T(Math).fma(2.0, 3.0, 1.0)" => "7.0"].free()
        |c| c.double(0).mul_add(c.double(1), c.double(2));
    /// The next double above `x`.
    "nextUp(x: double) -> double" ["T(Math).nextUp(1.0)" => "1.0000000000000002"].free() |c| c.double(0).next_up();
    /// The next double below `x`.
    "nextDown(x: double) -> double" ["T(Math).nextDown(1.0)" => "0.9999999999999999"].free() |c| c.double(0).next_down();
    /// The next double, or float, after `x` in the direction of `y`.
    "nextAfter(x: number, y: double) -> number" ["T(Math).nextAfter(1.0, 0.0)" => "0.9999999999999999"].free()
        .shaped(|known, _| floating_shape(known)) |c| next_after(c.arg(0), c.double(0), c.double(1));
    /// The gap between `x` and the next double away from 0.
    "ulp(x: double) -> double" ["T(Math).ulp(4503599627370496.0)" => "1.0"].free() |c| c.double(0).abs().next_up() - c.double(0).abs();
    /// `x` times 2 to the power `n`.
    "scalb(x: double, n: integer) -> double" ["T(Math).scalb(3.0, 2)" => "12.0"].free()
        |c| libm::scalbn(c.double(0), within(c.int(1), 32)? as i32);
    /// The binary exponent of `x`.
    "getExponent(x: double) -> integer" ["T(Math).getExponent(8.0)" => "3"].free()
        |c| (c.double(0).to_bits() >> 52 & 0x7ff) as i64 - 1023;
    /// The quotient, rounded down.
    "floorDiv(x: integer, y: integer) -> integer" ["T(Math).floorDiv(-7, 2)" => "-4"].free()
        |c| exact(c, Arithmetic::Divide)? - i64::from(rounds_up(c)?);
    /// The remainder of `floorDiv`, which has the sign of `y`.
    "floorMod(x: integer, y: integer) -> integer" ["T(Math).floorMod(-7, 3)" => "2"].free()
        |c| exact(c, Arithmetic::Remainder)? + if rounds_up(c)? { c.int(1) } else { 0 };
    /// The same as `x + y`.
    "addExact(x: integer, y: integer) -> integer" ["T(Math).addExact(1, 2)" => "3"].free() |c| exact(c, Arithmetic::Add)?;
    /// The same as `x - y`.
    "subtractExact(x: integer, y: integer) -> integer" ["T(Math).subtractExact(1, 2)" => "-1"].free()
        |c| exact(c, Arithmetic::Subtract)?;
    /// The same as `x * y`.
    "multiplyExact(x: integer, y: integer) -> integer" ["T(Math).multiplyExact(2, 3)" => "6"].free()
        |c| exact(c, Arithmetic::Multiply)?;
    /// The upper 64 bits of the 128-bit product.
    "multiplyHigh(x: integer, y: integer) -> integer" ["T(Math).multiplyHigh(T(Long).MAX_VALUE, 8L)" => "3"].free()
        |c| ((i128::from(c.int(0)) * i128::from(c.int(1))) >> 64) as i64;
    /// The same as `x + 1`.
    "incrementExact(x: integer) -> integer" ["T(Math).incrementExact(1)" => "2"].free() |c| exact(c, Arithmetic::Add)?;
    /// The same as `x - 1`.
    "decrementExact(x: integer) -> integer" ["T(Math).decrementExact(1)" => "0"].free() |c| exact(c, Arithmetic::Subtract)?;
    /// The same as `-x`.
    "negateExact(x: integer) -> integer" ["T(Math).negateExact(1)" => "-1"].free() |c| integers(Arithmetic::Subtract, 0, c.int(0))?;
    /// The same as `abs`.
    "absExact(x: integer) -> integer" ["T(Math).absExact(-1)" => "1"].free() |c| abs(c.arg(0))?;
    /// `x`, which must fit 32 bits.
    "toIntExact(x: integer) -> integer" ["T(Math).toIntExact(5)" => "5"].free() |c| within(c.int(0), 32)?;
    /// A random double from 0 up to 1. A record that is processed again gets another.
    "random() -> double" ["T(Math).random() < 1" => "true"].free().random() |_| rand::random::<f64>();
    /// π.
    "PI -> double" ["T(Math).PI" => "3.141592653589793"] |_| consts::PI;
    /// The base of the natural logarithm.
    "E -> double" ["T(Math).E" => "2.718281828459045"] |_| consts::E;
};

/// Java's `max`: NaN wins, and 0.0 is greater than -0.0.
pub(super) fn max(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::max_by(a, b, f64::total_cmp) }
}

pub(super) fn min(a: f64, b: f64) -> f64 {
    -max(-a, -b)
}

fn extreme(call: &Call, wanted: Ordering, of_doubles: fn(f64, f64) -> f64) -> Result {
    let (x, y) = (call.arg(0).plain(), call.arg(1).plain());
    Ok(match promote(x, y) {
        Some(Pair::Ints(a, b)) => if b.cmp(&a) == wanted { b } else { a }.into(),
        Some(Pair::Doubles(a, b)) => of_doubles(a, b).into(),
        Some(Pair::Floats(a, b)) => (of_doubles(a.into(), b.into()) as f32).into(),
        _ => decimal::of(if compare(y, x)? == wanted { y } else { x })?.into_owned().into(),
    })
}

pub(super) fn abs(number: &Value) -> Result {
    Ok(match number.plain() {
        Value::Int(number) => number.checked_abs().ok_or_else(EvalError::overflow)?.into(),
        Value::Float(number) => number.abs().into(),
        Value::Double(number) => number.abs().into(),
        other => decimal::of(other)?.abs().into(),
    })
}

fn round(number: &Value) -> Result<i64> {
    let half_up = |number: f64| number.floor() + if number - number.floor() >= 0.5 { 1.0 } else { 0.0 };
    Ok(match number.plain() {
        Value::Int(number) => *number,
        Value::Float(number) => (half_up((*number).into()) as i32).into(),
        Value::Double(number) => half_up(*number) as i64,
        other => {
            let raised = arithmetic::apply(Arithmetic::Add, other, &Value::Double(0.5))?;
            let rounded = decimal::of(&raised)?.with_scale_round(0, RoundingMode::Floor);
            decimal::whole_part(&rounded).ok_or_else(EvalError::overflow)?
        }
    })
}

/// With one argument, the second operand is 1.
fn exact(call: &Call, op: Arithmetic) -> Result<i64> {
    integers(op, call.int(0), call.int_or(1, 1))
}

/// Whether cutting off the quotient's fraction raises it.
fn rounds_up(call: &Call) -> Result<bool> {
    exact(call, Arithmetic::Remainder).map(|remainder| remainder != 0 && (remainder < 0) != (call.int(1) < 0))
}

fn next_after(model: &Value, x: f64, y: f64) -> Value {
    match model {
        Value::Float(start) if x < y => start.next_up().into(),
        Value::Float(start) if x > y => start.next_down().into(),
        _ => floating_like(model, libm::nextafter(x, y)),
    }
}

fn floating_like(model: &Value, number: f64) -> Value {
    if let Value::Float(_) = model { Value::Float(number as f32) } else { Value::Double(number) }
}

fn floating_shape(known: &[Known]) -> Shape {
    match known[0].shape.without_null() {
        Shape::Float => Shape::Float,
        shape if shape.may_be(crate::value::Kind::Float) => Shape::Unknown,
        _ => Shape::Double,
    }
}

fn wider(known: &[Known]) -> Shape {
    let kinds = known[0].shape.without_null().kind().zip(known[1].shape.without_null().kind());
    kinds.map_or(Shape::Unknown, |(a, b)| Shape::of_kind(a.max(b)))
}
