//! Completions, hover and tokens: the language's own answers, with what the samples add.

use indexmap::{IndexMap, IndexSet};
use millrace_expr::{
    self as expr, Functions, Knowledge, Position, Scope, Shape, Shapes, Span, Tracer, Value, Var, byte_offset,
};
use millrace_topology::{Op, Parsed, Validated};

use crate::analysis::Analysis;
use crate::preview::type_name;
use crate::profile::Profile;
use crate::rehearsal::{Context, Trust};
use crate::*;

const MAX_VALUES_OFFERED: usize = 20;
const MAX_VALUES_HOVERED: usize = 5;

/// An expression with all that is known of what it sees.
#[derive(Default)]
struct Surroundings {
    text: String,
    /// In bytes.
    cursor: usize,
    scope: Scope,
    shapes: Shapes,
    functions: Functions,
    /// Only those that come from real records.
    contexts: Vec<Context>,
    second_look: Option<Allowance>,
    /// The roots whose type a format declares.
    declared: Scope,
}

impl Session<'_> {
    pub fn tokens(&self, request: &Request) -> Result<Tokens, Refusal> {
        let (text, scope) = match (focus::function(request), &request.expression, &request.node) {
            (Some(function), ..) => (function.body, Scope::EMPTY),
            (None, Some(text), None) => (text.clone(), Scope::RECORD),
            _ => {
                let topology = Parsed::new(&focus::document(request)).topology;
                let Some((_, expression)) = focus::expression(request, &topology)? else {
                    return Ok(Tokens::default());
                };
                (expression.text.clone(), expression.sees.scope())
            }
        };
        let params = focus::function(request).map(|function| function.params).unwrap_or_default();
        let (mut position, mut done) = (Position::START, 0);
        let tokens = expr::tokens(&text, &scope).into_iter().map(|token| {
            let (start, word) = (position.after(&text[done..token.span.start]), token.span.of(&text));
            (position, done) = (start.after(word), token.span.end);
            let is_param = token.kind == "variable" && params.iter().any(|param| word.strip_prefix('#') == Some(param));
            Token {
                start: start.offset,
                end: position.offset,
                line: start.line,
                column: start.column,
                kind: token.kind.into(),
                modifiers: if is_param { &["inScope"] } else { token.modifiers }
                    .iter()
                    .map(|&name| name.into())
                    .collect(),
            }
        });
        Ok(Tokens { tokens: tokens.collect() })
    }

    pub fn complete(&self, request: &Request) -> Result<Completions, Refusal> {
        let here = self.surroundings(request)?;
        let mut items = here.values_to_compare();
        let offered = expr::complete(&here.text, here.cursor, &here.scope, &here.shapes, &here.functions);
        if let Some((variable, function)) =
            offered.iter().find(|item| item.label.starts_with('#')).zip(focus::function(request))
        {
            let params = function.params.iter().map(|param| format!("#{param}"));
            items.extend(
                params.map(|param| {
                    here.item(param, variable.span, "variable", &Shape::Unknown, KnowledgeOrigin::Declared)
                }),
            );
        }
        items.extend(offered.into_iter().map(|offer| {
            let origin = here.origin(offer.knowledge, &offer.label);
            let item = here.item(offer.label, offer.span, offer.kind, &offer.shape, origin);
            CompletionItem { insert_text: offer.insert_text, documentation: offer.documentation, ..item }
        }));
        Ok(Completions { items })
    }

    pub fn hover(&self, request: &Request) -> Result<Hover, Refusal> {
        let here = self.surroundings(request)?;
        let Some(part) = expr::hover(&here.text, here.cursor, &here.scope, &here.shapes, &here.functions) else {
            return Ok(Hover::default());
        };
        let values = here.values_of(part.span);
        let shape = if part.shape.is_unknown() { Profile::of(&values).shape(Knowledge::Inferred) } else { part.shape };
        let (start, end) = here.range(part.span);
        let origin = match here.origin(part.knowledge, part.span.of(&here.text)) {
            KnowledgeOrigin::Builtin => KnowledgeOrigin::Inferred,
            origin => origin,
        };
        let different: IndexSet<_> = values.iter().rev().collect();
        Ok(Hover {
            start: Some(start),
            end: Some(end),
            type_name: Some(type_name(&shape)),
            origin: Some(origin),
            documentation: part.documentation,
            value: values.last().cloned(),
            values: different.into_iter().take(MAX_VALUES_HOVERED).cloned().collect(),
        })
    }

    fn surroundings(&self, request: &Request) -> Result<Surroundings, Refusal> {
        let cursor = |text: &str| request.offset.map_or(text.len(), |offset| byte_offset(text, offset));
        if let Some(function) = focus::function(request) {
            let (functions, _) = Parsed::new(&request.topology).topology.with_functions(self.functions);
            return Ok(Surroundings {
                cursor: cursor(&function.body),
                text: function.body,
                functions,
                ..Default::default()
            });
        }
        let alone = focus::standalone(request);
        let request = alone.as_ref().unwrap_or(request);
        let analysis = Analysis::new(self, request, request.node.as_deref())?;
        let Some((index, expression)) = focus::expression(request, &analysis.validated.topology)? else {
            return Ok(Surroundings::default());
        };
        let mut contexts = analysis.rehearsal.contexts(&analysis.validated, index, expression).into_owned();
        if analysis.rehearsal.nodes[index].standing.takes == Trust::MadeUp {
            contexts.clear();
        }
        Ok(Surroundings {
            text: expression.text.clone(),
            cursor: cursor(&expression.text),
            scope: expression.sees.scope(),
            shapes: analysis.shapes(index, expression, &contexts),
            functions: analysis.validated.functions.clone(),
            contexts,
            second_look: Some(analysis.rehearsal.second_look.clone()),
            declared: declared_roots(&analysis.validated, index),
        })
    }
}

