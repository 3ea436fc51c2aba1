//! Answers questions about committed state, from the back ends alone.
//!
//! Each partition gives a [`Part`] in the store's key order, and [`merge`] makes one page of them. The cursor is the
//! last item's place in that order, so it means the same in every partition.

mod layouts;
mod selection;

use millrace_codec::partition;
use millrace_statestore::{Backend, StoreError};
use millrace_topology::{Op, Plan, StoreKind, WindowKind};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::layouts::Layout;
use self::selection::Selection;
use crate::ops::aggregate::{Closing, Declared, panes_of};

pub const DEFAULT_LIMIT: usize = 100;
pub const MAX_LIMIT: usize = 10_000;

/// Keys are text or JSON. For `key`, `7` finds both the string and the number; in a range, quotes make it a string.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Query {
    pub key: Option<String>,
    /// The least key, included.
    pub from: Option<String>,
    /// The greatest key, included.
    pub to: Option<String>,
    /// The start of string keys.
    pub prefix: Option<String>,
    /// Windows that start at or after this, sessions that end so, or versions that are still valid then.
    pub time_from: Option<i64>,
    /// Windows, sessions or versions that start at or before this.
    pub time_to: Option<i64>,
    /// The version of each row that was valid at this time.
    pub as_of: Option<i64>,
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    /// That of a window is `{"key", "window": {"start", "end"}}`.
    pub key: Box<RawValue>,
    pub value: Box<RawValue>,
    pub timestamp: i64,
    /// When a version was replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid_to: Option<i64>,
}

/// One partition's items, each with its place in the store's order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub items: Vec<(String, Item)>,
    /// There may be more after the last.
    pub has_more: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub items: Vec<Item>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error("{0}")]
    NoSuchStore(String),
    #[error("{0}")]
    BadQuery(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueryableStore {
    pub name: String,
    /// `keyValue`, `versioned`, `window` or `session`.
    pub kind: &'static str,
    /// A global table is in no sub-topology: every worker has all of it in one store.
    pub sub: Option<usize>,
    pub partitions: u32,
}

pub struct StoreReader {
    store: QueryableStore,
    layout: Layout,
    declared: Option<Declared>,
}

/// The stores that hold a node's rows or state. The inner workings of joins and repartitions are left out.
pub fn stores(plan: &Plan) -> Vec<QueryableStore> {
    readers(plan).map(|reader| reader.store).collect()
}

fn readers(plan: &Plan) -> impl Iterator<Item = StoreReader> {
    let reader = |name: &str, sub, partitions, layout: Layout, declared| StoreReader {
        store: QueryableStore { name: name.into(), kind: layout.kind(), sub, partitions },
        layout,
        declared,
    };
    let stores =
        plan.subs.iter().enumerate().flat_map(|(index, sub)| sub.stores.iter().map(move |store| (index, sub, store)));
    let local = stores.filter(|(.., store)| store.name == plan.topology.nodes[store.node].id).filter_map(
        move |(index, sub, store)| {
            let (layout, declared) = match (store.kind, &plan.topology.nodes[store.node].op) {
                (StoreKind::Rows | StoreKind::Process, _) => (Layout::Rows, None),
                (StoreKind::Deduplication, _) => (Layout::Passed, None),
                (StoreKind::Suppression, _) => (Layout::Held, None),
                (StoreKind::Versions, _) => (Layout::Versions, None),
                (StoreKind::Aggregate, Op::Aggregate(aggregate)) => {
                    let layout = aggregate.window.clone().map_or(Layout::Rows, |window| {
                        match (panes_of(aggregate), &window.kind) {
                            (Some(hops), _) => Layout::Panes(Closing(window), hops),
                            (_, &WindowKind::Sliding { size }) => Layout::Sliding(Closing(window), size),
                            (_, WindowKind::Session { .. }) => Layout::Sessions,
                            _ => Layout::Windows(Closing(window)),
                        }
                    });
                    (layout, Declared::of(aggregate))
                }
                _ => return None,
            };
            Some(reader(&store.name, Some(index), sub.partitions, layout, declared))
        },
    );
    local.chain(
        plan.globals
            .iter()
            .map(move |global| reader(&plan.topology.nodes[global.node].id, None, 1, Layout::Rows, None)),
    )
}

impl StoreReader {
    pub fn new(plan: &Plan, name: &str) -> Result<Self, QueryError> {
        readers(plan).find(|reader| reader.store.name == name).ok_or_else(|| {
            let names: Vec<_> = stores(plan).into_iter().map(|store| store.name).collect();
            let known =
                if names.is_empty() { "it has none".into() } else { format!("its stores are {}", names.join(", ")) };
            QueryError::NoSuchStore(format!(
                "the topology '{}' has no store '{name}' to query; {known}",
                plan.topology.name
            ))
        })
    }

    pub fn store(&self) -> &QueryableStore {
        &self.store
    }

    pub fn check(&self, query: &Query) -> Result<(), QueryError> {
        Selection::new(query, &self.layout).map(drop)
    }

    /// Whether a key has at most one item, so that the answer to a lookup is that item and not a page.
    pub fn has_one_item_per_key(&self, query: &Query) -> bool {
        match self.layout {
            Layout::Rows | Layout::Passed | Layout::Held => true,
            Layout::Versions => query.time_from.is_none() && query.time_to.is_none(),
            _ => false,
        }
    }

    /// Where a string key lies unless its producer hashed it otherwise.
    pub fn likely_partition(&self, query: &Query) -> Option<u32> {
        query.key.as_ref().map(|key| partition::hash(key.as_bytes()) % self.store.partitions)
    }

    /// Reads one partition.
    pub fn read(&self, query: &Query, backend: &dyn Backend) -> Result<Part, QueryError> {
        self.layout.read(&Selection::new(query, &self.layout)?, self.declared.as_ref(), backend)
    }
}

pub fn merge(query: &Query, parts: Vec<Part>) -> Page {
    // Past the end of a part that was cut short, the others' items would skip over the rest of its own.
    let complete_to = parts
        .iter()
        .filter(|part| part.has_more)
        .filter_map(|part| part.items.last())
        .map(|(place, _)| place)
        .min()
        .cloned();
    let mut items: Vec<_> = parts.into_iter().flat_map(|part| part.items).collect();
    items.sort_by(|a, b| a.0.cmp(&b.0));
    let complete = items.partition_point(|(place, _)| complete_to.as_ref().is_none_or(|last| place <= last));
    let len = complete.min(query.limit.unwrap_or(DEFAULT_LIMIT));
    let has_more = complete_to.is_some() || len < items.len();
    items.truncate(len);
    let next = items.last().filter(|_| has_more).map(|(place, _)| place.clone());
    Page { items: items.into_iter().map(|(_, item)| item).collect(), next }
}
