use super::tree::{Arithmetic, Comparison, Loop};
use crate::diagnostic::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub kind: TokenKind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Number,
    Text,
    UnclosedText,
    /// Any word. The parser decides by its place whether it is an operator, so `value.mod` is a field.
    Name,
    Hash,
    Dot,
    SafeDot,
    Comma,
    Colon,
    Question,
    Elvis,
    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    OpenLoop(Loop),
    Arithmetic(Arithmetic),
    Comparison(Comparison),
    Not,
    And,
    Or,
    Assign,
    /// `++` or `--`.
    Step,
    Arrow,
    Bean,
    Unknown,
    End,
}

/// Longer symbols come before those that they begin with.
const SYMBOLS: &[(&str, TokenKind)] = &[
    ("?.", TokenKind::SafeDot),
    ("?:", TokenKind::Elvis),
    ("?[", TokenKind::OpenLoop(Loop::All)),
    ("^[", TokenKind::OpenLoop(Loop::First)),
    ("$[", TokenKind::OpenLoop(Loop::Last)),
    ("![", TokenKind::OpenLoop(Loop::Project)),
    ("==", TokenKind::Comparison(Comparison::Equal)),
    ("!=", TokenKind::Comparison(Comparison::NotEqual)),
    ("<=", TokenKind::Comparison(Comparison::LessOrEqual)),
    (">=", TokenKind::Comparison(Comparison::GreaterOrEqual)),
    ("&&", TokenKind::And),
    ("||", TokenKind::Or),
    ("++", TokenKind::Step),
    ("--", TokenKind::Step),
    ("->", TokenKind::Arrow),
    (".", TokenKind::Dot),
    ("(", TokenKind::OpenParen),
    (")", TokenKind::CloseParen),
    ("#", TokenKind::Hash),
    (",", TokenKind::Comma),
    (":", TokenKind::Colon),
    ("?", TokenKind::Question),
    ("[", TokenKind::OpenBracket),
    ("]", TokenKind::CloseBracket),
    ("{", TokenKind::OpenBrace),
    ("}", TokenKind::CloseBrace),
    ("+", TokenKind::Arithmetic(Arithmetic::Add)),
    ("-", TokenKind::Arithmetic(Arithmetic::Subtract)),
    ("*", TokenKind::Arithmetic(Arithmetic::Multiply)),
    ("/", TokenKind::Arithmetic(Arithmetic::Divide)),
    ("%", TokenKind::Arithmetic(Arithmetic::Remainder)),
    ("^", TokenKind::Arithmetic(Arithmetic::Power)),
    ("<", TokenKind::Comparison(Comparison::Less)),
    (">", TokenKind::Comparison(Comparison::Greater)),
    ("!", TokenKind::Not),
    ("=", TokenKind::Assign),
    ("@", TokenKind::Bean),
    ("&", TokenKind::Bean),
];

/// Everything in `text` but white space.
pub(crate) fn tokenize(text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']);
        let Some(first) = rest.chars().next() else { return tokens };
        let (kind, length) = match first {
            '\'' | '"' => text_token(rest, first),
            '0'..='9' => (TokenKind::Number, number_length(rest.as_bytes())),
            _ if starts_name(first) && !rest.starts_with("$[") => {
                (TokenKind::Name, rest.find(|next| !continues_name(next)).unwrap_or(rest.len()))
            }
            _ => SYMBOLS
                .iter()
                .find(|(symbol, _)| rest.starts_with(symbol))
                .map_or((TokenKind::Unknown, first.len_utf8()), |(symbol, kind)| (*kind, symbol.len())),
        };
        let start = text.len() - rest.len();
        tokens.push(Token { kind, span: Span::new(start, start + length) });
        rest = &rest[length..];
    }
}

/// Whether `text` can be written as a function's or a parameter's name.
pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(continues_name)
}

fn starts_name(character: char) -> bool {
    character.is_alphabetic() || character == '_' || character == '$'
}

fn continues_name(character: char) -> bool {
    starts_name(character) || character.is_ascii_digit()
}

/// A doubled quote stands for the quote itself.
fn text_token(rest: &str, quote: char) -> (TokenKind, usize) {
    let mut end = 1;
    while let Some(found) = rest[end..].find(quote) {
        end += found + 1;
        if !rest[end..].starts_with(quote) {
            return (TokenKind::Text, end);
        }
        end += 1;
    }
    (TokenKind::UnclosedText, rest.len())
}

fn number_length(bytes: &[u8]) -> usize {
    let run = |from: usize, member: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|b| member(b)).count();
    let is_at = |at: usize, any_of: &[u8]| bytes.get(at).is_some_and(|byte| any_of.contains(byte));
    if bytes[0] == b'0' && is_at(1, b"xX") {
        let end = run(2, u8::is_ascii_hexdigit);
        return end + usize::from(is_at(end, b"lL"));
    }
    let mut end = run(0, u8::is_ascii_digit);
    if is_at(end, b".") && is_at(end + 1, b"0123456789") {
        end = run(end + 1, u8::is_ascii_digit);
    }
    if is_at(end, b"eE") {
        end = run(end + 1 + usize::from(is_at(end + 1, b"+-")), u8::is_ascii_digit);
    }
    end + usize::from(is_at(end, b"lLfFdD"))
}
