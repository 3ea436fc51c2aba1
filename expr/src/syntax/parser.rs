//! Operators, by Spring's precedence.

use super::cursor::Parser;
use super::token::TokenKind;
use super::tree::{Arithmetic, Binary, Comparison, Expr, ExprKind, Tree, Unary};
use crate::diagnostic::{Diagnostic, Span};
use crate::limits::MAX_EXPRESSION_CHARS;

/// Parses any text. What cannot be parsed is in the tree's diagnostics.
pub fn parse(text: &str) -> Tree {
    if let Some((limit, _)) = text.char_indices().nth(MAX_EXPRESSION_CHARS) {
        let span = Span::new(limit, text.len());
        let message = format!(
            "the expression is longer than the limit of {MAX_EXPRESSION_CHARS} characters; move parts to `functions`"
        );
        let diagnostics = vec![Diagnostic::error("too-long", span, message)];
        return Tree { text: text.to_owned(), root: Expr::leaf(ExprKind::Broken, span), diagnostics };
    }
    let mut parser = Parser::new(text);
    let mut root = parser.expression();
    if parser.peek().kind != TokenKind::End {
        parser.expected("an operator or the end");
        root = parser.node(ExprKind::Broken, Span::new(0, text.len()), vec![root]);
    }
    if parser.gave_up() {
        root = Expr::leaf(ExprKind::Broken, root.span);
    }
    Tree { text: text.to_owned(), root, diagnostics: parser.diagnostics }
}

#[derive(Clone, Copy, PartialEq)]
enum Infix {
    Or,
    And,
    Binary(Binary),
}

const WORDS: &[(&str, Infix)] = &[
    ("or", Infix::Or),
    ("and", Infix::And),
    ("eq", Infix::Binary(Binary::Comparison(Comparison::Equal))),
    ("ne", Infix::Binary(Binary::Comparison(Comparison::NotEqual))),
    ("lt", Infix::Binary(Binary::Comparison(Comparison::Less))),
    ("le", Infix::Binary(Binary::Comparison(Comparison::LessOrEqual))),
    ("gt", Infix::Binary(Binary::Comparison(Comparison::Greater))),
    ("ge", Infix::Binary(Binary::Comparison(Comparison::GreaterOrEqual))),
    ("matches", Infix::Binary(Binary::Matches)),
    ("between", Infix::Binary(Binary::Between)),
    ("instanceof", Infix::Binary(Binary::InstanceOf)),
    ("div", Infix::Binary(Binary::Arithmetic(Arithmetic::Divide))),
    ("mod", Infix::Binary(Binary::Arithmetic(Arithmetic::Remainder))),
];

fn infix_word(word: &str) -> Option<Infix> {
    WORDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(word)).map(|(_, infix)| *infix)
}

pub(crate) fn is_operator_word(word: &str) -> bool {
    infix_word(word).is_some() || word.eq_ignore_ascii_case("not")
}

const RELATION: u8 = 3;
const POWER: u8 = 6;

impl Infix {
    fn precedence(self) -> u8 {
        match self {
            Infix::Or => 1,
            Infix::And => 2,
            Infix::Binary(Binary::Arithmetic(Arithmetic::Add | Arithmetic::Subtract)) => 4,
            Infix::Binary(Binary::Arithmetic(Arithmetic::Power)) => POWER,
            Infix::Binary(Binary::Arithmetic(_)) => 5,
            Infix::Binary(_) => RELATION,
        }
    }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Expr {
        self.nested(|parser| {
            let first = parser.binary(0);
            parser.conditional(first)
        })
    }

