//! Works back from the sinks and stores to what each edge must carry.

use millrace_expr::{Reads, Var};

use super::builder::Draft;
use super::types::*;
use crate::*;

impl Needs {
    pub const NOTHING: Needs = Needs::reading(Reads::Nothing, Reads::Nothing, false);
    const KEY: Needs = Needs::reading(Reads::All, Reads::Nothing, false);
    const ROW: Needs = Needs::reading(Reads::All, Reads::All, false);
    const RECORD: Needs = Needs::reading(Reads::All, Reads::All, true);

    const fn reading(key: Reads, value: Reads, headers: bool) -> Needs {
        Needs { key, value, headers, old_value: false, every_version: false }
    }

    pub fn union(&self, other: &Needs) -> Needs {
        Needs {
            key: self.key.union(&other.key),
            value: self.value.union(&other.value),
            headers: self.headers || other.headers,
            old_value: self.old_value || other.old_value,
            every_version: self.every_version || other.every_version,
        }
    }

    /// What expressions read of a record whose value they see as `value`.
    fn of<'a>(expressions: impl IntoIterator<Item = &'a Expression>, value: Var) -> Needs {
        expressions.into_iter().fold(Needs::NOTHING, |all, expression| {
            let tree = millrace_expr::parse(&expression.text);
            all.union(&Needs::reading(tree.reads(Var::Key), tree.reads(value), tree.uses(Var::Headers)))
        })
    }
}

impl Edge {
    pub(super) fn unread(kind: Kind) -> Edge {
        Edge { kind, needs: Needs::NOTHING }
    }
}

impl Topology {
    /// Whether evaluating the expressions again on a row's old value gives what they gave then.
    pub fn can_repeat<'a>(&self, expressions: impl IntoIterator<Item = &'a Expression>) -> bool {
        let random = |text: &str| text.contains("random");
        !self.functions.iter().any(|function| random(&function.body))
            && expressions.into_iter().all(|expression| {
                let tree = millrace_expr::parse(&expression.text);
                let metadata = [Var::Timestamp, Var::Headers, Var::Topic, Var::Partition, Var::Offset];
                !random(&expression.text) && !metadata.into_iter().any(|var| tree.uses(var))
            })
    }
}

pub fn fill(topology: &Topology, draft: &mut Draft) {
    // A dead letter holds the failing node's input, which must be whole to be replayed.
    let whole = topology.config.on_error == OnError::DeadLetter;
    for &index in draft.order.iter().rev() {
        for output in 0..draft.steps[index].outputs.len() {
            let targets = draft.steps[index].outputs[output].targets.iter();
            let needs = targets.map(|target| &draft.steps[target.step].inputs[target.side].needs);
            draft.steps[index].outputs[output].edge.needs = needs.fold(Needs::NOTHING, |all, one| all.union(one));
        }
        for side in 0..draft.steps[index].inputs.len() {
            let step = &draft.steps[index];
            let mut needs = match step.action {
                Action::Write { repartition } => draft.repartitions[repartition].edge.needs.clone(),
                _ => input_needs(step, side, &topology.nodes[step.node].op),
            };
            let holds_records = step.clocked && !matches!(step.action, Action::Apply)
                || matches!(topology.nodes[step.node].op, Op::Process { grace: Some(_), .. });
            if whole && (holds_records || matches!(step.action, Action::Read { .. })) {
                needs = needs.union(&Needs::RECORD);
            }
            if let Action::Read { repartition } = step.action {
                draft.repartitions[repartition].edge.needs = needs.clone();
            }
            draft.steps[index].inputs[side].needs = needs;
        }
    }
}

fn input_needs(step: &Step, side: usize, op: &Op) -> Needs {
    let of_ports = |late: bool| {
        let outputs = step.outputs.iter().filter(|output| (output.port == Port::Late) == late);
        outputs.fold(Needs::NOTHING, |all, output| all.union(&output.edge.needs))
    };
    let (out, late) = (of_ports(false), of_ports(true));
    let headers = Needs { headers: out.headers, ..Needs::NOTHING };
    let own = |value| Needs::of(op.expressions(), value);
    let needs = match &step.action {
        Action::Source { .. } => out.union(&own(Var::Value)),
        Action::Read { .. } | Action::Write { .. } => out.union(&Needs::KEY),
        Action::Materialize { history: Some(_) } => Needs { every_version: true, ..Needs::ROW.union(&headers) },
        Action::Table { .. } | Action::Materialize { .. } => Needs::ROW.union(&headers),
        Action::Suppress { .. } => Needs::ROW.union(&out),
        Action::StreamJoin | Action::LookupJoin { .. } => {
            own([Var::LeftValue, Var::RightValue][side]).union(&Needs::KEY).union(&headers)
        }
        Action::GlobalJoin { .. } => own(Var::LeftValue).union(&own(Var::Value)).union(&Needs::KEY).union(&headers),
        Action::TableJoin { .. } | Action::ForeignKeyRequest | Action::ForeignKeyRespond { .. } => {
            let old_value = step.inputs[side].kind == Kind::Table;
            Needs { headers: own(Var::Value).headers, old_value, ..Needs::ROW }
        }
        Action::ForeignKeyResolve { .. } => Needs { headers: own(Var::Value).headers, ..Needs::ROW },
        Action::Sink { .. } => Needs::RECORD,
        Action::Apply => operator_needs(op, side, step.inputs[side].kind, out),
    };
    needs.union(&late)
}

/// `out` is what is read of the records that the operator gives.
fn operator_needs(op: &Op, side: usize, kind: Kind, out: Needs) -> Needs {
    let own = || Needs::of(op.expressions(), Var::Value);
    let on_table = kind == Kind::Table;
    let kept_headers = |metadata: &Metadata| out.headers && metadata.headers.is_none();
    match op {
        Op::Filter { .. } => own().union(&Needs { old_value: on_table, ..out }),
        Op::MapValues { metadata, .. } => {
            own().union(&Needs { value: Reads::Nothing, headers: kept_headers(metadata), ..out })
        }
        Op::Map { metadata, .. } => own().union(&Needs { headers: kept_headers(metadata), ..Needs::NOTHING }),
        Op::FlatMapValues { .. } => own().union(&Needs { value: Reads::Nothing, ..out }),
        Op::FlatMap { .. } => own().union(&Needs { headers: out.headers, ..Needs::NOTHING }),
        Op::GroupBy { value, .. } if on_table => {
            let value = if value.is_some() { Reads::Nothing } else { out.value };
            own().union(&Needs { value, headers: out.headers, old_value: true, ..Needs::KEY })
        }
        Op::SelectKey { .. } | Op::GroupBy { .. } => own().union(&Needs { key: Reads::Nothing, ..out }),
        Op::Aggregate(aggregate) => {
            let read = match &aggregate.fold {
                Fold::Cogroup { adders, merger, .. } => {
                    Needs::of([&adders[side]].into_iter().chain(merger), Var::Value)
                }
                _ => own(),
            };
            let takes_values = match &aggregate.fold {
                Fold::Reduce { .. } => true,
                Fold::Fields(fields) => {
                    fields.iter().any(|field| field.of.is_none() && field.function != AggregateFunction::Count)
                }
                _ => false,
            };
            let base = if takes_values { Needs::ROW } else { Needs::KEY };
            read.union(&Needs { old_value: kind == Kind::GroupedTable, ..base })
        }
        Op::Process { .. } => own().union(&Needs { headers: out.headers, ..Needs::KEY }),
        Op::Deduplicate { .. } => own().union(&out).union(&Needs::KEY),
        _ => own().union(&out),
    }
}
