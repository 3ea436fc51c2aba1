//! Methods of strings, and `T(String)`.

use smol_str::StrExt;

use super::character::{fold_case, is_whitespace};
use super::entry::{Owner, Section, section};
use super::{Call, Type, charset, format, text_block};
use crate::error::{EvalError, Result, shorten};
use crate::limits::{TextBuilder, check_bytes};
use crate::ops::{arithmetic, bounds, convert, utf16};
use crate::value::{Kind, Kinds, Value};

pub(super) static METHODS: Section = section! { "Strings", Owner::Values(Kinds::of(&[Kind::Str]));
    /// The length in UTF-16 units.
    "length() -> integer" ["'héllo'.length()" => "5"] |c| utf16::length(c.text());
    /// Whether the length is 0.
    "isEmpty() -> boolean" ["''.isEmpty()" => "true"].free() |c| c.text().is_empty();
    /// Whether it holds nothing but white space.
    "isBlank() -> boolean" ["' '.isBlank()" => "true"] |c| c.text().chars().all(is_whitespace);
    /// Whether `part` occurs in it.
    "contains(part: text) -> boolean" ["'hello'.contains('ell')" => "true"] |c| c.text().contains(c.str(0));
    /// Whether it begins with `prefix`, or has it at `offset`.
    "startsWith(prefix: string, offset?: integer) -> boolean" ["'hello'.startsWith('he')" => "true"] |c| starts_with(c);
    /// Whether it ends with `suffix`.
    "endsWith(suffix: string) -> boolean" ["'hello'.endsWith('LO')" => "false"] |c| c.text().ends_with(c.str(0));
    /// Whether both are the same but for letter case.
    "equalsIgnoreCase(other: any) -> boolean" ["'a'.equalsIgnoreCase('A')" => "true"]
        |c| convert::to_string(c.arg(0)).is_some_and(|other| folded(c.text()) == folded(&other.to_text()));
    /// Whether both are the same text.
    "contentEquals(other: text) -> boolean" ["'a'.contentEquals('a')" => "true"] |c| c.text() == c.str(0);
    /// Negative, 0 or positive as it sorts before, with or after `other`.
    "compareTo(other: string) -> integer" ["'a'.compareTo('d')" => "-3"] |c| utf16::difference(c.text(), c.str(0));
    /// As `compareTo`, ignoring letter case.
    "compareToIgnoreCase(other: string) -> integer" ["'a'.compareToIgnoreCase('B')" => "-1"]
        |c| utf16::difference(&folded(c.text()), &folded(c.str(0)));
    /// Where `part` first occurs, at `from` or later, or -1.
    "indexOf(part: text or number, from?: integer) -> integer" ["'hello'.indexOf('l')" => "2"] |c| index_of(c, false);
    /// Where `part` last occurs, at `from` or earlier, or -1.
    "lastIndexOf(part: text or number, from?: integer) -> integer" ["'hello'.lastIndexOf('l')" => "3"]
        |c| index_of(c, true);
    /// The character at `index`. It equals no string: compare `text[index]` with one instead.
    "charAt(index: integer) -> character" ["'hello'.charAt(1)" => r#""e""#]
        |c| utf16::char_of(utf16::unit_at(c.text(), c.int(0))?);
    /// The code point at `index`.
    "codePointAt(index: integer) -> integer" ["'A'.codePointAt(0)" => "65"] |c| code_point_at(c.text(), c.int(0))?;
    /// The code point that ends just before `index`.
    "codePointBefore(index: integer) -> integer" ["'a😀'.codePointBefore(3)" => "128512"] |c| code_point_before(c.text(), c.int(0))?;
    /// The index that lies `count` code points after `index`, or before it if `count` is negative.
    "offsetByCodePoints(index: integer, count: integer) -> integer" ["'😀ab'.offsetByCodePoints(0, 2)" => "3"]
        |c| offset_by_code_points(c.text(), c.int(0), c.int(1))?;
    /// The code points, as integers.
    "codePoints() -> list of integer" ["'😀'.codePoints()" => "[128512]"]
        |c| { check_items(c.text().len())?; Value::list(c.text().chars().map(|one| Value::Int(u32::from(one).into()))) };
    /// Whether `length` units from `offset` equal those of `other` from `otherOffset`.
    "regionMatches(offset: integer, other: string, otherOffset: integer, length: integer) -> boolean"
        ["'hello'.regionMatches(1, 'yell', 1, 3)" => "true"] |c| region_matches(c, 0, false);
    /// The same, ignoring letter case if `ignoreCase`.
    "regionMatches(ignoreCase: boolean, offset: integer, other: string, otherOffset: integer, length: integer) -> boolean"
        ["'hello'.regionMatches(true, 1, 'YELL', 1, 3)" => "true"] |c| region_matches(c, 1, c.flag(0));
    /// How many code points lie from `begin` up to `end`.
    "codePointCount(begin: integer, end: integer) -> integer" ["'😀'.codePointCount(0, 2)" => "1"]
        |c| utf16::substring(c.text(), c.int(0), c.int(1))?.to_text().chars().count();
    /// The part from `begin` up to `end`, or to the end.
    "substring(begin: integer, end?: integer) -> string" ["'hello'.substring(1, 3)" => r#""el""#]
        |c| utf16::substring(c.text(), c.int(0), c.arg(1).as_int().unwrap_or_else(|| utf16::length(c.text()) as i64))?;
    /// The same as `substring`.
    "subSequence(begin: integer, end: integer) -> string" ["'hello'.subSequence(0, 1)" => r#""h""#]
        |c| utf16::substring(c.text(), c.int(0), c.int(1))?;
    /// In upper case.
    "toUpperCase() -> string" ["'straße'.toUpperCase()" => r#""STRASSE""#]
        |c| if c.text().is_ascii() { c.text().to_ascii_uppercase_smolstr() } else { c.text().to_uppercase().into() };
    /// In lower case.
    "toLowerCase() -> string" ["'ÄB'.toLowerCase()" => r#""äb""#]
        |c| if c.text().is_ascii() { c.text().to_ascii_lowercase_smolstr() } else { c.text().to_lowercase().into() };
    /// In upper case, by the rules of a locale other than Lithuanian.
    "toUpperCase(locale: string) -> string" ["'title'.toUpperCase('tr')" => r#""TİTLE""#] |c| upper_in(c.text(), c.str(0))?;
    /// In lower case, by the rules of a locale other than Lithuanian.
    "toLowerCase(locale: string) -> string" ["'TITLE'.toLowerCase('en')" => r#""title""#] |c| lower_in(c.text(), c.str(0))?;
    /// Without spaces and control characters at either end.
    "trim() -> string" ["' a '.trim()" => r#""a""#] |c| c.text().trim_matches(|character| character <= ' ');
    /// Without white space at either end.
    "strip() -> string" ["' a '.strip()" => r#""a""#] |c| c.text().trim_matches(is_whitespace);
    /// Without white space at the start.
    "stripLeading() -> string" ["' a '.stripLeading()" => r#""a ""#] |c| c.text().trim_start_matches(is_whitespace);
    /// Without white space at the end.
    "stripTrailing() -> string" ["' a '.stripTrailing()" => r#"" a""#] |c| c.text().trim_end_matches(is_whitespace);
    /// With `count` spaces before each line, or that many fewer if it is negative, and a line feed after each.
    "indent(count: integer) -> string" ["'a'.indent(2)" => r#""  a\n""#] |c| text_block::indent(c.text(), c.int(0))?;
    /// Without the indentation that all lines share, and without white space at their ends.
    "stripIndent() -> string" ["' a%n  b '.formatted().stripIndent()" => r#""a\n b""#] |c| text_block::strip_indent(c.text());
    /// With Java's escapes, such as `\n` and `\101`, replaced by their characters.
    "translateEscapes() -> string" [r"'a\tb\101'.translateEscapes()" => r#""a\tbA""#] |c| text_block::translate_escapes(c.text())?;
    /// With `other` appended.
    "concat(other: string) -> string" ["'a'.concat('b')" => r#""ab""#] |c| [c.text(), c.str(0)].concat();
    /// The text `count` times over.
    "repeat(count: integer) -> string" ["'ab'.repeat(2)" => r#""abab""#] |c| arithmetic::repeat(c.text(), c.int(0))?;
    /// With every `old` replaced by `new`, both taken literally.
    "replace(old: text, new: text) -> string" ["'a.b'.replace('.', '-')" => r#""a-b""#] |c| replace(c)?;
    /// With every match replaced. In `replacement`, `$1` and `${name}` are groups.
    "replaceAll(regex: regex, replacement: string) -> string" [r"'a1b22'.replaceAll('\d+', '#')" => r##""a#b#""##]
        |c| c.pattern(0)?.replace(c.text(), c.str(1), true, c.budget)?;
    /// As `replaceAll`, for the first match only.
    "replaceFirst(regex: regex, replacement: string) -> string" [r"'a1b2'.replaceFirst('\d', '')" => r#""ab2""#]
        |c| c.pattern(0)?.replace(c.text(), c.str(1), false, c.budget)?;
    /// Whether the whole text matches.
    "matches(regex: regex) -> boolean" ["'abc'.matches('a.')" => "false"].free()
        |c| c.pattern(0)?.matches(c.text(), c.budget)?;
    /// The pieces between matches: at most `limit` if that is positive. Without one, empty pieces at the end are dropped.
    "split(regex: regex, limit?: integer) -> list of string" ["'a,,b,'.split(',')" => r#"["a","","b"]"#]
        |c| c.pattern(0)?.split(c.text(), c.int(1), c.budget)?;
    /// The lines, without their endings.
    "lines() -> list of string" ["'%s%n%s'.formatted(1, 2).lines()" => r#"["1","2"]"#]
        |c| { check_items(c.text().matches(['\n', '\r']).count())?; lines(c.text()) };
    /// The characters.
    "toCharArray() -> list of character" ["'ab'.toCharArray().length" => "2"]
        |c| { check_items(c.text().len())?; Value::list(c.text().encode_utf16().map(|unit| utf16::char_of(unit).into())) };
    /// The UTF-16 units, as integers.
    "chars() -> list of integer" ["'ab'.chars()" => "[97,98]"]
        |c| { check_items(c.text().len())?; Value::list(c.text().encode_utf16().map(|unit| Value::Int(unit.into()))) };
    /// The text as bytes: in UTF-8, or else ISO-8859-1, US-ASCII, UTF-16, UTF-16BE or UTF-16LE.
    "getBytes(charset?: string) -> bytes" ["'é'.getBytes().length" => "2"]
        |c| Value::bytes(charset::encode(c.text(), c.arg(0).as_str().unwrap_or("UTF-8"))?);
    /// `T(String).format` with this text as the pattern.
    "formatted(values...: any) -> string" ["'%s is %d'.formatted('x', 3)" => r#""x is 3""#]
        |c| format::format(c.text(), c.args)?;
    /// The text itself.
    "intern() -> string" ["'a'.intern()" => r#""a""#].free() |c| c.this;
};

pub(super) static STATICS: Section = section! { "T(String)", Owner::Types(&[Type::String]);
    /// Java's formatting, with `%s %d %f %e %g %x %o %c %b %h %n %%`, their flags, widths and positions.
    "format(pattern: string, values...: any) -> string" ["T(String).format('%05d|%.1f', 42, 0.25)" => r#""00042|0.3""#]
        |c| format::format(c.str(0), &c.args[1..])?;
    /// The parts, or the items of one list, with `delimiter` between them.
    "join(delimiter: text, parts...: any) -> string" ["T(String).join('-', {'a', 'b'})" => r#""a-b""#] |c| join(c)?;
    /// The same as `x.toString()`.
    "valueOf(x: value) -> string" ["T(String).valueOf(1.0)" => r#""1.0""#] |c| super::object::to_string(c.arg(0))?;
    /// The characters as text. `valueOf` does the same straight around `toCharArray()` or `toChars(…)`.
    "copyValueOf(characters: list) -> string" ["T(String).copyValueOf('abc'.toCharArray())" => r#""abc""#] |c| text_of(c.list(0))?;
    /// `count` of the characters, from `offset`, as text.
    "copyValueOf(characters: list, offset: integer, count: integer) -> string"
        ["T(String).copyValueOf('abc'.toCharArray(), 1, 2)" => r#""bc""#]
        |c| text_of(&c.list(0)[bounds::range(c.int(1), c.int(1).saturating_add(c.int(2)), c.list(0).len(), "a list")?])?;
};

pub(super) static OPERATORS: Section = section! { "Operators", Owner::Operator;
    /// Whether the whole text matches.
    "matches(text: string, regex: regex) -> boolean" ["'abc' matches '[a-c]+'" => "true"].free()
        |c| c.pattern(1)?.matches(c.str(0), c.budget)?;
};

fn check_items(count: usize) -> Result<()> {
    check_bytes(count * size_of::<Value>())
}

fn folded(text: &str) -> String {
    text.chars().map(fold_case).collect()
}

fn starts_with(call: &Call) -> bool {
    let text = call.text();
    match usize::try_from(call.int(1)) {
        Ok(0) => text.starts_with(call.str(0)),
        Ok(offset) if offset <= utf16::length(text) => text[utf16::to_byte(text, offset)..].starts_with(call.str(0)),
        _ => false,
    }
}

/// `first` is the place of `offset` among the arguments.
fn region_matches(call: &Call, first: usize, ignore_case: bool) -> bool {
    let region = |text, offset: i64| {
        let part = utf16::substring(text, offset, offset.saturating_add(call.int(first + 3).max(0))).ok()?;
        Some(if ignore_case { Value::from(folded(&part.to_text())) } else { part })
    };
    region(call.text(), call.int(first))
        .is_some_and(|own| Some(own) == region(call.str(first + 1), call.int(first + 2)))
}

/// Whether the locale tells dotted from dotless i. Lithuanian is the only other that Java treats apart.
fn is_turkic(locale: &str) -> Result<bool> {
    match locale.split(['-', '_', ' ']).next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "lt" => {
            Err(EvalError::invalid(format!("there are no case rules for '{}'; leave the locale out", shorten(locale))))
        }
        language => Ok(matches!(language, "tr" | "az")),
    }
}

fn upper_in(text: &str, locale: &str) -> Result<String> {
    Ok(if is_turkic(locale)? { text.replace('i', "İ").to_uppercase() } else { text.to_uppercase() })
}

fn lower_in(text: &str, locale: &str) -> Result<String> {
    let turkic = || text.replace("I\u{307}", "i").replace('İ', "i").replace('I', "ı");
    Ok(if is_turkic(locale)? { turkic().to_lowercase() } else { text.to_lowercase() })
}

/// A number as the part to look for is a code point.
fn index_of(call: &Call, last: bool) -> i64 {
    let (text, part) = (call.text(), call.arg(0));
    let part = match part.kind().is_number() {
        true => convert::to_char(part).map(|character| character.to_string().into()),
        false => Some(part.to_text()),
    };
    let from = call.arg(1).as_int().map(|from| usize::try_from(from).ok().map(|from| utf16::to_byte(text, from)));
    let found = part.and_then(|part| match (last, from) {
        (true, None) => text.rfind(&*part),
        (true, Some(from)) => text[..text.floor_char_boundary(from? + part.len())].rfind(&*part),
        (false, from) => {
            let from = from.flatten().unwrap_or(0);
            text[from..].find(&*part).map(|at| from + at)
        }
    });
    found.map_or(-1, |at| utf16::length(&text[..at]) as i64)
}

fn code_point_at(text: &str, index: i64) -> Result<i64> {
    let unit = utf16::unit_at(text, index)?;
    let decoded = char::decode_utf16(text.encode_utf16().skip(index as usize)).next();
    Ok(decoded.and_then(|character| character.ok()).map_or(unit.into(), |character| u32::from(character).into()))
}

fn code_point_before(text: &str, index: i64) -> Result<i64> {
    bounds::range(index.saturating_sub(1), index, utf16::length(text), "a string")?;
    let pair = code_point_at(text, index - 2).ok().filter(|code| *code > 0xffff);
    Ok(pair.unwrap_or(utf16::unit_at(text, index - 1)?.into()))
}

fn offset_by_code_points(text: &str, index: i64, count: i64) -> Result<i64> {
    let length = utf16::length(text);
    let (begin, end) = if count < 0 { (0, index) } else { (index, length as i64) };
    let side = utf16::substring(text, begin, end)?;
    let (side, wanted) = (side.to_text(), count.unsigned_abs() as usize);
    if side.chars().count() < wanted {
        return Err(bounds::out_of_range(index.saturating_add(count), length, "a string"));
    }
    let widths = side.chars().map(|one| one.len_utf16() as i64);
    Ok(if count < 0 {
        index - widths.rev().take(wanted).sum::<i64>()
    } else {
        index + widths.take(wanted).sum::<i64>()
    })
}

fn text_of(characters: &[Value]) -> Result<String> {
    let character =
        |item| convert::to_char(item).ok_or_else(|| EvalError::mismatch(0, item, "`copyValueOf` needs characters"));
    characters.iter().map(character).collect()
}

fn replace(call: &Call) -> Result {
    let mut out = TextBuilder::default();
    for (at, piece) in call.text().split(call.str(0)).enumerate() {
        out.push(if at == 0 { "" } else { call.str(1) })?;
        out.push(piece)?;
    }
    Ok(out.finish())
}

fn lines(text: &str) -> Value {
    Value::list(text_block::normalized(text).split_terminator('\n').map(Value::from))
}

fn join(call: &Call) -> Result {
    let parts: Vec<&Value> = match call.list(1) {
        items if call.args.len() == 2 && call.arg(1).as_items().is_some() => items.iter().collect(),
        _ => call.args[1..].to_vec(),
    };
    let mut out = TextBuilder::default();
    for (at, part) in parts.into_iter().enumerate() {
        if !matches!(part.kind(), Kind::Str | Kind::Char | Kind::Null) {
            return Err(EvalError::mismatch(1, part, "`join` needs text, as `list.![toString()]` gives"));
        }
        out.push(if at == 0 { "" } else { call.str(0) })?;
        out.push_value(part)?;
    }
    Ok(out.finish())
}
