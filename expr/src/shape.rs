//! What is known of a value before it exists.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use smol_str::SmolStr;

use crate::{Kind, Value};

/// The values that something can have. "Optional" is a union with `Null`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shape {
    /// Anything, null included.
    #[default]
    Unknown,
    /// No value at all: the items of an empty list. It is where a union starts from.
    Never,
    Null,
    Bool,
    Int,
    Float,
    Double,
    Decimal,
    Str,
    Char,
    Bytes,
    Uuid,
    List(Arc<Shape>),
    Set(Arc<Shape>),
    Map(Arc<MapShape>),
    Entry(Arc<(Shape, Shape)>),
    Windowed(Arc<Shape>),
    /// Two or more shapes, each of another kind. Build it with [`Shape::union`].
    Union(Arc<[Shape]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct MapShape {
    pub fields: IndexMap<SmolStr, Field>,
    pub rest: Rest,
}

/// What a map answers for a name that is not among its known fields.
#[derive(Clone, Debug, PartialEq)]
pub enum Rest {
    /// It fails, as an Avro or Protobuf record does.
    Closed,
    /// Null: there are no other members.
    Absent,
    /// There may be other members, of this shape.
    Any(Shape),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// It includes null if the field can be absent.
    pub shape: Shape,
    pub knowledge: Knowledge,
    pub documentation: Option<SmolStr>,
}

/// Where knowledge of a field comes from, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Knowledge {
    Declared,
    Inferred,
    Hint,
}

impl Field {
    pub fn new(shape: Shape, knowledge: Knowledge) -> Field {
        Field { shape, knowledge, documentation: None }
    }
}

impl Shape {
    pub fn list(item: Shape) -> Shape {
        Shape::List(Arc::new(item))
    }

    pub fn set(item: Shape) -> Shape {
        Shape::Set(Arc::new(item))
    }

    pub fn entry(key: Shape, value: Shape) -> Shape {
        Shape::Entry(Arc::new((key, value)))
    }

    pub fn windowed(key: Shape) -> Shape {
        Shape::Windowed(Arc::new(key))
    }

    pub fn map<N: Into<SmolStr>>(fields: impl IntoIterator<Item = (N, Field)>, rest: Rest) -> Shape {
        let fields = fields.into_iter().map(|(name, field)| (name.into(), field)).collect();
        Shape::Map(Arc::new(MapShape { fields, rest }))
    }

    /// A map with any keys.
    pub fn map_of(member: Shape) -> Shape {
        Shape::map::<SmolStr>([], Rest::Any(member))
    }

    /// The exact shape of one value.
    pub fn of(value: &Value) -> Shape {
        let of_all = |items: &[Value]| Shape::union_of(items.iter().map(Shape::of));
        match value {
            Value::List(items) => Shape::list(of_all(items)),
            Value::Set(items) => Shape::set(of_all(items)),
            Value::Map(map) if map.keys().iter().all(|key| key.as_str().is_some()) => Shape::map(
                map.iter().map(|(key, member)| (key.to_text(), Field::new(Shape::of(member), Knowledge::Inferred))),
                if map.layout().is_closed() { Rest::Closed } else { Rest::Absent },
            ),
            Value::Map(map) => Shape::map_of(of_all(map.values())),
            Value::Entry(entry) => Shape::entry(Shape::of(&entry.0), Shape::of(&entry.1)),
            Value::Windowed(windowed) => Shape::windowed(Shape::of(&windowed.key)),
            scalar => Shape::of_kind(scalar.kind()),
        }
    }

    /// Any value of one kind.
    pub fn of_kind(kind: Kind) -> Shape {
        match kind {
            Kind::Null => Shape::Null,
            Kind::Bool => Shape::Bool,
            Kind::Int => Shape::Int,
            Kind::Float => Shape::Float,
            Kind::Double => Shape::Double,
            Kind::Decimal => Shape::Decimal,
            Kind::Str | Kind::BadText => Shape::Str,
            Kind::Char => Shape::Char,
            Kind::Bytes => Shape::Bytes,
            Kind::Uuid => Shape::Uuid,
            Kind::List => Shape::list(Shape::Unknown),
            Kind::Set => Shape::set(Shape::Unknown),
            Kind::Map => Shape::map_of(Shape::Unknown),
            Kind::Entry => Shape::entry(Shape::Unknown, Shape::Unknown),
            Kind::Windowed => Shape::windowed(Shape::Unknown),
        }
    }

    /// The kind, if there is exactly one.
    pub fn kind(&self) -> Option<Kind> {
        Some(match self {
            Shape::Unknown | Shape::Never | Shape::Union(_) => return None,
            Shape::Null => Kind::Null,
            Shape::Bool => Kind::Bool,
            Shape::Int => Kind::Int,
            Shape::Float => Kind::Float,
            Shape::Double => Kind::Double,
            Shape::Decimal => Kind::Decimal,
            Shape::Str => Kind::Str,
            Shape::Char => Kind::Char,
            Shape::Bytes => Kind::Bytes,
            Shape::Uuid => Kind::Uuid,
            Shape::List(_) => Kind::List,
            Shape::Set(_) => Kind::Set,
            Shape::Map(_) => Kind::Map,
            Shape::Entry(_) => Kind::Entry,
            Shape::Windowed(_) => Kind::Windowed,
        })
    }

