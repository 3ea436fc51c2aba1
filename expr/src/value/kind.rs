use super::Value;

/// The type of a value as users know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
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
    List,
    Set,
    Map,
    Entry,
    Windowed,
    BadText,
}

impl Kind {
    pub const ALL: [Kind; 16] = [
        Kind::Null,
        Kind::Bool,
        Kind::Int,
        Kind::Float,
        Kind::Double,
        Kind::Decimal,
        Kind::Str,
        Kind::Char,
        Kind::Bytes,
        Kind::Uuid,
        Kind::List,
        Kind::Set,
        Kind::Map,
        Kind::Entry,
        Kind::Windowed,
        Kind::BadText,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Null => "null",
            Kind::Bool => "boolean",
            Kind::Int => "integer",
            Kind::Float => "float",
            Kind::Double => "double",
            Kind::Decimal => "decimal",
            Kind::Str => "string",
            Kind::Char => "character",
            Kind::Bytes => "bytes",
            Kind::Uuid => "UUID",
            Kind::List => "list",
            Kind::Set => "set",
            Kind::Map => "map",
            Kind::Entry => "map entry",
            Kind::Windowed => "windowed key",
            Kind::BadText => "text that is not UTF-8",
        }
    }

    /// The name as it stands in a sentence: "an integer".
    pub fn described(self) -> String {
        match self {
            Kind::Null | Kind::Bytes | Kind::BadText => self.name().to_owned(),
            Kind::Int => "an integer".to_owned(),
            _ => format!("a {}", self.name()),
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Kind::Int | Kind::Float | Kind::Double | Kind::Decimal)
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Kinds(u16);

impl Kinds {
    pub const NONE: Kinds = Kinds(0);
    pub const ANY: Kinds = Kinds(u16::MAX);
    pub const NOT_NULL: Kinds = Kinds::ANY.without(Kind::Null);
    pub const NUMBER: Kinds = Kinds::of(&[Kind::Int, Kind::Float, Kind::Double, Kind::Decimal]);
    pub const COLLECTION: Kinds = Kinds::of(&[Kind::List, Kind::Set]);

    pub const fn of(kinds: &[Kind]) -> Kinds {
        match kinds {
            [] => Kinds::NONE,
            [first, rest @ ..] => Kinds(1 << *first as u16).and(Kinds::of(rest)),
        }
    }

    pub const fn and(self, other: Kinds) -> Kinds {
        Kinds(self.0 | other.0)
    }

    pub const fn without(self, kind: Kind) -> Kinds {
        Kinds(self.0 & !(1 << kind as u16))
    }

    #[inline]
    pub const fn contains(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u16 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(move |kind| self.contains(*kind))
    }
}

impl Value {
    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Value::Null => Kind::Null,
            Value::Bool(_) => Kind::Bool,
            Value::Int(_) => Kind::Int,
            Value::Float(_) => Kind::Float,
            Value::Double(_) => Kind::Double,
            Value::Decimal(_) => Kind::Decimal,
            Value::Str(_) => Kind::Str,
            Value::Char(_) => Kind::Char,
            Value::Bytes(_) => Kind::Bytes,
            Value::Uuid(_) => Kind::Uuid,
            Value::List(_) => Kind::List,
            Value::Set(_) => Kind::Set,
            Value::Map(_) => Kind::Map,
            Value::Entry(_) => Kind::Entry,
            Value::Windowed(_) => Kind::Windowed,
            Value::BadText(_) => Kind::BadText,
            Value::Digits(digits) => match digits.number {
                Value::Int(_) => Kind::Int,
                Value::Double(_) => Kind::Double,
                _ => Kind::Decimal,
            },
        }
    }
}
