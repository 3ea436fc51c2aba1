//! Where each JSON pointer lies in a file's text.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, Spanned};

use super::Unreadable;
use crate::join_path;
use crate::limits::MAX_NESTING;
use crate::names::clipped;

#[derive(Default)]
pub struct Places(HashMap<String, Place>);

pub struct Place {
    /// The member's name; an item of a list has none.
    name: Option<Range<usize>>,
    pub value: Range<usize>,
}

impl Places {
    pub fn of_json(tree: &ast::Value<'_>) -> Self {
        let mut places = Places::default();
        places.add_json(String::new(), None, tree);
        places
    }

    pub fn of_yaml(text: &str) -> Self {
        let mut places = Places::default();
        if let Ok(tree) = serde_saphyr::from_str_with_options(text, super::yaml_options()) {
            places.add_yaml(String::new(), None, &tree);
        }
        places
    }

    pub fn get(&self, pointer: &str) -> Option<&Place> {
        self.0.get(pointer)
    }

    /// The name of the closest member that the file has at or above `pointer`; for a node, its id.
    pub fn nearest(&self, mut pointer: &str) -> Range<usize> {
        loop {
            if let Some(place) = self.get(pointer) {
                let id = self.get(&format!("{pointer}/id")).map(|id| id.value.clone());
                return place.name.clone().or(id).unwrap_or(place.value.start..place.value.start);
            }
            let Some((parent, _)) = pointer.rsplit_once('/') else { return 0..0 };
            pointer = parent;
        }
    }

    fn add_json(&mut self, pointer: String, name: Option<Range<usize>>, value: &ast::Value<'_>) {
        for member in value.as_object().into_iter().flat_map(|object| &object.properties) {
            self.add_json(join_path(&pointer, member.name.as_str()), Some(json_range(&member.name)), &member.value);
        }
        for (index, item) in value.as_array().into_iter().flat_map(|list| &list.elements).enumerate() {
            self.add_json(format!("{pointer}/{index}"), None, item);
        }
        self.0.insert(pointer, Place { name, value: json_range(value) });
    }

    fn add_yaml(&mut self, pointer: String, name: Option<Range<usize>>, value: &Spanned<Outline>) {
        for (index, (name, child)) in value.value.0.iter().enumerate() {
            let step = name.as_ref().map_or(index.to_string(), |name| name.value.clone());
            self.add_yaml(join_path(&pointer, &step), name.as_ref().map(|name| yaml_range(&name.defined)), child);
        }
        self.0.insert(pointer, Place { name, value: yaml_range(&value.defined) });
    }
}

/// Refuses what the parser lets through: a member given twice, of which one would be lost, and deep nesting.
pub fn check_json(value: &ast::Value<'_>, depth: usize) -> Result<(), Unreadable> {
    if depth > MAX_NESTING {
        return Err((json_range(value), format!("lists and objects nest more than {MAX_NESTING} deep; flatten them")));
    }
    let mut names = HashSet::new();
    for member in value.as_object().into_iter().flat_map(|object| &object.properties) {
        if !names.insert(member.name.as_str()) {
            let message = format!("`{}` is given twice; remove one", clipped(member.name.as_str()));
            return Err((json_range(&member.name), message));
        }
        check_json(&member.value, depth + 1)?;
    }
    value.as_array().into_iter().flat_map(|list| &list.elements).try_for_each(|item| check_json(item, depth + 1))
}

fn json_range(part: &impl Ranged) -> Range<usize> {
    part.start()..part.end()
}

pub fn yaml_range(location: &Location) -> Range<usize> {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    start..start + location.span().byte_len().unwrap_or(0) as usize
}

/// The children of a YAML value, without the scalars' contents.
#[derive(Default)]
struct Outline(Vec<(Option<Spanned<String>>, Spanned<Outline>)>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Outline::default())
    }
}

macro_rules! scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E: Error>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push((None, item));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = members.next_entry()? {
            self.0.push((Some(name), value));
        }
        Ok(self)
    }
}
