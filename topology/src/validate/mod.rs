//! Everything that can be known to be wrong without a record.

mod expectations;
mod shapes;
mod sinks;
mod topics;
mod wiring;

pub use expectations::may_be_equal;
use std::collections::HashMap;

use millrace_codec::{CodecError, Codecs, Format, Side};
use millrace_expr::{Functions, NamedExpression};
use serde_json::Value as Json;
pub use shapes::{Declared, Described, Inferred, RecordShape};
pub(crate) use wiring::check as check_wiring;

use crate::diagnostic::Problems;
use crate::*;

/// As much of a topology as could be read, with its fields and wiring checked.
pub struct Parsed<'a> {
    pub topology: Topology,
    pub graph: Graph,
    json: &'a Json,
    problems: Problems,
}

/// The same, with its expressions and types checked too.
pub struct Validated {
    pub topology: Topology,
    pub graph: Graph,
    /// Those that were given, and the topology's own.
    pub functions: Functions,
    pub shapes: Inferred,
    pub diagnostics: Vec<Diagnostic>,
}

/// A format that a node names.
pub struct FormatUse<'a> {
    pub node: &'a Node,
    pub field: String,
    pub format: &'a Format,
    pub side: Side,
    /// The topic whose subject it means, unless it names one itself. It is empty if none is known.
    pub topic: &'a str,
}

impl FormatUse<'_> {
    /// Tells it from the topology's other uses.
    pub fn place(&self) -> (usize, String) {
        (self.node.position, self.field.clone())
    }
}

impl<'a> Parsed<'a> {
    pub fn new(json: &'a Json) -> Self {
        let mut problems = Problems::default();
        let (topology, unreadable) = crate::parse::parse(json, &mut problems);
        let graph = Graph::new(&topology, &unreadable, &mut problems);
        check_wiring(&topology, &graph, &mut problems);
        Self { topology, graph, json, problems }
    }

    /// Refuses the formats that a server with no Schema Registry cannot read or write.
    pub fn forbid_registry(&mut self) {
        let formats = self.topology.nodes.iter().flat_map(Node::topic_formats);
        for used in formats.filter(|used| used.format.needs_registry()) {
            let message = format!(
                "`{}` needs a Schema Registry; start Millrace with `--schema-registry URL`, or use another format",
                used.format
            );
            self.problems.push(used.node.error("no-registry", &used.field, message));
        }
    }

    pub fn validate(self, functions: &Functions, codecs: &Codecs, declared: Declared<'_>) -> Validated {
        let Self { topology, graph, json, mut problems } = self;
        let (functions, wrong) = topology.with_functions(functions);
        wrong.into_iter().for_each(|diagnostic| problems.push(diagnostic));
        for used in topology.nodes.iter().flat_map(Node::formats) {
            // A source reads each record by the schema that wrote it, whatever its subject holds.
            let matters = used.node.op.source().is_none() || used.format.to_json().get("schema").is_some();
            if let Some(Err(CodecError::BadRecord(why))) = declared(&used).filter(|_| matters) {
                problems.push(used.node.error("invalid-schema", &used.field, why));
            }
        }
        let mut report = |diagnostic| problems.push(diagnostic);
        let shapes = Inferred::new(&topology, &graph, &functions, declared, &|_, shape| shape, &mut report);
        sinks::Sinks { topology: &topology, graph: &graph, shapes: &shapes }.check(codecs, declared, &mut report);
        Validated { topology, graph, functions, shapes, diagnostics: problems.finish(json) }
    }

    /// Fetches the schemas itself. It waits for the registry; one that does not answer is asked no more, and proves
    /// nothing.
    pub fn validate_with_schemas(self, functions: &Functions, codecs: &Codecs) -> Validated {
        let (mut schemas, mut down) = (HashMap::new(), false);
        for used in self.topology.nodes.iter().flat_map(Node::formats) {
            if !down {
                let described = codecs.describe(used.format, used.topic, used.side);
                down = matches!(described, Err(CodecError::Outage(_)));
                schemas.insert(used.place(), described);
            }
        }
        self.validate(functions, codecs, &|used| schemas.get(&used.place()))
    }
}

