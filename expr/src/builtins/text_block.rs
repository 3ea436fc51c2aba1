//! Lines, their indentation, and escapes, as Java's text blocks have them.

use super::character::is_whitespace;
use crate::error::{EvalError, Result};
use crate::limits::{TextBuilder, check_bytes};

/// With every line ending as `\n`.
pub(super) fn normalized(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn margin(line: &str) -> usize {
    line.chars().take_while(|one| is_whitespace(*one)).count()
}

/// Without up to `count` characters of its margin.
fn outdented(line: &str, count: usize) -> &str {
    &line[line.chars().take(count.min(margin(line))).map(char::len_utf8).sum::<usize>()..]
}

pub(super) fn indent(text: &str, count: i64) -> Result {
    let (added, removed) = (count.max(0) as usize, count.min(0).unsigned_abs() as usize);
    check_bytes(added)?;
    let (spaces, mut out) = (" ".repeat(if text.is_empty() { 0 } else { added }), TextBuilder::default());
    for line in normalized(text).split_terminator('\n') {
        [spaces.as_str(), outdented(line, removed), "\n"].into_iter().try_for_each(|part| out.push(part))?;
    }
    Ok(out.finish())
}

/// The last line counts towards the common margin even if it is blank.
pub(super) fn strip_indent(text: &str) -> String {
    let text = normalized(text);
    let lines = || text.split('\n');
    let counted = lines().filter(|line| !line.chars().all(is_whitespace)).chain(lines().next_back());
    let common = counted.map(margin).min().unwrap_or(0);
    let mut out = String::new();
    for line in lines() {
        out.push_str(outdented(line, common).trim_end_matches(is_whitespace));
        out.push('\n');
    }
    out.pop();
    out
}

pub(super) fn translate_escapes(text: &str) -> Result<String> {
    let (mut out, mut rest) = (String::new(), text.chars().peekable());
    while let Some(next) = rest.next() {
        if next != '\\' {
            out.push(next);
            continue;
        }
        match rest.next() {
            Some('b') => out.push('\x08'),
            Some('f') => out.push('\x0c'),
            Some('n') => out.push('\n'),
            Some('r') => out.push('\r'),
            Some('s') => out.push(' '),
            Some('t') => out.push('\t'),
            Some(same @ ('\'' | '"' | '\\')) => out.push(same),
            Some(first @ '0'..='7') => {
                let more = std::iter::from_fn(|| rest.next_if(|one| one.is_digit(8)));
                let digits = more.take(if first <= '3' { 2 } else { 1 });
                out.push(digits.fold(first as u8 - b'0', |code, digit| code * 8 + (digit as u8 - b'0')).into());
            }
            Some('\n') => {}
            Some('\r') => _ = rest.next_if_eq(&'\n'),
            other => {
                let known = r#"\b, \f, \n, \r, \s, \t, \', \", \\ or an octal code"#;
                let found = other.map(String::from).unwrap_or_default();
                return Err(EvalError::invalid(format!("`\\{found}` is not an escape; use {known}")));
            }
        }
    }
    Ok(out)
}
