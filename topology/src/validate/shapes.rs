//! Carries the shapes of keys and values through the graph, checking each expression against what it will see.

use std::collections::HashMap;

use millrace_codec::{CodecError, Description, Format, Side};
use millrace_expr::{self as expr, Field, Functions, Knowledge, MapShape, Reads, Rest, Shape, Shapes, Var};

use super::{FormatUse, expectations};
use crate::*;

/// An accumulator whose shape still changes after this many records is taken as unknown.
const MAX_FOLD_ROUNDS: usize = 4;
/// A larger shape is taken as unknown, or a chain of nodes that each double it would never finish.
const MAX_SHAPE_PARTS: usize = 10_000;

pub type Described = Result<Option<Description>, CodecError>;

/// What is known of the schema of each format.
pub type Declared<'a> = &'a dyn Fn(&FormatUse<'_>) -> Option<&'a Described>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordShape {
    pub key: Shape,
    pub value: Shape,
}

#[derive(Default)]
pub struct Inferred {
    outputs: HashMap<OutputId, RecordShape>,
    /// By node and field.
    seen: HashMap<(usize, String), Shapes>,
}

impl Inferred {
    /// `refine` may add what is known from elsewhere to each output, before the nodes after it are checked.
    pub fn new(
        topology: &Topology,
        graph: &Graph,
        functions: &Functions,
        declared: Declared<'_>,
        refine: &dyn Fn(OutputId, RecordShape) -> RecordShape,
        report: &mut dyn FnMut(Diagnostic),
    ) -> Self {
        let mut inferred = Inferred::default();
        let on_cycles = (0..topology.nodes.len()).filter(|index| !graph.order.contains(index));
        for index in graph.order.iter().copied().chain(on_cycles) {
            let node = &topology.nodes[index];
            let inputs = graph.inputs[index].iter().map(|input| inferred.output(*input)).collect();
            let mut inference = Inference { graph, functions, index, node, inputs, seen: &mut inferred.seen, report };
            let mut main = inference.operator(declared);
            inference.declare(&mut main, declared);
            let late = inference.merged_inputs();
            for port in node.ports() {
                let id = OutputId { node: index, port };
                inferred.outputs.insert(id, refine(id, if port == Port::Late { late.clone() } else { main.clone() }));
            }
        }
        inferred
    }

    pub fn output(&self, output: Option<OutputId>) -> RecordShape {
        output.and_then(|output| self.outputs.get(&output)).cloned().unwrap_or_default()
    }

    /// The shapes of the roots and variables of an expression.
    pub fn seen_by(&self, node: usize, field: &str) -> Shapes {
        self.seen.get(&(node, field.into())).cloned().unwrap_or_default()
    }
}

pub(super) struct Inference<'a> {
    pub graph: &'a Graph,
    pub index: usize,
    pub node: &'a Node,
    pub report: &'a mut dyn FnMut(Diagnostic),
    functions: &'a Functions,
    inputs: Vec<RecordShape>,
    seen: &'a mut HashMap<(usize, String), Shapes>,
}

impl RecordShape {
    fn shapes(&self) -> Shapes {
        Shapes::default().with(Var::Key, self.key.clone()).with(Var::Value, self.value.clone())
    }

    fn pair(key: &Shape, left: Shape, right: Shape) -> Shapes {
        Shapes::default().with(Var::Key, key.clone()).with(Var::LeftValue, left).with(Var::RightValue, right)
    }

    /// As a node sees it that skips records with no key or no value.
    fn present(&self) -> RecordShape {
        RecordShape { key: present(&self.key), value: present(&self.value) }
    }
}

