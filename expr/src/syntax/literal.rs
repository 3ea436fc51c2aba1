use smol_str::SmolStr;

use crate::value::Value;

/// The content of a string literal, which need not be closed.
pub(crate) fn unquote(literal: &str) -> SmolStr {
    let (quote, inside) = literal.split_at(1);
    let doubled = quote.repeat(2);
    let content = inside.split(&doubled).map(|piece| piece.strip_suffix(quote).unwrap_or(piece));
    content.collect::<Vec<_>>().join(quote).into()
}

pub(super) fn number(literal: &str) -> Result<Value, String> {
    let lower = literal.to_ascii_lowercase();
    let malformed = || format!("`{literal}` is not a number");
    let integer = |digits: &str, radix| match i64::from_str_radix(digits.trim_end_matches('l'), radix) {
        Ok(number) => Ok(Value::Int(number)),
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => {
            Err(format!("`{literal}` does not fit a 64-bit integer; write it as a double or with `#decimal('…')`"))
        }
        Err(_) => Err(malformed()),
    };
    if let Some(digits) = lower.strip_prefix("0x") {
        integer(digits, 16)
    } else if let Some(digits) = lower.strip_suffix('f') {
        digits.parse().map(Value::Float).map_err(|_| malformed())
    } else if lower.contains(['.', 'e', 'd']) {
        lower.trim_end_matches('d').parse().map(Value::Double).map_err(|_| malformed())
    } else {
        integer(&lower, 10)
    }
}
