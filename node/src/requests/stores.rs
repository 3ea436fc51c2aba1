//! Store queries: each partition is read where it is owned, and the parts are merged here.

use std::collections::BTreeMap;
use std::time::Duration;

use millrace_coordinator::NodeId;
use millrace_coordinator::state::{ClusterState, Revision, Target, TopologyState};
use millrace_engine::query::{self, Item, Page, Part, Query, StoreReader};
use serde::{Deserialize, Serialize};

use super::find;
use super::status::running_workers;
use crate::peers::Request;
use crate::{Error, Node, Result, StoreInfo};

const READ_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    /// One key, in a store that has one item for each.
    Item(Item),
    Page(Page),
}

/// A request for some partitions of a store. The answer is their [`Part`]s as JSON, which bincode could not carry.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoreRead {
    revision: Revision,
    store: String,
    query_json: String,
    partitions: Vec<u32>,
    allow_standby: bool,
}

/// One query's way to each partition: the nodes to try, in order.
struct Routes {
    read: StoreRead,
    nodes: Vec<Vec<NodeId>>,
}

impl Node {
    pub async fn stores(&self, name: &str) -> Result<Vec<StoreInfo>> {
        let plan = self.plan_of(name).await?;
        let info = |store: query::QueryableStore| StoreInfo {
            name: store.name,
            kind: store.kind.to_owned(),
            partitions: store.partitions,
        };
        Ok(query::stores(&plan).into_iter().map(info).collect())
    }

    /// With `stale`, a partition whose owner is out of reach is read from a standby.
    pub async fn query(&self, name: &str, store: &str, query: Query, stale: bool) -> Result<Answer> {
        let state = self.current().await?;
        let topology = find(&state, name)?;
        let plan = self.plan_for(&topology.spec.deployment)?;
        let reader = StoreReader::new(&plan, store)?;
        reader.check(&query)?;
        let sub = reader.store().sub;
        let is_stopped = topology.spec.target == Target::Stopped && topology.is_released();
        if let Some(cause) = &topology.spec.broken {
            return Err(Error::Unavailable(format!("the stores of '{name}' are closed while it cannot run: {cause}")));
        }
        let read = StoreRead {
            revision: topology.spec.revision(),
            store: store.to_owned(),
            query_json: serde_json::to_string(&query).expect("a query is plain data"),
            partitions: Vec::new(),
            allow_standby: stale || is_stopped,
        };
        let routes = Routes { read, nodes: self.readers(&state, topology, sub, stale, is_stopped) };
        let all = || 0..routes.nodes.len() as u32;

        // A key is nearly always where its hash says, but only every partition can say that it is nowhere.
        let likely = reader.likely_partition(&query).filter(|partition| all().contains(partition));
        let mut page = query::merge(&query, self.read_parts(&routes, likely.into_iter().collect()).await?);
        if page.items.is_empty() {
            page = query::merge(&query, self.read_parts(&routes, all().collect()).await?);
        }
        if query.key.is_none() || !reader.has_one_item_per_key(&query) {
            return Ok(Answer::Page(page));
        }
        let missing =
            || Error::NotFound(format!("store '{store}' has no key {}", query.key.as_deref().unwrap_or_default()));
        page.items.into_iter().next().map(Answer::Item).ok_or_else(missing)
    }

    fn readers(
        &self,
        state: &ClusterState,
        topology: &TopologyState,
        sub: Option<usize>,
        stale: bool,
        is_stopped: bool,
    ) -> Vec<Vec<NodeId>> {
        let running = running_workers(state);
        let Some(sub) = sub else {
            // A global table is whole on each worker that runs any of the topology's tasks.
            let mut nodes: Vec<_> = topology.tasks.iter().flatten().filter_map(|slot| state.runner(slot)).collect();
            nodes.sort_by_key(|node| (*node != self.id, *node));
            nodes.dedup();
            return vec![nodes];
        };
        let readers = topology.tasks[sub].iter().map(|slot| {
            // A stopped task's last owner keeps all that it committed.
            let owner = state.runner(slot).or(slot.last_node.filter(|_| is_stopped));
            let standbys = state.warm_nodes(topology, sub as u32, slot).filter(|node| stale && Some(*node) != owner);
            owner.into_iter().chain(standbys).filter(|node| running.contains(node)).collect()
        });
        readers.collect()
    }

    async fn read_parts(&self, routes: &Routes, mut partitions: Vec<u32>) -> Result<Vec<Part>> {
        let (mut parts, mut reason) = (Vec::new(), "no worker has it at the moment".to_owned());
        for attempt in 0.. {
            if partitions.is_empty() {
                break;
            }
            let mut by_node = BTreeMap::<NodeId, Vec<u32>>::new();
            for partition in std::mem::take(&mut partitions) {
                let Some(&node) = routes.nodes[partition as usize].get(attempt) else {
                    let advice = if routes.read.allow_standby {
                        "try again"
                    } else {
                        "try again, or read a standby with ?stale=true"
                    };
                    let store = &routes.read.store;
                    return Err(Error::Unavailable(format!(
                        "partition {partition} of store '{store}' is not available ({reason}); {advice}"
                    )));
                };
                by_node.entry(node).or_default().push(partition);
            }
            let ask = |(node, partitions): (NodeId, Vec<u32>)| async move {
                let request = Request::Read(StoreRead { partitions: partitions.clone(), ..routes.read.clone() });
                (partitions, self.ask::<Vec<Option<String>>>(node, request, READ_TIMEOUT).await)
            };
            for (asked, answer) in futures::future::join_all(by_node.into_iter().map(ask)).await {
                let mut answers = answer.map_err(|error| reason = error).unwrap_or_default().into_iter();
                for partition in asked {
                    match answers.next().flatten().and_then(|json| serde_json::from_str(&json).ok()) {
                        Some(part) => parts.push(part),
                        None => partitions.push(partition),
                    }
                }
            }
        }
        Ok(parts)
    }

    /// `None` for a partition that is not whole here.
    pub(crate) fn read_locally(&self, read: &StoreRead) -> Result<Vec<Option<String>>, String> {
        let (state, name) = (self.consensus.state(), &read.revision.name);
        let topology = state.topologies.get(name).filter(|topology| topology.spec.revision() == read.revision);
        let plan = self.plan_for(&topology.ok_or("the topology is being changed")?.spec.deployment);
        let plan = plan.map_err(|error| error.to_string())?;
        let reader = StoreReader::new(&plan, &read.store).map_err(|error| error.to_string())?;
        let query = serde_json::from_str(&read.query_json).map_err(|error| error.to_string())?;
        let part = |&partition: &u32| {
            let open = || self.worker.as_ref()?.store(name, &read.store, partition, read.allow_standby);
            let Some(backend) = open() else { return Ok(None) };
            let part = reader.read(&query, &*backend).map_err(|error| error.to_string())?;
            // A store that moved away during the read may have been emptied under it.
            Ok(open().map(|_| serde_json::to_string(&part).expect("a part is plain data")))
        };
        read.partitions.iter().map(part).collect()
    }
}
