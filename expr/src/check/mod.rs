//! The static checker. It gives each part of an expression a shape, and reports an error only where no value of those
//! shapes could work.

mod access;
mod calls;
mod guard;
mod operators;

use smol_str::SmolStr;

use crate::builtins::{self, Builtin, Known};
use crate::diagnostic::{Diagnostic, Severity, Span};
use crate::error::quote_part;
use crate::functions::Functions;
use crate::lower::lower;
use crate::program::{Node, Op, optimize};
use crate::scope::{Scope, Shapes, Var};
use crate::shape::{Field, Knowledge, Rest, Shape};
use crate::syntax::Tree;
use crate::value::{Kind, Value};
pub(crate) use access::may_be_window;
use guard::Reach;

/// A shape with more parts than this is forgotten, since nesting one in itself doubles it each time.
const MAX_SHAPE_PARTS: usize = 20_000;

/// What the checker found.
pub struct Checked {
    /// Of the result.
    pub shape: Shape,
    /// All problems, those of syntax included, in the order of the text.
    pub diagnostics: Vec<Diagnostic>,
    /// Inner parts come before those that hold them.
    pub(crate) parts: Vec<Part>,
    /// What lies inside the brackets of each loop, and the shape of its element.
    pub(crate) loops: Vec<(Span, Shape)>,
}

/// What is known of one sub-expression.
pub(crate) struct Part {
    pub span: Span,
    pub shape: Shape,
    pub meaning: Meaning,
}

#[derive(Default)]
pub(crate) enum Meaning {
    #[default]
    Plain,
    Var(Var),
    Field(Field),
    UnknownField,
    Builtin(&'static Builtin),
    /// A named expression or a custom function.
    Function(SmolStr),
}

impl Checked {
    /// The shape of the sub-expression that has exactly this span.
    pub fn shape_at(&self, span: Span) -> Option<&Shape> {
        self.parts.iter().rfind(|part| part.span == span).map(|part| &part.shape)
    }

    /// Every sub-expression with its shape, the inner ones first.
    pub fn shapes(&self) -> impl Iterator<Item = (Span, &Shape)> {
        self.parts.iter().map(|part| (part.span, &part.shape))
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Finds what can be known of an expression before any record arrives.
pub fn check(tree: &Tree, scope: &Scope, shapes: &Shapes, functions: &Functions) -> Checked {
    let (mut root, diagnostics) = lower(tree, *scope, &[], functions);
    if !tree.diagnostics().iter().any(Diagnostic::is_error) {
        return infer(tree.text(), &mut root, shapes, diagnostics);
    }
    // The tree is a guess at what was meant: good enough for shapes, but not for finding fault with types.
    Checked { diagnostics: diagnostics.clone(), ..infer(tree.text(), &mut root, shapes, diagnostics) }
}

/// Checks `root`, which was resolved with `diagnostics`, and leaves it optimized if it can run.
pub(crate) fn infer(text: &str, root: &mut Node, shapes: &Shapes, diagnostics: Vec<Diagnostic>) -> Checked {
    let runs = !diagnostics.iter().any(Diagnostic::is_error);
    let found = Checked { shape: Shape::Unknown, diagnostics, parts: Vec::new(), loops: Vec::new() };
    let mut checker = Checker {
        text,
        shapes,
        found,
        this: Shape::Unknown,
        reach: Reach::Always,
        present: Vec::new(),
        meaning: Meaning::Plain,
    };
    let shape = checker.shape(root);
    let mut found = Checked { shape, ..checker.found };
    for failure in if runs { optimize(root) } else { Vec::new() } {
        let span = failure.span();
        if !found.diagnostics.iter().any(|known| known.span.start <= span.end && span.start <= known.span.end) {
            let failure = failure.explained(text, |_| None);
            found.diagnostics.push(Diagnostic::warning("always-fails", span, format!("this always fails: {failure}")));
        }
    }
    found.diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    found
}

struct Checker<'a> {
    text: &'a str,
    shapes: &'a Shapes,
    found: Checked,
    /// The element of the innermost loop.
    this: Shape,
    reach: Reach,
    /// The paths that the conditions around this point show not to be null.
    present: Vec<String>,
    /// Of the node whose shape is being worked out.
    meaning: Meaning,
}

impl Checker<'_> {
    fn shape(&mut self, node: &Node) -> Shape {
        let mut shape = match &node.op {
            Op::And | Op::Or | Op::Ternary | Op::Elvis | Op::Try => self.branches(node),
            Op::Loop(mode, iteration) => self.iteration(node, *mode, iteration.link),
            _ => {
                let mut operands = Vec::with_capacity(node.args.len());
                let reach = self.reach;
                for arg in &node.args {
                    operands.push(self.shape(arg));
                    // The bare name in `x[name]` is not evaluated if `x` is a map.
                    if matches!(node.op, Op::Field(..)) && operands[0].may_be(Kind::Map) {
                        self.reach = Reach::Protected;
                    }
                }
                self.reach = reach;
                self.apply(node, &operands)
            }
        };
        if shape.is_optional() && self.is_present(node) {
            shape = shape.without_null();
        }
        let meaning = match (&node.op, std::mem::take(&mut self.meaning)) {
            (Op::Var(var), _) => Meaning::Var(*var),
            (Op::Try, _) => Meaning::Function("try".into()),
            (Op::Named(routine), _) => Meaning::Function(routine.name.clone()),
            (Op::Custom(function), _) => Meaning::Function(function.signature().name.as_str().into()),
            (Op::Field(..), Meaning::Plain) => Meaning::UnknownField,
            (_, found) => found,
        };
        self.found.parts.push(Part { span: node.span, shape: shape.clone(), meaning });
        shape
    }

