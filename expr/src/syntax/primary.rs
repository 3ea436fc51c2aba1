//! Operands, and the chains of calls, indexes and loops that follow them.

use super::cursor::Parser;
use super::literal;
use super::token::{Token, TokenKind};
use super::tree::{Expr, ExprKind, Link, Name};
use crate::diagnostic::{Diagnostic, Span};
use crate::value::Value;

impl Parser<'_> {
    pub(super) fn chain(&mut self) -> Expr {
        let mut expr = self.operand();
        loop {
            let Token { kind, span } = self.peek();
            let link = match kind {
                TokenKind::Dot | TokenKind::SafeDot => {
                    Link { safe: kind == TokenKind::SafeDot, implicit: false, span: self.next().span }
                }
                TokenKind::OpenBracket => Link { safe: false, implicit: false, span: self.gap() },
                TokenKind::OpenLoop(_) => {
                    let message = format!("write a dot before `{}`", span.of(self.text));
                    self.report(Diagnostic::error("syntax", span, message).with_fix(self.gap(), "."));
                    Link { safe: false, implicit: false, span: self.gap() }
                }
                _ => return expr,
            };
            if kind == TokenKind::Dot && self.peek().kind == TokenKind::OpenBracket {
                let message = "an index needs no dot: write `x['name']` or `x.get('name')`";
                self.diagnostics.push(Diagnostic::warning("dot-before-index", span, message).with_fix(span, ""));
            }
            expr = self.linked(expr, link);
        }
    }

    /// What follows `target` and its `link`.
    fn linked(&mut self, target: Expr, link: Link) -> Expr {
        let Token { kind, span: open } = self.peek();
        let start = target.span;
        let mut children = vec![target];
        let (kind, end) = match kind {
            TokenKind::OpenBracket | TokenKind::OpenLoop(_) => {
                self.next();
                children.push(self.expression());
                let end = self.close(open, TokenKind::CloseBracket, "]");
                (
                    if let TokenKind::OpenLoop(mode) = kind {
                        ExprKind::Loop(mode, link)
                    } else {
                        ExprKind::Index(link)
                    },
                    end,
                )
            }
            _ => {
                let name = self.name("the name of a field or a method");
                let name_span = name.span;
                match self.arguments(&mut children) {
                    Some(end) => (ExprKind::Method(name, link), end),
                    None => (ExprKind::Property(name, link), name_span),
                }
            }
        };
        self.node(kind, start.to(end), children)
    }

    /// The next word, or an empty name if there is none.
    fn name(&mut self, wanted: &str) -> Name {
        let span = self.eat(TokenKind::Name).map(|token| token.span).unwrap_or_else(|| {
            self.expected(wanted);
            self.gap()
        });
        Name { text: span.of(self.text).into(), span }
    }

    /// Adds the arguments in parentheses, if there are any, and gives their end.
    fn arguments(&mut self, children: &mut Vec<Expr>) -> Option<Span> {
        let open = self.eat(TokenKind::OpenParen)?.span;
        while !matches!(self.peek().kind, TokenKind::CloseParen | TokenKind::End) {
            children.push(self.expression());
            if self.eat(TokenKind::Comma).is_none() {
                break;
            }
        }
        Some(self.close(open, TokenKind::CloseParen, ")"))
    }

    fn operand(&mut self) -> Expr {
        let Token { kind, span } = self.peek();
        match kind {
            TokenKind::Number | TokenKind::Text | TokenKind::UnclosedText => self.literal(),
            TokenKind::Name => self.word(),
            TokenKind::Hash => self.variable_or_function(),
            TokenKind::OpenBrace => self.list_or_map(),
            TokenKind::OpenBracket | TokenKind::OpenLoop(_) => self.on_subject(),
            TokenKind::OpenParen => {
                self.next();
                let inner = self.expression();
                Expr { span: span.to(self.close(span, TokenKind::CloseParen, ")")), ..inner }
            }
            TokenKind::Bean => self.refuse_bean(),
            _ => {
                self.expected("a value");
                Expr::leaf(ExprKind::Broken, self.gap())
            }
        }
    }

    fn on_subject(&mut self) -> Expr {
        let Token { kind, span } = self.peek();
        if kind == TokenKind::OpenBracket
            && (self.ahead(1).kind == TokenKind::CloseBracket || self.ahead(2).kind == TokenKind::Comma)
        {
            self.report(Diagnostic::error("syntax", span, "a list is written in braces: `{1, 2}`"));
        }
        let before = Span::new(span.start, span.start);
        self.linked(Expr::leaf(ExprKind::Subject, before), Link { safe: false, implicit: true, span: before })
    }

    fn literal(&mut self) -> Expr {
        let Token { kind, span } = self.next();
        let text = span.of(self.text);
        if kind == TokenKind::UnclosedText {
            let message = format!("the text is never closed; add {0}, and write {0}{0} for one inside it", &text[..1]);
            self.report(Diagnostic::error("syntax", span, message).with_fix(self.gap(), &text[..1]));
        }
        let value = if kind == TokenKind::Number { literal::number(text) } else { Ok(literal::unquote(text).into()) };
        let kind = value.map(ExprKind::Literal).unwrap_or_else(|message| {
            self.report(Diagnostic::error("invalid-number", span, message));
            ExprKind::Broken
        });
        Expr::leaf(kind, span)
    }

    fn word(&mut self) -> Expr {
        let word = self.peek().span.of(self.text);
        let constant = match (word, self.ahead(1).kind) {
            ("T", TokenKind::OpenParen) => return self.type_reference(),
            (_, TokenKind::Name) if word.eq_ignore_ascii_case("new") => return self.refuse_constructor(),
            _ if word.eq_ignore_ascii_case("null") => Value::Null,
            _ if word.eq_ignore_ascii_case("true") => Value::Bool(true),
            _ if word.eq_ignore_ascii_case("false") => Value::Bool(false),
            _ => return self.on_subject(),
        };
        Expr::leaf(ExprKind::Literal(constant), self.next().span)
    }

    fn variable_or_function(&mut self) -> Expr {
        let hash = self.next().span;
        let name = self.name("the name of a variable or a function");
        let name = Name { span: hash.to(name.span), ..name };
        let mut arguments = Vec::new();
        match self.arguments(&mut arguments) {
            Some(end) => self.node(ExprKind::Function(name), hash.to(end), arguments),
            None => Expr::leaf(ExprKind::Variable(name.clone()), name.span),
        }
    }

    fn qualified_name(&mut self) -> Name {
        let mut parts = vec![self.name("the name of a type")];
        while self.eat(TokenKind::Dot).is_some() {
            parts.push(self.name("the name of a type"));
        }
        let text = parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join(".");
        Name { text: text.into(), span: parts[0].span.to(self.gap()) }
    }

    fn type_reference(&mut self) -> Expr {
        let (start, open) = (self.next().span, self.next().span);
        let name = self.qualified_name();
        Expr::leaf(ExprKind::Type(name), start.to(self.close(open, TokenKind::CloseParen, ")")))
    }

    fn list_or_map(&mut self) -> Expr {
        let open = self.next().span;
        let mut is_map = self.eat(TokenKind::Colon).is_some();
        let mut children = Vec::new();
        let mut more = !is_map && !matches!(self.peek().kind, TokenKind::CloseBrace | TokenKind::End);
        while more {
            children.push(self.expression());
            is_map |= children.len() == 1 && self.peek().kind == TokenKind::Colon;
            if is_map && self.eat(TokenKind::Colon).is_some() {
                children.push(self.expression());
            } else if is_map {
                self.expected("`:` and a value");
                children.push(Expr::leaf(ExprKind::Broken, self.gap()));
            }
            more = self.eat(TokenKind::Comma).is_some();
        }
        let span = open.to(self.close(open, TokenKind::CloseBrace, "}"));
        self.node(if is_map { ExprKind::Map } else { ExprKind::List }, span, children)
    }

    fn refuse_constructor(&mut self) -> Expr {
        let start = self.next().span;
        let span = start.to(self.qualified_name().span);
        let message = "`new` is not allowed: write a list as `{1, 2}`, a map as `{'a': 1}`, a decimal as \
                       `#decimal('1.5')`, and the text of bytes as `#utf8(bytes)`";
        self.report(Diagnostic::error("not-allowed", span, message));
        let mut arguments = Vec::new();
        let end = self.arguments(&mut arguments).unwrap_or(span);
        self.node(ExprKind::Broken, span.to(end), arguments)
    }

    fn refuse_bean(&mut self) -> Expr {
        let start = self.next().span;
        let name = self.eat(TokenKind::Name).or_else(|| self.eat(TokenKind::Text));
        let span = name.map_or(start, |name| start.to(name.span));
        let message = "there are no beans; put shared logic in `functions` and call it as `#name(…)`";
        self.report(Diagnostic::error("not-allowed", span, message));
        Expr::leaf(ExprKind::Broken, span)
    }
}
