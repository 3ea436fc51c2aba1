//! The engine's counts, as metrics.

use millrace_engine::NodeCounts;
use millrace_protocol::TopologyMetrics;

pub fn add_counts(topology: &mut TopologyMetrics, counts: &NodeCounts) {
    let node = topology.nodes.entry(counts.node.clone()).or_default();
    node.records_in += counts.records_in;
    node.records_out += counts.records_out;
    for (branch, count) in &counts.branches {
        *node.branches.entry(branch.clone()).or_default() += count;
    }
    for (reason, count) in counts.drops() {
        *node.dropped.entry(reason.name().to_owned()).or_default() += count;
    }
}
