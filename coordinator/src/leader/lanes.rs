//! Measured load, and the spread of a node's tasks over its lanes.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use millrace_protocol::{Epoch, LaneId, TaskId};

use super::{Leader, Time};
use crate::NodeId;
use crate::assignor::weight;
use crate::state::{ClusterState, Command, MemberStatus};

const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// Load is averaged over this many samples, and can move tasks only that often.
const SAMPLES: u32 = 15;
/// In microseconds a second. A move stops its task, so only a thread this busy is relieved, and only of real work.
const BUSY_THREAD: u64 = 500_000;
const BUSY_TASK: u64 = 100_000;

#[derive(Debug)]
pub(super) struct Loads {
    means: HashMap<TaskId, u32>,
    sums: HashMap<TaskId, u64>,
    samples: u32,
    sampled_at: Time,
}

impl Loads {
    pub fn new(now: Time) -> Self {
        Self { means: HashMap::new(), sums: HashMap::new(), samples: 0, sampled_at: now }
    }

    pub fn of(&self, task: &TaskId) -> u32 {
        self.means.get(task).copied().unwrap_or(0)
    }

    /// A new leader has no measurements, and would undo the moves that the old one made for load.
    pub fn are_known(&self) -> bool {
        !self.means.is_empty()
    }
}

impl Leader {
    /// Samples the load of every task, and says whether the means have just been renewed.
    pub(super) fn measure(&mut self, state: &ClusterState, now: Time) -> bool {
        if now.saturating_sub(self.loads.sampled_at) < SAMPLE_EVERY && self.loads.are_known() {
            return false;
        }
        let slots = state.topologies.values().flat_map(|topology| topology.slots());
        let sample: Vec<_> =
            slots.filter_map(|(task, slot)| Some((self.report_of(state, &task, slot)?.load_micros, task))).collect();
        let loads = &mut self.loads;
        if !loads.are_known() {
            let mut running = state.members.iter().filter(|(_, member)| member.status != MemberStatus::Down);
            if running.all(|(node, _)| self.peers[node].has_reported()) {
                loads.means = sample.into_iter().map(|(load, task)| (task, load)).collect();
            }
            return false;
        }
        for (load, task) in sample {
            *loads.sums.entry(task).or_default() += u64::from(load);
        }
        (loads.sampled_at, loads.samples) = (now, (loads.samples + 1) % SAMPLES);
        if loads.samples == 0 {
            loads.means = loads.sums.drain().map(|(task, sum)| (task, (sum / u64::from(SAMPLES)) as u32)).collect();
        }
        loads.samples == 0
    }
}

#[derive(Default)]
struct LaneLoad {
    weight: u64,
    tasks: Vec<(u64, TaskId, Epoch)>,
    /// How many tasks it has of each sub-topology.
    groups: HashMap<(String, u32), u32>,
}

impl LaneLoad {
    fn add(&mut self, task: TaskId, weight: u64, epoch: Epoch) {
        self.weight += weight;
        *self.groups.entry((task.topology.clone(), task.sub)).or_default() += 1;
        self.tasks.push((weight, task, epoch));
    }
}

type NodeLanes<'a> = BTreeMap<NodeId, BTreeMap<&'a LaneId, LaneLoad>>;

pub(super) struct LanePicker<'a> {
    state: &'a ClusterState,
    loads: &'a Loads,
    /// Counted when first needed: most steps grant nothing.
    nodes: Option<NodeLanes<'a>>,
}

impl<'a> LanePicker<'a> {
    pub fn new(state: &'a ClusterState, loads: &'a Loads) -> Self {
        Self { state, loads, nodes: None }
    }

    fn nodes(&mut self) -> &mut NodeLanes<'a> {
        let (state, loads) = (self.state, self.loads);
        self.nodes.get_or_insert_with(|| {
            let mut nodes = NodeLanes::new();
            for (id, lane) in state.lanes.iter().filter(|(_, lane)| state.takes_tasks(lane)) {
                nodes.entry(lane.node.unwrap_or_default()).or_default().insert(id, LaneLoad::default());
            }
            for (task, slot) in state.topologies.values().flat_map(|topology| topology.slots()) {
                if let (Some(owner), Some(node)) = (&slot.owner, state.runner(slot))
                    && let Some(lane) = nodes.get_mut(&node).and_then(|lanes| lanes.get_mut(&owner.lane))
                {
                    let weight = weight(loads.of(&task));
                    lane.add(task, weight, owner.epoch);
                }
            }
            nodes
        })
    }

    /// The lightest of a node's lanes. Tasks not known to be busy are first spread by sub-topology.
    pub fn pick(&mut self, node: NodeId, task: &TaskId) -> Option<LaneId> {
        let (weight, group) = (weight(self.loads.of(task)), (task.topology.clone(), task.sub));
        let siblings = |lane: &LaneLoad| lane.groups.get(&group).copied().filter(|_| weight < BUSY_TASK);
        let lanes = self.nodes().get_mut(&node)?;
        let (id, lane) = lanes.iter_mut().min_by_key(|(_, lane)| (siblings(lane), lane.weight))?;
        lane.add(task.clone(), weight, Epoch::default());
        Some((*id).clone())
    }

    /// Releases tasks that would run better on another lane of their node, where [`Self::pick`] then puts them.
    pub fn relieve_busy_threads(&mut self) -> Vec<Command> {
        let mut commands = Vec::new();
        for lanes in self.nodes().values() {
            let mut lanes: Vec<_> = lanes.values().collect();
            lanes.sort_by_key(|lane| lane.weight);
            for (light, heavy) in lanes.iter().zip(lanes.iter().rev()).filter(|(_, heavy)| heavy.weight > BUSY_THREAD) {
                let gains = |weight: u64| weight >= BUSY_TASK && (light.weight + weight) * 5 < heavy.weight * 4;
                if let Some((_, task, epoch)) = heavy.tasks.iter().filter(|(weight, ..)| gains(*weight)).max() {
                    commands.push(Command::Release { task: task.clone(), epoch: *epoch });
                }
            }
        }
        commands
    }
}