    /// The members of a union, or else the shape itself.
    pub fn alternatives(&self) -> &[Shape] {
        match self {
            Shape::Never => &[],
            Shape::Union(shapes) => shapes,
            single => std::slice::from_ref(single),
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Shape::Unknown)
    }

    /// Whether a value of this shape could be of `kind`.
    pub fn may_be(&self, kind: Kind) -> bool {
        self.is_unknown() || self.alternatives().iter().any(|shape| shape.kind() == Some(kind))
    }

    /// Whether null is known to be among its values.
    pub fn is_optional(&self) -> bool {
        self.alternatives().contains(&Shape::Null)
    }

    #[must_use]
    pub fn optional(&self) -> Shape {
        self.union(&Shape::Null)
    }

    #[must_use]
    pub fn without_null(&self) -> Shape {
        Shape::union_of(self.alternatives().iter().filter(|shape| **shape != Shape::Null).cloned())
    }

    /// The alternative that is a map.
    pub fn as_map(&self) -> Option<&MapShape> {
        self.alternatives().iter().find_map(|shape| if let Shape::Map(map) = shape { Some(&**map) } else { None })
    }

    /// The items of the alternatives that are lists or sets.
    #[must_use]
    pub fn item(&self) -> Shape {
        Shape::union_of(self.alternatives().iter().map(|shape| match shape {
            Shape::List(item) | Shape::Set(item) => (**item).clone(),
            Shape::Unknown => Shape::Unknown,
            _ => Shape::Never,
        }))
    }

    pub fn union_of(shapes: impl IntoIterator<Item = Shape>) -> Shape {
        shapes.into_iter().fold(Shape::Never, |all, shape| all.union(&shape))
    }

    /// A shape that covers the values of both.
    #[must_use]
    pub fn union(&self, other: &Shape) -> Shape {
        if self.is_unknown() || other.is_unknown() {
            return Shape::Unknown;
        }
        let mut all = self.alternatives().to_vec();
        for shape in other.alternatives() {
            match all.iter_mut().find(|known| known.kind() == shape.kind()) {
                Some(known) => *known = known.merged(shape),
                None => all.push(shape.clone()),
            }
        }
        all.sort_by_key(|shape| (*shape == Shape::Null, shape.kind()));
        if all.len() > 1 { Shape::Union(all.into()) } else { all.pop().unwrap_or(Shape::Never) }
    }

    /// The union of two shapes of one kind.
    fn merged(&self, other: &Shape) -> Shape {
        match (self, other) {
            (Shape::List(a), Shape::List(b)) => Shape::list(a.union(b)),
            (Shape::Set(a), Shape::Set(b)) => Shape::set(a.union(b)),
            (Shape::Windowed(a), Shape::Windowed(b)) => Shape::windowed(a.union(b)),
            (Shape::Entry(a), Shape::Entry(b)) => Shape::entry(a.0.union(&b.0), a.1.union(&b.1)),
            (Shape::Map(a), Shape::Map(b)) if !Arc::ptr_eq(a, b) => Shape::Map(Arc::new(a.union(b))),
            _ => self.clone(),
        }
    }
}

impl MapShape {
    /// What `get(name)` answers: `Never` if it fails.
    pub fn get(&self, name: &str) -> Shape {
        match (self.fields.get(name), &self.rest) {
            (Some(field), _) => field.shape.clone(),
            (None, Rest::Closed) => Shape::Never,
            (None, Rest::Absent) => Shape::Null,
            (None, Rest::Any(member)) => member.optional(),
        }
    }

    /// The shape of any member.
    pub fn member(&self) -> Shape {
        let others = if let Rest::Any(member) = &self.rest { member.clone() } else { Shape::Never };
        self.fields.values().fold(others, |all, field| all.union(&field.shape))
    }

    fn union(&self, other: &MapShape) -> MapShape {
        let mut fields = IndexMap::new();
        for (name, field) in self.fields.iter().chain(&other.fields) {
            let merged = fields
                .entry(name.clone())
                .or_insert_with(|| Field { shape: self.get(name).union(&other.get(name)), ..field.clone() });
            merged.knowledge = merged.knowledge.min(field.knowledge);
        }
        let rest = match (&self.rest, &other.rest) {
            (Rest::Any(a), Rest::Any(b)) => Rest::Any(a.union(b)),
            (Rest::Any(member), _) | (_, Rest::Any(member)) => Rest::Any(member.clone()),
            (Rest::Closed, Rest::Closed) => Rest::Closed,
            _ => Rest::Absent,
        };
        MapShape { fields, rest }
    }
}

/// A short name, such as `list of string` or `integer or null`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Shape::Unknown => f.write_str("any"),
            Shape::Never => f.write_str("nothing"),
            Shape::Union(shapes) => f.write_str(&shapes.iter().map(Shape::to_string).collect::<Vec<_>>().join(" or ")),
            _ => {
                f.write_str(self.kind().map_or("", Kind::name))?;
                match self {
                    Shape::List(inner) | Shape::Set(inner) | Shape::Windowed(inner) => match **inner {
                        Shape::Unknown | Shape::Never => Ok(()),
                        Shape::Union(_) => write!(f, " of ({inner})"),
                        _ => write!(f, " of {inner}"),
                    },
                    _ => Ok(()),
                }
            }
        }
    }
}
