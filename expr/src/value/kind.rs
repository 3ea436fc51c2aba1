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
