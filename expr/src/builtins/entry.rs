//! One row of the table, and how it is called and typed.

use smallvec::SmallVec;

use super::signature::{self, Param};
use super::{Call, Type};
use crate::error::{EvalError, Result};
use crate::limits::check_value;
use crate::shape::Shape;
use crate::value::{Kind, Kinds, Value};

/// The rows that share an owner, under one heading of the reference page.
pub(crate) struct Section {
    pub title: &'static str,
    pub owner: Owner,
    pub rows: &'static [Row],
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    /// Methods of values of these kinds.
    Values(Kinds),
    /// Methods of the map that `key.window()` gives.
    Window,
    /// Static members that each of these types has.
    Types(&'static [Type]),
    Function,
    Operator,
}

/// What the checker knows of an operand.
#[derive(Clone, Copy)]
pub(crate) struct Known<'a> {
    pub shape: &'a Shape,
    pub constant: Option<&'a Value>,
}

/// Gives a result's shape from the operands, of which a method's target is the first.
type Shaper = fn(&[Known], &super::Prepared) -> Shape;

pub(crate) struct Row {
    pub signature: &'static str,
    pub documentation: &'static str,
    /// An expression, and its result as JSON.
    pub example: (&'static str, &'static str),
    pub body: fn(&Call) -> Result,
    pub shaper: Option<Shaper>,
    pub cost: Cost,
    pub pure: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cost {
    /// In proportion to its operands and its result.
    Linear,
    /// In proportion to the number of its target's items, which the result shares.
    Shallow,
    /// Constant, or paid by the body. The result is no larger than an operand.
    Free,
}

impl Row {
    /// For a result that the signature cannot say enough about.
    pub const fn shaped(self, shaper: Shaper) -> Row {
        Row { shaper: Some(shaper), ..self }
    }

    pub const fn free(self) -> Row {
        Row { cost: Cost::Free, ..self }
    }

    pub const fn shallow(self) -> Row {
        Row { cost: Cost::Shallow, ..self }
    }

    pub const fn random(self) -> Row {
        Row { pure: false, ..self }
    }
}

/// Writes a [`Section`]. Each row is its prose, its signature, `[example => result]`, options, and its body.
macro_rules! section {
    ($title:expr, $owner:expr; $(
        $(#[doc = $doc:literal])+
        $signature:literal [$example:expr => $result:expr] $(.$option:ident($($setting:expr)?))*
        |$call:tt| $body:expr;
    )+) => {
        $crate::builtins::entry::Section { title: $title, owner: $owner, rows: &[$(
            $crate::builtins::entry::Row {
                signature: $signature,
                documentation: concat!($($doc),+),
                example: ($example, $result),
                body: |$call| Ok($crate::value::Value::from($body)),
                shaper: None,
                cost: $crate::builtins::entry::Cost::Linear,
                pure: true,
            }$(.$option($($setting)?))*
        ),+] }
    };
}
pub(super) use section;

/// A row with its signature read.
pub(crate) struct Builtin {
    pub row: &'static Row,
    pub owner: Owner,
    pub params: Vec<Param>,
    name: &'static str,
    result: &'static str,
    is_constant: bool,
}

impl Builtin {
    pub(super) fn new(owner: Owner, row: &'static Row) -> Builtin {
        let (name, params, result) = signature::parse(row.signature);
        let is_constant = params.is_none();
        let mut params = params.unwrap_or_default();
        if owner == Owner::Function {
            for param in &mut params {
                param.takes = param.takes.strict();
                if param.optional {
                    param.takes.as_is = param.takes.as_is.and(Kinds::of(&[Kind::Null]));
                }
            }
        }
        Builtin { row, owner, params, name, result, is_constant }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn is_constant(&self) -> bool {
        self.is_constant
    }

    pub fn is_pure(&self) -> bool {
        self.row.pure
    }

    pub fn documentation(&self) -> &'static str {
        self.row.documentation.trim_start()
    }

    /// The name as it is written in a call, with `#` for a function.
    pub fn written_name(&self) -> String {
        format!("{}{}", if self.owner == Owner::Function { "#" } else { "" }, self.name)
    }

    pub fn signature(&self) -> String {
        self.written_name() + &self.row.signature[self.name.len()..]
    }

    pub fn takes(&self, arity: usize) -> bool {
        let required = self.params.iter().filter(|param| !param.optional && !param.repeats).count();
        required <= arity && (arity <= self.params.len() || self.params.last().is_some_and(|last| last.repeats))
    }

    #[inline]
    pub fn param(&self, index: usize) -> &Param {
        &self.params[index.min(self.params.len() - 1)]
    }

    pub fn applies_to(&self, target: Kind) -> bool {
        match self.owner {
            Owner::Values(kinds) => kinds.contains(target),
            Owner::Window => target == Kind::Map,
            _ => false,
        }
    }

    /// How many operands come before the arguments.
    pub fn targets(&self) -> usize {
        usize::from(matches!(self.owner, Owner::Values(_) | Owner::Window))
    }

    /// Whether a null in this place makes the result null.
    pub fn passes_null(&self, index: usize) -> bool {
        self.owner == Owner::Function && index == 0
    }

    /// The start of a message about an argument that does not fit.
    pub fn need(&self, index: usize) -> String {
        let param = self.param(index);
        format!("`{}` needs {} as its `{}`", self.written_name(), param.takes.described, param.name)
    }

    pub fn result(&self, operands: &[Known], prepared: &super::Prepared) -> Shape {
        let subject = operands.first().map_or(&Shape::Unknown, |operand| operand.shape);
        let shape = match self.row.shaper {
            Some(shaper) => shaper(operands, prepared),
            None => signature::result_shape(self.result, subject),
        };
        if self.passes_null(0) && subject.is_optional() { shape.optional() } else { shape }
    }

    #[inline]
    pub fn invoke(&self, call: &Call) -> Result {
        let fits = |(index, arg): (usize, &&Value)| self.param(index).takes.as_is.contains(arg.kind());
        if call.args.iter().enumerate().all(fits) { self.run(call) } else { self.convert_and_run(call) }
    }

    #[inline]
    fn run(&self, call: &Call) -> Result {
        match self.row.cost {
            Cost::Free => (self.row.body)(call),
            Cost::Shallow => {
                let items = call.this.as_items().or_else(|| call.this.as_map().map(|map| map.values()));
                call.budget.spend(items.map_or(0, <[Value]>::len))?;
                (self.row.body)(call).and_then(|result| check_value(&result).map(|()| result))
            }
            Cost::Linear => {
                call.budget.read(call.this.weight() + call.args.iter().map(|arg| arg.weight()).sum::<usize>())?;
                (self.row.body)(call).and_then(|result| call.budget.built(&result).map(|()| result))
            }
        }
    }

    #[inline(never)]
    fn convert_and_run(&self, call: &Call) -> Result {
        let mut converted = SmallVec::<[Value; 4]>::new();
        for (index, arg) in call.args.iter().enumerate() {
            let takes = self.param(index).takes;
            if arg.is_null() && self.passes_null(index) {
                return Ok(Value::Null);
            }
            let fitting = match arg.kind() {
                kind if takes.as_is.contains(kind) => Some((*arg).clone()),
                kind if takes.convertible.contains(kind) => {
                    call.budget.read(arg.weight()).map(|()| (takes.convert)(arg))?
                }
                _ => None,
            };
            converted.push(fitting.ok_or_else(|| EvalError::mismatch(self.targets() + index, arg, &self.need(index)))?);
        }
        self.run(&Call { args: &converted.iter().collect::<SmallVec<[&Value; 4]>>(), ..*call })
    }
}
