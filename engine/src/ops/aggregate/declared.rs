//! Declared aggregates. A record becomes totals of its own, and all else is merging.

use millrace_expr::{EvalError, Layout, Map, Value, json, ops};
use millrace_topology::{Aggregate, AggregateField, AggregateFunction as Function, Fold};
use rpds::RedBlackTreeMapSync;

use super::exact::ExactSum;
use super::totals::{Members, Ranked, Ranking, Total, Totals, rank_of};
use crate::SetupError;
use crate::fault::{Fault, Outcome};
use crate::formula::Formula;
use crate::ops::Workshop;
use crate::record::Record;
use crate::stored::KeyBuffer;

/// How totals merge, and what they give.
pub(crate) struct Declared {
    fields: Vec<AggregateField>,
    layout: Layout,
}

/// What each field takes from a record.
pub(super) struct Measures {
    pub declared: Declared,
    formulas: Vec<FieldFormulas>,
}

struct FieldFormulas {
    condition: Option<Formula>,
    of: Option<Formula>,
    by: Option<Formula>,
}

impl Measures {
    pub fn new(shop: &Workshop, fields: &[AggregateField]) -> Result<Self, SetupError> {
        let formulas = fields.iter().map(|field| {
            let by = if let Function::TopK { by, .. } = &field.function { by.as_ref() } else { None };
            let (condition, of) = (shop.optional(field.condition.as_ref())?, shop.optional(field.of.as_ref())?);
            Ok(FieldFormulas { condition, of, by: shop.optional(by)? })
        });
        Ok(Self { declared: Declared::new(fields), formulas: formulas.collect::<Result<_, SetupError>>()? })
    }

    pub fn of(&self, record: &Record) -> Outcome<Totals> {
        let fields =
            self.declared.fields.iter().zip(&self.formulas).map(|(field, formulas)| measure(field, formulas, record));
        Ok(Totals { records: 1, fields: fields.collect::<Outcome<_>>()? })
    }
}

fn measure(field: &AggregateField, formulas: &FieldFormulas, record: &Record) -> Outcome<Total> {
    if !formulas.condition.as_ref().map_or(Ok(true), |condition| condition.test(record))? {
        return Ok(Total::Empty);
    }
    let value = match (&formulas.of, &field.function) {
        (Some(of), _) => of.eval(record)?,
        (None, Function::Count) => Value::Bool(true),
        (None, _) => record.value.clone(),
    };
    if value.is_null() {
        return Ok(Total::Empty);
    }
    let not_a_number =
        || Fault::record(format!("fields/{}: needs numbers, and got {}", field.name, value.kind().described()));
    let comparable = |value: &Value| ops::compare(value, value).map_err(|error| failure(field, error));
    Ok(match field.function {
        Function::Count => Total::Scalar { number: 1, value: Value::Null },
        Function::Sum | Function::Avg if !value.kind().is_number() => return Err(not_a_number()),
        Function::Sum | Function::Avg => Total::Scalar { number: 1, value: value.plain().clone() },
        Function::Min | Function::Max => comparable(&value).map(|_| Total::Scalar { number: 1, value })?,
        Function::First | Function::Last => Total::Scalar { number: record.timestamp, value },
        Function::Distinct => Members::total([KeyBuffer::default().encode(&value)?]),
        Function::Percentile { digits, .. } => {
            let rounded = round_half_up(value.as_double().ok_or_else(not_a_number)?, digits as usize);
            Total::Histogram(RedBlackTreeMapSync::new_sync().insert(rank_of(rounded.to_bits() as i64), 1))
        }
        Function::TopK { .. } => match formulas.by.as_ref().map_or_else(|| Ok(value.clone()), |by| by.eval(record))? {
            Value::Null => Total::Empty,
            by => comparable(&by).map(|_| Ranking::total(vec![Ranked { by, value }]))?,
        },
    })
}

