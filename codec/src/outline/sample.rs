//! Makes up a value that fits a schema, for a topic with no records yet.

use bigdecimal::BigDecimal;
use millrace_expr::{Layout, Map, Value};

use super::{Outline, Part, PartId, Record, Time, Walk};

/// 2025-01-01T12:00:00Z.
const SOME_SECOND: i64 = 1_735_732_800;
const SECONDS_A_DAY: i64 = 86_400;
const MAX_BYTES: usize = 4_096;

impl Outline {
    pub(crate) fn sample(&self) -> Value {
        self.sample_of(self.root, "text", &mut Walk::default()).unwrap_or_default()
    }

    /// `None` for a type inside itself, which the list, the map or the union around it does without.
    fn sample_of(&self, id: PartId, name: &str, walk: &mut Walk) -> Option<Value> {
        let sample = |walk: &mut Walk| {
            Some(match &self.parts[id] {
                Part::Null => Value::Null,
                Part::Bool => true.into(),
                Part::Int => 1.into(),
                Part::Time(Time::Date) => (SOME_SECOND / SECONDS_A_DAY).into(),
                Part::Time(Time::OfDay { digits }) => (SOME_SECOND % SECONDS_A_DAY * 10i64.pow(*digits)).into(),
                Part::Time(Time::Epoch { digits }) => (SOME_SECOND * 10i64.pow(*digits)).into(),
                Part::Float => Value::Float(1.5),
                Part::Double | Part::Number => 1.5.into(),
                Part::Decimal(scale) => BigDecimal::new(1.into(), *scale).into(),
                Part::Any | Part::Str => name.into(),
                Part::Bytes(size) => Value::bytes(vec![b'x'; size.unwrap_or(4).min(MAX_BYTES)]),
                Part::Uuid => uuid::Uuid::nil().into(),
                Part::OneOf(values) | Part::Symbols(values) => values.first()?.clone(),
                Part::List(item) => Value::list(self.sample_of(*item, name, walk)),
                // A key that also reads as a number fits more kinds of Protobuf map.
                Part::Map(member) => Value::map(self.sample_of(*member, name, walk).map(|member| ("1", member))),
                Part::Union(branches) => {
                    let (nulls, others): (Vec<_>, Vec<_>) =
                        branches.iter().partition(|id| matches!(self.parts[**id], Part::Null));
                    let other = others.into_iter().find_map(|branch| self.sample_of(branch, name, walk));
                    other.or_else(|| nulls.first().map(|_: &PartId| Value::Null))?
                }
                Part::Record(record) => self.sample_record(record, walk)?,
            })
        };
        walk.enter(id, 1, sample)?
    }

    fn sample_record(&self, record: &Record, walk: &mut Walk) -> Option<Value> {
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for member in &record.members {
            let sample = match member.name.as_str() {
                "seconds" if record.is_timestamp => Some(SOME_SECOND.into()),
                "nanos" if record.is_timestamp => Some(0.into()),
                name => member.in_samples.then(|| self.sample_of(member.part, name, walk)).flatten(),
            };
            match sample.or_else(|| member.default.clone()) {
                None if member.required => return None,
                None if !record.is_closed => {}
                sample => {
                    names.push(&member.name);
                    values.push(sample.unwrap_or_default());
                }
            }
        }
        Some(Map::new(if record.is_closed { Layout::closed(names) } else { Layout::open(names) }, values).into())
    }
}
