//! Everything that can be known to be wrong without a record.

mod wiring;

use serde_json::Value as Json;
pub(crate) use wiring::check as check_wiring;

use crate::diagnostic::Problems;
use crate::{Diagnostic, Graph, Topology};

impl Topology {
    /// Reads a topology and checks its fields and wiring, but not the text of its expressions.
    pub fn parse(json: &Json) -> Result<Topology, Vec<Diagnostic>> {
        let mut problems = Problems::default();
        let parsed = crate::parse::parse(json, &mut problems);
        let graph = Graph::new(&parsed.topology, &parsed.unreadable, &mut problems);
        check_wiring(&parsed.topology, &graph, &mut problems);
        let diagnostics = problems.finish(json);
        if diagnostics.iter().any(Diagnostic::is_error) { Err(diagnostics) } else { Ok(parsed.topology) }
    }
}
