//! Status: the control state, with what the workers say of their tasks. They are asked directly, so it needs no quorum.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use millrace_coordinator::NodeId;
use millrace_coordinator::state::{Change, ClusterState, MemberStatus, Slot, Target, TopologyState};
use millrace_protocol::{ClockReport, Failure, Report, TaskId, TaskReport, TaskState, TopologyMetrics};

use super::find;
use crate::peers::Request;
use crate::{
    ClockStatus, Health, Node, RestoreProgress, Result, StandbyStatus, State, TaskFailure, TaskStatus, TopologyStatus,
};

#[derive(Default)]
pub(super) struct Reports {
    pub answered: BTreeSet<NodeId>,
    tasks: HashMap<(NodeId, TaskId), TaskReport>,
    standby_lags: HashMap<(NodeId, TaskId), Option<u64>>,
}

impl Reports {
    /// What the task's owner says of it under the present grant.
    pub fn of(&self, state: &ClusterState, task: &TaskId, slot: &Slot) -> Option<&TaskReport> {
        let report = self.tasks.get(&(state.runner(slot)?, task.clone()))?;
        slot.owner.as_ref().is_some_and(|owner| owner.epoch == report.epoch).then_some(report)
    }
}

pub(super) fn running_workers(state: &ClusterState) -> BTreeSet<NodeId> {
    let workers =
        state.members.iter().filter(|(_, member)| member.status != MemberStatus::Down && member.info.threads > 0);
    workers.map(|(node, _)| *node).collect()
}

impl Node {
    pub async fn status(&self, name: &str) -> Result<TopologyStatus> {
        let state = self.current().await?;
        let topology = find(&state, name)?;
        Ok(self.describe(&state, topology, &self.reports(&state, Some(topology)).await))
    }

    pub async fn statuses(&self) -> Result<Vec<TopologyStatus>> {
        let state = self.current().await?;
        let reports = self.reports(&state, None).await;
        Ok(state.topologies.values().map(|topology| self.describe(&state, topology, &reports)).collect())
    }

    /// A topology's counters on each worker that has any.
    pub async fn cluster_metrics(&self, name: &str) -> Result<Vec<TopologyMetrics>> {
        let state = self.current().await?;
        find(&state, name)?;
        let metrics = self.ask_all::<Option<_>>(running_workers(&state), || Request::Metrics(name.to_owned())).await;
        Ok(metrics.into_values().flatten().collect())
    }

    pub(super) async fn failed_tasks(&self, state: &ClusterState, topology: &Arc<TopologyState>) -> Vec<TaskId> {
        let reports = self.reports(state, Some(topology)).await;
        let has_failed = |report: &TaskReport| matches!(report.state, TaskState::Failed(_));
        let failed = topology.slots().filter(|(task, slot)| reports.of(state, task, slot).is_some_and(has_failed));
        failed.map(|(task, _)| task).collect()
    }

    pub(super) async fn reports(&self, state: &ClusterState, topology: Option<&Arc<TopologyState>>) -> Reports {
        let mut nodes = running_workers(state);
        if let Some(topology) = topology {
            let involved =
                |(task, slot): (TaskId, _)| state.warm_nodes(topology, task.sub, slot).chain(state.runner(slot));
            nodes = &nodes & &topology.slots().flat_map(involved).collect();
        }
        let request = || Request::Report(topology.map(|topology| topology.spec.deployment.name.clone()));
        let mut reports = Reports::default();
        for (node, report) in self.ask_all::<Report>(nodes, request).await {
            reports.answered.insert(node);
            reports.tasks.extend(report.tasks.into_iter().map(|task| ((node, task.task.clone()), task)));
            reports.standby_lags.extend(report.standbys.into_iter().map(|standby| ((node, standby.task), standby.lag)));
        }
        reports
    }

