//! What an expression's roots and variables held, sample by sample.

use std::borrow::Cow;

use millrace_expr::{Bindings, Value, Var};
use millrace_topology::{Expression, Fold, Op, OutputId, Sees, Validated};

use super::{Rehearsal, Seen};

#[derive(Clone)]
pub struct Context {
    pub sample: usize,
    pub assumed: bool,
    /// In the order of [`Var::ALL`].
    pub values: Box<[Value; Var::ALL.len()]>,
}

impl Context {
    /// For a record that did not really come this far.
    pub fn assume(seen: &Seen, more: &[(Var, &Value)]) -> Self {
        let record = &seen.record;
        let (timestamp, headers) = (Value::Int(record.timestamp), record.headers.to_value());
        let bindings =
            Bindings::new(&record.key, &record.value).with(Var::Timestamp, &timestamp).with(Var::Headers, &headers);
        let bindings = more.iter().fold(bindings, |all, (var, value)| all.with(*var, value));
        Self { sample: seen.sample, assumed: true, values: Box::new(Var::ALL.map(|var| bindings.get(var).clone())) }
    }

    pub fn pair(left: &Seen, right: &Seen) -> Self {
        Self::assume(left, &[(Var::LeftValue, &left.record.value), (Var::RightValue, &right.record.value)])
    }

    pub fn get(&self, var: Var) -> &Value {
        &self.values[var as usize]
    }

    pub fn bindings(&self) -> Bindings<'_> {
        Var::ALL.into_iter().fold(Bindings::EMPTY, |all, var| all.with(var, self.get(var)))
    }

    /// Whether a join found both sides.
    pub fn is_match(&self) -> bool {
        !self.get(Var::LeftValue).is_null() && !self.get(Var::RightValue).is_null()
    }
}

impl Rehearsal {
    /// Those in which the expression ran; if it never did, likely ones, from what its node takes and holds.
    pub fn contexts(&self, validated: &Validated, index: usize, expression: &Expression) -> Cow<'_, [Context]> {
        let (node, op) = (&self.nodes[index], &validated.topology.nodes[index].op);
        let real = node.evaluations(&expression.field);
        if real.iter().any(|context| expression.sees != Sees::Pair || context.is_match()) {
            return real.into();
        }
        let input = |side| self.given(validated.graph.input(index, side));
        let stored = || node.states.iter().map(|effect| &effect.seen).filter(|seen| !seen.record.value.is_null());
        let likely: Vec<_> = match (op, expression.sees) {
            (Op::Join(_), Sees::Pair) => {
                input(0).zip(input(1)).map(|(left, right)| Context::pair(left, right)).collect()
            }
            (_, Sees::Pair) => stored().map(|seen| Context::pair(seen, seen)).collect(),
            (_, Sees::State) if expression.field == "onTimer" => stored()
                .map(|seen| Context::assume(seen, &[(Var::Value, &Value::Null), (Var::State, &seen.record.value)]))
                .collect(),
            (Op::Aggregate(aggregate), Sees::Accumulator) => {
                let held = stored()
                    .next_back()
                    .map(|seen| seen.record.value.clone())
                    .or_else(|| initial(validated, &aggregate.fold));
                input(0)
                    .map(|seen| Context::assume(seen, &[(Var::AggValue, held.as_ref().unwrap_or(&seen.record.value))]))
                    .collect()
            }
            (_, Sees::Nothing) => Vec::new(),
            _ => input(0).map(|seen| Context::assume(seen, &[])).collect(),
        };
        likely.into()
    }

    /// What left by an output, if it means anything.
    pub fn given(&self, output: Option<OutputId>) -> impl Iterator<Item = &Seen> {
        let meaningful = output.filter(|output| self.nodes[output.node].standing.gives.is_some());
        meaningful.into_iter().flat_map(|output| self.nodes[output.node].given(output.port))
    }
}

/// The accumulator before any record; a `reduce` has none.
pub fn initial(validated: &Validated, fold: &Fold) -> Option<Value> {
    let (Fold::Aggregate { initializer, .. } | Fold::Cogroup { initializer, .. }) = fold else { return None };
    let program = millrace_expr::compile(&initializer.text, &initializer.sees.scope(), &validated.functions).ok();
    Some(program.and_then(|program| program.eval(&Bindings::EMPTY).ok()).unwrap_or_default())
}
