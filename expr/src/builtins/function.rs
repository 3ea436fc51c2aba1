//! The built-in `#functions`. A null first argument gives null before a body is reached.

use std::cmp::Ordering;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use bigdecimal::RoundingMode;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::entry::{Known, Owner, Section, section};
use super::{Call, Prepared, list};
use crate::error::{EvalError, Result, shorten};
use crate::json;
use crate::ops::{self, decimal};
use crate::shape::{Field, Knowledge, Rest, Shape};
use crate::time::{self, CalendarUnit};
use crate::value::{List, Value};

pub(super) static FUNCTIONS: Section = section! { "Functions", Owner::Function;
    /// Text as epoch milliseconds. `pattern` is strftime, or null for ISO-8601. An offset in the text beats `zone`,
    /// which is UTC by default. A repeated local time is the earlier one, and a skipped one moves forward.
    "parseTime(text: string, pattern?: string, zone?: zone) -> integer"
        ["#parseTime('02.01.1970', '%d.%m.%Y', 'Europe/Berlin')" => "82800000"]
        |c| time::parse(c.str(0), c.arg(1).as_str(), &*c.zone(2)?).map_err(EvalError::invalid)?;
    /// Epoch milliseconds as text. `pattern` is strftime, or null for ISO-8601 with milliseconds.
    "formatTime(time: integer, pattern?: string, zone?: zone) -> string" ["#formatTime(0)" => r#""1970-01-01T00:00:00.000Z""#]
        |c| time::format(c.int(0), c.arg(1).as_str(), &*c.zone(2)?).map_err(EvalError::invalid)?;
    /// The length of a duration such as `'500ms'`, `'10s'`, `'5m'`, `'1h'`, `'7d'` or `'PT5M'`.
    "millis(duration: text or number) -> integer" ["#millis('5m')" => "300000"]
        |c| time::parse_duration(&c.arg(0).to_text()).map_err(EvalError::invalid)?;
    /// The first instant of the `'day'`, `'week'` (from Monday), `'month'` or `'year'` that holds `time`.
    "startOf(time: integer, unit: string, zone?: zone) -> integer" ["#startOf(90000000, 'day')" => "86400000"] |c| {
        let zone = c.zone(2)?;
        CalendarUnit::parse(c.str(1)).and_then(|unit| time::start_of(c.int(0), unit, &zone)).map_err(EvalError::invalid)?
    };
    /// `*` for each character but the last `keep`.
    "mask(text: string, keep: integer) -> string" ["#mask('41111111', 4)" => r#""****1111""#] |c| mask(c.str(0), c.int(1))?;
    /// A map of the named groups of the first match, or null if there is none.
    "extract(text: string, regex: regex) -> map or null" [r"#extract('id=42', '=(?<id>\d+)')" => r#"{"id":"42"}"#]
        .shaped(groups_shape) |c| c.pattern(1)?.extract(c.str(0), c.budget)?;
    /// The value that JSON text spells.
    "parseJson(text: text or bytes) -> any" ["#parseJson('[1, 2.5]')" => "[1,2.5]"] |c| json::parse(&c.bytes(0)).map_err(|error| {
        EvalError::invalid(format!("'{}' is not JSON: {error}", shorten(&c.arg(0).to_text())))
    })?;
    /// The value as compact JSON text.
    "toJson(x: value) -> string" ["#toJson({1, null})" => r#""[1,null]""#]
        |c| json::to_string(c.arg(0)).map_err(|error| EvalError::invalid(error.to_string()))?;
    /// Bytes, or the UTF-8 of text, in padded base64.
    "base64(x: text or bytes) -> string" ["#base64('hi')" => r#""aGk=""#] |c| STANDARD.encode(c.bytes(0));
    /// The bytes that base64 text spells.
    "unbase64(text: string) -> bytes" ["#unbase64('aGk=').length" => "2"] |c| {
        let bytes = STANDARD_PAD_INDIFFERENT.decode(c.str(0));
        Value::bytes(bytes.map_err(|_| EvalError::invalid(format!("'{}' is not base64", shorten(c.str(0)))))?)
    };
    /// The text that UTF-8 bytes spell. Text stays as it is.
    "utf8(bytes: text or bytes) -> string" ["#utf8(#unbase64('aGk='))" => r#""hi""#]
        |c| str::from_utf8(&c.bytes(0)).map(Value::from).map_err(|_| EvalError::invalid("the bytes are not UTF-8"))?;
    /// The SHA-256 of bytes or of UTF-8 text, in lower-case hexadecimal.
    "sha256(x: text or bytes) -> string" ["#sha256('abc').substring(0, 8)" => r#""ba7816bf""#]
        |c| hex::encode(Sha256::digest(c.bytes(0)));
    /// The HMAC-SHA-256 in lower-case hexadecimal. `secret` is the literal name of a secret in the server's settings.
    "hmacSha256(x: text or bytes, secret: secret) -> string" ["#hmacSha256('ann', 'pii-key').length()" => "64"] |c| hmac(c);
    /// The sum of the numbers, skipping nulls; 0 if there are none.
    "sum(list: list) -> number" ["#sum({1, 2.5})" => "3.5"].shaped(|known, _| sum_shape(known))
        |c| present(c).try_fold(Value::Int(0), |sum, item| ops::add(&sum, item))?;
    /// The least item, skipping nulls; null if there is none.
    "min(list: list) -> item or null" ["#min({2, 1})" => "1"] |c| extreme(c, Ordering::Less)?;
    /// The greatest item, skipping nulls; null if there is none.
    "max(list: list) -> item or null" ["#max({'a', 'b'})" => r#""b""#] |c| extreme(c, Ordering::Greater)?;
    /// The items in ascending order, by their `field` if one is named. Nulls come first, and ties keep their order.
    "sort(list: list, field?: string) -> list of item" ["#sort({{'n': 2}, {'n': 1}}, 'n')" => r#"[{"n":1},{"n":2}]"#]
        |c| list::sort(c, c.list(0), |item| sort_key(item, c.arg(1).as_str()))?;
    /// The items in reverse order.
    "reverse(list: list) -> list of item" ["#reverse({1, 2})" => "[2,1]"] |c| List::exact(c.list(0).iter().rev().cloned());
    /// The first occurrence of each item.
    "distinct(list: list) -> list of item" ["#distinct({1, 2, 1})" => "[1,2]"] |c| List::distinct(c.list(0).iter().cloned());
    /// The items, with each that is a list replaced by its own.
    "flatten(list: list) -> list" ["#flatten({{1, 2}, 3})" => "[1,2,3]"].shaped(|known, _| flat_shape(known))
        |c| Value::list(c.list(0).iter().flat_map(|item| item.as_items().unwrap_or(std::slice::from_ref(item))).cloned());
    /// An exact decimal from the text of a number or a string, rounded half up to `scale` places.
    "decimal(x: text or number, scale?: integer) -> decimal" ["#decimal(2.345, 2)" => "2.35"] |c| {
        let number = super::decimal::read(c.arg(0))?;
        match c.arg(1).as_int() {
            Some(scale) => decimal::finish(decimal::round(&number, scale, Some(RoundingMode::HalfUp))?)?,
            None => number.into(),
        }
    };
    /// `x`, or `fallback` if `x` fails.
    "try(x: any, fallback: any) -> any" ["#try(1 / 0, -1)" => "-1"] |c| c.arg(0);
};

fn mask(text: &str, keep: i64) -> Result<String> {
    let keep =
        usize::try_from(keep).map_err(|_| EvalError::invalid("`#mask` cannot keep a negative number of characters"))?;
    let hidden = text.chars().count().saturating_sub(keep);
    Ok(std::iter::repeat_n('*', hidden).chain(text.chars().skip(hidden)).collect())
}

fn hmac(call: &Call) -> String {
    let key = call.prepared.secret.as_deref().expect("a call with no secret does not compile");
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    hex::encode(mac.chain_update(call.bytes(0)).finalize().into_bytes())
}

fn present<'a>(call: &Call<'a>) -> impl Iterator<Item = &'a Value> {
    call.list(0).iter().filter(|item| !item.is_null())
}

fn extreme(call: &Call, wanted: Ordering) -> Result {
    let best = present(call).try_fold(None, |best, item| {
        let order = ops::compare(item, best.unwrap_or(item))?;
        Ok(if order == wanted { Some(item) } else { best.or(Some(item)) })
    });
    best.map(Value::from)
}

fn sort_key<'a>(item: &'a Value, field: Option<&str>) -> Result<&'a Value> {
    match (field, item) {
        (None, _) | (_, Value::Null) => Ok(item),
        (Some(field), Value::Map(map)) => match map.get(field) {
            None if map.layout().is_closed() => Err(super::lacks(map, field)),
            found => Ok(found.unwrap_or(&crate::value::NULL)),
        },
        (Some(_), other) => Err(EvalError::mismatch(0, other, "sorting by a field needs maps")),
    }
}

fn groups_shape(_: &[Known], prepared: &Prepared) -> Shape {
    let group = |name: &Value| (name.to_string(), Field::new(Shape::Str, Knowledge::Inferred));
    let names = prepared.pattern.as_ref().map(|pattern| pattern.group_names().keys());
    names
        .map_or_else(|| Shape::map_of(Shape::Str), |names| Shape::map(names.iter().map(group), Rest::Absent))
        .optional()
}

/// An empty list sums to the integer 0, whatever its items would have been.
fn sum_shape(known: &[Known]) -> Shape {
    known[0].shape.item().without_null().union(&Shape::Int)
}

fn flat_shape(known: &[Known]) -> Shape {
    let item = known[0].shape.item();
    let flat =
        |shape: &Shape| if matches!(shape, Shape::List(_) | Shape::Set(_)) { shape.item() } else { shape.clone() };
    Shape::list(Shape::union_of(item.alternatives().iter().map(flat)))
}
