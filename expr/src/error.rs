//! Why an evaluation failed.

use crate::diagnostic::{Diagnostic, Fix, Span};
use crate::scope::Var;
use crate::value::{Kind, Value};

pub(crate) type Result<T = Value> = std::result::Result<T, EvalError>;

/// The failure of an expression on one record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.0.message)]
pub struct EvalError(Box<Failure>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Failure {
    code: &'static str,
    message: String,
    span: Option<Span>,
    fix: Option<Fix>,
    null: NullCause,
}

/// An error about null is completed on its way out, since only the callers know the operand's place and text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NullCause {
    None,
    Operand(usize),
    /// The span is the part that was null, and the message says only what followed from that.
    Located,
    Named(Option<Var>),
}

impl EvalError {
    pub(crate) const TOO_MANY_STEPS: &'static str = "too-many-steps";

    #[cold]
    pub fn new(code: &'static str, message: impl Into<String>) -> EvalError {
        EvalError(Box::new(Failure { code, message: message.into(), span: None, fix: None, null: NullCause::None }))
    }

    #[cold]
    pub(crate) fn invalid(message: impl Into<String>) -> EvalError {
        EvalError::new("invalid-argument", message)
    }

    #[cold]
    pub(crate) fn overflow() -> EvalError {
        EvalError::new("overflow", "the result does not fit a 64-bit integer; compute with doubles or `#decimal(…)`")
    }

    /// The operand at `index` is null. `consequence` completes the sentence "… is null, ".
    #[cold]
    pub(crate) fn null(index: usize, consequence: impl Into<String>) -> EvalError {
        let mut error = EvalError::new("null-value", consequence);
        error.0.null = NullCause::Operand(index);
        error
    }

    /// The operand at `index` is `found` where `need` says what it must be: "`and` needs true or false".
    #[cold]
    pub(crate) fn mismatch(index: usize, found: &Value, need: &str) -> EvalError {
        match found.kind() {
            Kind::Null => EvalError::null(index, format!("but {need}; give it a default with `?:`")),
            Kind::BadText => EvalError::bad_text(),
            _ => EvalError::new("type-mismatch", format!("{need}, not {}", describe(found))),
        }
    }

    #[cold]
    pub(crate) fn bad_text() -> EvalError {
        EvalError::new("not-utf8", "the text is not valid UTF-8; read the topic with the `bytes` format")
    }

    /// A stable name in kebab case, such as `null-value`.
    pub fn code(&self) -> &'static str {
        self.0.code
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The part of the expression at fault.
    pub fn span(&self) -> Span {
        self.0.span.unwrap_or_default()
    }

    /// The root or variable whose being null caused the failure. [`Var::Value`] means a tombstone.
    pub fn null_root(&self) -> Option<Var> {
        if let NullCause::Named(root) = self.0.null { root } else { None }
    }

    pub fn to_diagnostic(&self) -> Diagnostic {
        Diagnostic { fix: self.0.fix.clone(), ..Diagnostic::error(self.code(), self.span(), self.message()) }
    }

    pub(crate) fn with_fix(mut self, span: Span, replacement: impl Into<String>) -> EvalError {
        self.0.fix = Some(Fix { span, replacement: replacement.into() });
        self
    }

    pub(crate) fn at(mut self, span: Span) -> EvalError {
        self.0.span = Some(span);
        self
    }

    /// Gives the error a place, unless it has one: that of the operand that was null, or else `span`.
    #[cold]
    pub(crate) fn located(mut self, span: Span, operand: impl Fn(usize) -> Option<Span>) -> EvalError {
        if let NullCause::Operand(index) = self.0.null {
            self.0.span = operand(index);
            self.0.null = NullCause::Located;
        }
        self.0.span.get_or_insert(span);
        self
    }

    /// Names the part of `text` that was null, and asks `root_in` which null root that part reads.
    #[cold]
    pub(crate) fn explained(mut self, text: &str, root_in: impl Fn(Span) -> Option<Var>) -> EvalError {
        if self.0.null == NullCause::Located {
            self.0.message = format!("`{}` is null, {}", quote_part(self.span(), text), self.0.message);
        }
        if self.0.null != NullCause::None {
            self.0.null = NullCause::Named(root_in(self.span()));
        }
        self
    }

    /// The same failure as the caller of the named expression `name` sees it.
    #[cold]
    pub(crate) fn inside(self, name: &str, body: &str, call: Span) -> EvalError {
        let mut error = self.explained(body, |_| None);
        error.0.message = format!("in #{name}: {}", error.0.message);
        error.0.fix = None;
        error.at(call)
    }
}

/// A part of an expression as a message quotes it. An empty span stands for the element of a loop.
pub(crate) fn quote_part(span: Span, text: &str) -> String {
    if span.start == span.end { "#this".to_owned() } else { shorten(span.of(text)) }
}

/// A value as a message names it: "the string 'abc'", "a list".
pub(crate) fn describe(value: &Value) -> String {
    match value.kind() {
        Kind::Str | Kind::Char => format!("the {} '{}'", value.kind().name(), shorten(&value.to_text())),
        Kind::Bool | Kind::Int | Kind::Float | Kind::Double => format!("the {} {value}", value.kind().name()),
        kind => kind.described(),
    }
}

pub(crate) fn shorten(text: &str) -> String {
    const MAX_QUOTED_CHARS: usize = 60;
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// "`a`, `b` and `c`", cut short if there are many.
pub(crate) fn enumerate<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED: usize = 20;
    let mut names = names.into_iter();
    let mut listed: Vec<String> = names.by_ref().take(MAX_LISTED).map(|name| format!("`{}`", shorten(name))).collect();
    if let more @ 1.. = names.count() {
        listed.push(format!("{more} more"));
    }
    match listed.pop() {
        Some(last) if !listed.is_empty() => format!("{} and {last}", listed.join(", ")),
        last => last.unwrap_or_else(|| "none".to_owned()),
    }
}

/// "; did you mean `name`?", or nothing.
pub(crate) fn suggest(name: Option<&str>) -> String {
    name.map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}

/// `text` as a string literal.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
