//! The cluster's members.

use std::collections::BTreeMap;

use millrace_coordinator::NodeId;
use millrace_coordinator::state::{Command, Member, MemberStatus};

use crate::{ClusterInfo, Error, MemberInfo, MemberState, Node, Result};

fn id_text(id: u64) -> String {
    format!("{id:016x}")
}

fn describe(node: NodeId, member: &Member, voter: bool) -> MemberInfo {
    let info = &member.info;
    let roles = [info.coordinator.then_some("coordinator"), (info.threads > 0).then_some("worker")];
    MemberInfo {
        id: id_text(node),
        address: info.address.clone(),
        state: match member.status {
            MemberStatus::Up => MemberState::Up,
            MemberStatus::Leaving => MemberState::Leaving,
            MemberStatus::Down => MemberState::Down,
        },
        roles: roles.into_iter().flatten().map(str::to_owned).collect(),
        voter,
        rack: info.rack.clone(),
        threads: info.threads,
        load: 0.0,
        tasks: Vec::new(),
        standbys: Vec::new(),
    }
}

impl Node {
    pub async fn cluster(&self) -> Result<ClusterInfo> {
        let state = self.current().await.unwrap_or_else(|_| self.consensus.state());
        let (reports, voters) = (self.reports(&state, None).await, self.consensus.view().voters);
        let mut members: BTreeMap<_, _> = state
            .members
            .iter()
            .map(|(node, member)| (*node, describe(*node, member, voters.contains(node))))
            .collect();
        for topology in state.topologies.values() {
            for (task, slot) in topology.slots() {
                if let Some(member) = state.runner(slot).and_then(|node| members.get_mut(&node)) {
                    member.tasks.push(task.to_string());
                    member.load +=
                        reports.of(&state, &task, slot).map_or(0.0, |report| f64::from(report.load_micros) / 1e6);
                }
                for node in state.warm_nodes(topology, task.sub, slot) {
                    members.entry(node).and_modify(|member| member.standbys.push(task.to_string()));
                }
            }
        }
        let mut members: Vec<_> = members.into_iter().collect();
        members.sort_by_key(|(node, _)| state.members[node].joined_at);
        let leader = self.consensus.leadership().leader.filter(|_| self.reaches_leader());
        Ok(ClusterInfo {
            id: state.identity.map(|identity| id_text(identity.cluster)),
            generation: state.epoch().generation,
            leader: leader.and_then(|leader| self.peers.contact(leader)).map(|leader| leader.address),
            members: members.into_iter().map(|(_, member)| member).collect(),
        })
    }

    /// Removes a member that is down, by its id or address.
    pub async fn remove_member(&self, which: &str) -> Result<()> {
        let state = self.current().await?;
        let found =
            state.members.iter().find(|(node, member)| id_text(**node) == which || member.info.address == which);
        let (&node, _) = found.ok_or_else(|| Error::NotFound(format!("no member has the id or address '{which}'")))?;
        self.submit(Command::Forget { node }).await.map(drop)
    }
}
