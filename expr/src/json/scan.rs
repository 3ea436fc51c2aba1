//! Checks JSON and finds where its parts end, sixteen bytes at a time, without building anything.
//!
//! Every function takes text that is followed by [`PADDING`] zeros. A zero is an error wherever it stands, so no
//! scan runs past the end, and none needs to look for it.

use wide::u8x16;

use super::error::{Fault, Problem};
use super::{MAX_DEPTH, MAX_DIGITS};

pub(super) const PADDING: usize = 48;

/// The offset just past what was scanned.
pub(super) type End = Result<usize, Fault>;

#[inline(always)]
pub(super) fn lanes(text: &[u8], at: usize) -> u8x16 {
    let bytes: [u8; 16] = text[at..at + 16].try_into().expect("the range is 16 long");
    u8x16::from(bytes)
}

/// A bit for each byte that cannot stand as it is in a string.
#[inline(always)]
pub(super) fn special_bytes(bytes: u8x16) -> u32 {
    let is_control = bytes.min(u8x16::splat(0x1F)).simd_eq(bytes);
    (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\')) | is_control).to_bitmask()
}

#[inline(always)]
pub(super) fn space(text: &[u8], mut at: usize) -> usize {
    while text[at] <= b' ' && matches!(text[at], b' ' | b'\n' | b'\r' | b'\t') {
        at += 1;
    }
    at
}

/// Up to the next quote, backslash or control character.
#[inline(always)]
pub(super) fn plain_run(text: &[u8], mut at: usize) -> usize {
    loop {
        let special = special_bytes(lanes(text, at));
        if special != 0 {
            return at + special.trailing_zeros() as usize;
        }
        at += 16;
    }
}

/// From just after a string's opening quote.
#[inline(always)]
pub(super) fn string(text: &[u8], at: usize) -> End {
    let at = plain_run(text, at);
    if text[at] == b'"' { Ok(at + 1) } else { escaped_string(text, at) }
}

#[inline(never)]
fn escaped_string(text: &[u8], mut at: usize) -> End {
    while text[at] == b'\\' {
        at = plain_run(text, escape(text, at)?.1);
    }
    if text[at] == b'"' { Ok(at + 1) } else { Err(Problem::StringEnd.at(at)) }
}

/// The UTF-16 unit that the escape at `at` stands for, and its end.
#[inline]
pub(super) fn escape(text: &[u8], at: usize) -> Result<(u32, usize), Fault> {
    let byte = match text[at + 1] {
        byte @ (b'"' | b'\\' | b'/') => byte,
        b'b' => 0x08,
        b'f' => 0x0C,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'u' => {
            let unit = (at + 2..at + 6).try_fold(0, |unit, at| {
                char::from(text[at]).to_digit(16).map(|digit| unit * 16 + digit).ok_or_else(|| Problem::Escape.at(at))
            })?;
            return Ok((unit, at + 6));
        }
        _ => return Err(Problem::Escape.at(at + 1)),
    };
    Ok((u32::from(byte), at + 2))
}

/// One or more digits.
#[inline(always)]
fn digits(text: &[u8], start: usize) -> End {
    let mut at = start;
    loop {
        let values = lanes(text, at) - u8x16::splat(b'0');
        let run = values.min(u8x16::splat(9)).simd_eq(values).to_bitmask().trailing_ones() as usize;
        at += run;
        if at - start > MAX_DIGITS {
            return Err(Problem::TooManyDigits.at(start));
        }
        if run < 16 {
            return if at == start { Err(Problem::Digit.at(at)) } else { Ok(at) };
        }
    }
}

#[inline(always)]
pub(super) fn number(text: &[u8], mut at: usize) -> End {
    at += usize::from(text[at] == b'-');
    at = if text[at] == b'0' { at + 1 } else { digits(text, at)? };
    if text[at] == b'.' {
        at = digits(text, at + 1)?;
    }
    if text[at] | 0x20 == b'e' {
        at = digits(text, at + 1 + usize::from(matches!(text[at + 1], b'+' | b'-')))?;
    }
    Ok(at)
}

/// `true`, `false` or `null`.
#[inline(always)]
pub(super) fn word(text: &[u8], at: usize) -> End {
    match &text[at..at + 5] {
        [b't', b'r', b'u', b'e', _] | [b'n', b'u', b'l', b'l', _] => Ok(at + 4),
        b"false" => Ok(at + 5),
        _ => Err(Problem::Value.at(at)),
    }
}

/// Any value that lies inside `depth` lists and objects.
#[inline(always)]
pub(super) fn value(text: &[u8], at: usize, depth: usize) -> End {
    match text[at] {
        b'"' => string(text, at + 1),
        b'0'..=b'9' | b'-' => number(text, at),
        b'{' | b'[' => container(text, at, deeper(depth, at)?),
        _ => word(text, at),
    }
}

#[inline(always)]
pub(super) fn deeper(depth: usize, at: usize) -> Result<usize, Fault> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(Problem::TooDeep.at(at)) }
}

