//! A problem with a topology, as the API, the console and the command line show it.

use std::fmt;

use millrace_expr::{self as expr, Position};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use crate::limits::MAX_DIAGNOSTICS;
use crate::names::clipped;
use crate::{Expression, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Blocks a deployment.
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Diagnostic {
    pub severity: Severity,
    /// A stable name for the kind of problem, such as `unknown-field`.
    pub code: String,
    /// What is wrong and what to do about it.
    pub message: String,
    /// The JSON pointer of the part of the topology at fault.
    pub pointer: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The path from the node to the field, such as `predicate` or `branches/0/predicate`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Where the problem starts in the expression, in UTF-16 units from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<usize>,
    /// The line of `start` in the expression, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The column of `start`, in UTF-16 units from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    /// What mends it: the whole expression, corrected, or else the name that was probably meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, code: &str, pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            severity,
            code: code.into(),
            message: message.into(),
            pointer: pointer.into(),
            node: None,
            field: None,
            start: None,
            end: None,
            line: None,
            column: None,
            fix: None,
        }
    }

    pub fn error(code: &str, pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, pointer, message)
    }

    /// A problem in the expression `text`, which stands at `pointer`.
    pub fn in_text(pointer: impl Into<String>, text: &str, problem: &expr::Diagnostic) -> Self {
        let severity = if problem.is_error() { Severity::Error } else { Severity::Warning };
        let start = Position::of(text, problem.span.start);
        Self {
            start: Some(start.offset),
            end: Some(start.after(problem.span.of(text)).offset),
            line: Some(start.line),
            column: Some(start.column),
            fix: problem.fix.as_ref().map(|fix| fix.apply(text)),
            ..Self::new(severity, problem.code, pointer, &problem.message)
        }
    }

    /// The position in `nodes` that the pointer names, and the path after it.
    pub fn place(&self) -> Option<(usize, Option<&str>)> {
        let path = self.pointer.strip_prefix("/nodes/")?;
        let (position, field) = path.split_once('/').map_or((path, None), |(position, field)| (position, Some(field)));
        Some((position.parse().ok()?, field))
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn with_fix(mut self, fix: Option<impl Into<String>>) -> Self {
        self.fix = fix.map(Into::into);
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_error() { "error" } else { "warning" })?;
        if !self.pointer.is_empty() {
            write!(f, " at {}", self.pointer)?;
        }
        if let Some(node) = &self.node {
            write!(f, " (node '{node}')")?;
        }
        write!(f, ": {}", self.message)
    }
}

/// `path` followed by one more name, escaped as in a JSON pointer.
pub fn join_path(path: &str, name: &str) -> String {
    format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"))
}

impl Node {
    /// A problem with one of its fields, or with the whole node if `field` is empty.
    pub fn diagnostic(&self, severity: Severity, code: &str, field: &str, message: impl Into<String>) -> Diagnostic {
        let field = Some(field.to_owned()).filter(|field| !field.is_empty());
        let pointer =
            format!("/nodes/{}{}", self.position, field.as_ref().map(|f| format!("/{f}")).unwrap_or_default());
        Diagnostic { node: Some(self.id.clone()), field, ..Diagnostic::new(severity, code, pointer, message) }
    }

    pub fn error(&self, code: &str, field: &str, message: impl Into<String>) -> Diagnostic {
        self.diagnostic(Severity::Error, code, field, message)
    }

    pub fn warning(&self, code: &str, field: &str, message: impl Into<String>) -> Diagnostic {
        self.diagnostic(Severity::Warning, code, field, message)
    }

    /// A problem in the text of one of its expressions.
    pub fn in_expression(&self, expression: &Expression, problem: &expr::Diagnostic) -> Diagnostic {
        let field = self.error("", &expression.field, "");
        Diagnostic {
            node: field.node,
            field: field.field,
            ..Diagnostic::in_text(field.pointer, &expression.text, problem)
        }
    }

    /// The field that names one of its inputs.
    pub(crate) fn input_field(&self, side: usize) -> String {
        if self.from.len() > 1 { format!("from/{side}") } else { "from".into() }
    }
}

/// Collects diagnostics up to [`MAX_DIAGNOSTICS`] of each severity.
#[derive(Default)]
pub(crate) struct Problems {
    all: Vec<Diagnostic>,
    errors: usize,
}

impl Problems {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        let error = diagnostic.is_error();
        if if error { self.errors } else { self.all.len() - self.errors } < MAX_DIAGNOSTICS {
            self.errors += usize::from(error);
            self.all.push(diagnostic);
        }
    }

    pub fn is_full(&self) -> bool {
        self.errors >= MAX_DIAGNOSTICS
    }

    /// Whether the node has a misspelt field that was probably meant as `field`, which then is not missing too.
    pub fn suggests(&self, node: &Node, field: &str) -> bool {
        let prefix = format!("/nodes/{}/", node.position);
        self.all.iter().any(|known| known.fix.as_deref() == Some(field) && known.pointer.starts_with(&prefix))
    }

    /// In document order, each with the node and field that its pointer lies in.
    pub fn finish(mut self, document: &Json) -> Vec<Diagnostic> {
        for diagnostic in self.all.iter_mut().filter(|diagnostic| diagnostic.node.is_none()) {
            if let Some((position, field)) = diagnostic.place() {
                let field = field.map(Into::into);
                diagnostic.node = document["nodes"][position]["id"].as_str().map(|id| clipped(id).into_owned());
                diagnostic.field = field;
            }
        }
        self.all.sort_by_key(|diagnostic| diagnostic.place().map(|(position, _)| position));
        if self.is_full() {
            let message = format!("only the first {MAX_DIAGNOSTICS} errors are shown");
            self.all.push(Diagnostic::error("limit", "", message));
        }
        self.all
    }
}
