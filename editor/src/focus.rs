//! Which expression a request is about.

use std::borrow::Cow;

use millrace_topology::names::{clipped, quoted, unknown};
use millrace_topology::{Expression, NamedFunction, Topology};
use serde_json::{Value as Json, json};

use crate::rehearsal::set_field;
use crate::{Refusal, Request, Sample, Samples};

/// The node of [`standalone`] that holds the expression.
const ALONE: &str = "expression";

pub fn is_standalone(request: &Request) -> bool {
    request.expression.is_some() && request.node.is_none() && function(request).is_none()
}

/// An expression by itself, as a request about a topology that applies it to the request's one record.
pub fn standalone(request: &Request) -> Option<Request> {
    let expression = request.expression.as_ref().filter(|_| is_standalone(request))?;
    let source = json!({"id": "record", "op": "stream", "topic": "record", "keyFormat": "json"});
    let node = json!({"id": ALONE, "op": "peek", "from": "record", "message": expression});
    let sample = Sample { key: request.key.clone(), value: request.value.clone(), ..Default::default() };
    let has_record = !(request.key.is_null() && request.value.is_null());
    Some(Request {
        topology: json!({"name": ALONE, "functions": request.topology["functions"], "nodes": [source, node]}),
        node: Some(ALONE.into()),
        field: Some("message".into()),
        offset: request.offset,
        is_standalone: true,
        samples: has_record.then(|| Samples::List(vec![sample])),
        ..Default::default()
    })
}

/// The named function whose body the request is about, as the field `functions/NAME/body`.
pub fn function(request: &Request) -> Option<NamedFunction> {
    let path = request.field.as_deref().filter(|_| request.node.is_none())?.trim_start_matches('/');
    let name = path.strip_prefix("functions/")?.strip_suffix("/body")?;
    let written = &request.topology["functions"][name];
    let params = written["params"].as_array().into_iter().flatten().filter_map(Json::as_str).map(Into::into).collect();
    let body = request.expression.as_deref().or(written["body"].as_str()).unwrap_or_default();
    Some(NamedFunction { name: name.into(), params, body: body.into() })
}

/// The request's topology, with its `expression` in place. A field that is asked about but absent is made empty.
pub fn document(request: &Request) -> Cow<'_, Json> {
    let nodes = request.topology["nodes"].as_array().map_or(&[][..], Vec::as_slice);
    let position = nodes.iter().position(|node| request.node.as_ref().is_some_and(|id| node["id"] == **id));
    let mut json = Cow::Borrowed(&request.topology);
    if let Some((position, field)) = position.zip(field(request)) {
        let absent = nodes[position].pointer(&format!("/{field}")).is_none_or(Json::is_null);
        if let Some(text) = request.expression.as_deref().or(absent.then_some("")) {
            set_field(&mut json.to_mut()["nodes"][position], &field, text);
        }
    }
    if let Some(function) = function(request).filter(|function| json["functions"][&function.name].is_object()) {
        json.to_mut()["functions"][&function.name]["body"] = function.body.into();
    }
    json
}

/// `branches[0].predicate` and `branches.0.predicate` are read as `branches/0/predicate`.
fn field(request: &Request) -> Option<Cow<'_, str>> {
    let field = request.field.as_deref()?.trim_start_matches('/');
    Some(match field.split_once('.') {
        _ if field.contains('/') => field.into(),
        Some(("adders", input)) => format!("adders/{input}").into(),
        _ => field.replace(']', "").replace(['.', '['], "/").into(),
    })
}

/// The node and the expression. With no `field`, it is the node's only one. A node whose `op` is unfinished has none.
pub fn expression<'a>(request: &Request, topology: &'a Topology) -> Result<Option<(usize, &'a Expression)>, Refusal> {
    let refuse = Refusal::BadRequest;
    let id = request
        .node
        .as_deref()
        .ok_or_else(|| refuse("give `node` and `field`, or an `expression` by itself".into()))?;
    let is_written = request.topology["nodes"].as_array().into_iter().flatten().any(|node| node["id"] == id);
    if is_written && topology.node(id).is_none() {
        return Ok(None);
    }
    let ids = topology.nodes.iter().map(|node| node.id.as_str());
    let index =
        ids.clone().position(|known| known == id).ok_or_else(|| refuse(unknown("there is no node", id, ids).0))?;
    let expressions = topology.nodes[index].op.expressions();
    let fields = expressions.iter().map(|expression| expression.field.as_str());
    match (field(request), &expressions[..]) {
        (None, [only]) => Ok(Some((index, only))),
        (None, _) => Err(refuse(format!("give `field`: one of {}", quoted(fields)))),
        (Some(field), _) => match expressions.iter().find(|expression| expression.field == field) {
            Some(expression) => Ok(Some((index, expression))),
            None => Err(refuse(unknown(&format!("`{}` has no expression", clipped(id)), &field, fields).0)),
        },
    }
}
