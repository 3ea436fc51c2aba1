//! Problems in an expression, as data.

use serde::Serialize;

/// A range of bytes in an expression's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        Span { start, end }
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span::new(self.start, last.end.max(self.start))
    }

    /// Whether a cursor at `offset` is in the span or at either end.
    pub fn touches(self, offset: usize) -> bool {
        self.start <= offset && offset <= self.end
    }

    pub fn of(self, text: &str) -> &str {
        text.get(self.start..self.end).unwrap_or_default()
    }
}

/// A place in a text as a browser counts it, in UTF-16 units. `offset` counts from 0, `line` and `column` from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub offset: usize,
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Position = Position { offset: 0, line: 1, column: 1 };

    pub fn of(text: &str, byte_offset: usize) -> Position {
        Position::START.after(&text[..text.floor_char_boundary(byte_offset)])
    }

    /// The position at the end of `text`, which begins here.
    #[must_use]
    pub fn after(self, text: &str) -> Position {
        text.chars().fold(self, |at, character| {
            let offset = at.offset + character.len_utf16();
            match character {
                '\n' => Position { offset, line: at.line + 1, column: 1 },
                _ => Position { offset, line: at.line, column: at.column + character.len_utf16() },
            }
        })
    }
}

/// The byte offset of the character at `utf16_offset`, or the text's length if that is past its end.
pub fn byte_offset(text: &str, utf16_offset: usize) -> usize {
    let mut units = 0;
    let found = text.char_indices().find(|(_, character)| {
        units += character.len_utf16();
        units > utf16_offset
    });
    found.map_or(text.len(), |(at, _)| at)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// An edit that resolves a diagnostic: `replacement` takes the place of `span`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub span: Span,
    pub replacement: String,
}

impl Fix {
    /// The whole expression once it is fixed.
    pub fn apply(&self, text: &str) -> String {
        [&text[..self.span.start], &self.replacement, &text[self.span.end..]].concat()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub severity: Severity,
    /// A stable name in kebab case, such as `unknown-method`.
    pub code: &'static str,
    pub span: Span,
    pub message: String,
    pub fix: Option<Fix>,
}

impl Diagnostic {
    pub fn error(code: &'static str, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Error, code, span, message: message.into(), fix: None }
    }

    pub fn warning(code: &'static str, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(code, span, message) }
    }

    #[must_use]
    pub fn with_fix(self, span: Span, replacement: impl Into<String>) -> Diagnostic {
        Diagnostic { fix: Some(Fix { span, replacement: replacement.into() }), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// The candidate that `name` is most likely a slip for, if any is near.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const MAX_COMPARED_BYTES: usize = 100;
    if name.len() > MAX_COMPARED_BYTES {
        return None;
    }
    let name = name.to_lowercase();
    let scored = candidates.into_iter().filter(|other| other.len() <= MAX_COMPARED_BYTES).filter_map(|candidate| {
        let other = candidate.to_lowercase();
        let edits = strsim::osa_distance(&name, &other);
        let (short, long) = if name.len() < other.len() { (&name, &other) } else { (&other, &name) };
        let near = edits <= long.len().div_ceil(3) && edits < short.len() || short.len() > 3 && long.contains(short);
        near.then_some((edits, candidate))
    });
    scored.min_by_key(|(edits, _)| *edits).map(|(_, candidate)| candidate)
}
