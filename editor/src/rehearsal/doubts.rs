//! Where a real sample stops being real: at a join whose partner may lie outside the samples, and at a merge that a
//! made-up record enters. What follows from there counts as assumed.

use millrace_engine::Event;
use millrace_expr::Var;
use millrace_topology::{Op, Validated};

use super::cast::{Cast, Trust};

pub struct Doubts<'a> {
    validated: &'a Validated,
    cast: &'a Cast,
    /// By node, for the sample that is being run. It is empty while there is no doubt.
    doubted: Vec<bool>,
}

impl<'a> Doubts<'a> {
    pub fn new(validated: &'a Validated, cast: &'a Cast) -> Self {
        Self { validated, cast, doubted: Vec::new() }
    }

    /// Takes a sample's events in order, each with its node in the real topology.
    pub fn covers(&mut self, node: usize, event: &Event) -> bool {
        let is_doubted = |doubted: &[bool]| doubted.get(node) == Some(&true);
        if !is_doubted(&self.doubted) && self.begins_at(node, event) {
            let graph = &self.validated.graph;
            self.doubted.resize(graph.inputs.len(), false);
            self.doubted[node] = true;
            for &later in &graph.order {
                self.doubted[later] |= graph.inputs[later].iter().flatten().any(|input| self.doubted[input.node]);
            }
        }
        is_doubted(&self.doubted)
    }

    fn begins_at(&self, node: usize, event: &Event) -> bool {
        let (graph, standings) = (&self.validated.graph, &self.cast.standings);
        match (&self.validated.topology.nodes[node].op, event) {
            (Op::Join(_), Event::Evaluated { field, bindings, .. }) if field == "joiner" => {
                [Var::LeftValue, Var::RightValue].into_iter().enumerate().any(|(side, var)| {
                    bindings[var as usize].is_null()
                        && graph.input(node, side).is_some_and(|input| standings[input.node].is_partial)
                })
            }
            (Op::Merge, Event::In { from: Some((from, _)) }) => {
                standings[node].takes > Trust::MadeUp && standings[self.cast.roles[*from]].takes == Trust::MadeUp
            }
            _ => false,
        }
    }
}
