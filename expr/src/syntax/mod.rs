//! Text to tokens to a tree. Any text gives a tree, so that the editor can work with half-typed input.

mod cursor;
mod literal;
mod parser;
mod primary;
mod token;
mod tree;

pub(crate) use cursor::nested_too_deeply;
pub(crate) use literal::unquote;
pub(crate) use parser::is_operator_word;
pub use parser::parse;
pub(crate) use token::{Token, TokenKind, is_name, tokenize};
pub use tree::Tree;
pub(crate) use tree::{Arithmetic, Binary, Comparison, Expr, ExprKind, Link, Loop, Name, Unary};