impl Inference<'_> {
    pub fn input(&self, side: usize) -> RecordShape {
        self.inputs.get(side).cloned().unwrap_or_default()
    }

    fn merged_inputs(&self) -> RecordShape {
        let merge =
            |a: RecordShape, b: &RecordShape| RecordShape { key: a.key.union(&b.key), value: a.value.union(&b.value) };
        self.inputs.iter().skip(1).fold(self.input(0), merge)
    }

    /// The shape of an expression, with no report: it may be tried again on wider shapes.
    fn attempt(&self, expression: &Expression, shapes: &Shapes) -> (Shape, Vec<expr::Diagnostic>) {
        if expression.text.trim().is_empty() {
            return (Shape::Unknown, Vec::new());
        }
        let checked = expr::check(&expr::parse(&expression.text), &expression.sees.scope(), shapes, self.functions);
        let usable = !checked.diagnostics.iter().any(expr::Diagnostic::is_error)
            && checked.shape != Shape::Never
            && is_small(&checked.shape, &mut { MAX_SHAPE_PARTS });
        (if usable { checked.shape } else { Shape::Unknown }, checked.diagnostics)
    }

    fn check(&mut self, expression: &Expression, shapes: Shapes) -> Shape {
        let (shape, problems) = self.attempt(expression, &shapes);
        let unfit = expectations::result(expression, &shape);
        problems.iter().chain(&unfit).for_each(|problem| (self.report)(self.node.in_expression(expression, problem)));
        self.seen.insert((self.index, expression.field.clone()), shapes);
        shape
    }

    /// Checks every expression of the node against one record.
    fn check_all(&mut self, record: &RecordShape) -> HashMap<String, Shape> {
        let expressions = self.node.op.expressions().into_iter();
        expressions.map(|expression| (expression.field.clone(), self.check(expression, record.shapes()))).collect()
    }

    fn operator(&mut self, declared: Declared<'_>) -> RecordShape {
        let mut record = self.merged_inputs();
        if self.node.op.source().is_some() {
            for used in self.node.topic_formats() {
                *side_of(&mut record, used.side) = format_shape(&used, declared);
            }
        }
        if self.graph.input_kind(self.index, 0) == Some(Kind::Table) && !matches!(self.node.op, Op::ToStream) {
            record = record.present();
        }
        let mut gives = match &self.node.op {
            Op::Aggregate(aggregate) => return self.aggregate(aggregate),
            Op::Join(join) => return self.join(join),
            Op::Process { .. } => return self.process(),
            Op::Filter { .. } | Op::Split { .. } => return self.conditions(record),
            _ => self.check_all(&record),
        };
        match &self.node.op {
            Op::FlatMapValues { .. } => RecordShape { value: known(gives["values"].item()), ..record },
            Op::FlatMap { records } => {
                let item = gives["records"].item();
                self.expect_members(records, &item, &["key", "value"]);
                RecordShape { key: member(&item, "key"), value: member(&item, "value") }
            }
            Op::Table { .. } | Op::GlobalTable(_) | Op::ToTable { .. } => {
                self.expect_keys(&record.key);
                record.present()
            }
            _ => RecordShape {
                key: gives.remove("key").unwrap_or(record.key),
                value: gives.remove("value").unwrap_or(record.value),
            },
        }
    }

    /// A condition may be there to remove nulls, so after it nothing that it reads is taken as possibly null.
    fn conditions(&mut self, mut record: RecordShape) -> RecordShape {
        for predicate in self.node.op.expressions() {
            self.check(predicate, record.shapes());
            let tree = expr::parse(&predicate.text);
            record = RecordShape {
                key: tested(&record.key, &tree.reads(Var::Key)),
                value: tested(&record.value, &tree.reads(Var::Value)),
            };
        }
        record
    }

    fn declare(&mut self, record: &mut RecordShape, declared: Declared<'_>) {
        for used in self.node.declared_formats() {
            let (shape, inferred) = (format_shape(&used, declared), side_of(record, used.side));
            if !expectations::may_be_equal(&shape, inferred) {
                let message = format!("this declares {shape}, but the node gives {inferred}; correct one of them");
                (self.report)(self.node.warning("output-mismatch", &used.field, message));
            }
            *inferred = shape;
        }
    }

    fn aggregate(&mut self, aggregate: &Aggregate) -> RecordShape {
        self.expect_keys(&self.merged_inputs().key);
        for side in 1..self.inputs.len() {
            self.expect_equal_keys(&self.node.input_field(side), &self.input(0).key, &self.input(side).key);
        }
        let record = self.merged_inputs().present();
        let value = match &aggregate.fold {
            Fold::Count => Shape::Int,
            Fold::Fields(fields) => {
                let gives = self.check_all(&record);
                let members: Vec<_> = fields.iter().map(|field| self.declared_field(field, &gives, &record)).collect();
                Shape::map(members, Rest::Absent)
            }
            Fold::Reduce { .. } => self.fold(&aggregate.fold, record.value.clone(), &record.key),
            Fold::Aggregate { initializer, .. } | Fold::Cogroup { initializer, .. } => {
                let first = self.check(initializer, Shapes::default());
                self.fold(&aggregate.fold, first, &record.key)
            }
        };
        RecordShape { key: if aggregate.window.is_some() { Shape::windowed(record.key) } else { record.key }, value }
    }

    /// The shape of the results of a fold that starts from `first`.
    fn fold(&mut self, fold: &Fold, first: Shape, key: &Shape) -> Shape {
        let steps: Vec<_> = self.node.op.expressions().into_iter().filter(|step| step.sees != Sees::Nothing).collect();
        let inputs: Vec<_> = (0..steps.len())
            .map(|step| self.input(if matches!(fold, Fold::Cogroup { .. }) { step } else { 0 }).present())
            .collect();
        let shapes = |step: usize, held: &Shape| match steps[step].sees {
            Sees::Pair => RecordShape::pair(key, held.clone(), held.clone()),
            _ => inputs[step].shapes().with(Var::AggValue, held.clone()),
        };
        // After a null result, a key starts afresh.
        let held = settle(first.clone(), |held| {
            Shape::union_of(
                (0..steps.len()).map(|step| self.attempt(steps[step], &shapes(step, held)).0.without_null()),
            )
        });
        let results = Shape::union_of((0..steps.len()).map(|step| self.check(steps[step], shapes(step, &held))));
        if matches!(fold, Fold::Reduce { .. }) { results.union(&first) } else { known(results) }
    }

    fn declared_field(
        &mut self,
        field: &AggregateField,
        gives: &HashMap<String, Shape>,
        record: &RecordShape,
    ) -> (String, Field) {
        use AggregateFunction::*;
        let of = present(field.of.as_ref().map_or(&record.value, |of| &gives[&of.field]));
        if matches!(field.function, Sum | Avg | Percentile { .. }) {
            self.expect_numbers(field, &of);
        }
        // With no `where` and a known `of`, every result holds at least one value.
        let always = field.condition.is_none() && field.of.as_ref().is_none_or(|of| !gives[&of.field].is_optional());
        let or_null = |shape: Shape| if always { shape } else { shape.optional() };
        let shape = match field.function {
            Count | Distinct => Shape::Int,
            Sum if always => of,
            Sum => of.union(&Shape::Int),
            Avg | Percentile { .. } => or_null(Shape::Double),
            Min | Max | First | Last => or_null(of),
            TopK { .. } => Shape::list(of),
        };
        (field.name.clone(), Field::new(shape, Knowledge::Inferred))
    }

    fn join(&mut self, join: &Join) -> RecordShape {
        let (left, right) = (self.input(0), self.input(1).present());
        let (mut key, mut field) = (left.key.clone(), "from");
        for finder in join.lookup_key.iter().chain(&join.foreign_key) {
            (key, field) = (self.check(finder, left.present().shapes()), &finder.field);
        }
        self.expect_keys(&key);
        self.expect_equal_keys(field, &key, &right.key);
        let left = left.present();
        let (left_value, right_value) = match join.join_type {
            JoinType::Inner => (left.value, right.value),
            JoinType::Left => (left.value, right.value.optional()),
            JoinType::Outer => (left.value.optional(), right.value.optional()),
        };
        let value = self.check(&join.joiner, RecordShape::pair(&left.key, left_value, right_value));
        RecordShape { key: left.key, value }
    }

    fn process(&mut self) -> RecordShape {
        let input = self.input(0);
        self.expect_keys(&input.key);
        let key = present(&input.key);
        let steps = self.node.op.expressions();
        // A timer is set by a record, which as a rule has set the state too.
        let shapes = |step: usize, state: &Shape| match step {
            0 => RecordShape { key: key.clone(), ..input.clone() }.shapes().with(Var::State, state.clone()),
            _ => RecordShape { key: key.clone(), value: Shape::Null }.shapes().with(Var::State, present(state)),
        };
        let first = member(&self.attempt(steps[0], &shapes(0, &Shape::Unknown)).0, "state").optional();
        let state = settle(first, |state| {
            Shape::union_of(
                (0..steps.len()).map(|step| member(&self.attempt(steps[step], &shapes(step, state)).0, "state")),
            )
        });
        let mut value = Shape::Never;
        for (step, expression) in steps.iter().enumerate() {
            let result = self.check(expression, shapes(step, &state));
            self.expect_outcome(expression, &result, steps.len() > 1);
            value = value.union(&member(&result, "emit").item());
        }
        RecordShape { key, value: known(value) }
    }
}

