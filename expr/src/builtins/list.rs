//! Lists and sets.

use super::entry::{Owner, Section, section};
use super::{Call, Type};
use crate::error::{EvalError, Result, describe};
use crate::ops::{bounds, compare};
use crate::shape::Shape;
use crate::value::{Kind, Kinds, List, Value};

pub(super) static COLLECTION_METHODS: Section = section! { "Lists and sets", Owner::Values(Kinds::COLLECTION);
    /// The number of items.
    "size() -> integer" ["{1, 2}.size()" => "2"].free() |c| c.items().len();
    /// Whether there are no items.
    "isEmpty() -> boolean" ["{}.isEmpty()" => "true"].free() |c| c.items().is_empty();
    /// Whether an item equals `item`. An integer equals no double.
    "contains(item: any) -> boolean" ["{1, 2}.contains(2)" => "true"] |c| c.items().contains(c.arg(0));
    /// Whether it has every item of `other`.
    "containsAll(other: list) -> boolean" ["{1, 2}.containsAll({2})" => "true"] |c| {
        let items: hashbrown::HashSet<&Value, foldhash::fast::RandomState> = c.items().iter().collect();
        c.list(0).iter().all(|item| items.contains(item))
    };
    /// A copy with `item` at the end. A set that has it stays as it is.
    "plus(item: any) -> same" ["{1}.plus(2)" => "[1,2]"].shallow().shaped(|known, _| {
        let item = known[0].shape.item().union(known[1].shape);
        if known[0].shape.may_be(Kind::Set) { Shape::set(item) } else { Shape::list(item) }
    }) |c| plus(c)?;
    /// The items as a list.
    "toList() -> list of item" ["{'a': 1}.keySet().toList()" => r#"["a"]"#].free() |c| as_list(c.this);
    /// The same as `toList`.
    "toArray() -> list of item" ["{1}.toArray()" => "[1]"].free() |c| as_list(c.this);
    /// The same as `toList`: a list answers the methods of a stream that need no lambda.
    "stream() -> list of item" ["{2, 1, 2}.stream().distinct().count()" => "2"].free() |c| as_list(c.this);
    /// The same as `toList`: a list answers `next` and `hasNext`.
    "iterator() -> list of item" ["{'a': 1}.keySet().iterator().next()" => r#""a""#].free() |c| as_list(c.this);
};

pub(super) static LIST_METHODS: Section = section! { "Lists", Owner::Values(Kinds::of(&[Kind::List]));
    /// The item at `index`, from 0.
    "get(index: integer) -> item" ["{10, 20}.get(1)" => "20"].free() |c| bounds::item_at(c.items(), c.int(0))?;
    /// The first item.
    "getFirst() -> item" ["{10, 20}.getFirst()" => "10"].free() |c| bounds::item_at(c.items(), 0)?;
    /// The last item.
    "getLast() -> item" ["{10, 20}.getLast()" => "20"].free()
        |c| bounds::item_at(c.items(), c.items().len().saturating_sub(1) as i64)?;
    /// Where `item` first is, or -1.
    "indexOf(item: any) -> integer" ["{'a', 'b'}.indexOf('b')" => "1"]
        |c| c.items().iter().position(|item| item == c.arg(0)).map_or(-1, |at| at as i64);
    /// Where `item` last is, or -1.
    "lastIndexOf(item: any) -> integer" ["{1, 1}.lastIndexOf(1)" => "1"]
        |c| c.items().iter().rposition(|item| item == c.arg(0)).map_or(-1, |at| at as i64);
    /// The items from `begin` up to `end`.
    "subList(begin: integer, end: integer) -> same" ["{1, 2, 3}.subList(1, 3)" => "[2,3]"].shallow()
        |c| List::from(&c.items()[bounds::range(c.int(0), c.int(1), c.items().len(), "a list")?]);
    /// The number of items, as an array answers it: `text.split(',').length`.
    "length() -> integer" ["'a,b'.split(',').length" => "2"].free() |c| c.items().len();
    /// The number of items, as a stream answers it.
    "count() -> integer" ["{1, 2}.count()" => "2"].free() |c| c.items().len();
    /// The items in reverse order.
    "reversed() -> same" ["{1, 2}.reversed()" => "[2,1]"].shallow() |c| Value::list(c.items().iter().rev().cloned());
    /// The first occurrence of each item.
    "distinct() -> same" ["{1, 2, 1}.distinct()" => "[1,2]"] |c| List::distinct(c.items().iter().cloned());
    /// The items in ascending order.
    "sorted() -> same" ["{2, 1}.sorted()" => "[1,2]"] |c| sort(c, c.items(), Ok)?;
    /// At most the first `count` items.
    "limit(count: integer) -> same" ["{1, 2, 3}.limit(2)" => "[1,2]"].shallow() |c| List::from(split(c)?.0);
    /// All but the first `count` items.
    "skip(count: integer) -> same" ["{1, 2, 3}.skip(2)" => "[3]"].shallow() |c| List::from(split(c)?.1);
    /// The first item, as a new iterator gives it.
    "next() -> item" ["{10, 20}.iterator().next()" => "10"].free() |c| bounds::item_at(c.items(), 0)?;
    /// Whether there is an item, as a new iterator answers it.
    "hasNext() -> boolean" ["{}.iterator().hasNext()" => "false"].free() |c| !c.items().is_empty();
    /// A list of the first item, or of none, which stands for Java's `Optional`.
    "findFirst() -> same" ["{10, 20}.stream().findFirst().get()" => "10"].shallow()
        |c| Value::list(c.items().iter().take(1).cloned());
    /// The item that `findFirst` found.
    "get() -> item" ["{10}.stream().findFirst().get()" => "10"].free() |c| bounds::item_at(c.items(), 0)?;
    /// The item that `findFirst` found, or else `other`.
    "orElse(other: any) -> any" ["{}.stream().findFirst().orElse(0)" => "0"].free()
        |c| c.items().first().unwrap_or(c.arg(0)).clone();
    /// Whether `findFirst` found an item.
    "isPresent() -> boolean" ["{10}.stream().findFirst().isPresent()" => "true"].free() |c| !c.items().is_empty();
};

pub(super) static LIST_STATICS: Section = section! { "T(List)", Owner::Types(&[Type::List]);
    /// A list of the items, none of which may be null. A lone call of `split` or `toArray` stands for its items.
    "of(items...: value) -> list" ["T(List).of(1, 2)" => "[1,2]"]
        .shaped(|known, _| Shape::list(Shape::union_of(known.iter().map(|item| item.shape.without_null()))))
        |c| Value::list(c.rest(0));
    /// The items as a list. None may be null.
    "copyOf(items: list) -> list of item" ["T(List).copyOf({1})" => "[1]"] |c| List::from(without_nulls(c.list(0))?);
};

pub(super) static SET_STATICS: Section = section! { "T(Set)", Owner::Types(&[Type::Set]);
    /// A set of the items, which must differ and not be null. A lone call of `split` or `toArray` stands for its items.
    "of(items...: value) -> set" ["T(Set).of('a', 'b').contains('a')" => "true"]
        .shaped(|known, _| Shape::set(Shape::union_of(known.iter().map(|item| item.shape.without_null()))))
        |c| Value::Set(all_distinct(c.rest(0))?);
    /// The first occurrence of each item, as a set. None may be null.
    "copyOf(items: list) -> set of item" ["T(Set).copyOf({1, 1})" => "[1]"]
        |c| Value::set(without_nulls(c.list(0))?.iter().cloned());
};

fn as_list(collection: &Value) -> Value {
    if let Value::Set(items) = collection { Value::List(items.clone()) } else { collection.clone() }
}

fn plus(call: &Call) -> Result {
    let (items, item) = (call.items(), call.arg(0));
    let longer = || List::exact((0..items.len() + 1).map(|at| items.get(at).unwrap_or(item).clone()));
    if call.this.kind() == Kind::List {
        return Ok(Value::List(longer()));
    }
    call.budget.read(call.this.weight())?;
    Ok(if items.contains(item) { call.this.clone() } else { Value::Set(longer()) })
}

fn split<'a>(call: &Call<'a>) -> Result<(&'a [Value], &'a [Value])> {
    let count = usize::try_from(call.int(0)).map_err(|_| EvalError::invalid("a count cannot be negative"))?;
    Ok(call.items().split_at(count.min(call.items().len())))
}

pub(super) fn without_nulls(items: &[Value]) -> Result<&[Value]> {
    if items.contains(&Value::Null) { Err(EvalError::invalid("`copyOf` takes no nulls")) } else { Ok(items) }
}

pub(super) fn all_distinct(items: impl Iterator<Item = Value>) -> Result<List> {
    let mut seen = indexmap::IndexSet::<Value, foldhash::fast::RandomState>::default();
    for item in items {
        if let Some(repeated) = seen.replace(item) {
            return Err(EvalError::invalid(format!("{} is given twice", describe(&repeated))));
        }
    }
    Ok(seen.into_iter().collect())
}

/// A stable sort by `key_of`.
pub(super) fn sort<'a>(call: &Call, items: &'a [Value], key_of: impl Fn(&'a Value) -> Result<&'a Value>) -> Result {
    call.budget.spend(items.len() * items.len().max(1).ilog2() as usize)?;
    let mut keyed = items.iter().map(|item| Ok((key_of(item)?, item))).collect::<Result<Vec<_>>>()?;
    let keys = || keyed.iter().map(|(key, _)| *key).filter(|key| !key.is_null());
    let Some(first) = keys().next() else { return Ok(List::from(items).into()) };
    keys().try_for_each(|key| compare(first, key).map(drop))?;
    // Promoting pair by pair loses precision unevenly, which is no total order, so mixed numbers go by their doubles.
    let mixed = keys().any(|key| key.kind() != first.kind());
    keyed.sort_by(|(a, _), (b, _)| match (mixed, a.as_double(), b.as_double()) {
        (true, Some(a), Some(b)) => crate::ops::comparison::compare_doubles(a, b),
        _ => compare(a, b).unwrap_or(std::cmp::Ordering::Equal),
    });
    Ok(Value::list(keyed.into_iter().map(|(_, item)| item.clone())))
}
