//! Reads the members of an object by its table of fields.

use millrace_codec::Format;
use serde_json::Value as Json;

use super::scalars;
use crate::diagnostic::join_path;
use crate::spec::{Field, Type};
use crate::{Expression, Millis};

pub(crate) struct Fields<'a> {
    json: &'a Json,
    table: &'a [Field],
    /// From the node to this object.
    path: String,
}

impl<'a> Fields<'a> {
    pub fn new(json: &'a Json, table: &'a [Field]) -> Self {
        Self { json, table, path: String::new() }
    }

    fn ty(&self, name: &str) -> Option<Type> {
        self.table.iter().find(|field| field.name == name).map(|field| field.ty)
    }

    /// A member that is there and is not null.
    pub fn get(&self, name: &str) -> Option<&'a Json> {
        self.json.get(name).filter(|json| !json.is_null())
    }

    /// As `get`, if the table has the field and its value is right.
    fn valid(&self, name: &str) -> Option<&'a Json> {
        let ty = self.ty(name)?;
        self.get(name).filter(|json| scalars::check(ty, json).is_ok())
    }

    pub fn is_null(&self, name: &str) -> bool {
        self.json.get(name).is_some_and(Json::is_null)
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.get(name)?.as_str()
    }

    pub fn boolean(&self, name: &str) -> Option<bool> {
        self.valid(name)?.as_bool()
    }

    pub fn integer<T: TryFrom<u64>>(&self, name: &str) -> Option<T> {
        self.valid(name)?.as_u64()?.try_into().ok()
    }

    pub fn duration(&self, name: &str) -> Option<Millis> {
        scalars::duration(self.valid(name)?).ok()
    }

    pub fn format(&self, name: &str) -> Option<Format> {
        Format::parse(self.get(name)?).ok()
    }

    /// One text, or the texts of a list.
    pub fn names(&self, name: &str) -> Vec<&'a str> {
        match self.get(name) {
            Some(Json::Array(items)) => {
                items.iter().take(crate::limits::MAX_ENTRIES).filter_map(Json::as_str).collect()
            }
            other => other.and_then(Json::as_str).into_iter().collect(),
        }
    }

    pub fn expression(&self, name: &str) -> Option<Expression> {
        self.ty(name).and(self.get(name)).map(|_| self.required(name))
    }

    /// An expression that has to be there. Its text is empty if it is not.
    pub fn required(&self, name: &str) -> Expression {
        expression(self.ty(name), self.get(name), join_path(&self.path, name))
    }

    /// The expression under `key` in the map `name`.
    pub fn entry(&self, name: &str, key: &str) -> Expression {
        let json = self.get(name).and_then(|map| map.get(key));
        expression(self.item_type(name), json, join_path(&join_path(&self.path, name), key))
    }

    pub fn child(&self, name: &str) -> Option<Fields<'a>> {
        Some(nested(self.ty(name)?, self.get(name)?, join_path(&self.path, name)))
    }

    /// The objects of a list or a map, each with its position or name.
    pub fn children(&self, name: &str) -> Vec<(String, Fields<'a>)> {
        let (Some(ty), Some(json)) = (self.item_type(name), self.get(name)) else { return Vec::new() };
        let path = join_path(&self.path, name);
        let entries = super::entries(json).take(crate::limits::MAX_ENTRIES);
        entries.map(|(key, json)| (key.clone(), nested(ty, json, join_path(&path, &key)))).collect()
    }

    fn item_type(&self, name: &str) -> Option<Type> {
        match self.ty(name)? {
            Type::List(item) | Type::Map(item) => Some(*item),
            _ => None,
        }
    }
}

fn nested(ty: Type, json: &Json, path: String) -> Fields<'_> {
    let table = match ty {
        Type::Object(fields) => fields,
        Type::Tagged { tag, variants } => {
            variants.iter().find(|variant| json[tag] == variant.name).map_or(&[][..], |variant| variant.fields)
        }
        _ => &[],
    };
    Fields { json, table, path }
}

fn expression(ty: Option<Type>, json: Option<&Json>, field: String) -> Expression {
    let Some(Type::Expression(sees, gives)) = ty else { unreachable!("the table has no expression {field}") };
    let field = field.trim_start_matches('/').into();
    Expression { text: json.and_then(Json::as_str).unwrap_or_default().into(), field, sees, gives }
}
