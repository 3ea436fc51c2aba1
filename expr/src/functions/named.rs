//! A topology's own functions, whose bodies are expressions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smol_str::SmolStr;

use super::{Functions, custom_functions_in};
use crate::check::infer;
use crate::diagnostic::{Diagnostic, Span};
use crate::lower::lower;
use crate::program::{Node, Op};
use crate::scope::{Scope, Shapes};
use crate::shape::Shape;
use crate::syntax::{ExprKind, Tree, is_name, parse};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedExpression {
    pub name: String,
    pub params: Vec<String>,
    pub body: String,
}

/// A compiled named expression.
pub(crate) struct Routine {
    pub name: SmolStr,
    pub params: Vec<SmolStr>,
    pub text: String,
    pub body: Node,
    pub result: Shape,
    pub height: usize,
    /// What one call costs, apart from its loops and calls.
    pub steps: usize,
    pub custom_functions: Vec<SmolStr>,
}

impl Routine {
    fn new(definition: &NamedExpression, body: Node, result: Shape) -> Arc<Routine> {
        Arc::new(Routine {
            name: definition.name.as_str().into(),
            params: definition.params.iter().map(SmolStr::new).collect(),
            text: definition.body.clone(),
            height: body.height(),
            steps: body.count(),
            custom_functions: custom_functions_in(&body),
            body,
            result,
        })
    }

    /// What stands in for a faulty definition, so that its callers are not reported too.
    fn broken(definition: &NamedExpression) -> Arc<Routine> {
        Routine::new(definition, Node::leaf(Op::Broken, Span::default()), Shape::Unknown)
    }
}

impl Functions {
    /// Adds named expressions, and gives their problems, each with the index of the one in whose body it lies.
    /// The functions can be used all the same: one that has an error fails when it is called.
    #[must_use]
    pub fn with_named(&self, definitions: &[NamedExpression]) -> (Functions, Vec<(usize, Diagnostic)>) {
        let mut functions = self.clone();
        definitions.iter().for_each(|definition| functions.define(Routine::broken(definition)));
        let trees: Vec<Tree> = definitions.iter().map(|definition| parse(&definition.body)).collect();
        let (order, mut problems) = callees_first(definitions, &trees);
        for index in order {
            let definition = &definitions[index];
            let params: Vec<SmolStr> = definition.params.iter().map(SmolStr::new).collect();
            let (mut body, mut diagnostics) = lower(&trees[index], Scope::EMPTY, &params, &functions);
            diagnostics.extend(bad_names(definition));
            let runs = !diagnostics.iter().any(Diagnostic::is_error);
            let checked = infer(&definition.body, &mut body, &Shapes::default(), diagnostics);
            if runs {
                functions.define(Routine::new(definition, body, checked.shape));
            }
            problems.extend(checked.diagnostics.into_iter().map(|diagnostic| (index, diagnostic)));
        }
        problems.sort_by_key(|(index, _)| *index);
        (functions, problems)
    }

    fn define(&mut self, routine: Arc<Routine>) {
        Arc::make_mut(&mut self.named).insert(routine.name.clone(), routine);
    }
}

fn bad_names(definition: &NamedExpression) -> Vec<Diagnostic> {
    let mut seen = BTreeSet::new();
    let malformed = |name: &String| {
        (!is_name(name)).then(|| format!("`{name}` cannot be written after `#`; use letters, digits and `_`"))
    };
    let params = definition.params.iter().filter_map(|param| match param.as_str() {
        "this" | "root" => Some(format!("a parameter cannot be called `{param}`, since `#{param}` has a meaning")),
        _ if !seen.insert(param) => Some(format!("the parameter `{param}` is named twice")),
        _ => malformed(param),
    });
    let span = Span::new(0, definition.body.len());
    params.chain(malformed(&definition.name)).map(|message| Diagnostic::error("invalid-name", span, message)).collect()
}

/// An order in which each definition follows those that it calls, and an error for each call that closes a cycle.
fn callees_first(definitions: &[NamedExpression], trees: &[Tree]) -> (Vec<usize>, Vec<(usize, Diagnostic)>) {
    const MAX_NAMES_IN_MESSAGE: usize = 10;
    let by_name: BTreeMap<&str, usize> = definitions.iter().map(|definition| &*definition.name).zip(0..).collect();
    let calls_of = |index: usize| {
        let mut calls = Vec::new();
        trees[index].root.walk(&mut |expr| {
            if let ExprKind::Function(name) = &expr.kind {
                calls.extend(by_name.get(&*name.text).map(|callee| (*callee, name.span)));
            }
        });
        calls
    };
    let (mut order, mut problems) = (Vec::new(), Vec::new());
    let (mut seen, mut open) = (vec![false; trees.len()], vec![None; trees.len()]);
    // The path is a stack of our own, since a chain of definitions can be of any length.
    let mut path: Vec<(usize, Vec<(usize, Span)>)> = Vec::new();
    for first in 0..trees.len() {
        let mut next = Some(first);
        loop {
            if let Some(index) = next.take().filter(|index| !std::mem::replace(&mut seen[*index], true)) {
                open[index] = Some(path.len());
                path.push((index, calls_of(index)));
            }
            let Some((caller, calls)) = path.last_mut() else { break };
            let caller = *caller;
            match calls.pop() {
                Some((callee, span)) if let Some(start) = open[callee] => {
                    let cycle =
                        path[start..].iter().map(|(index, _)| *index).take(MAX_NAMES_IN_MESSAGE).chain([callee]);
                    let names: Vec<String> = cycle.map(|index| format!("#{}", definitions[index].name)).collect();
                    let message =
                        format!("functions cannot call themselves, and this is a cycle: {}", names.join(" → "));
                    problems.push((caller, Diagnostic::error("cycle", span, message)));
                }
                Some((callee, _)) => next = Some(callee),
                None => {
                    open[caller] = None;
                    order.push(caller);
                    path.pop();
                }
            }
        }
    }
    (order, problems)
}