    fn describe(&self, state: &ClusterState, topology: &TopologyState, reports: &Reports) -> TopologyStatus {
        let spec = &topology.spec;
        let tasks: Vec<_> =
            topology.slots().map(|(task, slot)| describe_task(state, topology, task, slot, reports)).collect();
        // The first of these that any task is in stands for the whole.
        let order =
            [State::Failed, State::Stalled, State::Unassigned, State::Restoring, State::Restarting, State::Running];
        let foremost = order.iter().find_map(|wanted| tasks.iter().find(|task| task.state == *wanted));
        let whole = match &spec.change {
            Some(Change::Delete) => State::Deleting,
            Some(Change::Switch { .. }) => State::Restarting,
            None if spec.target == Target::Stopped && topology.is_released() => State::Stopped,
            None if spec.broken.is_some() => State::Failed,
            None => foremost
                .map_or(if spec.target == Target::Running { State::Running } else { State::Paused }, |task| task.state),
        };
        let held_up = || match whole {
            State::Unassigned if running_workers(state).is_empty() => {
                Some("no worker is running; start one with --join".into())
            }
            State::Unassigned | State::Restarting | State::Deleting => {
                let Health { kafka, cluster } = self.health();
                kafka.and(cluster).err()
            }
            _ => None,
        };
        let trace = spec.broken.clone().or_else(|| foremost?.trace.clone()).or_else(held_up);
        let abandoned = || spec.abandoned_edit.as_ref().map(|cause| format!("the last edit was given up: {cause}"));
        TopologyStatus {
            name: spec.deployment.name.clone(),
            state: whole,
            version: spec.version(),
            trace: trace.or_else(abandoned),
            tasks,
        }
    }
}

fn describe_task(
    state: &ClusterState,
    topology: &TopologyState,
    task: TaskId,
    slot: &Slot,
    reports: &Reports,
) -> TaskStatus {
    let address = |node: NodeId| state.members.get(&node).map(|member| member.info.address.clone());
    let standby = |node| {
        let lag = reports.standby_lags.get(&(node, task.clone())).copied().flatten();
        Some(StandbyStatus { worker_id: address(node)?, lag })
    };
    let clock = |ClockReport { node, time, waiting_for }| ClockStatus { node, time, waiting_for };
    let (runner, report) = (state.runner(slot), reports.of(state, &task, slot));
    let mut status = TaskStatus {
        id: format!("{}_{}", task.sub, task.partition),
        state: State::Unassigned,
        worker_id: runner.and_then(address),
        lag: report.map_or(0, |report| report.lag),
        trace: None,
        failure: None,
        restore: None,
        clocks: report.iter().flat_map(|report| report.clocks.iter().cloned()).map(clock).collect(),
        standbys: state.warm_nodes(topology, task.sub, slot).filter_map(standby).collect(),
    };
    match report.map(|report| &report.state) {
        _ if topology.spec.broken.is_some() => {
            (status.state, status.trace) = (State::Failed, topology.spec.broken.clone())
        }
        _ if slot.owner.is_none() && topology.spec.target == Target::Stopped => status.state = State::Stopped,
        _ if slot.owner.is_some() && runner.is_none() => {
            status.trace =
                Some("waiting for Kafka to fence its last owner; if that fails, the leader's log says why".into());
        }
        _ if slot.owner.as_ref().is_some_and(|owner| owner.releasing) => status.state = State::Restarting,
        None if runner.is_some_and(|runner| !reports.answered.contains(&runner)) => {
            status.trace = Some("its worker does not answer; the task moves if that goes on".into());
        }
        None | Some(TaskState::Released) => {}
        Some(TaskState::Running) => status.state = State::Running,
        Some(TaskState::Paused) => status.state = State::Paused,
        Some(TaskState::Draining { .. }) => status.state = State::Restarting,
        Some(&TaskState::Restoring { done, total }) => {
            (status.state, status.restore) = (State::Restoring, Some(RestoreProgress { done, total }));
        }
        Some(TaskState::Stalled { reason }) => (status.state, status.trace) = (State::Stalled, Some(reason.clone())),
        Some(TaskState::Failed(failure)) => {
            let Failure { cause, node, topic, partition, offset } = failure.clone();
            (status.state, status.trace) = (State::Failed, Some(trace(failure)));
            status.failure = Some(TaskFailure { cause, node, topic, partition, offset });
        }
    }
    status
}

fn trace(failure: &Failure) -> String {
    let place = [
        failure.node.as_ref().map(|node| format!("node '{node}'")),
        failure.topic.as_ref().map(|topic| format!("topic '{topic}'")),
        failure.partition.map(|partition| format!("partition {partition}")),
        failure.offset.map(|offset| format!("offset {offset}")),
    ];
    match place.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        place if place.is_empty() => failure.cause.clone(),
        place => format!("{place}: {}", failure.cause),
    }
}