/// Which of the key and the value a node takes as a source's format or a node's `output` declared them.
fn declared_roots(validated: &Validated, node: usize) -> Scope {
    let Validated { topology, graph, shapes, .. } = validated;
    let is_declared = |var: Var| {
        let mut at = graph.input(node, 0);
        let proven = shapes.output(at);
        while let Some(upstream) = at.filter(|at| graph.order.contains(&at.node)).map(|at| &topology.nodes[at.node]) {
            let output = if var == Var::Key { &upstream.output.key_format } else { &upstream.output.value_format };
            let keeps = match (&upstream.op, var) {
                _ if output.is_some() || upstream.op.source().is_some() => {
                    return !if var == Var::Key { proven.key } else { proven.value }.is_unknown();
                }
                (Op::FlatMap { .. }, _)
                | (Op::Aggregate(_) | Op::Join(_) | Op::Process { .. } | Op::FlatMapValues { .. }, Var::Value) => false,
                (op, _) => op.expressions().iter().all(|expression| expression.field != var.name()),
            };
            at = at.and_then(|at| graph.input(at.node, 0)).filter(|_| keeps);
        }
        false
    };
    [Var::Key, Var::Value].into_iter().filter(|var| is_declared(*var)).fold(Scope::EMPTY, Scope::with)
}

impl Surroundings {
    fn range(&self, span: Span) -> (usize, usize) {
        let start = Position::of(&self.text, span.start);
        (start.offset, start.after(span.of(&self.text)).offset)
    }

    fn origin(&self, field: Option<Knowledge>, written: &str) -> KnowledgeOrigin {
        match (field, self.scope.vars().find(|var| var.name() == written)) {
            (Some(knowledge), _) => knowledge.into(),
            (None, Some(var)) if self.declared.contains(var) => KnowledgeOrigin::Declared,
            (None, Some(Var::Key | Var::Value | Var::AggValue | Var::LeftValue | Var::RightValue | Var::State)) => {
                KnowledgeOrigin::Inferred
            }
            _ => KnowledgeOrigin::Builtin,
        }
    }

    fn item(&self, label: String, span: Span, kind: &str, shape: &Shape, origin: KnowledgeOrigin) -> CompletionItem {
        let (start, end) = self.range(span);
        let type_name = if shape.is_unknown() { type_name(shape) } else { shape.to_string() };
        CompletionItem {
            insert_text: label.clone(),
            label,
            start,
            end,
            kind: kind.into(),
            type_name,
            origin,
            documentation: None,
        }
    }

    /// What a part gave on each sample. While the whole does not compile, the part is run by itself.
    fn values_of(&self, span: Span) -> Vec<Value> {
        let contexts =
            || self.contexts.iter().take_while(|_| !self.second_look.as_ref().is_some_and(Allowance::is_spent));
        let mut values = Vec::new();
        if let Ok(tracer) = Tracer::new(&self.text, &self.scope, &self.functions) {
            for context in contexts() {
                let _ =
                    tracer.eval(&context.bindings(), |at, value| values.extend((at == span).then(|| value.clone())));
            }
        }
        if values.is_empty()
            && let Ok(part) = expr::compile(span.of(&self.text), &self.scope, &self.functions)
        {
            values.extend(contexts().filter_map(|context| part.eval(&context.bindings()).ok()));
        }
        values
    }

    /// After `field ==`, the values that the field has in the samples, the commonest first.
    fn values_to_compare(&self) -> Vec<CompletionItem> {
        let Some(compared) = expr::compared(&self.text, self.cursor) else { return Vec::new() };
        let values = self.values_of(compared.subject);
        let mut counts = IndexMap::<_, usize>::new();
        values.iter().for_each(|value| *counts.entry(value).or_default() += 1);
        counts.sort_by(|_, a, _, b| b.cmp(a));
        let typed = self
            .text
            .get(compared.span.start..self.cursor)
            .unwrap_or_default()
            .trim_matches(['\'', '"'])
            .to_lowercase();
        let offer = |(value, count): (&Value, usize)| {
            let literal = match value {
                Value::Str(text) => expr::quote(text),
                _ if value.kind().is_number() || value.as_bool().is_some() => value.to_string(),
                _ => return None,
            };
            let documentation = Some(format!("Seen in {count} of {} samples.", values.len()));
            let item = self.item(literal, compared.span, "value", &Shape::of(value), KnowledgeOrigin::Inferred);
            item.label.to_lowercase().contains(&typed).then_some(CompletionItem { documentation, ..item })
        };
        counts.into_iter().filter_map(offer).take(MAX_VALUES_OFFERED).collect()
    }
}
