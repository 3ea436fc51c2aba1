/// Any value of an expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    Double(f64),
    String(String),
    Bytes(Bytes),
    List(Vec<Value>),
    /// Keys and values, in order.
    Map(Vec<(Value, Value)>),
    Decimal(Decimal),
    Uuid([u8; 16]),
}

/// Bytes, as opposed to a list of integers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

/// An exact decimal as its text, such as `1.50` or `1E+3`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decimal(pub String);

impl Value {
    /// The member of a map.
    pub fn get(&self, name: &str) -> Option<&Value> {
        let Value::Map(members) = self else { return None };
        members.iter().find(|(key, _)| matches!(key, Value::String(key) if key == name)).map(|(_, member)| member)
    }
}

pub(crate) mod tag {
    pub const NULL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const INTEGER: u8 = 3;
    pub const DOUBLE: u8 = 4;
    pub const STRING: u8 = 5;
    pub const BYTES: u8 = 6;
    pub const LIST: u8 = 7;
    pub const MAP: u8 = 8;
    pub const DECIMAL: u8 = 9;
    pub const UUID: u8 = 10;
    pub const ERROR: u8 = 255;
}

/// The name of a type that also admits null.
pub(crate) fn optional(name: String) -> String {
    if name == "any" || name.ends_with('?') { name } else { name + "?" }
}
