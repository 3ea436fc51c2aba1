use std::collections::HashMap;

use crate::builtins::Type;
use crate::diagnostic::Span;
use crate::scope::{Scope, Var};
use crate::syntax::{Expr, ExprKind, Token, TokenKind, is_operator_word, parse, tokenize};

/// A token with its role, for colouring.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SemanticToken {
    pub span: Span,
    /// `string`, `number`, `keyword`, `root`, `variable`, `function`, `method`, `property`, `type`, `operator`,
    /// `punctuation` or `invalid`.
    pub kind: &'static str,
    /// `inScope` or `outOfScope`, on roots, variables and types.
    pub modifiers: &'static [&'static str],
}

/// The tokens of any text, in order. `#name` and a type's full name are one token each.
pub fn tokens(text: &str, scope: &Scope) -> Vec<SemanticToken> {
    let mut names = HashMap::new();
    classify(&parse(text).root, *scope, false, &mut names);
    let mut tokens: Vec<SemanticToken> = Vec::new();
    for token in tokenize(text) {
        if tokens.last().is_none_or(|last| last.span.end <= token.span.start) {
            let plain = || SemanticToken { span: token.span, kind: lexical_kind(token, text), modifiers: &[] };
            tokens.push(names.remove(&token.span.start).unwrap_or_else(plain));
        }
    }
    tokens
}

fn classify(expr: &Expr, scope: Scope, in_loop: bool, names: &mut HashMap<usize, SemanticToken>) {
    let in_scope = |written: &str| scope.vars().any(|var| var.name() == written);
    let is_root = |name: &str| [Var::Key, Var::Value].iter().any(|root| root.name() == name);
    let of_record = || match &expr.children[0].kind {
        ExprKind::Subject => !in_loop,
        ExprKind::Variable(owner) => owner.text == "root",
        _ => false,
    };
    let role = match &expr.kind {
        ExprKind::Variable(name) if name.text == "this" || name.text == "root" => Some((name, "variable", Some(true))),
        ExprKind::Variable(name) => Some((name, "variable", Some(in_scope(&format!("#{}", name.text))))),
        ExprKind::Function(name) => Some((name, "function", None)),
        ExprKind::Type(name) => Some((name, "type", Some(Type::named(&name.text).is_some()))),
        ExprKind::Method(name, _) => Some((name, "method", None)),
        ExprKind::Property(name, _) if of_record() => {
            Some((name, "root", Some(is_root(&name.text) && in_scope(&name.text))))
        }
        ExprKind::Property(name, _) => Some((name, "property", None)),
        _ => None,
    };
    if let Some((name, kind, visible)) = role.filter(|(name, ..)| name.span.start < name.span.end) {
        let modifiers: &[&str] = visible.map_or(&[], |visible| if visible { &["inScope"] } else { &["outOfScope"] });
        names.insert(name.span.start, SemanticToken { span: name.span, kind, modifiers });
    }
    for (at, child) in expr.children.iter().enumerate() {
        let is_key =
            matches!((&expr.kind, at), (ExprKind::Index(_), 1)) || matches!(expr.kind, ExprKind::Map) && at % 2 == 0;
        match child.bare_name().filter(|_| is_key) {
            Some(name) => {
                names.insert(name.span.start, SemanticToken { span: name.span, kind: "property", modifiers: &[] });
            }
            None => classify(child, scope, in_loop || matches!((&expr.kind, at), (ExprKind::Loop(..), 1)), names),
        }
    }
}

fn lexical_kind(token: Token, text: &str) -> &'static str {
    let word = token.span.of(text);
    let is_literal = ["true", "false", "null"].iter().any(|literal| literal.eq_ignore_ascii_case(word));
    match token.kind {
        TokenKind::Number => "number",
        TokenKind::Text | TokenKind::UnclosedText => "string",
        TokenKind::Name if is_literal || is_operator_word(word) || word == "T" => "keyword",
        TokenKind::Name => "property",
        TokenKind::Arithmetic(_)
        | TokenKind::Comparison(_)
        | TokenKind::OpenLoop(_)
        | TokenKind::Not
        | TokenKind::And
        | TokenKind::Or
        | TokenKind::Question
        | TokenKind::Elvis => "operator",
        TokenKind::Assign | TokenKind::Step | TokenKind::Arrow | TokenKind::Bean | TokenKind::Unknown => "invalid",
        _ => "punctuation",
    }
}
