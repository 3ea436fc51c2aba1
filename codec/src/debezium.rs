//! Debezium's change events, read as the rows that they leave behind.

use millrace_expr::{Field, Map, NULL, Shape, Value};

use crate::{CodecError, Description, Side, coerce};

/// What Debezium puts in a column that did not change and that the database's log leaves out.
const UNAVAILABLE: &str = "__debezium_unavailable_value";

/// A key of one column is that column's value.
pub(crate) fn key(key: Value) -> Value {
    match with_decimals(&key) {
        Value::Map(columns) if columns.len() == 1 => columns.values()[0].clone(),
        other => other,
    }
}

pub(crate) fn row(envelope: &Value) -> Result<Value, CodecError> {
    let member = |name| envelope.as_map().and_then(|envelope| envelope.get(name)).unwrap_or(&NULL);
    let refuse = |cause: &str| Err(CodecError::BadRecord(format!("the value is no Debezium change to a row: {cause}")));
    match member("op").as_str() {
        _ if envelope.is_null() => Ok(Value::Null),
        Some("c" | "r" | "u") if member("after").is_null() => refuse("it has no `after`"),
        Some("c" | "r" | "u") => Ok(with_decimals(member("after"))),
        Some("d") => Ok(Value::Null),
        Some("m") => Err(CodecError::NotData),
        Some("t") => refuse("its `op` is `t`, which truncates the table and names no rows to delete"),
        Some(_) => refuse(&format!("its `op` is `{}`, not c, r, u, d or m", coerce::excerpt(member("op")))),
        None if !member("payload").is_null() => refuse("it is wrapped by Connect, so set `inner` to `connectJson`"),
        None => refuse("it has no `op`; if the connector unwraps its events, read them without `debezium`"),
    }
}

/// Debezium writes a number with no fixed scale as a struct of `scale` and `value`.
fn with_decimals(row: &Value) -> Value {
    let decimal = |column: &Value| match column.as_map().filter(|parts| parts.len() == 2)? {
        parts if matches!(parts.get("value")?, Value::Bytes(_)) => {
            coerce::from_unscaled(&coerce::bytes(parts.get("value")?).ok()?, parts.get("scale")?.as_int()?).ok()
        }
        _ => None,
    };
    match row {
        Value::Map(map) if map.values().iter().any(|column| decimal(column).is_some()) => {
            let columns = map.values().iter().map(|column| decimal(column).unwrap_or_else(|| column.clone()));
            Map::new(map.layout().clone(), columns).into()
        }
        _ => row.clone(),
    }
}

/// What is read of keys or events that are described so.
pub(crate) fn describe(whole: Description, side: Side) -> Option<Description> {
    let (shape, sample) = match side {
        Side::Key => (whole.shape, key(whole.sample)),
        Side::Value => (whole.shape.as_map()?.get("after"), with_decimals(whole.sample.as_map()?.get("after")?)),
    };
    let column = |shape: &Shape| match shape.as_map() {
        Some(parts)
            if parts.fields.len() == 2 && parts.get("value") == Shape::Bytes && parts.get("scale") == Shape::Int =>
        {
            if shape.is_optional() {
                Shape::Decimal.optional()
            } else {
                Shape::Decimal
            }
        }
        _ => shape.clone(),
    };
    let row = shape.as_map()?;
    let shape = match (side, &row.fields.values().collect::<Vec<_>>()[..]) {
        (Side::Key, [only]) => column(&only.shape),
        _ => Shape::map(
            row.fields
                .iter()
                .map(|(name, field)| (name.clone(), Field { shape: column(&field.shape), ..field.clone() })),
            row.rest.clone(),
        ),
    };
    Some(Description { shape, sample })
}

fn is_unavailable(column: &Value) -> bool {
    match column {
        Value::Str(text) => text == UNAVAILABLE,
        Value::Bytes(bytes) => **bytes == *UNAVAILABLE.as_bytes(),
        Value::List(items) => matches!(&**items, [item] if is_unavailable(item)),
        _ => false,
    }
}

pub(crate) fn has_unavailable(row: &Value) -> bool {
    row.as_map().is_some_and(|row| row.values().iter().any(is_unavailable))
}

/// The row with each column that Debezium left out taken from the table's `stored` row.
pub fn fill_unavailable(row: &Value, stored: Option<&Value>) -> Result<Value, CodecError> {
    let Value::Map(map) = row else { return Ok(row.clone()) };
    let fill = |(name, column): (&Value, &Value)| match is_unavailable(column) {
        false => Ok(column.clone()),
        true => stored.and_then(|stored| stored.as_map()?.lookup(name)).cloned().ok_or_else(|| {
            CodecError::BadRecord(format!(
                "the column `{name}` holds {UNAVAILABLE}, and there is no stored row to take it from; read the topic \
                 as a `table` from its start, or set the database table's REPLICA IDENTITY to FULL"
            ))
        }),
    };
    Ok(Map::new(map.layout().clone(), map.iter().map(fill).collect::<Result<Vec<_>, _>>()?).into())
}