#[inline(never)]
fn container(text: &[u8], mut at: usize, depth: usize) -> End {
    let is_object = text[at] == b'{';
    let mut first = true;
    loop {
        let next = if is_object { member(text, at, first)? } else { item(text, at, first)? };
        match next {
            Next::Value { at: start, .. } => at = value(text, start, depth)?,
            Next::Closed(end) => return Ok(end),
        }
        first = false;
    }
}

pub(super) enum Next {
    /// In an object, `name` is the range inside the name's quotes.
    Value {
        name: (usize, usize),
        at: usize,
    },
    Closed(usize),
}

/// From the opening bracket if `first`, else from the end of a value, to the next value.
#[inline(always)]
fn separator(text: &[u8], at: usize, first: bool, closing: u8, problem: Problem) -> Result<Next, Fault> {
    let at = space(text, at + usize::from(first));
    match text[at] {
        byte if byte == closing => Ok(Next::Closed(at + 1)),
        _ if first => Ok(Next::Value { name: (0, 0), at }),
        b',' => Ok(Next::Value { name: (0, 0), at: space(text, at + 1) }),
        _ => Err(problem.at(at)),
    }
}

#[inline(always)]
pub(super) fn item(text: &[u8], at: usize, first: bool) -> Result<Next, Fault> {
    separator(text, at, first, b']', Problem::ItemEnd)
}

#[inline(always)]
pub(super) fn member(text: &[u8], at: usize, first: bool) -> Result<Next, Fault> {
    let quote = match separator(text, at, first, b'}', Problem::MemberEnd)? {
        Next::Value { at, .. } if text[at] == b'"' => at,
        Next::Value { at, .. } => return Err(Problem::Name.at(at)),
        closed => return Ok(closed),
    };
    let name_end = string(text, quote + 1)?;
    let colon = space(text, name_end);
    if text[colon] != b':' {
        return Err(Problem::Colon.at(colon));
    }
    Ok(Next::Value { name: (quote + 1, name_end - 1), at: space(text, colon + 1) })
}

/// The bytes that led up to a member's value in an earlier record, such as `,"price":`. If they come again, they
/// need no checking and no lookup.
#[derive(Clone, Copy)]
pub(super) struct Lead {
    bytes: [u8x16; 2],
    /// A bit for each byte that must match. One past them is set in a lead too long to keep, which never matches.
    required: u64,
    len: usize,
}

impl Lead {
    #[inline(always)]
    pub(super) fn new(text: &[u8], start: usize, end: usize) -> Lead {
        let len = end - start;
        Lead { bytes: [lanes(text, start), lanes(text, start + 16)], required: (1 << len.min(33)) - 1, len }
    }

    /// Where the value starts, if the text goes on as it did before.
    #[inline(always)]
    pub(super) fn follow(&self, text: &[u8], at: usize) -> Option<usize> {
        let ahead = &text[at..at + 32];
        let equal = |half: usize| u64::from(lanes(ahead, half * 16).simd_eq(self.bytes[half]).to_bitmask());
        ((equal(0) | (equal(1) << 16)) & self.required == self.required).then(|| space(text, at + self.len))
    }
}
