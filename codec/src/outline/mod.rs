//! A schema of any language as the editor needs it: its shape, a sample, and what would not fit.

mod misfits;
mod sample;

use millrace_expr::{Field, Knowledge, Rest, Shape, Value};

/// A shape is a tree, so a schema whose types are used over and over is cut off after this many parts.
const MAX_PARTS: usize = 5_000;
const MAX_DEPTH: usize = 40;

/// An index into an outline's parts.
pub(crate) type PartId = usize;

#[derive(Clone)]
pub(crate) struct Outline {
    pub parts: Vec<Part>,
    pub root: PartId,
    /// JSON Schema judges the JSON that is written: bytes are a string, and `2.0` is an integer.
    pub is_json: bool,
}

#[derive(Clone)]
pub(crate) enum Part {
    Any,
    Null,
    Bool,
    Int,
    Time(Time),
    Float,
    Double,
    /// JSON's number, which is read as an integer or a double.
    Number,
    /// With its scale.
    Decimal(i64),
    Str,
    /// With their number, if it is fixed.
    Bytes(Option<usize>),
    Uuid,
    /// Values of the same kinds as these.
    OneOf(Vec<Value>),
    /// A Protobuf enum, which is also written from a number.
    Symbols(Vec<Value>),
    List(PartId),
    Map(PartId),
    Union(Vec<PartId>),
    Record(Record),
}

/// An integer that counts time, in a second's parts with this many digits.
#[derive(Clone, Copy)]
pub(crate) enum Time {
    Date,
    OfDay { digits: u32 },
    Epoch { digits: u32 },
}

#[derive(Clone)]
pub(crate) struct Record {
    pub members: Vec<Member>,
    /// Whether it is read with every member and fails on any other name, as Avro and Protobuf do.
    pub is_closed: bool,
    /// What other members may be, if there may be any.
    pub rest: Option<PartId>,
    /// Also written from epoch milliseconds or ISO-8601 text.
    pub is_timestamp: bool,
}

#[derive(Clone)]
pub(crate) struct Member {
    pub name: String,
    pub aliases: Vec<String>,
    pub part: PartId,
    /// A value that lacks it does not fit.
    pub required: bool,
    /// Null means that it is not set, whatever its type.
    pub takes_null: bool,
    /// False for all but one member of a oneof.
    pub in_samples: bool,
    pub default: Option<Value>,
    pub documentation: Option<String>,
}

impl Record {
    pub(crate) fn closed(members: Vec<Member>) -> Record {
        Record { members, is_closed: true, rest: None, is_timestamp: false }
    }
}

impl Member {
    pub(crate) fn required(name: &str, part: PartId) -> Member {
        let name = name.to_owned();
        Member {
            name,
            aliases: Vec::new(),
            part,
            required: true,
            takes_null: false,
            in_samples: true,
            default: None,
            documentation: None,
        }
    }
}

impl Time {
    fn meaning(self) -> String {
        let unit = |digits| ["milliseconds", "microseconds", "nanoseconds"][digits as usize / 3 - 1];
        match self {
            Time::Date => "Days since 1970-01-01.".to_owned(),
            Time::OfDay { digits } => format!("A time of day, in {}.", unit(digits)),
            Time::Epoch { digits } => format!("Epoch {}.", unit(digits)),
        }
    }
}

/// Where a walk over an outline is, so that it ends on a schema that refers to itself.
#[derive(Default)]
struct Walk {
    within: Vec<PartId>,
    steps: usize,
}

impl Walk {
    /// Runs `visit` inside the part, unless the walk is inside it `times` already or has gone too far.
    fn enter<T>(&mut self, id: PartId, times: usize, visit: impl FnOnce(&mut Walk) -> T) -> Option<T> {
        self.steps += 1;
        let repeats = self.within.iter().filter(|outer| **outer == id).count();
        if repeats >= times || self.steps > MAX_PARTS || self.within.len() > MAX_DEPTH {
            return None;
        }
        self.within.push(id);
        let visited = visit(self);
        self.within.pop();
        Some(visited)
    }
}

impl Outline {
    pub(crate) fn add(&mut self, part: Part) -> PartId {
        self.parts.push(part);
        self.parts.len() - 1
    }

    /// The shape of the values that are read. A type inside itself is known one level down.
    pub(crate) fn shape(&self) -> Shape {
        self.shape_of(self.root, &mut Walk::default())
    }

    fn shape_of(&self, id: PartId, walk: &mut Walk) -> Shape {
        let shape = |walk: &mut Walk| match &self.parts[id] {
            Part::Any => Shape::Unknown,
            Part::Null => Shape::Null,
            Part::Bool => Shape::Bool,
            Part::Int | Part::Time(_) => Shape::Int,
            Part::Float => Shape::Float,
            Part::Double => Shape::Double,
            Part::Number => Shape::Int.union(&Shape::Double),
            Part::Decimal(_) => Shape::Decimal,
            Part::Str | Part::Symbols(_) => Shape::Str,
            Part::Bytes(_) => Shape::Bytes,
            Part::Uuid => Shape::Uuid,
            Part::OneOf(values) => Shape::union_of(values.iter().map(Shape::of)),
            Part::List(item) => Shape::list(self.shape_of(*item, walk)),
            Part::Map(member) => Shape::map_of(self.shape_of(*member, walk)),
            Part::Union(branches) => Shape::union_of(branches.iter().map(|branch| self.shape_of(*branch, walk))),
            Part::Record(record) => self.record_shape(record, walk),
        };
        walk.enter(id, 2, shape).unwrap_or_default()
    }

    fn record_shape(&self, record: &Record, walk: &mut Walk) -> Shape {
        let rest = match record.rest {
            _ if record.is_closed => Rest::Closed,
            Some(rest) => Rest::Any(self.shape_of(rest, walk)),
            None => Rest::Absent,
        };
        let fields = record.members.iter().map(|member| {
            let shape = self.shape_of(member.part, walk);
            let shape = if record.is_closed || member.required { shape } else { shape.optional() };
            let notes: Vec<String> = member.documentation.iter().cloned().chain(self.note(member.part)).collect();
            let documentation = (!notes.is_empty()).then(|| notes.join(" ").into());
            (member.name.as_str(), Field { shape, knowledge: Knowledge::Declared, documentation })
        });
        Shape::map(fields, rest)
    }

    /// What a shape does not say of a part.
    fn note(&self, id: PartId) -> Option<String> {
        let plain = |id: &PartId| match &self.parts[*id] {
            Part::Time(time) => Some(time.meaning()),
            Part::OneOf(values) | Part::Symbols(values) if values.len() > 1 => {
                Some(format!("One of {}.", values.iter().map(Value::to_text).collect::<Vec<_>>().join(", ")))
            }
            _ => None,
        };
        if let Part::Union(branches) = &self.parts[id] { branches.iter().find_map(plain) } else { plain(&id) }
    }
}

/// The map that a schema holds a windowed key as.
pub(crate) fn windowed_as_map(key: &Shape) -> Shape {
    let known = |shape| Field::new(shape, Knowledge::Declared);
    let window = Shape::map([("start", known(Shape::Int)), ("end", known(Shape::Int))], Rest::Absent);
    Shape::map([("key", known(key.clone())), ("window", known(window))], Rest::Absent)
}
