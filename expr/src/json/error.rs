use std::fmt;

use super::{MAX_DEPTH, MAX_DIGITS};

/// Text that is not JSON, or a value that JSON cannot hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    message: String,
    /// From the top to the value that could not be written, such as `.lines[2].price`.
    path: String,
}

/// What stopped the reader. It fits in registers, so that the path without errors stays cheap.
#[derive(Clone, Copy)]
pub(super) struct Fault {
    pub at: u32,
    pub problem: Problem,
}

#[derive(Clone, Copy)]
pub(super) enum Problem {
    Value,
    Name,
    Colon,
    MemberEnd,
    ItemEnd,
    StringEnd,
    Escape,
    Digit,
    End,
    NotUtf8,
    TooDeep,
    TooManyDigits,
    TooLong,
}

impl Problem {
    #[cold]
    pub(super) fn at(self, at: usize) -> Fault {
        Fault { at: at as u32, problem: self }
    }
}

impl Fault {
    #[cold]
    pub(super) fn explain(self, text: &[u8]) -> JsonError {
        let at = self.at as usize;
        let expected = |what: &str| {
            let rest = text.get(at..).unwrap_or_default();
            match String::from_utf8_lossy(&rest[..rest.len().min(4)]).chars().next() {
                Some(found) => format!("expected {what} at byte {at}, but found `{}`", shown(found)),
                None if text.is_empty() => "it is empty".to_owned(),
                None => format!("expected {what}, but it ends after {at} bytes"),
            }
        };
        JsonError::new(match self.problem {
            Problem::Value => expected("a value"),
            Problem::Name => expected("a name in double quotes"),
            Problem::Colon => expected("`:`"),
            Problem::MemberEnd => expected("`,` or `}`"),
            Problem::ItemEnd => expected("`,` or `]`"),
            Problem::StringEnd => expected("more of a string or its closing quote"),
            Problem::Escape => expected("an escape such as `\\n` or `\\u00e9`"),
            Problem::Digit => expected("a digit"),
            Problem::End => expected("nothing after the value"),
            Problem::NotUtf8 => format!("byte {at} is not UTF-8"),
            Problem::TooDeep => format!("lists and objects are nested more than {MAX_DEPTH} deep at byte {at}"),
            Problem::TooManyDigits => format!("the number at byte {at} has more than {MAX_DIGITS} digits"),
            Problem::TooLong => "it is longer than 2 GiB".to_owned(),
        })
    }
}

fn shown(character: char) -> String {
    if character.is_ascii_graphic() { character.to_string() } else { character.escape_debug().to_string() }
}

impl JsonError {
    #[cold]
    pub(super) fn new(message: String) -> JsonError {
        JsonError(Box::new(Details { message, path: String::new() }))
    }

    #[cold]
    pub(super) fn within(mut self, step: fmt::Arguments<'_>) -> JsonError {
        self.0.path.insert_str(0, &step.to_string());
        self
    }
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, path } = &*self.0;
        if !path.is_empty() {
            write!(f, "at `{}`, ", path.strip_prefix('.').unwrap_or(path))?;
        }
        f.write_str(message)
    }
}

impl std::error::Error for JsonError {}
