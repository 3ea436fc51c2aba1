use millrace_expr::{Field, Functions, Knowledge, NamedExpression, Rest, Scope, Shape, Shapes, Value, Var, json};

pub const AGGREGATE: Scope = Scope::RECORD.with(Var::AggValue);

pub fn parse_json(text: &str) -> Value {
    json::parse(text.as_bytes()).unwrap()
}

pub fn named(name: &str, params: &[&str], body: &str) -> NamedExpression {
    NamedExpression { name: name.into(), params: params.iter().map(ToString::to_string).collect(), body: body.into() }
}

/// The secret `pii-key`, and `#double(x)`.
pub fn functions() -> Functions {
    let with_secret = Functions::default().with_secrets([("pii-key".to_owned(), b"key".to_vec())]);
    with_secret.with_named(&[named("double", &["x"], "#x * 2")]).0
}

/// An order with a schema, under a windowed key.
pub fn order_shapes() -> Shapes {
    let record = |fields: &[(&str, Shape)]| {
        Shape::map(
            fields.iter().map(|(name, shape)| (*name, Field::new(shape.clone(), Knowledge::Declared))),
            Rest::Closed,
        )
    };
    let order = record(&[
        ("id", Shape::Str),
        ("quantity", Shape::Int),
        ("price", Shape::Double),
        ("discount", Shape::Int.optional()),
        ("note", Shape::Str.optional()),
        ("customer", record(&[("name", Shape::Str)])),
        ("lines", Shape::list(record(&[("sku", Shape::Str)]))),
    ]);
    Shapes::default().with(Var::Key, Shape::windowed(Shape::Str)).with(Var::Value, order)
}

/// A number from the environment, so that a seeded test can be run longer or with another seed.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}
