//! Characters, and `T(Character)`.

use std::sync::LazyLock;

use regex::Regex;

use super::Type;
use super::entry::{Owner, Section, section};
use crate::ops::convert;
use crate::value::{Kind, Kinds, Value};

pub(super) static METHODS: Section = section! { "Characters", Owner::Values(Kinds::of(&[Kind::Char]));
    /// The difference of the two codes.
    "compareTo(other: character) -> integer" ["'c'.charAt(0).compareTo('a')" => "2"]
        |c| convert::to_int(c.this).unwrap_or_default() - code(c.char(0));
    /// The character itself.
    "charValue() -> character" ["'a'.charAt(0).charValue()" => r#""a""#] |c| c.this;
};

pub(super) static STATICS: Section = section! { "T(Character)", Owner::Types(&[Type::Character]);
    /// Whether it is a decimal digit, in any script.
    "isDigit(x: character) -> boolean" ["T(Character).isDigit('7'.charAt(0))" => "true"] |c| is_digit(c.char(0));
    /// Whether it is a letter.
    "isLetter(x: character) -> boolean" ["T(Character).isLetter('é')" => "true"] |c| is_letter(c.char(0));
    /// Whether it is a letter or a digit.
    "isLetterOrDigit(x: character) -> boolean" ["T(Character).isLetterOrDigit('_')" => "false"]
        |c| is_letter(c.char(0)) || is_digit(c.char(0));
    /// Whether Unicode counts it as alphabetic.
    "isAlphabetic(x: character) -> boolean" ["T(Character).isAlphabetic('a')" => "true"] |c| c.char(0).is_alphabetic();
    /// Whether it is in upper case.
    "isUpperCase(x: character) -> boolean" ["T(Character).isUpperCase('A')" => "true"] |c| c.char(0).is_uppercase();
    /// Whether it is in lower case.
    "isLowerCase(x: character) -> boolean" ["T(Character).isLowerCase('A')" => "false"] |c| c.char(0).is_lowercase();
    /// Whether it is white space, other than a non-breaking space.
    "isWhitespace(x: character) -> boolean" ["T(Character).isWhitespace(' ')" => "true"] |c| is_whitespace(c.char(0));
    /// Whether it is one of Unicode's spaces and separators.
    "isSpaceChar(x: character) -> boolean" ["T(Character).isSpaceChar(' ')" => "true"]
        |c| c.char(0).is_whitespace() && !c.char(0).is_control();
    /// Whether it is a control character.
    "isISOControl(x: character) -> boolean" ["T(Character).isISOControl(9)" => "true"] |c| c.char(0).is_control();
    /// In upper case. A code gives a code.
    "toUpperCase(x: text or number) -> any" ["T(Character).toUpperCase('a')" => r#""A""#] |c| recase(c.arg(0), upper)?;
    /// In lower case. A code gives a code.
    "toLowerCase(x: text or number) -> any" ["T(Character).toLowerCase(65)" => "97"] |c| recase(c.arg(0), lower)?;
    /// The value of an ASCII digit or letter, 0 to 35, or -1.
    "getNumericValue(x: character) -> integer" ["T(Character).getNumericValue('7')" => "7"] |c| digit(c.char(0), 36);
    /// The value of an ASCII digit in `radix`, or -1.
    "digit(x: character, radix: integer) -> integer" ["T(Character).digit('f', 16)" => "15"]
        |c| digit(c.char(0), c.int(1));
    /// The digit for a value in `radix`.
    "forDigit(digit: integer, radix: integer) -> character" ["T(Character).forDigit(11, 16)" => r#""b""#]
        |c| radix(c.int(1)).and_then(|radix| char::from_digit(c.int(0).try_into().ok()?, radix)).unwrap_or_default();
    /// The difference of the two codes.
    "compare(x: character, y: character) -> integer" ["T(Character).compare('a', 'b')" => "-1"]
        |c| code(c.char(0)) - code(c.char(1));
    /// A character or a code point as a string.
    "toString(x: character) -> string" ["T(Character).toString(65)" => r#""A""#] |c| c.char(0).to_string();
    /// A code point as a list of one character, even where Java needs two.
    "toChars(x: character) -> list of character" ["T(String).valueOf(T(Character).toChars(128512))" => r#""😀""#]
        |c| Value::list([Value::Char(c.char(0))]);
    /// The least radix.
    "MIN_RADIX -> integer" ["T(Character).MIN_RADIX" => "2"] |_| 2;
    /// The greatest radix.
    "MAX_RADIX -> integer" ["T(Character).MAX_RADIX" => "36"] |_| 36;
    /// A string of one character as that character.
    "valueOf(x: character) -> character" ["T(Character).valueOf('a') == 'a'.charAt(0)" => "true"] |c| c.char(0);
};

fn code(character: char) -> i64 {
    u32::from(character).into()
}

pub(super) fn radix(radix: i64) -> Option<u32> {
    (2..=36).contains(&radix).then_some(radix as u32)
}

fn digit(character: char, base: i64) -> i64 {
    radix(base).and_then(|radix| character.to_digit(radix)).map_or(-1, i64::from)
}

fn is_digit(character: char) -> bool {
    static DIGIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\p{Nd}").expect("a valid class"));
    character.is_ascii_digit() || !character.is_ascii() && DIGIT.is_match(character.encode_utf8(&mut [0; 4]))
}

fn is_letter(character: char) -> bool {
    static LETTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\p{L}").expect("a valid class"));
    character.is_ascii_alphabetic() || !character.is_ascii() && LETTER.is_match(character.encode_utf8(&mut [0; 4]))
}

pub(super) fn is_whitespace(character: char) -> bool {
    match character {
        '\x1c'..='\x1f' => true,
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        _ => character.is_whitespace(),
    }
}

/// A character whose upper case is two, such as ß, stays as it is.
fn upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(character) } else { character }
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// What Java compares when it ignores case.
pub(super) fn fold_case(character: char) -> char {
    lower(upper(character))
}

fn recase(value: &Value, change: fn(char) -> char) -> crate::error::Result {
    match (convert::to_char(value).map(change), value.kind()) {
        (Some(changed), Kind::Int) => Ok(code(changed).into()),
        (Some(changed), _) => Ok(changed.into()),
        (None, Kind::Int) => Ok(value.clone()),
        (None, _) => Err(crate::error::EvalError::mismatch(0, value, "changing case needs one character")),
    }
}
