//! Proposes a schema for what a node gives.

use millrace_codec::{SchemaType, propose_schema};
use millrace_topology::{Op, OutputId};

use crate::analysis::Analysis;
use crate::{ProposedSchema, Refusal, Request, Session};

impl Session<'_> {
    /// For a sink, the schema is of what reaches it.
    pub fn schema(&self, request: &Request) -> Result<ProposedSchema, Refusal> {
        let refuse = |message: &str| Refusal::BadRequest(message.to_owned());
        let schema_type = [SchemaType::Avro, SchemaType::Protobuf, SchemaType::Json]
            .into_iter()
            .find(|language| request.format.as_deref() == Some(language.format_name()))
            .ok_or_else(|| refuse("`format` must be avro, protobuf or jsonSchema"))?;
        // Here `field` names a side, and no expression.
        let whole = Request { field: None, ..request.clone() };
        let analysis = Analysis::new(self, &whole, None)?;
        let (nodes, graph) = (&analysis.validated.topology.nodes, &analysis.validated.graph);
        let index = nodes.iter().position(|node| Some(node.id.as_str()) == request.node.as_deref());
        let index = index.ok_or_else(|| refuse("`node` must be the id of a node of the topology"))?;
        let output = match nodes[index].op {
            Op::To(_) => graph.input(index, 0),
            _ => nodes[index].ports().into_iter().next().map(|port| OutputId { node: index, port }),
        };

        let record = analysis.knowledge().output(output);
        let (shape, name) = match request.field.as_deref() {
            Some("keyFormat") => (record.key, format!("{}-key", nodes[index].id)),
            _ => (record.value, nodes[index].id.to_string()),
        };
        if shape.is_unknown() {
            return Err(refuse("nothing is known yet of what the node gives; send `samples` or `hints`"));
        }
        Ok(ProposedSchema { schema: propose_schema(schema_type, &name, &shape) })
    }
}
