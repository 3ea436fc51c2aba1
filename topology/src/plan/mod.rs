//! From a topology to the steps, stores and internal topics that run it.
//!
//! [`builder`] turns nodes into steps, and [`placement`] moves records where equal keys must meet. [`needs`] then walks
//! back from the sinks to find what each edge must carry, and [`assemble`] groups the steps into sub-topologies.

mod assemble;
mod builder;
mod joins;
mod needs;
mod placement;
mod reach;
mod restamps;
mod types;

pub use reach::reach;
pub use types::*;

use crate::diagnostic::Problems;
use crate::names::clipped;
use crate::{Diagnostic, Graph, Topics, Topology};

impl Plan {
    /// The same topology and sources always give the same plan.
    pub fn new(topology: &Topology, sources: &Sources) -> Result<Plan, Vec<Diagnostic>> {
        let mut problems = Problems::default();
        let graph = Graph::new(topology, &Default::default(), &mut problems);
        crate::validate::check_wiring(topology, &graph, &mut problems);
        for (node, source) in topology.sources() {
            let Topics::Named(names) = &source.topics else { continue };
            for name in names.iter().filter(|name| !sources.topics.contains_key(*name)) {
                let near = millrace_expr::closest(name, sources.topics.keys().map(String::as_str));
                let advice =
                    near.map_or("create it first".into(), |near| format!("create it, or did you mean `{near}`?"));
                let message = format!("the topic `{}` does not exist; {advice}", clipped(name));
                problems.push(node.error("unknown-topic", "topic", message).with_fix(near));
            }
        }
        let mut errors = problems.finish(&serde_json::Value::Null);
        errors.retain(Diagnostic::is_error);
        if !errors.is_empty() {
            return Err(errors);
        }
        let mut draft = builder::Builder::new(topology, &graph, sources).build();
        needs::fill(topology, &mut draft);
        let plan = assemble::assemble(topology, draft);
        let errors = restamps::check(&plan);
        if errors.is_empty() { Ok(plan) } else { Err(errors) }
    }
}

impl Sources {
    /// Every topic that the topology names, with one partition: for files and the preview.
    pub fn single_partition(topology: &Topology) -> Sources {
        let names = topology.sources().flat_map(|(_, source)| match &source.topics {
            Topics::Named(names) => names.as_slice(),
            Topics::Pattern(_) => &[],
        });
        let facts = TopicFacts { partitions: 1, misplaced_keys: false };
        Sources { topics: names.map(|name| (name.clone(), facts)).collect(), open_patterns: true }
    }
}