    /// The shape of a node that evaluates all its operands.
    fn apply(&mut self, node: &Node, operands: &[Shape]) -> Shape {
        match &node.op {
            Op::Const(value) => Shape::of(value),
            Op::Var(var) => self.shapes.get(*var).clone(),
            Op::This => self.this.clone(),
            Op::Field(_, access) | Op::Reshape(_, access) | Op::Access(access) => self.access(node, access, operands),
            Op::EntryPart(part) => self.entry_part(node, *part, &operands[0]),
            Op::Call(builtin, prepared) => self.builtin(node, builtin, prepared, operands),
            Op::Named(routine) => routine.result.clone(),
            Op::Custom(function) => self.custom(node, function.signature(), operands),
            Op::Unary(op) => self.unary(node, *op, &operands[0]),
            Op::Arithmetic(op) => self.arithmetic(node, *op, operands),
            Op::Compare(op) => self.comparison(node, *op, operands),
            Op::Between => self.between(node, operands),
            Op::InstanceOf(_) => Shape::Bool,
            Op::List => Shape::list(Shape::union_of(operands.iter().cloned())),
            Op::Record(layout) => bounded(record(layout.keys(), operands)),
            Op::Map => bounded(builtins::of_shape(&known(node, operands))),
            _ => Shape::Unknown,
        }
    }

    /// Reports a method or a field that a known type lacks.
    fn missing(&mut self, diagnostic: Diagnostic) {
        self.report(diagnostic, Reach::Sometimes);
    }

    /// Reports an operand of the wrong type. Behind a condition, the expression can still work for other records.
    fn misfit(&mut self, diagnostic: Diagnostic) {
        self.report(diagnostic, Reach::Always);
    }

    fn warn(&mut self, diagnostic: Diagnostic) {
        self.report(Diagnostic { severity: Severity::Warning, ..diagnostic }, Reach::Always);
    }

    fn report(&mut self, diagnostic: Diagnostic, error_up_to: Reach) {
        if self.reach <= error_up_to {
            self.found.diagnostics.push(diagnostic);
        } else if self.reach < Reach::Protected {
            self.found.diagnostics.push(Diagnostic { severity: Severity::Warning, ..diagnostic });
        }
    }

    /// Warns that `operand` is or can be null, if that is known of it. `consequence` completes "… is null, ".
    fn warn_of_null(&mut self, operand: &Node, shape: &Shape, consequence: &str) -> Option<&mut Diagnostic> {
        let part = self.quote(operand);
        let diagnostic = match shape {
            Shape::Null => Diagnostic::warning("null-value", operand.span, format!("`{part}` is null, {consequence}")),
            _ if self.is_known_to_be_optional(operand, shape) => {
                Diagnostic::warning("maybe-null", operand.span, format!("`{part}` can be null, {consequence}"))
            }
            _ => return None,
        };
        (self.reach < Reach::Protected).then(|| self.found.diagnostics.push_mut(diagnostic))
    }

    /// A lookup or a search may be null in principle, but is taken on trust: only a root or a known field counts.
    fn is_known_to_be_optional(&self, operand: &Node, shape: &Shape) -> bool {
        let is_field = |part: &Part| part.span == operand.span && matches!(part.meaning, Meaning::Field(_));
        shape.is_optional() && (matches!(operand.op, Op::Var(_)) || self.found.parts.iter().rev().any(is_field))
    }

    fn quote(&self, node: &Node) -> String {
        quote_part(node.span, self.text)
    }
}

fn known<'a>(node: &'a Node, operands: &'a [Shape]) -> Vec<Known<'a>> {
    node.args.iter().zip(operands).map(|(arg, shape)| Known { shape, constant: arg.constant() }).collect()
}

/// A shape as it stands in a sentence: "a string or an integer".
fn described(shape: &Shape) -> String {
    let kinds: Vec<String> =
        shape.without_null().alternatives().iter().filter_map(Shape::kind).map(|kind| kind.described()).collect();
    if kinds.is_empty() { "any value".to_owned() } else { kinds.join(" or ") }
}

fn record(keys: &[Value], members: &[Shape]) -> Shape {
    let names: Option<Vec<SmolStr>> = keys.iter().map(|key| key.as_str().map(SmolStr::new)).collect();
    let fields = members.iter().map(|member| Field::new(member.clone(), Knowledge::Inferred));
    match names {
        Some(names) => Shape::map(names.into_iter().zip(fields), Rest::Absent),
        None => Shape::map_of(Shape::union_of(members.iter().cloned())),
    }
}

fn bounded(shape: Shape) -> Shape {
    fn fits(shape: &Shape, room: &mut usize) -> bool {
        let Some(left) = room.checked_sub(1) else { return false };
        *room = left;
        match shape {
            Shape::List(inner) | Shape::Set(inner) | Shape::Windowed(inner) => fits(inner, room),
            Shape::Entry(entry) => fits(&entry.0, room) && fits(&entry.1, room),
            Shape::Union(shapes) => shapes.iter().all(|shape| fits(shape, room)),
            Shape::Map(map) => {
                let others = if let Rest::Any(member) = &map.rest { Some(member) } else { None };
                map.fields.values().map(|field| &field.shape).chain(others).all(|shape| fits(shape, room))
            }
            _ => true,
        }
    }
    if fits(&shape, &mut { MAX_SHAPE_PARTS }) { shape } else { shape.kind().map_or(Shape::Unknown, Shape::of_kind) }
}
