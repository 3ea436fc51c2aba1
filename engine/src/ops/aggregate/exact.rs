//! A sum from which a term can be taken out again without a trace, in its value or in its type.

use millrace_expr::{EvalError, Value, ops};
use smallvec::SmallVec;

use crate::wire::{self, Decoded, ValueCodec};

/// Indexes into [`ExactSum::counts`].
const INTEGERS: usize = 0;
const DECIMALS: usize = 1;
const FLOATS: usize = 2;
const DOUBLES: usize = 3;
/// Infinite terms of each sign, among the floats and doubles. A NaN counts as both.
const ABOVE: usize = 4;
const BELOW: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct ExactSum {
    /// What `+` gives for the terms, rounded once.
    pub value: Value,
    counts: [i64; 6],
    integers: i128,
    /// Null with no such term.
    decimals: Value,
    fractions: Expansion,
}

/// Doubles of rising magnitude whose bits do not overlap. Their sum, taken exactly, is the number.
#[derive(Clone, Default)]
struct Expansion(SmallVec<[f64; 4]>);

impl ExactSum {
    pub fn terms(&self) -> i64 {
        self.counts[..=DOUBLES].iter().sum()
    }

    /// Adds each number whose sign is 1, and takes out each whose sign is -1. With `widens`, integers that add up
    /// to more than 64 bits give a double.
    pub fn with<'a>(mut self, terms: impl Iterator<Item = (&'a Value, i64)>, widens: bool) -> Result<Self, EvalError> {
        for (term, sign) in terms {
            match *term {
                Value::Float(number) => self.add_fraction(FLOATS, number.into(), sign)?,
                Value::Double(number) => self.add_fraction(DOUBLES, number, sign)?,
                Value::Int(number) => {
                    self.counts[INTEGERS] += sign;
                    self.integers += i128::from(number) * i128::from(sign);
                }
                _ => self.add_decimal(term, sign)?,
            }
        }
        self.value = self.total(widens)?;
        Ok(self)
    }

    fn add_decimal(&mut self, term: &Value, sign: i64) -> Result<(), EvalError> {
        self.counts[DECIMALS] += sign;
        self.decimals = match &self.decimals {
            _ if self.counts[DECIMALS] <= 0 => Value::Null,
            Value::Null => term.clone(),
            sum if sign > 0 => ops::add(sum, term)?,
            sum => ops::subtract(sum, term)?,
        };
        Ok(())
    }

    fn add_fraction(&mut self, kind: usize, term: f64, sign: i64) -> Result<(), EvalError> {
        self.counts[kind] += sign;
        if term.is_finite() {
            return self.fractions.add(term * sign as f64);
        }
        self.counts[ABOVE] += sign * i64::from(term != f64::NEG_INFINITY);
        self.counts[BELOW] += sign * i64::from(term != f64::INFINITY);
        Ok(())
    }

    fn total(&self, widens: bool) -> Result<Value, EvalError> {
        let (whole, has_fractions) =
            (i64::try_from(self.integers).ok(), self.counts[FLOATS] + self.counts[DOUBLES] > 0);
        let rest = match whole {
            Some(whole) if !has_fractions => Value::Int(whole),
            None if !has_fractions && !widens => return Err(too_large("an integer")),
            _ if self.counts[FLOATS] > 0 && self.counts[DOUBLES] == 0 => Value::Float(self.nearest_double()? as f32),
            _ => Value::Double(self.nearest_double()?),
        };
        if self.decimals.is_null() { Ok(rest) } else { ops::add(&self.decimals, &rest) }
    }

    /// Of all but the decimals.
    fn nearest_double(&self) -> Result<f64, EvalError> {
        let (mut sum, high) = (self.fractions.clone(), self.integers as f64);
        [high, (self.integers - high as i128) as f64].into_iter().try_for_each(|part| sum.add(part))?;
        Ok(match (self.counts[ABOVE] > 0, self.counts[BELOW] > 0) {
            (false, false) => sum.rounded(),
            (true, false) => f64::INFINITY,
            (false, true) => f64::NEG_INFINITY,
            (true, true) => f64::NAN,
        })
    }

    pub fn weight(&self) -> usize {
        size_of::<Self>() + 2 * self.decimals.weight() + size_of_val(&*self.fractions.0)
    }

    pub fn write(&self, codec: &mut ValueCodec, out: &mut Vec<u8>) {
        self.counts.iter().for_each(|&count| wire::put_len(count as usize, out));
        [self.integers >> 64, self.integers].into_iter().for_each(|half| wire::put_i64(half as i64, out));
        [&self.decimals, &self.value].into_iter().for_each(|value| codec.write(value, out));
        wire::put_len(self.fractions.0.len(), out);
        self.fractions.0.iter().for_each(|part| wire::put_i64(part.to_bits() as i64, out));
    }

    pub fn read(codec: &mut ValueCodec, bytes: &mut &[u8]) -> Decoded<Self> {
        let mut counts = [0; 6];
        for count in &mut counts {
            *count = wire::take_len(bytes)? as i64;
        }
        let integers = i128::from(wire::take_i64(bytes)?) << 64 | i128::from(wire::take_i64(bytes)? as u64);
        let (decimals, value) = (codec.read(bytes)?, codec.read(bytes)?);
        let parts = (0..wire::take_len(bytes)?).map(|_| Ok(f64::from_bits(wire::take_i64(bytes)? as u64)));
        Ok(Self { value, counts, integers, decimals, fractions: Expansion(parts.collect::<Decoded<_>>()?) })
    }
}

fn too_large(kind: &str) -> EvalError {
    EvalError::new("overflow", format!("the sum is too large for {kind}; add up `#decimal(…)` of the values"))
}

/// The rounded sum, and exactly what rounding took from it.
fn split_sum(a: f64, b: f64) -> (f64, f64) {
    let (large, small) = if a.abs() < b.abs() { (b, a) } else { (a, b) };
    let sum = large + small;
    (sum, small - (sum - large))
}

impl Expansion {
    fn add(&mut self, mut carry: f64) -> Result<(), EvalError> {
        self.0.retain(|part| {
            (carry, *part) = split_sum(carry, *part);
            *part != 0.0
        });
        self.0.extend((carry != 0.0).then_some(carry));
        if carry.is_finite() { Ok(()) } else { Err(too_large("a double")) }
    }

    /// The nearest double, so that it does not depend on the order in which the terms came.
    fn rounded(&self) -> f64 {
        let (mut parts, mut sum, mut rest) = (self.0.iter().rev(), 0.0, 0.0);
        while rest == 0.0
            && let Some(&part) = parts.next()
        {
            (sum, rest) = split_sum(sum, part);
        }
        // What looked like a tie is none if smaller parts lean the same way.
        let neighbour = sum + 2.0 * rest;
        let leans = parts.next().is_some_and(|next| next.signum() == rest.signum());
        if leans && neighbour - sum == 2.0 * rest { neighbour } else { sum }
    }
}
