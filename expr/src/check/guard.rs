//! Code that runs only sometimes, and what the conditions before it show.

use super::{Checker, described};
use crate::advice::dereferenced_null;
use crate::builtins;
use crate::eval::cannot_iterate;
use crate::program::{Node, Op, is_pure};
use crate::shape::{Rest, Shape};
use crate::syntax::{Comparison, Link, Loop, Unary};
use crate::value::{Kind, Kinds, Value};

/// How sure it is that a fault at some point fails the expression.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Always,
    /// It depends on the record.
    Sometimes,
    /// A constant decides, so it may never be reached.
    Doubtful,
    /// Behind a test of type, or inside `#try`.
    Protected,
}

const CONDITIONS: Kinds = Kinds::of(&[Kind::Bool, Kind::Str]).and(Kinds::COLLECTION);

impl Checker<'_> {
    pub(super) fn branches(&mut self, node: &Node) -> Shape {
        let outer = (self.reach, self.present.len());
        let shape = match (&node.op, &*node.args) {
            (Op::Ternary, [condition, yes, no]) => {
                self.condition(condition, "`?`");
                self.assume(condition, true);
                let yes = self.shape(yes);
                self.present.truncate(outer.1);
                self.assume(condition, false);
                yes.union(&self.shape(no))
            }
            (Op::Elvis, [first, fallback]) => {
                let shape = self.shape(first);
                let never_empty = !shape.may_be(Kind::Null) && !shape.may_be(Kind::Str);
                self.reach = self.reach.max(if never_empty { Reach::Doubtful } else { reach_behind(first) });
                shape.without_null().union(&self.shape(fallback))
            }
            (Op::Try, [attempt, fallback]) => {
                self.reach = Reach::Protected;
                let shape = self.shape(attempt);
                self.reach = outer.0.max(Reach::Doubtful);
                shape.union(&self.shape(fallback))
            }
            (op, operands) => {
                let is_and = matches!(op, Op::And);
                for operand in operands {
                    self.condition(operand, if is_and { "`and`" } else { "`or`" });
                    self.assume(operand, is_and);
                }
                Shape::Bool
            }
        };
        self.reach = outer.0;
        self.present.truncate(outer.1);
        shape
    }

    fn condition(&mut self, node: &Node, user: &str) {
        let shape = self.shape(node);
        self.require_condition(node, &shape, user);
    }

    pub(super) fn require_condition(&mut self, node: &Node, shape: &Shape, user: &str) {
        self.require(node, shape, CONDITIONS, &format!("{user} needs true or false"));
    }

    pub(super) fn iteration(&mut self, node: &Node, mode: Loop, link: Link) -> Shape {
        let target = self.shape(&node.args[0]);
        let elements = target.alternatives().iter().map(|shape| match shape {
            Shape::Map(_) => builtins::entry_shape(shape),
            Shape::Bytes => Shape::Int,
            _ => shape.item(),
        });
        let element = Shape::union_of(elements);
        let iterable = [Kind::List, Kind::Set, Kind::Map, Kind::Bytes].into_iter().any(|kind| target.may_be(kind));
        if !iterable && target.without_null() != Shape::Never {
            self.missing(cannot_iterate(mode, &described(&target)).at(node.args[0].span).to_diagnostic());
        }
        self.dereference(node, &target, link, &format!("go through `{}`", mode.symbol()));
        let result = self.loop_body(node, mode, &element);
        let results = target.alternatives().iter().map(|shape| match (mode, shape) {
            (_, Shape::Null) if link.safe => Shape::Null,
            (_, Shape::Null) => Shape::Never,
            (Loop::Project, _) => Shape::list(result.clone()),
            (_, Shape::Unknown) => Shape::Unknown,
            (_, Shape::Map(map)) => {
                let fields = map.fields.iter().map(|(name, field)| {
                    (name.clone(), crate::shape::Field { shape: field.shape.optional(), ..field.clone() })
                });
                let kept = Shape::map(fields, if map.rest == Rest::Closed { Rest::Absent } else { map.rest.clone() });
                if mode == Loop::All { kept } else { kept.optional() }
            }
            (Loop::All, _) => Shape::list(result.clone()),
            _ => result.optional(),
        });
        let null = if link.safe && target.is_unknown() { Shape::Null } else { Shape::Never };
        if iterable { Shape::union_of(results).union(&null) } else { Shape::Unknown }
    }

    /// Gives the shape of what the loop keeps: the body's result, or the elements that it selects.
    fn loop_body(&mut self, node: &Node, mode: Loop, element: &Shape) -> Shape {
        let body = &node.args[1];
        self.found.loops.push((crate::diagnostic::Span::new(node.args[0].span.end, node.span.end), element.clone()));
        let outer_this = std::mem::replace(&mut self.this, element.clone());
        let (outer_reach, outer_present) = (self.reach, self.present.clone());
        self.present.retain(|path| !path.starts_with(THIS));
        self.reach = self.reach.max(if *element == Shape::Never { Reach::Doubtful } else { Reach::Sometimes });
        let mut kept = self.shape(body);
        if mode != Loop::Project {
            self.require(body, &kept, Kinds::of(&[Kind::Bool]), "a selection must give true or false");
            self.assume(body, true);
            kept = if self.present.iter().any(|path| path == THIS) { element.without_null() } else { element.clone() };
        }
        (self.this, self.reach, self.present) = (outer_this, outer_reach, outer_present);
        kept
    }

    /// Warns if the target of `node` can be null and `link` is not `?.`.
    pub(super) fn dereference(&mut self, node: &Node, target: &Shape, link: Link, purpose: &str) {
        if target.is_optional() && !link.safe {
            let failure = dereferenced_null(purpose, link).to_diagnostic();
            if let Some(warning) = self.warn_of_null(&node.args[0], target, &failure.message) {
                warning.fix = failure.fix;
            }
        }
    }

    pub(super) fn is_present(&self, node: &Node) -> bool {
        !self.present.is_empty() && path(node).is_some_and(|path| self.present.contains(&path))
    }

    /// Goes on as if `condition` came out as `outcome`.
    fn assume(&mut self, condition: &Node, outcome: bool) {
        self.reach = self.reach.max(reach_behind(condition));
        self.learn(condition, outcome);
    }

    fn learn(&mut self, condition: &Node, outcome: bool) {
        match (&condition.op, &*condition.args, outcome) {
            (Op::Unary(Unary::Not), [inner], _) => self.learn(inner, !outcome),
            (Op::And, operands, true) | (Op::Or, operands, false) => {
                operands.iter().for_each(|operand| self.learn(operand, outcome));
            }
            (Op::InstanceOf(_) | Op::Between, [subject, ..], true) => self.learn_present(subject),
            (Op::Compare(op), [a, b], _) => {
                for (subject, other, subject_is_left) in [(a, b, true), (b, a, false)] {
                    if other.constant().is_some_and(|other| holds_for_null(*op, other, subject_is_left) != outcome) {
                        self.learn_present(subject);
                    }
                }
            }
            (Op::Access(access), [map, key], true) if access.name.text == "containsKey" => {
                self.present.extend(path(map).zip(key.constant()).map(|(map, key)| format!("{map}\0{key}")));
            }
            _ => {}
        }
    }

    /// What is read from a null is null or fails, so the targets of something present are present too.
    fn learn_present(&mut self, node: &Node) {
        self.present.extend(path(node));
        if matches!(node.op, Op::Field(..) | Op::Access(_)) {
            self.learn_present(&node.args[0]);
        }
    }
}

const THIS: &str = "#this";

/// A name for a root or a chain of fields, the same however it is spelt.
fn path(node: &Node) -> Option<String> {
    match &node.op {
        Op::Var(var) => Some(var.name().to_owned()),
        Op::This => Some(THIS.to_owned()),
        Op::EntryPart(part) => Some(format!("{THIS}\0{}", part.name())),
        Op::Field(site, _) => Some(format!("{}\0{}", path(&node.args[0])?, site.name)),
        _ => None,
    }
}

/// The outcome of comparing a null, on the left or on the right, with `other`.
pub(super) fn holds_for_null(op: Comparison, other: &Value, null_is_left: bool) -> bool {
    let (left, right) = if null_is_left { (&Value::Null, other) } else { (other, &Value::Null) };
    crate::ops::comparison::quick(op, left, right).unwrap_or_default()
}

fn reach_behind(condition: &Node) -> Reach {
    if condition.any(&|node| matches!(node.op, Op::InstanceOf(_))) {
        Reach::Protected
    } else if condition.any(&|node| !is_pure(&node.op) && !matches!(node.op, Op::Const(_) | Op::This)) {
        Reach::Sometimes
    } else {
        Reach::Doubtful
    }
}
