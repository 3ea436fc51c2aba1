//! What an editor asks of an expression. Offsets and spans are in bytes.

mod complete;
mod hover;
mod tokens;
mod trace;

pub use complete::{Compared, Completion, compared, complete};
pub use hover::{Hover, hover};
pub use tokens::{SemanticToken, tokens};
pub use trace::Tracer;

use crate::builtins::Builtin;
use crate::functions::Callee;

/// Markdown: the signature, the prose and the example.
fn document_builtin(builtin: &Builtin) -> String {
    let (example, result) = builtin.row.example;
    format!("`{}`\n\n{}\n\n`{example}` gives `{result}`.", builtin.signature(), builtin.documentation())
}

fn document_function(callee: Callee) -> String {
    match callee {
        Callee::Builtin(builtin) => document_builtin(builtin),
        Callee::Named(routine) => format!("`{}`\n\nDefined as `{}`.", callee.signature(), routine.text),
        Callee::Custom(function) => format!("`{}`\n\n{}", callee.signature(), function.signature().documentation),
    }
}
