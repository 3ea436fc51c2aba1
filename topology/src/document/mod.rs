//! A file of JSON, with comments and trailing commas, or of YAML; and diagnostics shown in its text.

mod places;

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use millrace_expr::{Position, byte_offset};
use serde_json::Value as Json;

use crate::Diagnostic;
use places::Places;

pub struct Document {
    pub json: Json,
    name: String,
    text: String,
}

/// Why a file cannot be read, with the place in it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DocumentError(String);

impl Document {
    /// The name says whether it is YAML, and stands in messages.
    pub fn parse(name: impl AsRef<Path>, bytes: &[u8]) -> Result<Document, DocumentError> {
        let name = name.as_ref().display().to_string();
        let text = std::str::from_utf8(bytes)
            .map_err(|error| DocumentError(format!("{name} is not UTF-8 ({error}); save it as UTF-8")))?;
        let mut document = Document { json: Json::Null, name, text: text.trim_start_matches('\u{feff}').into() };
        let read = if document.is_yaml() { read_yaml(&document.text) } else { read_json(&document.text) };
        document.json = read.map_err(|(range, message)| {
            let Position { line, column, .. } = Position::of(&document.text, range.start);
            let excerpt = Group::with_level(Level::ERROR).element(document.snippet(range));
            let excerpt = Renderer::plain().render(&[excerpt]);
            DocumentError(format!("{}:{line}:{column}: {message}\n{excerpt}", document.name))
        })?;
        Ok(document)
    }

    /// Each diagnostic with its line and column in the file, and the text around it.
    pub fn render(&self, diagnostics: &[Diagnostic]) -> String {
        let places = self.places();
        let show = |diagnostic: &Diagnostic| {
            let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
            let group = level.primary_title(&diagnostic.message).id(&diagnostic.code);
            let mut group = group.element(self.snippet(self.range(&places, diagnostic)));
            if !diagnostic.pointer.is_empty() {
                let node = diagnostic.node.as_ref().map(|id| format!(", in the node `{id}`")).unwrap_or_default();
                group = group.element(Level::NOTE.message(format!("at {}{node}", diagnostic.pointer)));
            }
            if let Some(fix) = diagnostic.fix.as_ref().filter(|_| diagnostic.start.is_some()) {
                group = group.element(Level::HELP.message(format!("write {fix}")));
            }
            Renderer::plain().render(&[group])
        };
        diagnostics.iter().map(show).collect::<Vec<_>>().join("\n\n")
    }

    fn is_yaml(&self) -> bool {
        let extension = Path::new(&self.name).extension().unwrap_or_default();
        extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
    }

    fn places(&self) -> Places {
        if self.is_yaml() {
            return Places::of_yaml(&self.text);
        }
        json_tree(&self.text).map(|tree| Places::of_json(&tree)).unwrap_or_default()
    }

    fn snippet(&self, range: Range<usize>) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
        let range = self.text.floor_char_boundary(range.start)..self.text.ceil_char_boundary(range.end);
        Snippet::source(&self.text).path(&self.name).annotation(AnnotationKind::Primary.span(range))
    }

    fn range(&self, places: &Places, diagnostic: &Diagnostic) -> Range<usize> {
        let Some(place) = places.get(&diagnostic.pointer) else { return places.nearest(&diagnostic.pointer) };
        let value = self.json.pointer(&diagnostic.pointer).unwrap_or(&Json::Null);
        if diagnostic.code == "unknown-field" && diagnostic.start.is_none() || value.is_object() {
            return places.nearest(&diagnostic.pointer);
        }
        let within = diagnostic.start.zip(diagnostic.end).zip(value.as_str()).and_then(|((start, end), expression)| {
            self.find(expression, byte_offset(expression, start)..byte_offset(expression, end), place.value.start)
        });
        within.unwrap_or(place.value.clone())
    }

    /// Where a part of an expression stands in the file, which spells the expression from `from` on with quotes,
    /// escapes and indents between its characters.
    fn find(&self, expression: &str, part: Range<usize>, from: usize) -> Option<Range<usize>> {
        const MAX_BYTES_BETWEEN: usize = 200;
        let (mut at, mut start) = (from, None);
        for (index, character) in expression[..part.end].char_indices().filter(|(_, c)| !c.is_whitespace()) {
            let found = at + self.text.get(at..)?.find(character).filter(|skipped| *skipped <= MAX_BYTES_BETWEEN)?;
            start = start.or(Some(found).filter(|_| index >= part.start));
            at = found + character.len_utf8();
        }
        Some(start.unwrap_or(at)..at)
    }
}

type Unreadable = (Range<usize>, String);

fn json_tree(text: &str) -> Result<ast::Value<'_>, Unreadable> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options)
        .map_err(|error| (error.range().start..error.range().end, format!("this is not JSON: {}", error.kind())))?;
    parsed.value.ok_or((0..0, "the file is empty".into()))
}

fn read_json(text: &str) -> Result<Json, Unreadable> {
    let tree = json_tree(text)?;
    places::check_json(&tree, 0)?;
    Ok(tree.into())
}

fn yaml_options() -> serde_saphyr::Options {
    // Aliases count as what they stand for, so a few lines cannot grow past what a large file holds.
    let budget = serde_saphyr::budget! {
        max_nodes: crate::limits::MAX_YAML_VALUES,
        max_total_scalar_bytes: crate::limits::MAX_DOCUMENT_BYTES,
        enforce_alias_anchor_ratio: false,
    };
    // Without `strict_booleans`, a node named `n` or `on` would be a boolean.
    serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget }
}

fn read_yaml(text: &str) -> Result<Json, Unreadable> {
    serde_saphyr::from_str_with_options(text, yaml_options()).map_err(|error| {
        let range = error.location().map_or(0..0, |location| places::yaml_range(&location));
        (range, format!("this is not YAML: {}", error.render_with_formatter(&serde_saphyr::UserMessageFormatter)))
    })
}
