//! The parser's place in the tokens, and how it reports a problem and carries on.

use super::token::{Token, TokenKind, tokenize};
use super::tree::{Expr, ExprKind};
use crate::diagnostic::{Diagnostic, Span};
use crate::error::shorten;
use crate::limits::MAX_NESTING_LEVELS;

/// A second syntax error this few tokens after the first is most likely its echo.
const ECHO_TOKENS: usize = 3;

pub(super) struct Parser<'a> {
    pub text: &'a str,
    tokens: Vec<Token>,
    position: usize,
    quiet_until: usize,
    depth: usize,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Parser<'a> {
        Parser { text, tokens: tokenize(text), position: 0, quiet_until: 0, depth: 0, diagnostics: Vec::new() }
    }

    pub fn peek(&self) -> Token {
        self.ahead(0)
    }

    pub fn ahead(&self, count: usize) -> Token {
        let end = Token { kind: TokenKind::End, span: Span::new(self.text.len(), self.text.len()) };
        self.tokens.get(self.position + count).copied().unwrap_or(end)
    }

    pub fn next(&mut self) -> Token {
        let token = self.peek();
        self.position = self.tokens.len().min(self.position + 1);
        token
    }

    pub fn eat(&mut self, kind: TokenKind) -> Option<Token> {
        (self.peek().kind == kind).then(|| self.next())
    }

    /// An empty span just after the last token taken.
    pub fn gap(&self) -> Span {
        let end = self.position.checked_sub(1).map_or(0, |last| self.tokens[last].span.end);
        Span::new(end, end)
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        if self.position >= self.quiet_until {
            self.diagnostics.push(diagnostic);
        }
        self.quiet_until = self.quiet_until.max(self.position + ECHO_TOKENS);
    }

    /// Reports that the next token is not `wanted`.
    pub fn expected(&mut self, wanted: &str) {
        let Token { kind, span } = self.peek();
        let found = span.of(self.text);
        let error = |span, message: String| Diagnostic::error("syntax", span, message);
        let diagnostic = match (kind, found) {
            (TokenKind::End, _) => match self.tokens.last() {
                Some(last) => {
                    error(last.span, format!("expected {wanted} after `{}`", shorten(last.span.of(self.text))))
                }
                None => error(span, "the expression is empty".to_owned()),
            },
            (TokenKind::Arrow, _) => {
                error(span, "there are no lambdas; write `list.?[#this > 0]` or `list.![#this * 2]`".to_owned())
            }
            (_, "|") => error(span, "write `||` or `or`".to_owned()).with_fix(span, "||"),
            (_, "&") => error(span, "write `&&` or `and`".to_owned()).with_fix(span, "&&"),
            (_, "‘" | "’" | "“" | "”" | "`") => {
                error(span, format!("write text in straight quotes, not {found}"))
            }
            (TokenKind::Unknown, _) => {
                error(span, format!("the character `{}` has no meaning here", found.escape_debug()))
            }
            _ => error(span, format!("expected {wanted}, but found `{}`", shorten(found))),
        };
        self.report(diagnostic);
    }

    /// Takes the bracket that closes `open`, skipping what is in the way, and gives its place.
    pub fn close(&mut self, open: Span, closer: TokenKind, symbol: &str) -> Span {
        if self.peek().kind == TokenKind::End {
            let message = format!("`{}` is never closed; add `{symbol}`", open.of(self.text));
            self.report(Diagnostic::error("syntax", open, message).with_fix(self.gap(), symbol));
        } else if self.peek().kind != closer {
            self.expected(&format!("`{symbol}`"));
        }
        let mut inner = 0usize;
        loop {
            match self.peek().kind {
                TokenKind::End => return self.peek().span,
                kind if kind == closer && inner == 0 => return self.next().span,
                TokenKind::CloseParen | TokenKind::CloseBracket | TokenKind::CloseBrace => match inner.checked_sub(1) {
                    Some(fewer) => inner = fewer,
                    None => return self.gap(),
                },
                TokenKind::OpenParen | TokenKind::OpenBracket | TokenKind::OpenBrace | TokenKind::OpenLoop(_) => {
                    inner += 1;
                }
                _ => {}
            }
            self.next();
        }
    }

    /// Runs `parse` one level deeper. All recursion goes through here, so the stack is bounded.
    pub fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Expr) -> Expr {
        if self.depth > MAX_NESTING_LEVELS {
            return self.too_deep(self.peek().span);
        }
        self.depth += 1;
        let expr = parse(self);
        self.depth -= 1;
        expr
    }

    pub fn node(&mut self, kind: ExprKind, span: Span, children: Vec<Expr>) -> Expr {
        let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
        if height > MAX_NESTING_LEVELS { self.too_deep(span) } else { Expr { kind, span, children, height } }
    }

    pub fn gave_up(&self) -> bool {
        self.quiet_until == usize::MAX
    }

    fn too_deep(&mut self, span: Span) -> Expr {
        if !self.gave_up() {
            self.diagnostics.push(nested_too_deeply(span));
        }
        self.quiet_until = usize::MAX;
        self.position = self.tokens.len();
        Expr::leaf(ExprKind::Broken, span)
    }
}

pub(crate) fn nested_too_deeply(span: Span) -> Diagnostic {
    let message = format!(
        "the expression nests deeper than the limit of {MAX_NESTING_LEVELS} levels; spread the work over several nodes"
    );
    Diagnostic::error("too-deep", span, message)
}

impl Expr {
    pub(super) fn leaf(kind: ExprKind, span: Span) -> Expr {
        Expr { kind, span, children: Vec::new(), height: 1 }
    }
}
