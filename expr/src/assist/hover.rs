use super::{document_builtin, document_function};
use crate::check::{Meaning, Part, check};
use crate::diagnostic::Span;
use crate::functions::Functions;
use crate::scope::{Scope, Shapes};
use crate::shape::{Knowledge, Shape};
use crate::syntax::parse;

#[derive(Clone, Debug, PartialEq)]
pub struct Hover {
    /// The sub-expression under the cursor, as a [`Tracer`](super::Tracer) reports it.
    pub span: Span,
    pub shape: Shape,
    /// Where a field is known from.
    pub knowledge: Option<Knowledge>,
    /// Markdown.
    pub documentation: Option<String>,
}

/// The smallest sub-expression at `offset`. The name in `get('name')` counts as the field that it reads.
pub fn hover(text: &str, offset: usize, scope: &Scope, shapes: &Shapes, functions: &Functions) -> Option<Hover> {
    let parts = check(&parse(text), scope, shapes, functions).parts;
    let holding = |offset: usize| parts.iter().position(|part| (part.span.start..part.span.end).contains(&offset));
    let at = holding(offset).or_else(|| holding(offset.checked_sub(1)?))?;
    let names_field = |outer: &&Part| {
        let reads_field = matches!(outer.meaning, Meaning::Field(_) | Meaning::UnknownField);
        reads_field && outer.span.start < parts[at].span.start && parts[at].span.end < outer.span.end
    };
    let part = parts.get(at + 1).filter(names_field).unwrap_or(&parts[at]);
    let (knowledge, documentation) = match &part.meaning {
        Meaning::Plain | Meaning::UnknownField => (None, None),
        Meaning::Var(var) => (None, Some(var.documentation().to_owned())),
        Meaning::Field(field) => (Some(field.knowledge), field.documentation.as_ref().map(ToString::to_string)),
        Meaning::Builtin(builtin) => (None, Some(document_builtin(builtin))),
        Meaning::Function(name) => (None, functions.callee(name).map(document_function)),
    };
    Some(Hover { span: part.span, shape: part.shape.clone(), knowledge, documentation })
}
