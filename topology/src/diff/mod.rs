//! What an edit of a running topology keeps, and which state it would lose or misread.

mod version;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use utoipa::ToSchema;
use version::Version;

use crate::*;

/// Nodes are named by id, in document order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub kept: Vec<String>,
    pub added: Vec<String>,
    pub dropped: Vec<String>,
    /// The edit may go ahead only if its author accepts all of these.
    pub resets: Vec<Reset>,
    /// The nodes whose repartition topics the new plan could not read, and which must be emptied first.
    pub must_drain: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Reset {
    pub node: String,
    pub reason: String,
}

/// `forced` are reset whatever the edit does. Calls of the custom functions in `rebuilt` count as changed expressions.
pub fn diff(old: &Plan, new: &Plan, forced: &[Reset], rebuilt: &[String]) -> Difference {
    let (old, new) = (Version::new(old, &[]), Version::new(new, rebuilt));
    let forced_in_new = forced.iter().filter_map(|reset| Some((new.index(&reset.node)?, reset.reason.clone())));
    let mut reasons: BTreeMap<_, _> = forced_in_new.collect();
    let mut difference = Difference::default();
    for (index, node) in new.nodes().iter().enumerate() {
        let before = old.index(&node.id);
        if before.is_some() { &mut difference.kept } else { &mut difference.added }.push(node.id.clone());
        let reason = before.and_then(|before| changed_state(&old, before, &new, index));
        reasons.extend(reason.or_else(|| changed_rows(&old, &new, index)).map(|reason| (index, reason)));
    }
    follow_tables(&old, &new, &mut reasons);
    for (index, node) in old.nodes().iter().enumerate().filter(|(_, node)| new.index(&node.id).is_none()) {
        difference.dropped.push(node.id.clone());
        let reads_the_same = |id: &&String| {
            let added = new.plan.topology.node(id).and_then(|added| added.op.source());
            added.zip(node.op.source()).is_some_and(|(added, dropped)| added.topics == dropped.topics)
        };
        let reason = match difference.added.iter().find(reads_the_same) {
            _ if !old.stores(index).is_empty() => {
                Some("it is dropped or renamed, and its state goes with its id".into())
            }
            Some(heir) => {
                Some(format!("its position goes with its id, so `{heir}` reads the topic from its own start"))
            }
            None => forced.iter().find(|reset| reset.node == node.id).map(|reset| reset.reason.clone()),
        };
        difference.resets.extend(reason.map(|reason| Reset { node: node.id.clone(), reason }));
    }
    let resets = reasons.into_iter().map(|(index, reason)| Reset { node: new.nodes()[index].id.clone(), reason });
    difference.resets.extend(resets);
    let unreadable = old.plan.repartitions.iter().filter(|before| !can_read(&old, before, &new));
    let owners: BTreeSet<_> = unreadable.map(|before| &old.nodes()[before.node].id).collect();
    let is_kept = |id: &&String| difference.resets.iter().all(|reset| reset.node != **id);
    difference.must_drain = owners.into_iter().filter(is_kept).cloned().collect();
    difference
}

/// Whether the new plan can read what the old one has left in a repartition topic.
fn can_read(old: &Version<'_>, before: &Repartition, new: &Version<'_>) -> bool {
    let Some(after) = new.plan.repartitions.iter().find(|after| after.name == before.name) else { return false };
    let meaning =
        |of: &Repartition| (of.partitions, of.by, of.hashing.clone(), of.edge.kind, of.edge.needs.old_value, of.marks);
    // Turning dead letters on asks for whole records, but a dead letter can do with the fields that there are.
    let reads_as_before = old.nodes() == new.nodes() && old.plan.topology.functions == new.plan.topology.functions;
    let has_enough = reads_as_before || before.edge.needs.union(&after.edge.needs) == before.edge.needs;
    meaning(before) == meaning(after) && has_enough && old.same_keys(before.node, new, after.node)
}

