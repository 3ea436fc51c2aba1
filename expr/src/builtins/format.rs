//! Java's `String.format`, for the United States' conventions.

use super::object::hash_code;
use crate::error::{EvalError, Result, describe, shorten};
use crate::limits::{TextBuilder, check_bytes};
use crate::ops::utf16;
use crate::value::{NULL, Value};

/// One `%…` of a pattern.
struct Specifier<'a> {
    written: &'a str,
    position: Option<usize>,
    flags: &'a str,
    width: Option<usize>,
    precision: Option<usize>,
    conversion: char,
}

/// As Spring calls it, one list as the only value stands for its items.
pub(super) fn format(pattern: &str, values: &[&Value]) -> Result {
    let spread: Vec<&Value>;
    let values = match values {
        [Value::List(items)] => {
            spread = items.iter().collect();
            &spread[..]
        }
        _ => values,
    };
    let (mut out, mut rest) = (TextBuilder::default(), pattern);
    let (mut ordinary, mut last) = (0.., None);
    while let Some(at) = rest.find('%') {
        out.push(&rest[..at])?;
        let specifier = Specifier::parse(&rest[at..])?;
        rest = &rest[at + specifier.written.len()..];
        let value = if matches!(specifier.conversion, '%' | 'n') {
            &NULL
        } else {
            if !specifier.has('<') {
                last = specifier.position.map_or_else(|| ordinary.next(), |position| position.checked_sub(1));
            }
            last.and_then(|index| values.get(index)).ok_or_else(|| specifier.invalid("has no value to format"))?.plain()
        };
        specifier.write(value, &mut out)?;
    }
    out.push(rest)?;
    Ok(out.finish())
}

/// Splits a leading number off, if there is one.
fn number(text: &str) -> (Option<usize>, &str) {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    ((!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX)), rest)
}

