//! Checks what reaches each sink against the schema that it will be written with.

use millrace_codec::{Codecs, Side};
use millrace_expr::Shape;

use super::{Declared, FormatUse, Inferred, RecordShape};
use crate::*;

pub(super) struct Sinks<'a> {
    pub topology: &'a Topology,
    pub graph: &'a Graph,
    pub shapes: &'a Inferred,
}

impl Sinks<'_> {
    /// Only what must fail is reported. A schema that could not be looked up proves nothing.
    pub fn check(&self, codecs: &Codecs, declared: Declared<'_>, report: &mut dyn FnMut(Diagnostic)) {
        for (index, node) in self.topology.nodes.iter().enumerate().filter(|(_, node)| matches!(node.op, Op::To(_))) {
            let record = self.shapes.output(self.graph.input(index, 0));
            for used in node.topic_formats().iter().filter(|used| matches!(declared(used), Some(Ok(_)))) {
                let shape = side_of(&record, used.side);
                let unchanged = self.may_be_unchanged(used, shape);
                for misfit in
                    codecs.check_sink(used.format, used.topic, used.side, shape, unchanged).unwrap_or_default()
                {
                    report(node.error("schema-mismatch", &used.field, misfit));
                }
            }
        }
    }

    /// Whether these could be the very values that some source read through the registry.
    fn may_be_unchanged(&self, sink: &FormatUse<'_>, shape: &Shape) -> bool {
        let shape = if let Shape::Windowed(key) = shape { key } else { shape };
        let mut sources = self.topology.nodes.iter().enumerate().filter(|(_, node)| node.op.source().is_some());
        sources.any(|(node, source)| {
            let read = self.shapes.output(Some(OutputId { node, port: Port::Main }));
            source.topic_formats().iter().any(|used| {
                used.format.schema_type() == sink.format.schema_type()
                    && shape.union(&side_of(&read, used.side).without_null()) == *shape
            })
        })
    }
}

fn side_of(record: &RecordShape, side: Side) -> &Shape {
    if side == Side::Key { &record.key } else { &record.value }
}
