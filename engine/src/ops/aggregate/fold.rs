//! How records add up.

use std::sync::Arc;

use millrace_expr::{Value, Var};
use millrace_topology::Fold as Planned;

use super::declared::{Declared, Measures};
use crate::SetupError;
use crate::fault::Outcome;
use crate::formula::Formula;
use crate::ops::Workshop;
use crate::record::Record;
use crate::stored::{Content, Row, Spelling};
use crate::wire::ValueCodec;

pub(super) enum Fold {
    /// With how many records the current one stands for.
    Count(i64),
    Expressions(Box<Expressions>),
    /// `current` is the record's own totals, worked out once however many windows it falls in.
    Declared {
        measures: Measures,
        current: Option<Content>,
    },
}

/// `reduce` has no initializer: it takes a first value as it is, and merges with its adder.
pub(super) struct Expressions {
    initializer: Option<Formula>,
    adders: Vec<Formula>,
    subtractor: Option<Formula>,
    merger: Option<Formula>,
}

impl Fold {
    pub fn new(shop: &Workshop, fold: &Planned) -> Result<Self, SetupError> {
        let (initializer, adders, subtractor, merger) = match fold {
            Planned::Count => return Ok(Self::Count(1)),
            Planned::Fields(fields) => {
                return Ok(Self::Declared { measures: Measures::new(shop, fields)?, current: None });
            }
            Planned::Reduce { adder, subtractor } => (None, std::slice::from_ref(adder), subtractor, &None),
            Planned::Aggregate { initializer, adder, subtractor, merger } => {
                (Some(initializer), std::slice::from_ref(adder), subtractor, merger)
            }
            Planned::Cogroup { initializer, adders, merger } => (Some(initializer), adders.as_slice(), &None, merger),
        };
        Ok(Self::Expressions(Box::new(Expressions {
            initializer: shop.optional(initializer)?,
            adders: adders.iter().map(|adder| shop.formula(adder)).collect::<Result<_, _>>()?,
            subtractor: shop.optional(subtractor.as_ref())?,
            merger: shop.optional(merger.as_ref())?,
        })))
    }

    #[inline]
    pub fn next_record(&mut self, record: &Record) -> Outcome {
        let partial = match record.value {
            Value::Bytes(bytes) if record.partial => Some(Content::read(&mut ValueCodec::default(), &mut &bytes[..])?),
            _ => None,
        };
        match self {
            Self::Count(records) => *records = partial.as_ref().map_or(1, count),
            Self::Declared { current, .. } => *current = partial,
            Self::Expressions(_) => {}
        }
        Ok(())
    }

    /// How many records the current one stands for.
    pub fn records(&self) -> u64 {
        match self {
            Self::Count(records) => *records as u64,
            Self::Declared { current: Some(Content::Totals(totals)), .. } => totals.records as u64,
            _ => 1,
        }
    }

    /// The row with the record added. Its content is null if the adder gave null.
    #[inline(always)]
    pub fn add_to_row(&mut self, side: usize, row: Option<&Row>, record: &Record) -> Outcome<Row> {
        let content = self.add(side, row.map_or(&Content::NULL, |row| &row.content), record)?;
        Ok(match row {
            Some(row) => {
                Row { content, timestamp: row.timestamp.max(record.timestamp), spelling: row.spelling.clone() }
            }
            None => Row { content, timestamp: record.timestamp, spelling: Spelling::of(record) },
        })
    }

    /// A null `so_far` starts afresh.
    #[inline(always)]
    pub fn add(&mut self, side: usize, so_far: &Content, record: &Record) -> Outcome<Content> {
        Ok(Content::Value(match self {
            Self::Count(records) => Value::Int(count(so_far) + *records),
            Self::Expressions(fold) => match (so_far.value(), &fold.initializer) {
                (Value::Null, None) => record.value.clone(),
                (Value::Null, Some(initializer)) => {
                    fold.adders[side].eval_with(record, Var::AggValue, &initializer.eval(record)?)?
                }
                (so_far, _) => fold.adders[side].eval_with(record, Var::AggValue, so_far)?,
            },
            Self::Declared { measures, current } => {
                let own = match current {
                    Some(own) => own,
                    None => current.insert(Content::Totals(Arc::new(measures.of(record)?))),
                };
                return merge_partials(Some(&measures.declared), so_far, own);
            }
        }))
    }

    /// Takes a table's row, which is `record`'s value, out of a count or of what expressions made.
    pub fn subtract(&self, so_far: &Content, record: &Record) -> Outcome<Content> {
        let Self::Expressions(fold) = self else { return Ok(Content::Value(Value::Int(count(so_far) - 1))) };
        let subtractor = fold.subtractor.as_ref().expect("validation asks a grouped table for a subtractor");
        subtractor.eval_with(record, Var::AggValue, so_far.value()).map(Content::Value)
    }

    /// Merges sessions, earliest first, for the record that joins them.
    pub fn merge_sessions<'a>(
        &self,
        mut sessions: impl Iterator<Item = &'a Content>,
        record: &Record,
    ) -> Outcome<Content> {
        let Self::Expressions(fold) = self else {
            return sessions.try_fold(Content::NULL, |merged, next| merge_partials(self.declared(), &merged, next));
        };
        let initial = fold.initializer.as_ref().map_or(Ok(Value::Null), |initializer| initializer.eval(record))?;
        let merged = sessions.map(Content::value).try_fold(initial, |merged, next| match &fold.merger {
            Some(merger) => merger.eval_pair(record, &merged, next),
            None if merged.is_null() => Ok(next.clone()),
            None => fold.adders[0].eval_with(&record.with_value(next), Var::AggValue, &merged),
        });
        merged.map(Content::Value)
    }

    pub fn declared(&self) -> Option<&Declared> {
        if let Self::Declared { measures, .. } = self { Some(&measures.declared) } else { None }
    }
}

/// Merges two rows of a declared aggregate, or else of a count.
pub(crate) fn merge_rows(
    declared: Option<&Declared>,
    earlier: Option<&Row>,
    later: Option<&Row>,
) -> Outcome<Option<Row>> {
    let (Some(earlier), Some(later)) = (earlier, later) else { return Ok(earlier.or(later).cloned()) };
    let content = merge_partials(declared, &earlier.content, &later.content)?;
    Ok(Some(Row { content, timestamp: earlier.timestamp.max(later.timestamp), spelling: earlier.spelling.clone() }))
}

#[inline]
fn merge_partials(declared: Option<&Declared>, earlier: &Content, later: &Content) -> Outcome<Content> {
    Ok(match (declared, earlier, later) {
        _ if earlier.is_null() => later.clone(),
        (Some(declared), Content::Totals(earlier), Content::Totals(later)) => {
            Content::Totals(Arc::new(declared.merge(earlier, later)?))
        }
        _ => Content::Value(Value::Int(count(earlier) + count(later))),
    })
}

#[inline]
fn count(content: &Content) -> i64 {
    content.value().as_int().unwrap_or(0)
}
