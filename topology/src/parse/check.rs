//! Checks JSON against the tables of [`crate::spec`], and reports all that does not fit.

use millrace_codec::Format;
use serde_json::Value as Json;

use super::scalars::{self, describe};
use crate::diagnostic::{Problems, join_path};
use crate::limits::{MAX_ENTRIES, MAX_NODES};
use crate::names::{quoted, unknown};
use crate::spec::{COMMON_FIELDS, Field, OPERATORS, Operator, Type};
use crate::{Diagnostic, names};

pub struct Checker<'a> {
    pub problems: &'a mut Problems,
}

impl Checker<'_> {
    /// `what` names the object in messages.
    pub fn object(&mut self, json: &Json, fields: &[Field], what: &str, at: &str) {
        let Some(members) = json.as_object() else { return self.wrong_type(json, what, "an object", at) };
        let absent = |field: &&Field| members.get(field.name).is_none_or(Json::is_null);
        let mut misspelt = Vec::new();
        for (name, value) in members {
            if self.problems.is_full() {
                return;
            }
            let at = join_path(at, name);
            match fields.iter().find(|field| field.name == name) {
                Some(_) if value.is_null() => {}
                Some(field) => self.value(value, field.ty, &format!("`{name}`"), &at),
                None => {
                    let known = fields.iter().map(|field| field.name);
                    let (message, fix) = unknown(&format!("{what} has no field"), name, known);
                    misspelt.extend(fix);
                    self.problems.push(Diagnostic::error("unknown-field", at, message).with_fix(fix));
                }
            }
        }
        for field in fields.iter().filter(absent).filter(|field| field.required && !misspelt.contains(&field.name)) {
            let message = format!("{what} needs `{}`: {}", field.name, names::in_sentence(field.doc));
            self.problems.push(Diagnostic::error("missing-field", join_path(at, field.name), message));
        }
    }

    fn value(&mut self, json: &Json, ty: Type, what: &str, at: &str) {
        match (ty, json) {
            (Type::Object(fields), _) => self.object(json, fields, what, at),
            (Type::Tagged { tag, variants }, _) => {
                let names: Vec<_> = variants.iter().map(|variant| variant.name).collect();
                if let Some(index) = self.tag(json, tag, &names, what, at) {
                    let tag = Field { name: tag, ty: Type::Text, required: true, default: None, doc: "" };
                    let what = format!("{what} (`{}`)", names[index]);
                    self.object(json, &[&[tag], variants[index].fields].concat(), &what, at);
                }
            }
            (Type::Nodes, Json::Array(nodes)) => {
                if self.counted(nodes.len(), 1, MAX_NODES, what, at) {
                    nodes.iter().enumerate().for_each(|(index, node)| self.node(node, &format!("{at}/{index}")));
                }
            }
            (Type::OneOrMore(item), Json::Array(items)) => self.entries(json, items.len(), 1, *item, what, at),
            (Type::OneOrMore(item), _) => self.value(json, *item, what, at),
            (Type::List(item), Json::Array(items)) => self.entries(json, items.len(), 0, *item, what, at),
            (Type::Map(item), Json::Object(members)) => self.entries(json, members.len(), 0, *item, what, at),
            (Type::Nodes | Type::List(_), _) => self.wrong_type(json, what, "a list", at),
            (Type::Map(_), _) => self.wrong_type(json, what, "an object", at),
            (Type::Format(..) | Type::DeclaredFormat, _) => self.format(json, ty, at),
            _ => {
                if let Err(wrong) = scalars::check(ty, json) {
                    let message = format!("{what} {}", wrong.message);
                    self.problems.push(Diagnostic::error(wrong.code, at, message).with_fix(wrong.fix));
                }
            }
        }
    }

    fn node(&mut self, json: &Json, at: &str) {
        let names: Vec<_> = OPERATORS.iter().map(|operator| operator.name).collect();
        if let Some(index) = self.tag(json, "op", &names, "a node", at) {
            let operator: &Operator = &OPERATORS[index];
            let fields = [COMMON_FIELDS, operator.from().as_slice(), operator.fields].concat();
            self.object(json, &fields, &format!("`{}`", operator.name), at);
        }
    }

    /// Which of `names` the member `tag` holds.
    fn tag(&mut self, json: &Json, tag: &str, names: &[&'static str], what: &str, at: &str) -> Option<usize> {
        if !json.is_object() {
            self.wrong_type(json, what, &format!("an object with `{tag}`"), at);
            return None;
        }
        let at = join_path(at, tag);
        let Some(name) = json[tag].as_str() else {
            let message = format!("{what} needs `{tag}`: one of {}", quoted(names.iter().copied()));
            self.problems.push(Diagnostic::error("missing-field", at, message));
            return None;
        };
        let index = names.iter().position(|known| *known == name);
        if index.is_none() {
            let (code, lead) = match tag {
                "op" => ("unknown-operator", "there is no operator".into()),
                _ => ("unknown-value", format!("{what} has no `{tag}`")),
            };
            let (message, fix) = unknown(&lead, name, names.iter().copied());
            self.problems.push(Diagnostic::error(code, at, message).with_fix(fix));
        }
        index
    }

    fn entries(&mut self, json: &Json, count: usize, min: usize, item: Type, what: &str, at: &str) {
        if self.counted(count, min, MAX_ENTRIES, what, at) {
            let what = format!("an entry of {what}");
            super::entries(json).for_each(|(key, value)| self.value(value, item, &what, &join_path(at, &key)));
        }
    }

    fn counted(&mut self, count: usize, min: usize, max: usize, what: &str, at: &str) -> bool {
        if count < min {
            self.problems.push(Diagnostic::error("missing-field", at, format!("{what} is empty; add an entry")));
        } else if count > max {
            let message = format!("{what} has {count} entries and the limit is {max}; split the work over topologies");
            self.problems.push(Diagnostic::error("limit", at, message));
        }
        (min..=max).contains(&count)
    }

    fn format(&mut self, json: &Json, ty: Type, at: &str) {
        match (Format::parse(json), ty) {
            (Ok(format), Type::Format(side, direction)) => {
                if let Some(why) = format.misuse(side, direction) {
                    self.problems.push(Diagnostic::error("invalid-format", at, why));
                }
            }
            (Ok(_), _) => {}
            (Err(problems), _) => {
                for problem in problems {
                    let error =
                        Diagnostic::error("invalid-format", format!("{at}{}", problem.pointer), problem.message);
                    self.problems.push(error.with_fix(problem.suggestion));
                }
            }
        }
    }

    fn wrong_type(&mut self, json: &Json, what: &str, wanted: &str, at: &str) {
        let message = format!("{what} must be {wanted}, not {}", describe(json));
        self.problems.push(Diagnostic::error("wrong-type", at, message));
    }
}