impl Validated {
    /// Checks all that needs no Schema Registry.
    pub fn new(json: &Json, functions: &Functions) -> Self {
        Parsed::new(json).validate(functions, &Codecs::default(), &|_| None)
    }

    pub fn is_valid(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    fn into_result(self) -> Result<Topology, Vec<Diagnostic>> {
        if self.is_valid() { Ok(self.topology) } else { Err(self.diagnostics) }
    }
}

impl Topology {
    /// Reads a topology and checks its fields and wiring, but not the text of its expressions.
    pub fn parse(json: &Json) -> Result<Topology, Vec<Diagnostic>> {
        let parsed = Parsed::new(json);
        let diagnostics = parsed.problems.finish(json);
        if diagnostics.iter().any(Diagnostic::is_error) { Err(diagnostics) } else { Ok(parsed.topology) }
    }

    /// Reads a topology and checks all that needs no Schema Registry.
    pub fn load(json: &Json, functions: &Functions) -> Result<Topology, Vec<Diagnostic>> {
        Validated::new(json, functions).into_result()
    }

    /// As [`Topology::load`], and against registered schemas too.
    pub fn load_for_deployment(
        json: &Json,
        functions: &Functions,
        codecs: &Codecs,
    ) -> Result<Topology, Vec<Diagnostic>> {
        let mut parsed = Parsed::new(json);
        if !codecs.has_registry() {
            parsed.forbid_registry();
        }
        parsed.validate_with_schemas(functions, codecs).into_result()
    }

    /// `functions` with the topology's own, and what is wrong in their bodies.
    pub fn with_functions(&self, functions: &Functions) -> (Functions, Vec<Diagnostic>) {
        let named = |f: &NamedFunction| NamedExpression {
            name: f.name.clone(),
            params: f.params.clone(),
            body: f.body.clone(),
        };
        let (functions, problems) = functions.with_named(&self.functions.iter().map(named).collect::<Vec<_>>());
        let problems = problems.into_iter().map(|(index, problem)| (&self.functions[index], problem));
        let located = problems.filter(|(function, _)| !function.body.trim().is_empty()).map(|(function, problem)| {
            Diagnostic::in_text(format!("{}/body", join_path("/functions", &function.name)), &function.body, &problem)
        });
        (functions, located.collect())
    }
}

impl Node {
    /// The formats in which it reads or writes a topic.
    pub fn topic_formats(&self) -> Vec<FormatUse<'_>> {
        match (self.op.source(), &self.op) {
            (Some(source), _) => self.format_uses("", Some(&source.key_format), Some(&source.value_format)),
            (_, Op::To(to)) => self.format_uses("", to.key_format.as_ref(), Some(&to.value_format)),
            _ => Vec::new(),
        }
    }

    /// The formats of its `output`.
    pub fn declared_formats(&self) -> Vec<FormatUse<'_>> {
        self.format_uses("output/", self.output.key_format.as_ref(), self.output.value_format.as_ref())
    }

    pub fn formats(&self) -> impl Iterator<Item = FormatUse<'_>> {
        self.topic_formats().into_iter().chain(self.declared_formats())
    }

    fn format_uses<'a>(&'a self, path: &str, key: Option<&'a Format>, value: Option<&'a Format>) -> Vec<FormatUse<'a>> {
        let topic = match (self.op.source().map(|source| &source.topics), &self.op) {
            (Some(Topics::Named(names)), _) if names.len() == 1 => names[0].as_str(),
            (_, Op::To(To { destination: Destination::Topic(topic), .. })) => topic,
            _ => "",
        };
        let used = |(side, format): (Side, Option<&'a Format>)| {
            Some(FormatUse { node: self, field: format!("{path}{}Format", side.name()), format: format?, side, topic })
        };
        [(Side::Key, key), (Side::Value, value)].into_iter().filter_map(used).collect()
    }
}
