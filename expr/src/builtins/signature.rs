//! The small language in which the table writes parameters and results: `split(regex: regex, limit?: integer) -> list
//! of string`. It is read once, and a test reads all of it, so a mistake here is a panic.

use crate::ops::convert;
use crate::shape::Shape;
use crate::value::{Kind, Kinds, Value};

pub(crate) struct Param {
    pub name: &'static str,
    pub takes: Takes,
    pub optional: bool,
    /// It stands for any number of arguments.
    pub repeats: bool,
}

/// What a parameter accepts.
#[derive(Clone, Copy)]
pub(crate) struct Takes {
    pub described: &'static str,
    pub as_is: Kinds,
    /// The kinds of which `convert` can make something that fits.
    pub convertible: Kinds,
    pub convert: fn(&Value) -> Option<Value>,
    pub role: Role,
}

/// What literal text in this place is made into ahead of time.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Plain,
    Regex,
    Zone,
    Secret,
}

const TEXT: Kinds = Kinds::of(&[Kind::Str, Kind::Char]);
const NUMERIC: Kinds = Kinds::NUMBER.and(TEXT).and(Kinds::COLLECTION);
const PRINTABLE: Kinds = NUMERIC.and(Kinds::of(&[Kind::Bool, Kind::Uuid, Kind::Bytes]));

impl Takes {
    const fn only(described: &'static str, as_is: Kinds) -> Takes {
        Takes { described, as_is, convertible: Kinds::NONE, convert: |_| None, role: Role::Plain }
    }

    const fn or(self, convertible: Kinds, convert: fn(&Value) -> Option<Value>) -> Takes {
        Takes { convertible, convert, ..self }
    }

    fn named(name: &str) -> Takes {
        let one = |described, kind| Takes::only(described, Kinds::of(&[kind]));
        let string = one("text", Kind::Str).or(PRINTABLE, convert::to_string);
        match name {
            "any" => Takes::only("a value", Kinds::ANY),
            "value" => Takes::only("a value", Kinds::NOT_NULL),
            "string" => string,
            "regex" => Takes { role: Role::Regex, ..string },
            "zone" => Takes { role: Role::Zone, ..string },
            "secret" => Takes { role: Role::Secret, ..string },
            "text" => one("text", Kind::Str).or(TEXT.and(Kinds::COLLECTION), |value| {
                Some(convert::first_item(value))
                    .filter(|first| TEXT.contains(first.kind()))
                    .and_then(convert::to_string)
            }),
            "integer" => one("an integer", Kind::Int).or(NUMERIC, |value| convert::to_int(value).map(Value::Int)),
            "double" => {
                Takes::only("a number", Kinds::NUMBER).or(NUMERIC, |value| convert::to_double(value).map(Value::Double))
            }
            "number" => Takes::only("a number", Kinds::NUMBER),
            "character" => {
                one("one character", Kind::Char).or(NUMERIC, |value| convert::to_char(value).map(Value::Char))
            }
            "boolean" => one("true or false", Kind::Bool)
                .or(TEXT.and(Kinds::COLLECTION), |value| convert::as_bool(value).map(Value::Bool)),
            "list" => Takes::only("a list", Kinds::COLLECTION),
            "map" => one("a map", Kind::Map),
            "bytes" => one("bytes", Kind::Bytes),
            "text or bytes" => Takes::only("text or bytes", Kinds::of(&[Kind::Str, Kind::Char, Kind::Bytes])),
            "text or number" => Takes::only("text or a number", Kinds::NUMBER.and(TEXT))
                .or(Kinds::of(&[Kind::Bool, Kind::Uuid]), convert::to_string),
            _ => panic!("no parameter type `{name}`"),
        }
    }

    /// Built-in functions convert nothing but a character, since they owe nothing to Java.
    pub(super) fn strict(self) -> Takes {
        let of_text = self.as_is.contains(Kind::Str);
        Takes { convertible: if of_text { TEXT } else { Kinds::NONE }, ..self }
    }
}

/// Splits a signature into its name, its parameters unless it is a constant's, and its result.
pub(super) fn parse(signature: &'static str) -> (&'static str, Option<Vec<Param>>, &'static str) {
    let (call, result) = signature.split_once(" -> ").expect("a signature has a result");
    let Some((name, params)) = call.split_once('(') else { return (call, None, result) };
    let params = params.trim_end_matches(')').split_terminator(", ").map(|param| {
        let (name, takes) = param.split_once(": ").expect("a parameter has a type");
        let (optional, repeats) = (name.ends_with('?'), name.ends_with("..."));
        Param { name: name.trim_end_matches(['?', '.']), takes: Takes::named(takes), optional, repeats }
    });
    (name, Some(params.collect()), result)
}

/// The shape that a result's name stands for. `subject` is the target of a method, or else the first argument.
pub(super) fn result_shape(result: &str, subject: &Shape) -> Shape {
    if let Some(inner) = result.strip_suffix(" or null") {
        return result_shape(inner, subject).optional();
    }
    match result.split_once(" of ").unwrap_or((result, "any")) {
        ("list", item) => Shape::list(result_shape(item, subject)),
        ("set", item) => Shape::set(result_shape(item, subject)),
        ("any" | "number", _) => Shape::Unknown,
        ("same", _) => subject.without_null(),
        ("item", _) => subject.item(),
        (name, _) => Shape::of_kind(Kind::ALL.into_iter().find(|kind| kind.name() == name).expect("a result's type")),
    }
}
