//! JSON into the typed model, however unfinished it is.

pub(crate) mod build;
mod check;
mod fields;
mod rules;
mod scalars;

use std::collections::HashSet;

use serde_json::Value as Json;

pub(crate) use fields::Fields;
pub use scalars::{duration as parse_duration, is_topic_name};

use crate::diagnostic::Problems;
use crate::limits::MAX_NODES;
use crate::spec::{COMMON_FIELDS, DOCUMENT, Operator};
use crate::{DeclaredOutput, Diagnostic, NamedFunction, Node, OutputName, Topology};

/// As much of a topology as can be read, and the ids of the nodes that are left out because their operator is unknown.
/// Reading from one of those is no further mistake.
pub(crate) fn parse(json: &Json, problems: &mut Problems) -> (Topology, HashSet<String>) {
    check::Checker { problems }.object(json, DOCUMENT, "a topology", "");
    let document = Fields::new(json, DOCUMENT);
    let mut topology = Topology {
        name: document.text("name").unwrap_or_default().into(),
        description: document.text("description").map(Into::into),
        config: document.child("config").map(|config| build::config(&config)).unwrap_or_default(),
        functions: document.children("functions").into_iter().map(|(name, f)| function(name, &f)).collect(),
        nodes: Vec::new(),
    };

    let (mut ids, mut unreadable) = (HashSet::new(), HashSet::new());
    let nodes = json["nodes"].as_array().filter(|nodes| nodes.len() <= MAX_NODES);
    for (position, json) in nodes.into_iter().flatten().enumerate() {
        let Some(id) = json["id"].as_str() else { continue };
        if !ids.insert(id) {
            let message = format!("two nodes have the id `{}`; give each its own", crate::names::clipped(id));
            problems.push(Diagnostic::error("duplicate-id", format!("/nodes/{position}/id"), message));
        } else if let Some(operator) = json["op"].as_str().and_then(Operator::named) {
            let fields = Fields::new(json, operator.fields);
            let node = node(id, position, operator, &fields, json);
            rules::node(&node, &fields, problems);
            topology.nodes.push(node);
        } else {
            unreadable.insert(id.to_owned());
        }
    }
    (topology, unreadable)
}

fn function(name: String, f: &Fields<'_>) -> NamedFunction {
    let params = f.names("params").into_iter().map(Into::into).collect();
    NamedFunction { name, params, body: f.text("body").unwrap_or_default().into() }
}

fn node(id: &str, position: usize, operator: &'static Operator, fields: &Fields<'_>, json: &Json) -> Node {
    let from = fields.names("from").into_iter().filter(|_| operator.inputs.max > 0).map(|name| {
        let (node, port) = name.split_once('.').map_or((name, None), |(node, port)| (node, Some(port.into())));
        OutputName { node: node.into(), port }
    });
    let declared = Fields::new(json, COMMON_FIELDS).child("output");
    Node {
        id: id.into(),
        position,
        operator,
        from: from.collect(),
        op: (operator.build)(fields),
        output: declared.map_or_else(DeclaredOutput::default, |output| DeclaredOutput {
            key_format: output.format("keyFormat"),
            value_format: output.format("valueFormat"),
        }),
    }
}

/// The members of an object, or the items of a list under their positions.
fn entries(json: &Json) -> impl Iterator<Item = (String, &Json)> {
    let members = json.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value));
    let items = json.as_array().into_iter().flatten().enumerate().map(|(index, value)| (index.to_string(), value));
    members.chain(items)
}
