//! Connect's schemas, and converting between their payloads and values.

use millrace_expr::json::{self, MAX_DIGITS};
use millrace_expr::{Layout, Map, Value};

use crate::coerce;
use crate::error::Flaw;

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Type {
    pub kind: Kind,
    pub required: bool,
    /// As it stands in a payload.
    pub default: Option<Value>,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Kind {
    /// Inferred from nothing but null. It is written as a string.
    #[default]
    Unknown,
    Boolean,
    Integer {
        bits: u32,
    },
    Float,
    Double,
    String,
    Bytes,
    Decimal {
        scale: i64,
    },
    Array(Box<Type>),
    Map(Box<(Type, Type)>),
    Struct(Fields),
}

#[derive(Clone)]
pub(crate) struct Fields {
    pub layout: Layout,
    pub types: Vec<Type>,
}

impl PartialEq for Fields {
    fn eq(&self, other: &Fields) -> bool {
        self.types == other.types && self.layout.keys() == other.layout.keys()
    }
}

impl Fields {
    fn new(fields: Vec<(Value, Type)>) -> Fields {
        let (names, types): (Vec<_>, _) = fields.into_iter().unzip();
        Fields { layout: Layout::open(names), types }
    }

    /// Converts each field, given `None` for one that `value` lacks. A member that is no field is refused.
    fn convert(
        &self,
        value: &Value,
        each: impl Fn(&Type, Option<&Value>) -> Result<Value, Flaw>,
    ) -> Result<Value, Flaw> {
        let (map, names) = (coerce::map(value)?, self.layout.keys());
        let in_order = map.keys() == names;
        if let Some(unknown) = map.keys().iter().find(|key| !in_order && self.layout.slot(&key.to_text()).is_none()) {
            return Err(coerce::unknown_name("field", unknown, names.iter().filter_map(Value::as_str)));
        }
        let mut values = Vec::with_capacity(names.len());
        for (slot, (name, field)) in names.iter().zip(&self.types).enumerate() {
            let member = if in_order { Some(&map.values()[slot]) } else { map.lookup(name) };
            values.push(each(field, member).map_err(|flaw| flaw.in_field(name))?);
        }
        Ok(Map::take(self.layout.clone(), &mut values).into())
    }
}

fn convert_items(value: &Value, each: impl Fn(&Value) -> Result<Value, Flaw>) -> Result<Vec<Value>, Flaw> {
    let items = coerce::items(value)?.iter().enumerate();
    items.map(|(index, item)| each(item).map_err(|flaw| flaw.in_item(index))).collect()
}

fn convert_members(
    value: &Value,
    each: impl Fn(&Value, &Value) -> Result<(Value, Value), Flaw>,
) -> Result<Vec<(Value, Value)>, Flaw> {
    coerce::map(value)?.iter().map(|(key, member)| each(key, member).map_err(|flaw| flaw.in_field(key))).collect()
}

impl Type {
    pub(crate) fn parse_text(text: &str) -> Result<Type, Flaw> {
        Type::parse(&json::parse(text.as_bytes())?)
    }

    pub(super) fn parse(schema: &Value) -> Result<Type, Flaw> {
        let schema = coerce::map(schema)?;
        let member = |name| schema.get(name).unwrap_or(&millrace_expr::NULL);
        let inner = |name| Type::parse(member(name)).map_err(|flaw| flaw.in_field(name));
        let kind = match &*coerce::text(member("type")).map_err(|flaw| flaw.in_field("type"))? {
            "boolean" => Kind::Boolean,
            "int8" => Kind::Integer { bits: 8 },
            "int16" => Kind::Integer { bits: 16 },
            "int32" => Kind::Integer { bits: 32 },
            "int64" => Kind::Integer { bits: 64 },
            "float" | "float32" => Kind::Float,
            "double" | "float64" => Kind::Double,
            "string" => Kind::String,
            "bytes" if member("name").as_str() == Some(DECIMAL) => {
                let scale = member("parameters").as_map().and_then(|all| all.get("scale")?.to_text().parse().ok());
                let scale = scale.filter(|scale: &i64| scale.unsigned_abs() <= MAX_DIGITS as u64);
                Kind::Decimal { scale: scale.ok_or_else(|| Flaw::new("a decimal needs its `scale` in `parameters`"))? }
            }
            "bytes" => Kind::Bytes,
            "array" => Kind::Array(Box::new(inner("items")?)),
            "map" => Kind::Map(Box::new((inner("keys")?, inner("values")?))),
            "struct" => Kind::Struct(parse_fields(member("fields")).map_err(|flaw| flaw.in_field("fields"))?),
            _ => return Err(Flaw::new(format!("Connect has no type `{}`", coerce::excerpt(member("type"))))),
        };
        Ok(Type { kind, required: member("optional").as_bool() != Some(true), default: schema.get("default").cloned() })
    }

    /// The value that a payload stands for.
    pub(super) fn read(&self, payload: &Value) -> Result<Value, Flaw> {
        let number = || match payload.as_str() {
            Some(text @ ("NaN" | "Infinity" | "-Infinity")) => Ok(text.parse().unwrap_or(f64::NAN)),
            _ => coerce::double(payload),
        };
        Ok(match (&self.kind, payload) {
            (_, Value::Null) | (Kind::Unknown, _) | (Kind::Double, Value::Double(_)) => payload.clone(),
            (Kind::Boolean, _) => coerce::boolean(payload)?.into(),
            (Kind::Integer { .. }, _) => coerce::integer::<i64>(payload)?.into(),
            (Kind::Float, _) => Value::Float(number()? as f32),
            (Kind::Double, _) => number()?.into(),
            (Kind::String, Value::Str(_) | Value::BadText(_)) => payload.clone(),
            (Kind::String, _) => return Err(coerce::expected("a string", payload)),
            (Kind::Bytes, _) => Value::bytes(&*coerce::bytes(payload)?),
            (Kind::Decimal { scale }, Value::Str(_)) => coerce::from_unscaled(&coerce::bytes(payload)?, *scale)?,
            (Kind::Decimal { scale }, _) => {
                let number = coerce::decimal(payload)?;
                number.with_scale(number.fractional_digit_count().max(*scale)).into()
            }
            (Kind::Array(item), _) => convert_items(payload, |payload| item.read(payload))?.into(),
            (Kind::Map(entry), Value::List(pairs)) => {
                let read = pairs.iter().map(|pair| match pair.as_items() {
                    Some([key, value]) => Ok((entry.0.read(key)?, entry.1.read(value)?)),
                    _ => Err(coerce::expected("a pair of a key and a value", pair)),
                });
                read.collect::<Result<Map, Flaw>>()?.into()
            }
            (Kind::Map(entry), _) => {
                Value::map(convert_members(payload, |key, value| Ok((key.clone(), entry.1.read(value)?)))?)
            }
            (Kind::Struct(fields), _) => fields.convert(payload, |field, member| {
                member.or(field.default.as_ref()).map_or(Ok(Value::Null), |member| field.read(member))
            })?,
        })
    }

    /// The payload for a value.
    pub(super) fn payload(&self, value: &Value) -> Result<Value, Flaw> {
        Ok(match &self.kind {
            _ if value.is_null() && !self.required => Value::Null,
            Kind::Boolean => coerce::boolean(value)?.into(),
            Kind::Integer { bits: 8 } => Value::Int(coerce::integer::<i8>(value)?.into()),
            Kind::Integer { bits: 16 } => Value::Int(coerce::integer::<i16>(value)?.into()),
            Kind::Integer { bits: 32 } => coerce::integer::<i32>(value)?.into(),
            Kind::Integer { .. } => coerce::integer::<i64>(value)?.into(),
            Kind::Float => coerce::float(value)?.into(),
            Kind::Double => coerce::double(value)?.into(),
            Kind::String | Kind::Unknown => Value::str(coerce::text(value)?),
            Kind::Bytes => Value::bytes(&*coerce::bytes(value)?),
            Kind::Decimal { scale } => Value::bytes(coerce::unscaled(value, *scale, None)?),
            Kind::Array(item) => convert_items(value, |value| item.payload(value))?.into(),
            Kind::Map(entry) => {
                let pairs = convert_members(value, |key, value| Ok((entry.0.payload(key)?, entry.1.payload(value)?)))?;
                match entry.0.kind {
                    Kind::String => Value::map(pairs),
                    _ => Value::list(pairs.into_iter().map(|(key, value)| Value::list([key, value]))),
                }
            }
            Kind::Struct(fields) => fields.convert(value, |field, member| match (member, &field.default) {
                (Some(member), _) => field.payload(member),
                (None, Some(default)) => Ok(default.clone()),
                (None, None) if field.required => Err(Flaw::new("the field is missing and has no default")),
                (None, None) => Ok(Value::Null),
            })?,
        })
    }

    /// A schema that holds this value. Everything in it is optional, so that nulls do not change it more than they must.
    pub(super) fn of(value: &Value) -> Result<Type, Flaw> {
        let of_all = |items: &[Value]| items.iter().try_fold(Type::default(), |all, item| all.merged(Type::of(item)?));
        let kind = match value.plain() {
            Value::Null | Value::Digits(_) => Kind::Unknown,
            Value::Bool(_) => Kind::Boolean,
            Value::Int(_) => Kind::Integer { bits: 64 },
            Value::Float(_) => Kind::Float,
            Value::Double(_) => Kind::Double,
            Value::Decimal(number) => {
                Kind::Decimal { scale: number.fractional_digit_count().clamp(0, MAX_DIGITS as i64) }
            }
            Value::Str(_) | Value::Char(_) | Value::Uuid(_) | Value::BadText(_) => Kind::String,
            Value::Bytes(_) => Kind::Bytes,
            Value::List(items) | Value::Set(items) => Kind::Array(Box::new(of_all(items)?)),
            Value::Map(_) | Value::Entry(_) | Value::Windowed(_) => {
                let map = coerce::map(value)?;
                if map.keys().iter().all(|key| key.as_str().is_some()) {
                    let types = map.iter().map(|(name, member)| Type::of(member).map_err(|flaw| flaw.in_field(name)));
                    let layout =
                        if map.layout().is_closed() { Layout::open(map.keys().to_vec()) } else { map.layout().clone() };
                    Kind::Struct(Fields { layout, types: types.collect::<Result<_, _>>()? })
                } else {
                    Kind::Map(Box::new((of_all(map.keys())?, of_all(map.values())?)))
                }
            }
        };
        Ok(Type { kind, ..Type::default() })
    }

    fn merged(self, other: Type) -> Result<Type, Flaw> {
        use Kind::{Decimal, Double, Float, Integer};
        let kind = match (self.kind, other.kind) {
            (a, b) if a == b => a,
            (Kind::Unknown, kind) | (kind, Kind::Unknown) => kind,
            (Decimal { scale: a }, Decimal { scale: b }) => Decimal { scale: a.max(b) },
            (decimal @ Decimal { .. }, Integer { .. }) | (Integer { .. }, decimal @ Decimal { .. }) => decimal,
            (Integer { .. } | Float | Double, Integer { .. } | Float | Double) => Double,
            (Kind::Array(a), Kind::Array(b)) => Kind::Array(Box::new(a.merged(*b)?)),
            (Kind::Map(a), Kind::Map(b)) => Kind::Map(Box::new((a.0.merged(b.0)?, a.1.merged(b.1)?))),
            (Kind::Struct(a), Kind::Struct(b)) => {
                let mut all: Vec<_> = a.layout.keys().iter().cloned().zip(a.types).collect();
                for (name, field) in b.layout.keys().iter().zip(b.types) {
                    match a.layout.slot_of(name) {
                        Some(slot) => all[slot].1 = std::mem::take(&mut all[slot].1).merged(field)?,
                        None => all.push((name.clone(), field)),
                    }
                }
                if all.len() > MAX_MERGED_FIELDS {
                    return Err(Flaw::new(format!(
                        "the list's maps have over {MAX_MERGED_FIELDS} names; give a `schema`"
                    )));
                }
                Kind::Struct(Fields::new(all))
            }
            _ => return Err(Flaw::new("the items differ in type, and a Connect schema has no unions")),
        };
        Ok(Type { kind, ..Type::default() })
    }

    /// The JSON of an inferred schema, as a struct's `field` if it is one.
    pub(super) fn to_schema(&self, field: Option<&Value>) -> Value {
        let (name, details): (&str, Vec<(&str, Value)>) = match &self.kind {
            Kind::Boolean => ("boolean", vec![]),
            Kind::Integer { .. } => ("int64", vec![]),
            Kind::Float => ("float", vec![]),
            Kind::Double => ("double", vec![]),
            Kind::String | Kind::Unknown => ("string", vec![]),
            Kind::Bytes => ("bytes", vec![]),
            Kind::Decimal { scale } => {
                let parameters = Value::map([("scale", scale.to_string().into())]);
                ("bytes", vec![("name", DECIMAL.into()), ("version", 1.into()), ("parameters", parameters)])
            }
            Kind::Array(item) => ("array", vec![("items", item.to_schema(None))]),
            Kind::Map(entry) => ("map", vec![("keys", entry.0.to_schema(None)), ("values", entry.1.to_schema(None))]),
            Kind::Struct(Fields { layout, types }) => {
                let fields = layout.keys().iter().zip(types).map(|(name, field)| field.to_schema(Some(name)));
                ("struct", vec![("fields", Value::list(fields))])
            }
        };
        let rest =
            [("optional", Value::Bool(!self.required))].into_iter().chain(field.map(|name| ("field", name.clone())));
        Value::map([("type", name.into())].into_iter().chain(details).chain(rest))
    }
}

/// Every item of a list is written with the fields of all, so maps with data for names would grow quadratically.
const MAX_MERGED_FIELDS: usize = 256;

fn parse_fields(fields: &Value) -> Result<Fields, Flaw> {
    let parse = |field: &Value| {
        let name = field.as_map().and_then(|field| field.get("field")).filter(|name| name.as_str().is_some());
        Ok((name.ok_or_else(|| Flaw::new("a field needs its name in `field`"))?.clone(), Type::parse(field)?))
    };
    let fields = coerce::items(fields)?.iter().enumerate();
    let fields = fields.map(|(index, field)| parse(field).map_err(|flaw: Flaw| flaw.in_item(index)));
    let fields = Fields::new(fields.collect::<Result<_, _>>()?);
    let names = fields.layout.keys();
    match names.iter().enumerate().find(|(slot, name)| fields.layout.slot_of(name) != Some(*slot)) {
        Some((_, name)) => Err(Flaw::new(format!("two fields are called `{}`", coerce::excerpt(name)))),
        None => Ok(fields),
    }
}
