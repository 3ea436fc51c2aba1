//! Functions that are supplied from outside this crate.

use std::fmt;

use serde::Deserialize;

use crate::error::{EvalError, Result};
use crate::limits::Budget;
use crate::shape::Shape;
use crate::value::{Kind, Kinds, Value};

pub trait CustomFunction: Send + Sync {
    fn signature(&self) -> &Signature;

    /// `args` fit the signature. The work done is to be spent from `budget`.
    fn call(&self, args: &[&Value], budget: &Budget) -> Result;
}

/// What the checker and the editor know of a custom function.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    /// A description in JSON leaves it out.
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    pub params: Vec<Parameter>,
    pub result: ValueType,
    #[serde(default)]
    pub documentation: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub value_type: ValueType,
}

/// A type by its name, such as `string`. A final `?` admits null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct ValueType {
    /// Its place in `TYPES`.
    index: usize,
    kinds: Kinds,
}

const TYPES: [(&str, Kinds); 10] = [
    ("any", Kinds::ANY),
    ("boolean", Kinds::of(&[Kind::Bool])),
    ("integer", Kinds::of(&[Kind::Int])),
    ("double", Kinds::NUMBER),
    ("decimal", Kinds::of(&[Kind::Decimal])),
    ("string", Kinds::of(&[Kind::Str, Kind::Char])),
    ("bytes", Kinds::of(&[Kind::Bytes])),
    ("uuid", Kinds::of(&[Kind::Uuid])),
    ("list", Kinds::COLLECTION),
    ("map", Kinds::of(&[Kind::Map])),
];

impl ValueType {
    #[inline]
    pub fn admits(self, kind: Kind) -> bool {
        self.kinds.contains(kind)
    }

    /// Whether any number passed as this type is first made a double.
    pub fn is_double(self) -> bool {
        self.kinds.without(Kind::Null) == Kinds::NUMBER
    }

    pub(crate) fn kinds(self) -> Kinds {
        self.kinds
    }

    pub(crate) fn shape(self) -> Shape {
        let main = if self.is_double() { Some(Kind::Double) } else { self.kinds.without(Kind::Null).iter().next() };
        match main.filter(|_| self.kinds != Kinds::ANY).map(Shape::of_kind) {
            Some(shape) if self.admits(Kind::Null) => shape.optional(),
            shape => shape.unwrap_or_default(),
        }
    }
}

impl TryFrom<String> for ValueType {
    type Error = String;

    fn try_from(written: String) -> std::result::Result<ValueType, String> {
        let (bare, null) =
            written.strip_suffix('?').map_or((&*written, Kinds::NONE), |bare| (bare, Kinds::of(&[Kind::Null])));
        let index = TYPES.iter().position(|(name, _)| *name == bare).ok_or_else(|| {
            format!("`{written}` is not a type; the types are {}", crate::error::enumerate(TYPES.map(|(name, _)| name)))
        })?;
        Ok(ValueType { index, kinds: TYPES[index].1.and(null) })
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            TYPES[self.index].0,
            if self.admits(Kind::Null) && self.kinds != Kinds::ANY { "?" } else { "" }
        )
    }
}

impl Signature {
    /// Whether an expression can write `name` after a `#`.
    pub fn is_callable(name: &str) -> bool {
        crate::syntax::is_name(name)
    }

    #[inline]
    pub(crate) fn check(&self, args: &[&Value]) -> Result<()> {
        let misfit = self.params.iter().zip(args).position(|(param, arg)| !param.value_type.admits(arg.kind()));
        misfit.map_or(Ok(()), |index| Err(EvalError::mismatch(index, args[index], &self.need(index))))
    }

    pub(crate) fn need(&self, index: usize) -> String {
        let Parameter { name, value_type } = &self.params[index];
        format!("`{name}` of `#{}` must be of the type `{value_type}`", self.name)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params: Vec<String> =
            self.params.iter().map(|param| format!("{}: {}", param.name, param.value_type)).collect();
        write!(f, "#{}({}) -> {}", self.name, params.join(", "), self.result)
    }
}