    fn conditional(&mut self, first: Expr) -> Expr {
        let (kind, children) = match self.peek().kind {
            TokenKind::Elvis => {
                self.next();
                (ExprKind::Elvis, vec![first, self.expression()])
            }
            TokenKind::Question => {
                self.next();
                let mut children = vec![first, self.expression()];
                match self.eat(TokenKind::Colon) {
                    Some(_) => children.push(self.expression()),
                    None => self.expected("`:` and the value for a false condition"),
                }
                (if children.len() == 3 { ExprKind::Ternary } else { ExprKind::Broken }, children)
            }
            TokenKind::Assign => {
                self.refuse_assignment();
                (ExprKind::Broken, vec![first, self.expression()])
            }
            _ => return first,
        };
        self.spanning(kind, children)
    }

    fn spanning(&mut self, kind: ExprKind, children: Vec<Expr>) -> Expr {
        let span = children[0].span.to(children[children.len() - 1].span);
        self.node(kind, span, children)
    }

    fn infix(&self) -> Option<Infix> {
        let token = self.peek();
        match token.kind {
            TokenKind::Or => Some(Infix::Or),
            TokenKind::And => Some(Infix::And),
            TokenKind::Arithmetic(op) => Some(Infix::Binary(Binary::Arithmetic(op))),
            TokenKind::Comparison(op) => Some(Infix::Binary(Binary::Comparison(op))),
            TokenKind::Name => infix_word(token.span.of(self.text)),
            _ => None,
        }
    }

    /// Operands joined by operators that bind tighter than `above`.
    fn binary(&mut self, above: u8) -> Expr {
        let mut left = self.unary();
        while let Some(infix) = self.infix().filter(|infix| infix.precedence() > above) {
            let mut operands = vec![left];
            // A run of `and` or of `or` is one node, so that a long one does not count as deep.
            while self.infix() == Some(infix) && (operands.len() == 1 || !matches!(infix, Infix::Binary(_))) {
                self.next();
                operands.push(self.nested(|parser| parser.binary(infix.precedence())));
            }
            let kind = match infix {
                Infix::Or => ExprKind::Or,
                Infix::And => ExprKind::And,
                Infix::Binary(op) => ExprKind::Binary(op),
            };
            left = self.spanning(kind, operands);
            self.refuse_chain(infix.precedence());
        }
        left
    }

    fn refuse_chain(&mut self, precedence: u8) {
        let message = match (precedence, self.infix().map(Infix::precedence)) {
            (RELATION, Some(RELATION)) => "comparisons cannot be chained; join them with `and`, or use `between`",
            (POWER, Some(POWER)) => "powers cannot be chained; add parentheses",
            _ => return,
        };
        self.report(Diagnostic::error("syntax", self.peek().span, message));
    }

    fn unary(&mut self) -> Expr {
        let token = self.peek();
        let kind = match token.kind {
            TokenKind::Arithmetic(Arithmetic::Add) => ExprKind::Unary(Unary::Plus),
            TokenKind::Arithmetic(Arithmetic::Subtract) => ExprKind::Unary(Unary::Minus),
            TokenKind::Not => ExprKind::Unary(Unary::Not),
            TokenKind::Name if token.span.of(self.text).eq_ignore_ascii_case("not") => ExprKind::Unary(Unary::Not),
            TokenKind::Step => {
                self.refuse_step();
                ExprKind::Broken
            }
            _ => {
                let operand = self.chain();
                while self.peek().kind == TokenKind::Step {
                    self.refuse_step();
                    self.next();
                }
                return operand;
            }
        };
        self.next();
        let operand = self.nested(Self::unary);
        self.node(kind, token.span.to(operand.span), vec![operand])
    }

    fn refuse_assignment(&mut self) {
        let span = self.next().span;
        let message = "values cannot be changed: compare with `==`, or build a new value with `map.with(key, value)`, \
                       `map.without(key)` or `list.plus(item)`";
        self.report(Diagnostic::error("mutation", span, message).with_fix(span, "=="));
    }

    fn refuse_step(&mut self) {
        let span = self.peek().span;
        let message = format!(
            "values cannot be changed: write `x {} 1`, and put it in a new map with `map.with(key, value)`",
            &span.of(self.text)[1..]
        );
        self.report(Diagnostic::error("mutation", span, message));
    }
}