impl<'a> Specifier<'a> {
    fn parse(text: &'a str) -> Result<Specifier<'a>> {
        let (position, rest) = match number(&text[1..]) {
            (Some(position), rest) if rest.starts_with('$') => (Some(position), &rest[1..]),
            _ => (None, &text[1..]),
        };
        let (flags, rest) = rest.split_at(rest.bytes().take_while(|byte| b"-#+ 0,(<".contains(byte)).count());
        let (width, rest) = number(rest);
        let (precision, rest) =
            rest.strip_prefix('.').map(number).filter(|(given, _)| given.is_some()).unwrap_or((None, rest));
        let conversion = rest.chars().next();
        let written = &text[..text.len() - rest.len() + conversion.map_or(0, char::len_utf8)];
        let specifier =
            Specifier { written, position, flags, width, precision, conversion: conversion.unwrap_or_default() };
        check_bytes(width.max(precision).unwrap_or(0))?;
        specifier.validate().map(|()| specifier)
    }

    fn validate(&self) -> Result<()> {
        let (flags, takes_precision) = match self.conversion {
            's' | 'S' | 'b' | 'B' | 'h' | 'H' => ("-<", true),
            'c' | 'C' | '%' => ("-<", false),
            'd' => ("-+ 0,(<", false),
            'x' | 'X' | 'o' => ("-#0<", false),
            'f' => ("-#+ 0,(<", true),
            'e' | 'E' => ("-#+ 0(<", true),
            'g' | 'G' => ("-+ 0,(<", true),
            'n' if self.width.is_none() => ("", false),
            't' | 'T' => return Err(self.invalid("is not supported; write `#formatTime(time, pattern)`")),
            _ => return Err(self.invalid("is not a format; write `%%` for a percent sign")),
        };
        let foreign =
            self.flags.char_indices().any(|(at, flag)| !flags.contains(flag) || self.flags[..at].contains(flag));
        let clash = self.has('-') && self.has('0') || self.has('+') && self.has(' ');
        let lacks_width = (self.has('-') || self.has('0')) && self.width.is_none();
        if foreign || clash || lacks_width || self.precision.is_some() && !takes_precision {
            return Err(self.invalid("has flags, a width or a precision that do not go together"));
        }
        Ok(())
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    #[cold]
    fn invalid(&self, reason: &str) -> EvalError {
        EvalError::invalid(format!("`{}` in the pattern {reason}", shorten(self.written)))
    }

    fn write(&self, value: &Value, out: &mut TextBuilder) -> Result<()> {
        if self.written == "%s" && !matches!(value, Value::BadText(_)) {
            return out.push_value(value);
        }
        let mut text = self.text(value)?;
        if self.conversion.is_ascii_uppercase() {
            text = text.to_uppercase();
        }
        let padding = " ".repeat(self.width.map_or(0, |width| width.saturating_sub(utf16::length(&text))));
        let parts = if self.has('-') { [&text, &padding] } else { [&padding, &text] };
        parts.into_iter().try_for_each(|part| out.push(part))
    }

    fn text(&self, value: &Value) -> Result<String> {
        let cut = |mut text: String| {
            text.truncate(self.precision.map_or(text.len(), |units| utf16::to_byte(&text, units)));
            text
        };
        Ok(match (self.conversion.to_ascii_lowercase(), value) {
            ('%', _) => "%".to_owned(),
            ('n', _) => "\n".to_owned(),
            (_, Value::BadText(_)) => return Err(EvalError::bad_text()),
            ('b', _) => cut(value.as_bool().unwrap_or(!value.is_null()).to_string()),
            ('s', _) | (_, Value::Null) => cut(value.to_string()),
            ('h', _) => cut(format!("{:x}", hash_code(value))),
            ('c', Value::Char(_) | Value::Int(_)) if let Some(one) = crate::ops::convert::to_char(value) => one.into(),
            ('d', Value::Int(number)) => self.signed(*number < 0, itoa::Buffer::new().format(number.unsigned_abs())),
            ('d', Value::Decimal(number)) if number.fractional_digit_count() == 0 => {
                self.signed(num_traits::Signed::is_negative(&**number), &number.abs().to_plain_string())
            }
            ('x', Value::Int(number)) => self.padded(if self.has('#') { "0x" } else { "" }, &format!("{number:x}"), ""),
            ('o', Value::Int(number)) => self.padded(if self.has('#') { "0" } else { "" }, &format!("{number:o}"), ""),
            ('f' | 'e' | 'g', Value::Float(_) | Value::Double(_) | Value::Decimal(_)) => self.floating(value),
            ('f' | 'e' | 'g', Value::Int(_)) => {
                return Err(self.invalid(&format!("needs a double, not {}; multiply by 1.0", describe(value))));
            }
            _ => return Err(self.invalid(&format!("cannot format {}", describe(value)))),
        })
    }

    fn floating(&self, value: &Value) -> String {
        let number = value.as_double().unwrap_or_default();
        let digits = match value {
            Value::Decimal(exact) => Digits::of(&Value::decimal(exact.abs()).to_string()),
            _ if number.is_nan() => return "NaN".to_owned(),
            _ if number.is_infinite() => {
                let (before, after) = self.signs(number < 0.0);
                return [before, "Infinity", after].concat();
            }
            _ => Digits::of(&Value::Double(number.abs()).to_string()),
        };
        let precision = self.precision.unwrap_or(6) as i64;
        let point = if precision > 0 || self.has('#') { "." } else { "" };
        let magnitude = match self.conversion.to_ascii_lowercase() {
            'f' => digits.fixed(precision, point),
            'e' => digits.scientific(precision, point),
            _ => digits.general(precision.max(1)),
        };
        self.signed(number.is_sign_negative(), &magnitude)
    }

    fn signs(&self, negative: bool) -> (&'static str, &'static str) {
        match negative {
            true if self.has('(') => ("(", ")"),
            true => ("-", ""),
            false if self.has('+') => ("+", ""),
            false if self.has(' ') => (" ", ""),
            false => ("", ""),
        }
    }

    fn signed(&self, negative: bool, magnitude: &str) -> String {
        let (before, after) = self.signs(negative);
        if !self.has(',') {
            return self.padded(before, magnitude, after);
        }
        let whole = magnitude.bytes().take_while(u8::is_ascii_digit).count();
        let grouped = magnitude.char_indices().flat_map(|(at, character)| {
            (0 < at && at < whole && (whole - at) % 3 == 0).then_some(',').into_iter().chain([character])
        });
        self.padded(before, &grouped.collect::<String>(), after)
    }

    fn padded(&self, before: &str, digits: &str, after: &str) -> String {
        let width = self.width.filter(|_| self.has('0')).unwrap_or(0);
        [before, &"0".repeat(width.saturating_sub(before.len() + digits.len() + after.len())), digits, after].concat()
    }
}

/// The number 0.`digits` × 10^`exponent`. Java rounds a double's shortest digits half up, not its exact value.
struct Digits {
    digits: Vec<u8>,
    exponent: i64,
}

impl Digits {
    fn of(text: &str) -> Digits {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let all = || mantissa.bytes().filter(u8::is_ascii_digit);
        let zeros = all().take_while(|digit| *digit == b'0').count();
        let digits: Vec<u8> = all().skip(zeros).collect();
        let whole = mantissa.find('.').unwrap_or(mantissa.len());
        let exponent = if digits.is_empty() { 1 } else { exponent.parse().unwrap_or(0) + whole as i64 - zeros as i64 };
        Digits { digits, exponent }
    }

    fn at(&self, index: i64) -> char {
        usize::try_from(index).ok().and_then(|index| self.digits.get(index)).map_or('0', |digit| char::from(*digit))
    }

    fn rounded(mut self, significant: i64) -> Digits {
        let up = self.at(significant) >= '5';
        self.digits.truncate(significant.max(0) as usize);
        if up {
            while self.digits.pop_if(|digit| *digit == b'9').is_some() {}
            match self.digits.last_mut() {
                Some(last) => *last += 1,
                None => (self.digits, self.exponent) = (vec![b'1'], self.exponent + 1),
            }
        }
        self
    }

    fn fixed(self, places: i64, point: &str) -> String {
        let significant = self.exponent + places;
        let number = self.rounded(significant);
        let run = |range: std::ops::Range<i64>| range.map(|index| number.at(index));
        let end = number.exponent;
        run((end - 1).min(0)..end).chain(point.chars()).chain(run(end..end + places)).collect()
    }

    fn scientific(self, places: i64, point: &str) -> String {
        let number = self.rounded(places + 1);
        let exponent = number.exponent - 1;
        format!("{}e{exponent:+03}", Digits { exponent: 1, ..number }.fixed(places, point))
    }

    fn general(self, significant: i64) -> String {
        let number = self.rounded(significant);
        let plain = (-3..=significant).contains(&number.exponent);
        let places = significant - if plain { number.exponent } else { 1 };
        let point = if places > 0 { "." } else { "" };
        if plain { number.fixed(places, point) } else { number.scientific(places, point) }
    }
}
