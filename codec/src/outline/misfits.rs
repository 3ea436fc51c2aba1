//! Finds, before a topology runs, where values of a known shape cannot be written with a schema.
//!
//! It reports only what must fail: a field that may be null fits a type that takes none, since it may never be.

use millrace_expr::{MapShape, Rest, Shape};

use super::{MAX_DEPTH, Outline, Part, PartId, Record, Walk, windowed_as_map};
use crate::coerce;
use crate::error::Flaw;

impl Outline {
    /// A null is a tombstone, which fits every schema.
    pub(crate) fn misfits(&self, shape: &Shape) -> Vec<Flaw> {
        self.misfits_of(self.root, &shape.without_null(), &mut Walk::default())
    }

    fn misfits_of(&self, id: PartId, shape: &Shape, walk: &mut Walk) -> Vec<Flaw> {
        let check = |walk: &mut Walk| {
            let branches = self.branches(id);
            // Null fitting says nothing of the values that matter.
            let kinds = shape.alternatives().iter().filter(|kind| **kind != Shape::Null || *shape == Shape::Null);
            let tries = kinds.flat_map(|kind| branches.iter().map(move |branch| (kind, *branch)));
            let nearest =
                tries.filter_map(|(kind, branch)| self.inner_misfits(branch, kind, walk)).min_by_key(Vec::len);
            match nearest {
                Some(misfits) => misfits,
                None if *shape == Shape::Never => Vec::new(),
                None => {
                    let expected = self.shape_of(id, &mut Walk::default());
                    vec![Flaw::new(format!("the schema has {expected}, but the value is {shape}"))]
                }
            }
        };
        walk.enter(id, MAX_DEPTH, check).unwrap_or_default()
    }

    /// The parts that a value can be, with unions inside unions opened.
    fn branches(&self, id: PartId) -> Vec<PartId> {
        let (mut found, mut next) = (vec![id], 0);
        while let Some(&id) = found.get(next) {
            if let Part::Union(branches) = &self.parts[id] {
                found.extend(branches.iter().filter(|branch| !found.contains(branch)).collect::<Vec<_>>());
            }
            next += 1;
        }
        found
    }

    /// `None` if the shape is of the wrong kind altogether.
    fn inner_misfits(&self, id: PartId, shape: &Shape, walk: &mut Walk) -> Option<Vec<Flaw>> {
        let is_number = shape.kind().is_some_and(millrace_expr::Kind::is_number);
        let is_text = matches!(shape, Shape::Str | Shape::Char | Shape::Uuid);
        let fits = match (&self.parts[id], shape) {
            (Part::Any, _) | (_, Shape::Unknown) => true,
            (Part::List(item), Shape::List(items) | Shape::Set(items)) => {
                return Some(self.misfits_of(*item, items, walk).into_iter().map(|flaw| flaw.in_item("")).collect());
            }
            (Part::Map(member), Shape::Map(map)) => {
                let misfits = map.fields.iter().flat_map(|(name, field)| {
                    self.misfits_of(*member, &field.shape, walk).into_iter().map(move |flaw| flaw.in_field(name))
                });
                return Some(misfits.collect());
            }
            (Part::Record(record), Shape::Map(map)) => return Some(self.record_misfits(record, map, walk)),
            (Part::Record(_), Shape::Windowed(key)) => return self.inner_misfits(id, &windowed_as_map(key), walk),
            (Part::Record(_) | Part::Map(_), Shape::Entry(_) | Shape::Windowed(_)) => true,
            (Part::Record(record), _) => record.is_timestamp && matches!(shape, Shape::Int | Shape::Str),
            (Part::Null, _) => *shape == Shape::Null,
            (Part::Bool, _) => *shape == Shape::Bool,
            (Part::Int | Part::Time(_), _) => {
                matches!(shape, Shape::Int | Shape::Decimal) || (is_number && self.is_json)
            }
            (Part::Float | Part::Double | Part::Number | Part::Decimal(_), _) => is_number,
            (Part::Str, _) => is_text || (*shape == Shape::Bytes && self.is_json),
            (Part::Uuid, _) => is_text,
            (Part::Bytes(_), _) => matches!(shape, Shape::Bytes | Shape::Str),
            (Part::Symbols(_), _) => is_text || *shape == Shape::Int,
            (Part::OneOf(values), _) => values.iter().any(|value| {
                shape.may_be(value.kind())
                    || (is_text && value.as_str().is_some())
                    || (is_number && value.kind().is_number())
            }),
            (Part::List(_) | Part::Map(_) | Part::Union(_), _) => false,
        };
        fits.then(Vec::new)
    }

    fn record_misfits(&self, record: &Record, map: &MapShape, walk: &mut Walk) -> Vec<Flaw> {
        let mut misfits = Vec::new();
        let mut given = vec![false; record.members.len()];
        for (name, field) in &map.fields {
            let index = record.members.iter().position(|member| member.name == *name);
            let index = index
                .or_else(|| record.members.iter().position(|member| member.aliases.iter().any(|alias| alias == name)));
            index.into_iter().for_each(|index| given[index] = true);
            let member = index.map(|index| &record.members[index]);
            match member.map(|member| member.part).or(record.rest) {
                Some(_) if field.shape == Shape::Null && member.is_some_and(|member| member.takes_null) => {}
                Some(part) => misfits
                    .extend(self.misfits_of(part, &field.shape, walk).into_iter().map(|flaw| flaw.in_field(name))),
                None => {
                    let known = record.members.iter().map(|member| member.name.as_str());
                    misfits.push(coerce::unknown_name("field", &name.clone().into(), known));
                }
            }
        }
        if !matches!(map.rest, Rest::Any(_)) {
            let missing = record.members.iter().zip(given).filter(|(member, given)| member.required && !given);
            let missing = missing.filter(|(member, _)| member.default.is_none());
            misfits.extend(missing.map(|(member, _)| coerce::missing_field(&member.name)));
        }
        misfits
    }
}
