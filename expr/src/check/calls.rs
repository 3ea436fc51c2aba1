//! Arguments against signatures.

use super::{Checker, Meaning, bounded, known};
use crate::builtins::{Builtin, Owner, Prepared};
use crate::diagnostic::Diagnostic;
use crate::functions::Signature;
use crate::program::Node;
use crate::shape::Shape;
use crate::value::{Kind, Kinds, Value};

impl Checker<'_> {
    /// `operands` begin with the target, if `builtin` is a method.
    pub(super) fn builtin(
        &mut self,
        node: &Node,
        builtin: &'static Builtin,
        prepared: &Prepared,
        operands: &[Shape],
    ) -> Shape {
        for (index, (arg, shape)) in node.args.iter().zip(operands).skip(builtin.targets()).enumerate() {
            let param = builtin.param(index);
            let null = if builtin.passes_null(index) { Kinds::of(&[Kind::Null]) } else { Kinds::NONE };
            let kinds = param.takes.as_is.and(param.takes.convertible).and(null);
            if !shape.is_unknown() && !shape.kind().is_some_and(|kind| kinds.contains(kind)) {
                self.require(arg, shape, kinds, &builtin.need(index));
            }
            let time_pattern = arg
                .constant()
                .and_then(Value::as_str)
                .filter(|_| builtin.owner == Owner::Function && param.name == "pattern");
            if let Some(pattern) = time_pattern.filter(|pattern| !pattern.contains('%')) {
                self.warn(Diagnostic::warning("invalid-argument", arg.span, crate::time::not_strftime(pattern)));
            }
        }
        self.result(node, builtin, prepared, operands)
    }

    pub(super) fn result(
        &mut self,
        node: &Node,
        builtin: &'static Builtin,
        prepared: &Prepared,
        operands: &[Shape],
    ) -> Shape {
        self.meaning = Meaning::Builtin(builtin);
        let shape = builtin.result(&known(node, operands), prepared);
        if builtin.row.shaper.is_some() && builtin.name() != "get" { bounded(shape) } else { shape }
    }

    pub(super) fn custom(&mut self, node: &Node, signature: &Signature, operands: &[Shape]) -> Shape {
        for (index, (arg, shape)) in node.args.iter().zip(operands).enumerate() {
            self.require(arg, shape, signature.params[index].value_type.kinds(), &signature.need(index));
        }
        signature.result.shape()
    }
}