/// Rounds the shortest decimal that reads as `number`, so that 1.005 is a tie, as it is for whoever wrote it.
fn round_half_up(number: f64, digits: usize) -> f64 {
    let text = format!("{:e}", number.abs());
    let Some((mantissa, exponent)) = text.split_once('e') else { return number };
    let all = mantissa.bytes().filter(u8::is_ascii_digit).map(|digit| u64::from(digit - b'0'));
    // Adding zero makes one value of 0.0 and -0.0.
    let Some(next) = all.clone().nth(digits) else { return number + 0.0 };
    let kept = all.take(digits).fold(0, |kept, digit| kept * 10 + digit) + u64::from(next >= 5);
    let exponent = exponent.parse::<i32>().unwrap_or(0) + 1 - digits as i32;
    format!("{kept}e{exponent}").parse::<f64>().map_or(number, |rounded| rounded.copysign(number))
}

fn failure(field: &AggregateField, error: EvalError) -> Fault {
    Fault::record(format!("fields/{}: {}", field.name, error.message()))
}

impl Declared {
    pub fn of(aggregate: &Aggregate) -> Option<Self> {
        if let Fold::Fields(fields) = &aggregate.fold { Some(Self::new(fields)) } else { None }
    }

    fn new(fields: &[AggregateField]) -> Self {
        Self { fields: fields.to_vec(), layout: Layout::open(fields.iter().map(|field| &field.name)) }
    }

    /// Whether a merge fails on values of different kinds.
    pub fn compares(&self) -> bool {
        self.fields.iter().any(|field| matches!(field.function, Function::Min | Function::Max | Function::TopK { .. }))
    }

    pub fn merge(&self, earlier: &Totals, later: &Totals) -> Outcome<Totals> {
        let fields = self.fields.iter().enumerate().map(|(index, field)| {
            merge(&field.function, total(earlier, index), total(later, index)).map_err(|error| failure(field, error))
        });
        Ok(Totals { records: earlier.records + later.records, fields: fields.collect::<Outcome<_>>()? })
    }

    /// Takes what a table's row put into counts, sums and means out of its group's, and adds what it puts in now.
    /// Nothing is left of a group that loses its last row.
    pub fn exchange(
        &self,
        all: Option<&Totals>,
        old: Option<&Totals>,
        new: Option<&Totals>,
    ) -> Outcome<Option<Totals>> {
        let moves = [(all.and(old), -1), (new, 1)].into_iter().filter_map(|(row, sign)| Some((row?, sign)));
        let records = all.map_or(0, |all| all.records) + moves.clone().map(|(_, sign)| sign).sum::<i64>();
        let field = |(index, field): (usize, &AggregateField)| {
            let terms = moves.clone().filter_map(|(row, sign)| match total(row, index) {
                Total::Scalar { value, .. } => Some((value, sign)),
                _ => None,
            });
            let so_far = all.map_or(&Total::Empty, |all| total(all, index));
            if field.function == Function::Count {
                let before = if let Total::Scalar { number, .. } = so_far { *number } else { 0 };
                let number = before + terms.map(|(_, sign)| sign).sum::<i64>();
                return Ok(Total::Scalar { number, value: Value::Null });
            }
            let before = if let Total::Exact(sum) = so_far { ExactSum::clone(sum) } else { ExactSum::default() };
            let sum = before.with(terms, field.function == Function::Avg).map_err(|error| failure(field, error))?;
            Ok(if sum.terms() > 0 { Total::Exact(sum.into()) } else { Total::Empty })
        };
        let fields = || self.fields.iter().enumerate().map(field).collect::<Outcome<_>>();
        (records > 0).then(|| Ok(Totals { records, fields: fields()? })).transpose()
    }

    pub fn result(&self, totals: &Totals) -> Value {
        let values = self.fields.iter().enumerate().map(|(index, field)| result(&field.function, total(totals, index)));
        Value::Map(Map::new(self.layout.clone(), values))
    }
}

fn total(totals: &Totals, index: usize) -> &Total {
    totals.fields.get(index).unwrap_or(&Total::Empty)
}

