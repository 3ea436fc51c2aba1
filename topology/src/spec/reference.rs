//! The tables of the reference page, in Markdown.

use super::parts::{AGGREGATE_FIELD, BRANCH, CONFIG, FUNCTION, JOIN_WINDOW, WINDOW};
use super::{COMMON_FIELDS, DOCUMENT, Field, OPERATORS, Operator, Type};
use crate::Kind;
use crate::names::quoted;

pub fn reference() -> String {
    let mut page = section("The document", Type::Object(DOCUMENT));
    page += &section("`config`", Type::Object(CONFIG));
    page += &section("An entry of `functions`", Type::Object(FUNCTION));
    page += &section("Every node", Type::Object(COMMON_FIELDS));
    page += "\n## Operators\n";
    page.extend(OPERATORS.iter().map(operator));
    page += &section("The `window` of an aggregate", WINDOW);
    page += &section("The `window` of a join", JOIN_WINDOW);
    page += &section("An entry of `branches`", BRANCH);
    page + &section("An entry of `fields`", AGGREGATE_FIELD)
}

fn operator(operator: &Operator) -> String {
    let kinds = |verb: &str, kinds: &[Kind]| match kinds.iter().map(Kind::to_string).collect::<Vec<_>>() {
        names if names.is_empty() => String::new(),
        names => format!(" {verb}: {}.", names.join(", ")),
    };
    let flow = kinds("Takes", operator.inputs.kinds) + &kinds("Gives", operator.gives);
    format!("\n### `{}`\n\n{}.{flow}\n{}", operator.name, operator.summary, table(operator.fields))
}

fn section(title: &str, ty: Type) -> String {
    let body = match ty {
        Type::Tagged { tag, variants } => {
            let mut rows = format!("\n| `{tag}` | fields | meaning |\n| --- | --- | --- |\n");
            let mut fields: Vec<Field> = Vec::new();
            for variant in variants {
                let names = quoted(variant.fields.iter().map(|field| field.name));
                rows += &format!("| `{}` | {names} | {} |\n", variant.name, variant.doc);
                let new: Vec<_> = variant.fields.iter().filter(|f| fields.iter().all(|k| k.name != f.name)).collect();
                fields.extend(new);
            }
            rows + &table(&fields)
        }
        Type::Object(fields) => table(fields),
        _ => String::new(),
    };
    format!("\n## {title}\n{body}")
}

fn table(fields: &[Field]) -> String {
    let rows = fields.iter().map(|field| {
        let default = match field.default {
            Some(json) => format!("`{}`", json.trim_matches('"')),
            None => if field.required { "required" } else { "" }.into(),
        };
        format!("| `{}` | {} | {default} | {} |\n", field.name, type_name(field.ty), field.doc)
    });
    let head =
        if fields.is_empty() { "" } else { "\n| field | type | default | meaning |\n| --- | --- | --- | --- |\n" };
    [head.to_owned()].into_iter().chain(rows).collect()
}

fn type_name(ty: Type) -> String {
    match ty {
        Type::Choice(names) => return quoted(names.iter().copied()),
        Type::Integer { min, max } => return format!("{min} to {max}"),
        Type::OneOrMore(item) => return format!("{} or list", type_name(*item)),
        Type::Any => "any",
        Type::Boolean => "boolean",
        Type::Percent => "number",
        Type::Expression(..) | Type::FunctionBody => "expression",
        Type::Duration | Type::PositiveDuration | Type::DurationOrNull => "duration",
        Type::DurationOr(_) | Type::StartFrom => "text or duration",
        Type::Format(..) | Type::DeclaredFormat => "format",
        Type::List(_) | Type::Nodes => "list",
        Type::Map(_) | Type::Object(_) | Type::Tagged { .. } => "object",
        _ => "text",
    }
    .into()
}
