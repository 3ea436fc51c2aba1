//! Maps, their entries, and windowed keys.

use std::sync::LazyLock;

use super::entry::{Known, Owner, Section, section};
use super::list::{all_distinct, without_nulls};
use super::{Call, Type};
use crate::advice::missing_field;
use crate::error::{EvalError, Result};
use crate::shape::{Field, Knowledge, MapShape, Rest, Shape};
use crate::value::{Kind, Kinds, Layout, List, Map, Value, Windowed};

pub(super) static METHODS: Section = section! { "Maps", Owner::Values(Kinds::of(&[Kind::Map]));
    /// The member under `key`. If there is none, a JSON map answers null, and a record with a schema fails.
    "get(key: any) -> any" ["{'a': 1}.get('a')" => "1"].free().shaped(|known, _| member_shape(known)) |c| member(c)?;
    /// The member under `key`, or `default` if there is none. A member that is null stays null.
    "getOrDefault(key: any, default: any) -> any" ["{'a': 1}.getOrDefault('b', 0)" => "0"].free()
        .shaped(|known, _| member_or_default_shape(known)) |c| lookup(c)?.unwrap_or(c.arg(1));
    /// Whether there is a member under `key`, even a null one.
    "containsKey(key: any) -> boolean" ["{'a': null}.containsKey('a')" => "true"].free() |c| lookup(c)?.is_some();
    /// Whether a member equals `value`.
    "containsValue(value: any) -> boolean" ["{'a': 1}.containsValue(1)" => "true"] |c| c.map().values().contains(c.arg(0));
    /// The number of members.
    "size() -> integer" ["{'a': 1}.size()" => "1"].free() |c| c.map().len();
    /// Whether there are no members.
    "isEmpty() -> boolean" ["{:}.isEmpty()" => "true"].free() |c| c.map().is_empty();
    /// The keys, in order.
    "keySet() -> set" ["{'b': 1, 'a': 2}.keySet()" => r#"["b","a"]"#].shallow()
        .shaped(|known, _| Shape::set(key_shape(known[0].shape))) |c| Value::Set(c.map().keys().into());
    /// The members' values, in order.
    "values() -> list" ["{'b': 1, 'a': 2}.values()" => "[1,2]"].shallow()
        .shaped(|known, _| Shape::list(any_member(known[0].shape))) |c| List::from(c.map().values());
    /// The entries, in order.
    "entrySet() -> set of map entry" ["{'a': 1}.entrySet().![key + value]" => r#"["a1"]"#]
        .shaped(|known, _| Shape::set(entry_shape(known[0].shape)))
        |c| Value::Set(List::exact(c.map().iter().map(|(key, value)| Value::entry(key.clone(), value.clone()))));
    /// A copy in which `key` has `value`. A key that is there keeps its place.
    "with(key: any, value: any) -> map" ["{'a': 1}.with('b', 2)" => r#"{"a":1,"b":2}"#].shallow()
        .shaped(|known, _| reshaped(known)) |c| { pay_for_key(c)?; c.map().with(c.arg(0).clone(), c.arg(1).clone()) };
    /// A copy that lacks `key`.
    "without(key: any) -> map" ["{'a': 1, 'b': 2}.without('a')" => r#"{"b":2}"#].shallow()
        .shaped(|known, _| reshaped(known)) |c| { pay_for_key(c)?; c.map().without(c.arg(0)) };
};

pub(super) static ENTRY_METHODS: Section = section! { "Map entries", Owner::Values(Kinds::of(&[Kind::Entry]));
    /// The key. In a loop over a map it is also just `key`.
    "getKey() -> any" ["{'a': 1}.![getKey()]" => r#"["a"]"#].free().shaped(|known, _| parts_shape(known).0)
        |c| parts(c.this).map(|(key, _)| key);
    /// The value. In a loop over a map it is also just `value`.
    "getValue() -> any" ["{'a': 1}.![getValue()]" => "[1]"].free().shaped(|known, _| parts_shape(known).1)
        |c| parts(c.this).map(|(_, value)| value);
};

pub(super) static WINDOWED_METHODS: Section = section! { "Windowed keys", Owner::Values(Kinds::of(&[Kind::Windowed]));
    /// The key without its window.
    "key() -> any" ["key.key()" => r#""ann""#].free().shaped(|known, _| parts_shape(known).0)
        |c| windowed(c.this).map(|windowed| &windowed.key);
    /// The window, which answers `start()` and `end()`.
    "window() -> map" ["key.window()" => r#"{"start":0,"end":60000}"#].free().shaped(|_, _| window_shape())
        |c| windowed(c.this).map(|windowed| Map::new(WINDOW.clone(), [windowed.start.into(), windowed.end.into()]));
};

pub(super) static WINDOW_METHODS: Section = section! { "Windows", Owner::Window;
    /// The window's start, in epoch milliseconds.
    "start() -> integer" ["key.window().start()" => "0"].free() |c| bound(c, "start")?;
    /// The window's end, in epoch milliseconds.
    "end() -> integer" ["key.window().end()" => "60000"].free() |c| bound(c, "end")?;
    /// The window's start, as ISO-8601 text.
    "startTime() -> string" ["key.window().startTime()" => r#""1970-01-01T00:00:00Z""#] |c| instant(bound(c, "start")?)?;
    /// The window's end, as ISO-8601 text.
    "endTime() -> string" ["key.window().endTime()" => r#""1970-01-01T00:01:00Z""#] |c| instant(bound(c, "end")?)?;
};

pub(super) static STATICS: Section = section! { "T(Map)", Owner::Types(&[Type::Map]);
    /// A map of keys and values in turn. None may be null, and no key may repeat.
    "of(parts...: value) -> map" ["T(Map).of('a', 1, 'b', 2)" => r#"{"a":1,"b":2}"#].shaped(|known, _| of_shape(known))
        |c| match c.args.as_chunks() {
            (pairs, []) => of_pairs(pairs.iter().map(|[key, value]| (*key, *value)))?,
            _ => return Err(EvalError::invalid("`of` needs a value for each key")),
        };
    /// One entry.
    "entry(key: value, value: value) -> map entry" ["T(Map).entry('a', 1).getKey()" => r#""a""#]
        .shaped(|known, _| Shape::entry(known[0].shape.clone(), known[1].shape.clone()))
        |c| Value::entry(c.arg(0).clone(), c.arg(1).clone());
    /// A map of the entries, or of those in one list. No key may repeat.
    "ofEntries(entries...: value) -> map" ["T(Map).ofEntries({'a'}.![T(Map).entry(#this, 1)])" => r#"{"a":1}"#]
        |c| of_entries(c)?;
    /// The map itself. Nothing in it may be null.
    "copyOf(map: map) -> same" ["T(Map).copyOf({'a': 1})" => r#"{"a":1}"#]
        |c| { without_nulls(c.arg(0).as_map().map_or(&[], Map::values))?; c.arg(0) };
};

static WINDOW: LazyLock<Layout> = LazyLock::new(|| Layout::closed(["start", "end"]));

fn pay_for_key(call: &Call) -> Result<()> {
    call.budget.read(call.arg(0).weight())
}

fn lookup<'a>(call: &Call<'a>) -> Result<Option<&'a Value>> {
    pay_for_key(call).map(|()| call.map().lookup(call.arg(0)))
}

/// `map.get(key)`.
pub(crate) fn member(call: &Call) -> Result {
    match lookup(call)? {
        None if call.map().layout().is_closed() => Err(lacks(call.map(), &call.arg(0).to_text())),
        found => Ok(found.into()),
    }
}

#[cold]
pub(crate) fn lacks(map: &Map, name: &str) -> EvalError {
    let known: Vec<&str> = map.keys().iter().filter_map(Value::as_str).collect();
    EvalError::new("unknown-field", missing_field(name, &known).0)
}

fn parts(entry: &Value) -> Option<(&Value, &Value)> {
    if let Value::Entry(entry) = entry { Some((&entry.0, &entry.1)) } else { None }
}

fn windowed(key: &Value) -> Option<&Windowed> {
    if let Value::Windowed(windowed) = key { Some(windowed) } else { None }
}

fn bound(call: &Call, name: &str) -> Result<i64> {
    call.map().get(name).and_then(Value::as_int).ok_or_else(|| {
        EvalError::new("unknown-method", format!("only a window answers `{name}()`; read a field with `get('{name}')`"))
    })
}

/// As Java prints an `Instant`.
fn instant(millis: i64) -> Result<String> {
    let text = crate::time::format(millis, None, &crate::time::TimeZone::UTC).map_err(EvalError::invalid)?;
    Ok(text.replace(".000Z", "Z"))
}

fn of_pairs<'a>(pairs: impl ExactSizeIterator<Item = (&'a Value, &'a Value)> + Clone) -> Result<Map> {
    let keys = all_distinct(pairs.clone().map(|(key, _)| key.clone()))?;
    Ok(Map::new(Layout::open(keys.iter()), pairs.map(|(_, value)| value.clone())))
}

fn of_entries(call: &Call) -> Result<Map> {
    let entries = call.args.iter().flat_map(|arg| arg.as_items().unwrap_or(std::slice::from_ref(arg)));
    let pairs =
        entries.map(|entry| parts(entry).ok_or_else(|| EvalError::mismatch(0, entry, "`ofEntries` needs entries")));
    of_pairs(pairs.collect::<Result<Vec<_>>>()?.into_iter())
}

fn window_shape() -> Shape {
    Shape::map(["start", "end"].map(|name| (name, Field::new(Shape::Int, Knowledge::Declared))), Rest::Closed)
}

fn any_member(map: &Shape) -> Shape {
    map.as_map().map_or(Shape::Unknown, MapShape::member)
}

/// A map with members that are not known by name may have keys of any type.
fn key_shape(map: &Shape) -> Shape {
    if map.as_map().is_some_and(|map| !matches!(map.rest, Rest::Any(_))) { Shape::Str } else { Shape::Unknown }
}

pub(crate) fn entry_shape(map: &Shape) -> Shape {
    Shape::entry(key_shape(map), any_member(map))
}

fn constant_name<'a>(known: &[Known<'a>]) -> Option<&'a str> {
    known[1].constant.and_then(Value::as_str)
}

fn member_shape(known: &[Known]) -> Shape {
    match known[0].shape.as_map().zip(constant_name(known)) {
        Some((map, name)) => map.get(name),
        None => any_member(known[0].shape).optional(),
    }
}

/// A null in a field's shape most often means that it can be absent, which the default covers.
fn member_or_default_shape(known: &[Known]) -> Shape {
    match member_shape(known) {
        Shape::Null => known[2].shape.optional(),
        member => member.without_null().union(known[2].shape),
    }
}

fn parts_shape(known: &[Known]) -> (Shape, Shape) {
    match known[0].shape {
        Shape::Entry(entry) => (**entry).clone(),
        Shape::Windowed(key) => ((**key).clone(), Shape::Unknown),
        _ => (Shape::Unknown, Shape::Unknown),
    }
}

/// The result of `with`, or of `without` if there is no third operand.
fn reshaped(known: &[Known]) -> Shape {
    let Some(map) = known[0].shape.as_map() else { return Shape::map_of(Shape::Unknown) };
    let MapShape { mut fields, rest } = map.clone();
    let mut rest = if rest == Rest::Closed { Rest::Absent } else { rest };
    match (constant_name(known), known.get(2)) {
        (Some(name), Some(member)) => {
            drop(fields.insert(name.into(), Field::new(member.shape.clone(), Knowledge::Inferred)))
        }
        (Some(name), None) => drop(fields.shift_remove(name)),
        (None, member) => {
            let other = member.map_or(&Shape::Null, |member| member.shape);
            fields.values_mut().for_each(|field| field.shape = field.shape.union(other));
            if member.is_some() {
                rest = Rest::Any(if let Rest::Any(known) = rest { known.union(other) } else { other.clone() });
            }
        }
    }
    Shape::map(fields, rest)
}

/// The shape of a map of keys and values in turn.
pub(crate) fn of_shape(known: &[Known]) -> Shape {
    known.as_chunks().0.iter().fold(Shape::map::<&str>([], Rest::Absent), |map, [key, value]| {
        reshaped(&[Known { shape: &map, constant: None }, *key, *value])
    })
}