fn merge(function: &Function, earlier: &Total, later: &Total) -> Result<Total, EvalError> {
    Ok(match (function, earlier, later) {
        (_, only, Total::Empty) | (_, Total::Empty, only) => only.clone(),
        (_, Total::Scalar { number: m, value: a }, Total::Scalar { number: n, value: b }) => {
            let takes_later = match function {
                Function::Count => return Ok(Total::Scalar { number: m + n, value: Value::Null }),
                Function::Sum => return Ok(Total::Scalar { number: m + n, value: ops::add(a, b)? }),
                Function::Avg => {
                    // A mean is a double, so its sum may become one when it outgrows an integer.
                    let value = ops::add(a, b).or_else(|_| ops::add(&a.as_double().into(), b))?;
                    return Ok(Total::Scalar { number: m + n, value });
                }
                Function::Min => ops::compare(b, a)?.is_lt(),
                Function::Max => ops::compare(b, a)?.is_gt(),
                Function::First => n < m,
                _ => n >= m,
            };
            (if takes_later { later } else { earlier }).clone()
        }
        (_, Total::Distinct(a), Total::Distinct(b)) => {
            let (more, fewer) = if a.set.size() >= b.set.size() { (a, b) } else { (b, a) };
            Members::extended(more, fewer.set.iter().map(|member| &**member))
        }
        (_, Total::Histogram(a), Total::Histogram(b)) => {
            let (mut counts, fewer) = if a.size() >= b.size() { (a.clone(), b) } else { (b.clone(), a) };
            fewer.iter().for_each(|(rank, count)| counts.insert_mut(*rank, count + counts.get(rank).unwrap_or(&0)));
            Total::Histogram(counts)
        }
        (&Function::TopK { k, ties, .. }, Total::Top(a), Total::Top(b)) => {
            merge_rankings(&a.entries, &b.entries, k, ties)?.unwrap_or_else(|| earlier.clone())
        }
        _ => later.clone(),
    })
}

/// `None` if nothing of `later` makes it in.
fn merge_rankings(earlier: &[Ranked], later: &[Ranked], k: usize, ties: bool) -> Result<Option<Total>, EvalError> {
    if let (Some(last), Some(best)) = (earlier.get(k - 1), later.first())
        && ops::compare(&best.by, &last.by)?.is_lt()
    {
        return Ok(None);
    }
    let text = |entry: &Ranked| json::to_string(&entry.value).unwrap_or_default();
    let mut merged = earlier.to_vec();
    for entry in later {
        ops::compare(&entry.by, &merged.first().unwrap_or(entry).by)?;
        let place = merged.partition_point(|other| {
            ops::compare(&entry.by, &other.by)
                .is_ok_and(|order| order.then_with(|| text(other).cmp(&text(entry))).is_le())
        });
        merged.insert(place, entry.clone());
    }
    let is_tied = |entry: &&Ranked| ties && ops::compare(&entry.by, &merged[k - 1].by).is_ok_and(|order| order.is_eq());
    merged.truncate(k + merged.iter().skip(k).take_while(is_tied).count());
    Ok(Some(Ranking::total(merged)))
}

fn result(function: &Function, total: &Total) -> Value {
    match (function, total) {
        (Function::Count, Total::Scalar { number, .. }) => Value::Int(*number),
        (Function::Avg, Total::Scalar { number, value }) => value.as_double().map(|sum| sum / *number as f64).into(),
        (_, Total::Scalar { value, .. }) => value.clone(),
        (Function::Avg, Total::Exact(sum)) => sum.value.as_double().map(|value| value / sum.terms() as f64).into(),
        (_, Total::Exact(sum)) => sum.value.clone(),
        (_, Total::Distinct(members)) => Value::Int(members.set.size() as i64),
        (Function::Percentile { p, .. }, Total::Histogram(counts)) => {
            // Whole millionths of a percent keep a rank such as 99.9% of 1,000 from being rounded up to the next.
            let all = counts.values().sum::<i64>() as u128;
            let mut rank = ((p * 1e6).round() as u128 * all).div_ceil(100_000_000) as i64;
            let found = counts.iter().find(|(_, count)| {
                rank -= **count;
                rank <= 0
            });
            found.map(|(rank, _)| f64::from_bits(rank_of(*rank) as u64)).into()
        }
        (_, Total::Top(ranking)) => Value::list(ranking.entries.iter().map(|entry| entry.value.clone())),
        (Function::Count | Function::Distinct | Function::Sum, _) => Value::Int(0),
        (Function::TopK { .. }, _) => Value::list([]),
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::round_half_up;

    #[test]
    fn rounding_goes_by_the_decimal_digits() {
        for (number, rounded) in
            [(1.005, 1.01), (-1.005, -1.01), (999.5, 1000.0), (12344.0, 12300.0), (0.5, 0.5), (0.0, 0.0)]
        {
            assert_eq!(round_half_up(number, 3), rounded);
        }
    }
}
