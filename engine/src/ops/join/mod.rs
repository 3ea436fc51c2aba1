//! The five joins.

mod foreign_key;
mod lookup;
mod partners;
mod recent;
mod streams;
mod tables;

use millrace_topology::{Action, Join, JoinType};

use super::{Built, Workshop};

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub(super) fn build(shop: &mut Workshop, action: &Action, join: &Join) -> Built {
    match *action {
        Action::StreamJoin => streams::build(shop, join),
        Action::LookupJoin { rows } => lookup::build(shop, join, rows),
        Action::GlobalJoin { global } => lookup::build_global(shop, join, global),
        Action::TableJoin { left_rows, right_rows } => tables::build(shop, join, [left_rows, right_rows]),
        Action::ForeignKeyRequest => foreign_key::build_request(shop, join),
        Action::ForeignKeyRespond { right_rows } => foreign_key::build_respond(shop, right_rows),
        Action::ForeignKeyResolve { left_rows } => foreign_key::build_resolve(shop, join, left_rows),
        _ => unreachable!("a join has no other steps"),
    }
}

/// For each side, whether it gives a result with no partner.
fn kept_sides(join: &Join) -> [bool; 2] {
    [join.join_type != JoinType::Inner, join.join_type == JoinType::Outer]
}

/// Puts a side's own thing and the other side's in the order left, right.
#[inline]
fn in_order<T>(side: usize, own: T, other: T) -> (T, T) {
    if side == LEFT { (own, other) } else { (other, own) }
}
