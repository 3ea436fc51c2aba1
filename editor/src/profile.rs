//! What a set of values looks like, and how that adds to what is known without them.

use std::sync::Arc;

use indexmap::IndexMap;
use millrace_expr::{Field, Kind, Knowledge, MapShape, Rest, Shape, SmolStr, Value};

/// A map with more names is taken as keyed by data, and its further names are not listed.
const MAX_FIELDS: usize = 500;
const MAX_DEPTH: usize = 12;
const MAX_ITEMS_PER_LIST: usize = 50;

#[derive(Default)]
pub struct Profile {
    /// How many values were of each kind, in the order of [`Kind::ALL`].
    kinds: [u32; Kind::ALL.len()],
    fields: IndexMap<SmolStr, Profile>,
    /// The items of lists and sets, or the inner keys of windowed keys.
    inner: Option<Box<Profile>>,
}

impl Profile {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut profile = Profile::default();
        values.into_iter().for_each(|value| profile.add(value, 0));
        profile
    }

    fn add(&mut self, value: &Value, depth: usize) {
        self.kinds[value.kind() as usize] += 1;
        match value {
            _ if depth >= MAX_DEPTH => {}
            Value::Map(map) => {
                for (slot, (name, member)) in map.iter().enumerate() {
                    let Value::Str(name) = name else { continue };
                    // Records mostly list their members in the same order, which saves hashing the name.
                    let known = self.fields.get_index(slot).filter(|(known, _)| *known == name).map(|_| slot);
                    match known.or_else(|| self.fields.get_index_of(name)) {
                        Some(slot) => self.fields[slot].add(member, depth + 1),
                        None if self.fields.len() < MAX_FIELDS => {
                            self.fields.entry(name.clone()).or_default().add(member, depth + 1);
                        }
                        None => {}
                    }
                }
            }
            Value::List(items) | Value::Set(items) => {
                items
                    .iter()
                    .take(MAX_ITEMS_PER_LIST)
                    .for_each(|item| self.inner.get_or_insert_default().add(item, depth + 1));
            }
            Value::Windowed(windowed) => self.inner.get_or_insert_default().add(&windowed.key, depth + 1),
            _ => {}
        }
    }

    fn seen(&self) -> impl Iterator<Item = (Kind, u32)> {
        Kind::ALL.into_iter().zip(self.kinds).filter(|(_, count)| *count > 0)
    }

    /// Unknown if there were no values.
    pub fn shape(&self, knowledge: Knowledge) -> Shape {
        let inner = || self.inner.as_ref().map_or(Shape::Unknown, |inner| inner.shape(knowledge));
        let of_kind = |(kind, count)| match kind {
            Kind::Map => Shape::map(
                self.fields.iter().map(|(name, field)| (name.clone(), field.field(count, knowledge))),
                Rest::Absent,
            ),
            Kind::List => Shape::list(inner()),
            Kind::Set => Shape::set(inner()),
            Kind::Windowed => Shape::windowed(inner()),
            _ => Shape::of_kind(kind),
        };
        self.seen().map(of_kind).reduce(|all, shape| all.union(&shape)).unwrap_or_default()
    }

    fn field(&self, maps: u32, knowledge: Knowledge) -> Field {
        let (present, shape) = (self.kinds.iter().sum::<u32>(), self.shape(knowledge));
        let documentation = match knowledge {
            Knowledge::Hint => "From a hint.".into(),
            _ => format!("Present in {present} of {maps} samples: {}.", self.kinds_in_words()),
        };
        Field {
            shape: if present < maps { shape.optional() } else { shape },
            knowledge,
            documentation: Some(documentation.into()),
        }
    }

    /// Such as "integer in 90, string in 7".
    pub fn kinds_in_words(&self) -> String {
        match self.seen().collect::<Vec<_>>()[..] {
            [(only, _)] => only.name().into(),
            ref several => {
                several.iter().map(|(kind, count)| format!("{} in {count}", kind.name())).collect::<Vec<_>>().join(", ")
            }
        }
    }
}

/// `strong`, with its gaps filled from `weak`.
pub fn blend(strong: &Shape, weak: &Shape) -> Shape {
    let counterpart = weak.alternatives().iter().find(|other| other.kind() == strong.kind());
    match (strong, counterpart) {
        (Shape::Unknown | Shape::Never, _) => weak.clone(),
        (Shape::Union(shapes), _) => Shape::union_of(shapes.iter().map(|shape| blend(shape, weak))),
        (Shape::List(a), Some(Shape::List(b))) => Shape::list(blend(a, b)),
        (Shape::Set(a), Some(Shape::Set(b))) => Shape::set(blend(a, b)),
        (Shape::Windowed(a), Some(Shape::Windowed(b))) => Shape::windowed(blend(a, b)),
        (Shape::Map(a), Some(Shape::Map(b))) => Shape::Map(Arc::new(blend_maps(a, b))),
        _ => strong.clone(),
    }
}

fn blend_maps(strong: &MapShape, weak: &MapShape) -> MapShape {
    let mut map = strong.clone();
    for (name, other) in &weak.fields {
        if let Some(field) = map.fields.get_mut(name) {
            field.shape = blend(&field.shape, &other.shape);
            let counted_here = field.knowledge == Knowledge::Inferred && other.knowledge == Knowledge::Inferred;
            if counted_here || field.documentation.is_none() && other.knowledge != Knowledge::Hint {
                field.documentation = other.documentation.clone();
            }
        } else if map.rest != Rest::Closed {
            map.fields.insert(name.clone(), other.clone());
        }
    }
    map
}
