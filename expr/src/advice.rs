//! Errors that both the checker and the evaluator report, each with the likeliest way out.

use crate::builtins;
use crate::diagnostic::closest;
use crate::error::{EvalError, enumerate, quote, shorten, suggest};
use crate::program::{Access, How};
use crate::syntax::Link;
use crate::value::Kind;

/// The target of `link` is null.
pub(crate) fn dereferenced_null(purpose: &str, link: Link) -> EvalError {
    EvalError::null(0, format!("so it cannot {purpose}; write `?.` to get null instead"))
        .with_fix(link.span, if link.implicit { "#this?." } else { "?." })
}

/// The target of `access` has no such method or property. `subject` describes the target, if anything is known of it.
pub(crate) fn missing_method(subject: Option<&str>, kinds: &[Kind], access: &Access, arity: usize) -> EvalError {
    let (name, span) = (access.name.text.as_str(), access.name.span);
    if let Some(error) = refusal(name) {
        return error.at(span);
    }
    let methods = || builtins::all_methods().filter(|method| kinds.iter().any(|kind| method.applies_to(*kind)));
    if let Some(error) = builtins::wrong_arity(methods().filter(|method| method.name() == name), arity) {
        return error.at(span);
    }
    let is_property = matches!(access.how, How::Property(_));
    let (code, noun) = if is_property { ("unknown-field", "field") } else { ("unknown-method", "method") };
    let problem =
        format!("{} no {noun} `{name}`", subject.map_or("there is".to_owned(), |subject| format!("{subject} has")));
    let getter =
        name.strip_prefix("get").filter(|field| field.starts_with(char::is_uppercase) && kinds.contains(&Kind::Map));
    let synonym = [("size", "length"), ("length", "size"), ("contains", "containsKey"), ("includes", "contains")]
        .into_iter()
        .find(|(written, meant)| *written == name && methods().any(|method| method.name() == *meant));
    let near = synonym.map(|(_, meant)| meant).or_else(|| closest(name, methods().map(|method| method.name())));
    let error = |advice: &str| EvalError::new(code, problem.clone() + advice).at(span);
    match (getter.filter(|_| arity == 0), near) {
        (Some(field), _) => {
            let mut letters = field.chars();
            let field: String = letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect();
            error(&format!("; read a field with `get({})`", quote(&field)))
        }
        _ if kinds == [Kind::Str] && (name == "get" || is_property && near.is_none()) => {
            error("; if it holds JSON, read it with the `json` format or `#parseJson(text)`")
        }
        (None, Some(near)) => error(&suggest(Some(near))).with_fix(span, near),
        (None, None) => error(""),
    }
}

/// The message for a name that a map with the fields `known` lacks, and the closest of those.
pub(crate) fn missing_field<'a>(name: &str, known: &[&'a str]) -> (String, Option<&'a str>) {
    let near = closest(name, known.iter().copied());
    let advice = near.map_or_else(String::new, |near| format!("; did you mean {}?", quote(near)));
    let known = enumerate(known.iter().copied());
    (format!("there is no field {} among {known}{advice}", quote(&shorten(name))), near)
}

pub(crate) fn cannot_index(subject: &str) -> EvalError {
    EvalError::new("type-mismatch", format!("{subject} cannot be indexed; only a list, a map or text can"))
}

/// The error for a Java method that is left out on purpose.
pub(crate) fn refusal(method: &str) -> Option<EvalError> {
    let (code, advice) = match method {
        "add" | "addAll" | "addFirst" | "addLast" | "push" | "append" => (
            "mutation",
            "would change a value; `list.plus(item)` gives a new list, and `+` joins lists and adds decimals",
        ),
        "put" | "putAll" | "putIfAbsent" | "set" | "setValue" | "merge" | "compute" | "computeIfAbsent" => (
            "mutation",
            "would change a value; `map.with(key, value)` gives a new map, and `list.plus(item)` a new list",
        ),
        "remove" | "removeAll" | "removeIf" | "removeFirst" | "removeLast" | "retainAll" | "clear" => (
            "mutation",
            "would change a value; `map.without(key)` gives a new map, and `list.?[#this != item]` a new list",
        ),
        "sort" => ("mutation", "would change a value; `#sort(list)` gives a new list"),
        "getClass" | "notify" | "notifyAll" | "wait" => {
            ("not-allowed", "is not allowed; test a type with `instanceof`, as in `x instanceof T(String)`")
        }
        "filter" | "map" | "anyMatch" | "allMatch" | "forEach" | "collect" => {
            ("unknown-method", "needs a lambda, and there are none; write `list.?[#this > 0]` or `list.![#this * 2]`")
        }
        "join" => ("unknown-method", "is not a method of a value; write `T(String).join(',', list)`"),
        "sum" => ("unknown-method", "is not a method; write `#sum(list)`"),
        _ => return None,
    };
    Some(EvalError::new(code, format!("`{method}` {advice}")))
}