/// Why the stores of a node that keeps its id cannot be kept.
fn changed_state(old: &Version<'_>, before: usize, new: &Version<'_>, after: usize) -> Option<String> {
    let (was, is) = (&old.nodes()[before], &new.nodes()[after]);
    let (old_stores, new_stores) = (old.stores(before), new.stores(after));
    // A copy of a table's rows that nothing looks up any more is no loss.
    let is_own = |store: &Store| !store.name.ends_with(".rows");
    let mut changed = None;
    for (store, tasks) in &old_stores {
        let Some((now, tasks_now)) = new_stores.iter().find(|(other, _)| other.name == store.name) else {
            changed = changed.or(is_own(store).then(|| "it no longer keeps the same kind of state".into()));
            continue;
        };
        let count = |store: &Store| store.spread.as_ref().map_or(0, |(_, partitions)| *partitions);
        let (from, to) = if count(store) == count(now) { (*tasks, *tasks_now) } else { (count(store), count(now)) };
        let reason = if store.kind != now.kind || is_own(store) && was.operator != is.operator {
            "it no longer keeps the same kind of state".into()
        } else if !old.same_keys(before, new, after) {
            "its key changes".into()
        } else if from != to {
            format!("its state would be spread over {to} partitions instead of {from}")
        } else if store.spread != now.spread {
            "its keys would lie in other partitions".into()
        } else {
            continue;
        };
        return Some(reason);
    }
    let has_state = !old_stores.is_empty() || matches!(was.op, Op::GlobalTable(_));
    let keeps_shares = |version: &Version<'_>, index: usize, op: &Op| {
        matches!(op, Op::Aggregate(Aggregate { fold: Fold::Fields(_), .. }))
            && version.takes_table(index)
            && !version.plan.topology.can_repeat(op.expressions())
    };
    changed.or_else(|| {
        let shares = (keeps_shares(old, before, &was.op) != keeps_shares(new, after, &is.op)).then_some("fields");
        let setting = changed_setting(old, &was.op, new, &is.op).or(shares).filter(|_| has_state);
        let buffered = old.buffered(before).zip(new.buffered(after)).any(|(held, read)| held.union(read) != *held);
        let unbuffered =
            buffered.then(|| "it reads fields that the records waiting in its store were kept without".into());
        setting.map(|field| format!("its `{field}` changes, and its state was kept under the old one")).or(unbuffered)
    })
}

/// The first field that shapes the node's state and differs.
fn changed_setting(old: &Version<'_>, was: &Op, new: &Version<'_>, is: &Op) -> Option<&'static str> {
    let differ = |a: &Option<Expression>, b: &Option<Expression>| {
        a.as_ref().map(|a| old.meaning(a)) != b.as_ref().map(|b| new.meaning(b))
    };
    let settings = match (was, is) {
        (Op::Table { source: a, history, ttl }, Op::Table { source: b, history: new_history, ttl: new_ttl }) => vec![
            ("topic", a.topics != b.topics),
            ("valueFormat", a.value_format.name() != b.value_format.name()),
            ("history", history != new_history),
            ("ttl", ttl != new_ttl),
        ],
        (Op::GlobalTable(a), Op::GlobalTable(b)) => vec![
            ("topic", a.topics != b.topics),
            ("keyFormat", a.key_format.name() != b.key_format.name()),
            ("valueFormat", a.value_format.name() != b.value_format.name()),
        ],
        (Op::ToTable { ttl: a }, Op::ToTable { ttl: b }) => vec![("ttl", a != b)],
        (Op::Aggregate(a), Op::Aggregate(b)) => vec![
            ("window", a.window != b.window),
            ("ttl", a.ttl != b.ttl),
            ("emit", (a.emit == Emit::Final) != (b.emit == Emit::Final)),
            ("fields", accumulators(&a.fold) != accumulators(&b.fold)),
        ],
        (Op::Suppress(a), Op::Suppress(b)) => vec![("until", a != b)],
        (Op::Join(a), Op::Join(b)) => vec![
            ("window", a.window != b.window),
            ("type", a.join_type != b.join_type && a.grace.is_none()),
            ("foreignKey", differ(&a.foreign_key, &b.foreign_key)),
        ],
        (Op::Deduplicate { within, by: a }, Op::Deduplicate { within: new_within, by: b }) => {
            vec![("by", differ(a, b)), ("within", within != new_within)]
        }
        (Op::Process { grace: a, on_timer: timer, .. }, Op::Process { grace: b, on_timer: new_timer, .. }) => {
            vec![("grace", a.is_some() && b.is_none()), ("onTimer", timer.is_some() && new_timer.is_none())]
        }
        _ => Vec::new(),
    };
    settings.into_iter().find_map(|(field, changed)| changed.then_some(field))
}

