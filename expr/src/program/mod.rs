//! A compiled expression.

mod node;
mod optimize;
mod site;
mod usage;

use std::sync::Arc;

use smol_str::SmolStr;

pub(crate) use node::{Access, How, Iteration, Node, Op};
pub(crate) use optimize::{is_pure, optimize};
pub(crate) use site::{FieldSite, Reshape};

use crate::diagnostic::{Diagnostic, Span};
use crate::error::EvalError;
use crate::eval::Frame;
use crate::functions::{Functions, custom_functions_in};
use crate::limits::Budget;
use crate::lower::lower;
use crate::reads::Reads;
use crate::scope::{Bindings, Scope, Var};
use crate::syntax::parse;
use crate::value::Value;

/// Compiles `text`, or gives its errors of syntax and of names. [`check`](crate::check) also finds those of type.
pub fn compile(text: &str, scope: &Scope, functions: &Functions) -> Result<Program, Vec<Diagnostic>> {
    let mut root = resolve(text, *scope, functions)?;
    optimize(&mut root);
    Ok(Program::new(text, root))
}

pub(crate) fn resolve(text: &str, scope: Scope, functions: &Functions) -> Result<Node, Vec<Diagnostic>> {
    let (root, mut diagnostics) = lower(&parse(text), scope, &[], functions);
    diagnostics.retain(Diagnostic::is_error);
    if diagnostics.is_empty() { Ok(root) } else { Err(diagnostics) }
}

/// An expression that is ready to run. Clones share it; a thread runs fastest on one that it compiled for itself.
#[derive(Clone)]
pub struct Program(Arc<Compiled>);

struct Compiled {
    root: Node,
    uses: Scope,
    text: String,
    custom_functions: Vec<SmolStr>,
}

impl Program {
    pub(crate) fn new(text: &str, root: Node) -> Program {
        let uses = root.vars_in(Span::new(0, text.len()));
        Program(Arc::new(Compiled { uses, text: text.to_owned(), custom_functions: custom_functions_in(&root), root }))
    }

    #[inline]
    pub fn eval(&self, bindings: &Bindings) -> Result<Value, EvalError> {
        self.run(&Frame::new(bindings, &Budget::default()))
    }

    #[inline]
    pub(crate) fn run(&self, frame: &Frame) -> Result<Value, EvalError> {
        self.0.root.eval(frame).map_err(|error| self.explain(error, frame.bindings))
    }

    /// Evaluates a predicate, which must give a boolean.
    #[inline]
    pub fn test(&self, bindings: &Bindings) -> Result<bool, EvalError> {
        let budget = Budget::default();
        self.0
            .root
            .predicate(&Frame::new(bindings, &budget), "a predicate")
            .map_err(|error| self.explain(error, bindings))
    }

    #[cold]
    fn explain(&self, error: EvalError, bindings: &Bindings) -> EvalError {
        error.explained(self.text(), |span| {
            let null_vars = || self.0.root.vars_in(span).vars().filter(|var| bindings.get(*var).is_null());
            null_vars().find(|var| *var == Var::Value).or_else(|| null_vars().next())
        })
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    #[inline]
    pub fn uses(&self, var: Var) -> bool {
        self.0.uses.contains(var)
    }

    pub fn reads(&self, var: Var) -> Reads {
        self.0.root.reads(var)
    }

    /// Whether the expression is just this root or variable.
    pub fn passes(&self, var: Var) -> bool {
        self.0.root.is_var(var)
    }

    /// The custom functions that it calls, through named expressions too.
    pub fn custom_functions(&self) -> &[SmolStr] {
        &self.0.custom_functions
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Program").field(&self.text()).finish()
    }
}