/// The least shape that holds `first` and all that `next` makes of it.
fn settle(mut held: Shape, next: impl Fn(&Shape) -> Shape) -> Shape {
    for _ in 0..MAX_FOLD_ROUNDS {
        let wider = held.union(&next(&held));
        if wider == held {
            return held;
        }
        held = wider;
    }
    Shape::Unknown
}

fn known(shape: Shape) -> Shape {
    if shape == Shape::Never { Shape::Unknown } else { shape }
}

fn present(shape: &Shape) -> Shape {
    if *shape == Shape::Null { Shape::Null } else { known(shape.without_null()) }
}

fn tested(shape: &Shape, reads: &Reads) -> Shape {
    let narrowed = |alternative: &Shape| {
        let Shape::Map(map) = alternative else { return alternative.clone() };
        let mut map = MapShape::clone(map);
        for (_, field) in map.fields.iter_mut().filter(|(name, _)| reads.includes(name)) {
            field.shape = tested(&field.shape, &Reads::All);
        }
        Shape::Map(map.into())
    };
    Shape::union_of(present(shape).alternatives().iter().map(narrowed))
}

fn member(shape: &Shape, name: &str) -> Shape {
    shape.as_map().map_or(Shape::Unknown, |map| known(map.get(name)))
}

fn side_of(record: &mut RecordShape, side: Side) -> &mut Shape {
    if side == Side::Key { &mut record.key } else { &mut record.value }
}

fn format_shape(used: &FormatUse<'_>, declared: Declared<'_>) -> Shape {
    fn primitive(format: &Format) -> Option<Shape> {
        Some(match format {
            Format::Primitive(primitive) => primitive.shape(),
            Format::Windowed(options) => Shape::windowed(primitive(&options.inner)?),
            _ => return None,
        })
    }
    primitive(used.format).or_else(|| Some(declared(used)?.as_ref().ok()?.as_ref()?.shape.clone())).unwrap_or_default()
}

fn is_small(shape: &Shape, budget: &mut usize) -> bool {
    let Some(rest) = budget.checked_sub(1) else { return false };
    *budget = rest;
    match shape {
        Shape::List(inner) | Shape::Set(inner) | Shape::Windowed(inner) => is_small(inner, budget),
        Shape::Entry(entry) => is_small(&entry.0, budget) && is_small(&entry.1, budget),
        Shape::Union(shapes) => shapes.iter().all(|shape| is_small(shape, budget)),
        Shape::Map(map) => {
            let rest = if let Rest::Any(member) = &map.rest { Some(member) } else { None };
            map.fields.values().map(|field| &field.shape).chain(rest).all(|shape| is_small(shape, budget))
        }
        _ => true,
    }
}