/// What a declared aggregate stores for each field, whichever expressions feed it.
fn accumulators(fold: &Fold) -> Vec<(&str, AggregateFunction)> {
    let Fold::Fields(fields) = fold else { return Vec::new() };
    let stored = |function: &AggregateFunction| match *function {
        AggregateFunction::TopK { k, ties, .. } => AggregateFunction::TopK { k, by: None, ties },
        _ => function.clone(),
    };
    fields.iter().map(|field| (field.name.as_str(), stored(&field.function))).collect()
}

/// Why what a node has made of a table's rows so far no longer follows from them.
fn changed_rows(old: &Version<'_>, new: &Version<'_>, after: usize) -> Option<String> {
    let node = &new.nodes()[after];
    let before = old.index(&node.id)?;
    let builds_on_rows = new.needs_every_row(after) && !old.stores(before).is_empty();
    if builds_on_rows && old.row_history(before, true) != new.row_history(after, true) {
        return Some("the rows that it was built from change, so later updates would not undo earlier ones".into());
    }
    let emitted = "rows that it has already passed on would never be deleted, nor those that it held back sent";
    match &node.op {
        Op::Filter { .. } if new.takes_table(after) && old.describe(before) != new.describe(after) => {
            Some(format!("it filters a table and its condition changes: {emitted}"))
        }
        // A filter that is put in or taken out is charged to the node whose input that changes.
        Op::To(_) | Op::ToStream | Op::Suppress(_)
            if old.row_history(before, false) != new.row_history(after, false) =>
        {
            Some(format!("a filter is added to the table that it reads, or removed: {emitted}"))
                .filter(|_| old.takes_table(before) && new.takes_table(after))
        }
        _ => None,
    }
}

/// A store that is built from a table's changes is right only if it has seen all of them, so it starts afresh
/// exactly when that table does.
fn follow_tables(old: &Version<'_>, new: &Version<'_>, reasons: &mut BTreeMap<usize, String>) {
    let had_state =
        |index: usize| old.index(&new.nodes()[index].id).is_some_and(|before| !old.stores(before).is_empty());
    let gains_store = |index: usize| {
        let known = old.index(&new.nodes()[index].id).map(|before| old.stores(before)).unwrap_or_default();
        new.stores(index).iter().any(|(store, _)| known.iter().all(|(other, _)| other.name != store.name))
    };
    let built = (0..new.nodes().len()).filter(|&index| new.needs_every_row(index));
    let links: Vec<_> =
        built.flat_map(|index| new.tables_behind(index).into_iter().map(move |table| (table, index))).collect();
    let mut fresh: Vec<_> =
        (0..new.nodes().len()).map(|index| gains_store(index) || reasons.contains_key(&index)).collect();
    let mut settled = false;
    while !std::mem::replace(&mut settled, true) {
        for &(table, built) in &links {
            let (table_id, built_id) = (&new.nodes()[table].id, &new.nodes()[built].id);
            if fresh[built] && had_state(table) && !reasons.contains_key(&table) {
                reasons.insert(
                    table,
                    format!("`{built_id}` starts empty, and needs every row of this table from the start"),
                );
                (fresh[table], settled) = (true, false);
            } else if fresh[table] && had_state(built) && !reasons.contains_key(&built) {
                reasons.insert(built, format!("it is built from the rows of `{table_id}`, which starts afresh"));
                (fresh[built], settled) = (true, false);
            }
        }
    }
}
