//! One side of a difference: a plan, with what its keys and rows mean put into comparable form.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use millrace_expr::Var;

use crate::*;

/// The ways in which a flow's keys are made: one, unless streams merge.
type KeyOrigins = BTreeSet<u64>;

pub struct Version<'a> {
    pub plan: &'a Plan,
    graph: Graph,
    /// The custom functions whose code is new in this version.
    rebuilt: &'a [String],
    /// By node: of the keys that it takes, and of those that it gives.
    keys: Vec<(KeyOrigins, KeyOrigins)>,
}

impl<'a> Version<'a> {
    pub fn new(plan: &'a Plan, rebuilt: &'a [String]) -> Self {
        let graph = Graph::new(&plan.topology, &Default::default(), &mut Default::default());
        let mut version = Self { plan, rebuilt, keys: vec![Default::default(); graph.inputs.len()], graph };
        for index in version.graph.order.clone() {
            version.keys[index] = version.key_origins(index);
        }
        version
    }

    pub fn nodes(&self) -> &'a [Node] {
        &self.plan.topology.nodes
    }

    pub fn index(&self, id: &str) -> Option<usize> {
        self.nodes().iter().position(|node| node.id == id)
    }

    /// The node's stores of keys, each with the number of its tasks. A global table is read anew from its topic.
    pub fn stores(&self, node: usize) -> Vec<(&'a Store, u32)> {
        let stores = self.plan.subs.iter().flat_map(|sub| sub.stores.iter().map(|store| (store, sub.partitions)));
        stores.filter(|(store, _)| store.node == node && store.spread.is_some()).collect()
    }

    /// What is kept of the records that wait in the node's store, for each side.
    pub fn buffered(&self, node: usize) -> impl Iterator<Item = &'a Needs> {
        let waits = matches!(self.nodes()[node].op, Op::Join(_) | Op::Process { grace: Some(_), .. });
        let steps = self.plan.subs.iter().flat_map(|sub| &sub.steps);
        let holding = steps.filter(move |step| waits && step.node == node && step.clocked);
        holding.flat_map(|step| &step.inputs).map(|edge| &edge.needs)
    }

    /// Adding a stream to a merge, or taking one out, leaves the keys of the others as they were.
    pub fn same_keys(&self, node: usize, other: &Version<'_>, other_node: usize) -> bool {
        let (ours, theirs) = (&self.keys[node].0, &other.keys[other_node].0);
        ours.is_subset(theirs) || theirs.is_subset(ours)
    }

    fn key_origins(&self, index: usize) -> (KeyOrigins, KeyOrigins) {
        let op = &self.nodes()[index].op;
        let of = |input: &OutputId| {
            if input.port == Port::Late { &self.keys[input.node].0 } else { &self.keys[input.node].1 }
        };
        let inputs = || self.graph.inputs[index].iter().flatten();
        let taken: KeyOrigins = match (op.source(), op) {
            (Some(source), _) => [fingerprint(source.key_format.name())].into(),
            // Each side of a join must keep its keys, and not only one of them.
            (_, Op::Join(_)) => [fingerprint(inputs().map(of).collect::<Vec<_>>())].into(),
            _ => inputs().flat_map(of).copied().collect(),
        };
        let derived = |how: &str| taken.iter().map(|origin| fingerprint((origin, how))).collect();
        let given = match op {
            Op::SelectKey { key } | Op::Map { key, .. } | Op::GroupBy { key, .. } | Op::FlatMap { records: key } => {
                match self.meaning(key) {
                    meaning if meaning == Var::Key.name() => taken.clone(),
                    meaning if millrace_expr::parse(&key.text).uses(Var::Key) => derived(&meaning),
                    meaning => [fingerprint(meaning)].into(),
                }
            }
            Op::Aggregate(Aggregate { window: Some(window), .. }) => derived(&format!("{:?}", window.kind)),
            Op::Join(_) => inputs().take(1).flat_map(of).copied().collect(),
            _ => taken.clone(),
        };
        (taken, given)
    }

    /// An expression with no regard to its spacing, followed by the named functions that it reaches.
    pub fn meaning(&self, expression: &Expression) -> String {
        let mut meaning = without_spacing(&expression.text);
        let mut functions: Vec<_> = self.plan.topology.functions.iter().collect();
        functions.sort_by_key(|function| &function.name);
        while let Some(called) = functions.iter().position(|function| meaning.contains(&format!("#{}(", function.name)))
        {
            let function = functions.remove(called);
            meaning += &format!("\n{:?} {}", function.params, without_spacing(&function.body));
        }
        if self.rebuilt.iter().any(|function| meaning.contains(&format!("#{function}("))) {
            meaning += "\nrebuilt";
        }
        meaning
    }

    /// The operator and its expressions.
    pub fn describe(&self, node: usize) -> String {
        let node = &self.nodes()[node];
        let meanings: Vec<_> = node.op.expressions().into_iter().map(|expression| self.meaning(expression)).collect();
        format!("{} {meanings:?}", node.operator.name)
    }

    pub fn takes_table(&self, node: usize) -> bool {
        matches!(self.graph.input_kind(node, 0), Some(Kind::Table | Kind::GroupedTable))
    }

    /// Whether the node has a store that is built from the changes of a table.
    pub fn needs_every_row(&self, node: usize) -> bool {
        let stores = self.stores(node);
        let copies_rows = stores.iter().any(|(store, _)| store.name.ends_with(".rows"));
        copies_rows || self.takes_table(node) && stores.iter().any(|(store, _)| store.kind != StoreKind::Suppression)
    }

    /// For each table that the node reads: the stateless nodes on the way up, and the one that keeps the rows.
    fn ways_up(&self, node: usize) -> Vec<(Vec<usize>, usize)> {
        let is_table =
            |side: &usize| matches!(self.graph.input_kind(node, *side), Some(Kind::Table | Kind::GroupedTable));
        let tables =
            (0..self.graph.inputs[node].len()).filter(is_table).filter_map(|side| self.graph.input(node, side));
        let way_up = |input: OutputId| {
            let (mut way, mut at) = (Vec::new(), input.node);
            while let Op::Filter { .. } | Op::MapValues { .. } | Op::GroupBy { .. } | Op::Suppress(_) =
                self.nodes()[at].op
            {
                way.push(at);
                at = self.graph.input(at, 0).expect("a plan's wiring is valid").node;
            }
            (way, at)
        };
        tables.map(way_up).collect()
    }

    /// The nodes that keep the rows from which this one is built. An aggregate's copy of its rows comes from itself.
    pub fn tables_behind(&self, node: usize) -> Vec<usize> {
        let own = matches!(self.nodes()[node].op, Op::Aggregate(_)).then_some(node);
        self.ways_up(node).into_iter().map(|(_, table)| table).chain(own).collect()
    }

    /// What happens to rows on their way to the node: in full, or only which filters they pass.
    pub fn row_history(&self, node: usize, in_full: bool) -> Vec<String> {
        let told = |at: usize| match self.nodes()[at].op {
            Op::Filter { .. } | Op::MapValues { .. } | Op::GroupBy { .. } if in_full => Some(self.describe(at)),
            Op::Filter { .. } => Some("filter".into()),
            _ => None,
        };
        let mut history: Vec<_> = told(node).filter(|_| in_full).into_iter().collect();
        for (way, table) in self.ways_up(node) {
            history.extend(way.into_iter().filter_map(told).chain(in_full.then(|| self.nodes()[table].id.clone())));
        }
        history
    }
}

fn fingerprint(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

fn without_spacing(text: &str) -> String {
    let mut quote = None;
    let significant = |character: &char| {
        match (quote, *character) {
            (None, '\'' | '"') => quote = Some(*character),
            (Some(open), close) if open == close => quote = None,
            _ => {}
        }
        quote.is_some() || !character.is_whitespace()
    };
    text.chars().filter(significant).collect()
}
