use crate::value::{Kind, Kinds};

/// A type that `T(…)` may name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Math,
    Number,
    Integer,
    Long,
    Double,
    Float,
    Short,
    Byte,
    Boolean,
    Character,
    String,
    Map,
    List,
    Set,
    Uuid,
    Bytes,
}

/// Each type with its full name and the kinds that are its instances, in the order of the variants.
const TYPES: [(Type, &str, Kinds); 16] = [
    (Type::Math, "java.lang.Math", Kinds::NONE),
    (Type::Number, "java.lang.Number", Kinds::NUMBER),
    (Type::Integer, "java.lang.Integer", Kinds::of(&[Kind::Int])),
    (Type::Long, "java.lang.Long", Kinds::of(&[Kind::Int])),
    (Type::Double, "java.lang.Double", Kinds::of(&[Kind::Double])),
    (Type::Float, "java.lang.Float", Kinds::of(&[Kind::Float])),
    (Type::Short, "java.lang.Short", Kinds::NONE),
    (Type::Byte, "java.lang.Byte", Kinds::NONE),
    (Type::Boolean, "java.lang.Boolean", Kinds::of(&[Kind::Bool])),
    (Type::Character, "java.lang.Character", Kinds::of(&[Kind::Char])),
    (Type::String, "java.lang.String", Kinds::of(&[Kind::Str, Kind::BadText])),
    (Type::Map, "java.util.Map", Kinds::of(&[Kind::Map])),
    (Type::List, "java.util.List", Kinds::of(&[Kind::List])),
    (Type::Set, "java.util.Set", Kinds::of(&[Kind::Set])),
    (Type::Uuid, "java.util.UUID", Kinds::of(&[Kind::Uuid])),
    (Type::Bytes, "org.apache.kafka.common.utils.Bytes", Kinds::of(&[Kind::Bytes])),
];

impl Type {
    pub fn all() -> impl Iterator<Item = Type> {
        TYPES.into_iter().map(|(each, ..)| each)
    }

    /// By its short or its full name.
    pub fn named(name: &str) -> Option<Type> {
        Type::all().find(|each| each.name() == name || each.full_name() == name)
    }

    pub fn name(self) -> &'static str {
        self.full_name().rsplit('.').next().unwrap_or_default()
    }

    pub fn full_name(self) -> &'static str {
        TYPES[self as usize].1
    }

    #[inline]
    pub fn instances(self) -> Kinds {
        TYPES[self as usize].2
    }
}
