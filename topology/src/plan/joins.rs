//! The steps of the five joins.

use super::builder::{Builder, Tail};
use super::types::*;
use crate::{Join, Kind};

impl Builder<'_> {
    pub fn join(&mut self, join: &Join) -> Tail {
        let left = self.input(0);
        let right = self.graph.input(self.node, 1).expect("the wiring is valid");
        if let Some(global) = self.draft.globals.iter().position(|global| global.node == right.node) {
            return self.step(Action::GlobalJoin { global }, &[left]);
        }
        if join.foreign_key.is_some() {
            return self.foreign_key_join(join, left, self.input(1));
        }
        let sides = self.together(vec![(left, "left".into()), (self.input(1), "right".into())]);
        let tail = match (sides[0].kind, sides[1].kind) {
            (Kind::Stream, Kind::Stream) => {
                let tail = self.step(Action::StreamJoin, &sides);
                self.keep(tail, "", StoreKind::JoinBuffer, true)
            }
            (Kind::Stream, _) => {
                let rows = self.side_rows(&sides[1], 1);
                let tail = self.step(Action::LookupJoin { rows }, &sides[..1]);
                if join.grace.is_some() { self.keep(tail, "", StoreKind::GraceBuffer, true) } else { tail }
            }
            _ => {
                let (left_rows, right_rows) = (self.side_rows(&sides[0], 0), self.side_rows(&sides[1], 1));
                let tail = self.step(Action::TableJoin { left_rows, right_rows }, &sides);
                self.keep(tail, "", StoreKind::Rows, false)
            }
        };
        Tail { forgetful: None, ..tail }
    }

    fn foreign_key_join(&mut self, join: &Join, left: Tail, right: Tail) -> Tail {
        let (left, right) = (self.addressable(left, "left"), self.addressable(right, "right"));
        let (left_rows, right_rows) = (self.side_rows(&left, 0), self.side_rows(&right, 1));

        let mut requests = self.step(Action::ForeignKeyRequest, std::slice::from_ref(&left));
        if !self.topology.can_repeat(&join.foreign_key) {
            requests = self.keep(requests, ".keys", StoreKind::Rows, false);
        }
        let requests = self.send(requests, "requests", &right);
        let responses = self.step(Action::ForeignKeyRespond { right_rows }, &[requests, right]);
        let responses = self.keep(responses, ".subscriptions", StoreKind::Subscriptions, false);
        let responses = self.send(responses, "responses", &left);
        let joined = self.step(Action::ForeignKeyResolve { left_rows }, &[responses]);
        self.keep(Tail { step: joined.step, forgetful: None, ..left }, "", StoreKind::Rows, false)
    }

    /// Sends the messages of a foreign-key join to the partitions of a table.
    fn send(&mut self, messages: Tail, suffix: &str, table: &Tail) -> Tail {
        self.draft.steps[messages.step].outputs[0].edge.kind = Kind::Stream;
        let name = format!("{}.{suffix}", self.id());
        self.repartition(Tail { kind: Kind::Stream, ..messages }, name, table.placement.alike(), PartitionBy::Key)
    }

    fn side_rows(&mut self, table: &Tail, side: usize) -> usize {
        self.rows(table.step, self.graph.input_flow(self.node, side).and_then(|flow| flow.history))
    }
}
