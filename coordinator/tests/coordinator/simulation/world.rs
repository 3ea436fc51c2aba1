//! The real state machine, leader step and mirror, among model workers and a model Kafka, on a simulated clock.
//!
//! Raft is one log that nodes read with a lag. It is given less credit than it deserves: a deposed leader's proposals
//! still commit, late and more than once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use millrace_coordinator::NodeId;
use millrace_coordinator::backup::Mirror;
use millrace_coordinator::leader::{Effect, Heartbeat, Leader, Presence};
use millrace_coordinator::state::{ClusterState, Command, Revision};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::kafka::{Commit, Kafka};
use super::worker::Worker;
use crate::fixtures::info;

pub const TICK: Duration = Duration::from_millis(250);
const WORKER_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Node {
    pub id: NodeId,
    pub session: u64,
    pub threads: u32,
    /// `None` while the process is dead.
    pub worker: Option<Worker>,
    pub presence: Presence,
    pub frozen_until: u64,
    pub cut_off_until: u64,
    /// Its heartbeats arrive, but the log does not reach it.
    pub deaf_until: u64,
    started_at: u64,
    pub applied: Arc<ClusterState>,
    /// The state that the worker last had an assignment from.
    assigned: Option<u64>,
    pub leading: Option<Leading>,
}

pub struct Leading {
    leader: Leader,
    term: u64,
    mirror: Option<(Mirror, u64)>,
}

enum Message {
    Heartbeat(usize, Heartbeat),
    Proposal(Vec<Command>),
    Effect(Effect),
    Commit(Commit),
}

pub struct World {
    pub random: StdRng,
    pub tick: u64,
    pub nodes: Vec<Node>,
    /// Workers of a cluster that has lost its disks, which go on with what they were last told.
    pub zombies: Vec<Worker>,
    pub kafka: Kafka,
    pub state: Arc<ClusterState>,
    pub leader: Option<usize>,
    pub no_quorum_until: u64,
    /// Messages are lost, repeated and delayed.
    pub stormy: bool,
    pub fence_works: bool,
    term: u64,
    next_id: u64,
    /// By the tick at which they arrive, then in the order sent.
    in_flight: BTreeMap<(u64, u64), Message>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            tick: 0,
            nodes: Vec::new(),
            zombies: Vec::new(),
            kafka: Kafka::default(),
            state: Arc::default(),
            leader: None,
            no_quorum_until: 0,
            stormy: false,
            fence_works: true,
            term: 0,
            next_id: 0,
            in_flight: BTreeMap::new(),
        }
    }

    pub fn fresh_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    /// A node with an empty data folder.
    pub fn new_node(&mut self, threads: u32) -> Node {
        Node {
            id: self.fresh_id(),
            session: 1,
            threads,
            worker: Some(Worker::default()),
            presence: Presence::Staying,
            frozen_until: 0,
            cut_off_until: 0,
            deaf_until: 0,
            started_at: self.tick,
            applied: Arc::default(),
            assigned: None,
            leading: None,
        }
    }

    pub fn add_node(&mut self, threads: u32) {
        let node = self.new_node(threads);
        self.nodes.push(node);
    }

    pub fn crash(&mut self, index: usize) {
        (self.nodes[index].worker, self.nodes[index].leading) = (None, None);
    }

    pub fn restart(&mut self, index: usize) {
        self.crash(index);
        let node = &mut self.nodes[index];
        (node.worker, node.presence, node.assigned) = (Some(Worker::default()), Presence::Staying, None);
        (node.session, node.started_at) = (node.session + 1, self.tick);
    }

    pub fn lose_every_disk(&mut self) {
        for old in std::mem::take(&mut self.nodes) {
            self.zombies.extend(old.worker);
            self.add_node(old.threads);
        }
        self.in_flight.retain(|_, message| matches!(message, Message::Commit(_)));
        (self.state, self.leader) = (Arc::default(), None);
    }

    pub fn elect(&mut self, index: usize) {
        self.term += 1;
        let leader = Leader::new(self.nodes[index].id, WORKER_TIMEOUT, self.now());
        self.nodes[index].leading = Some(Leading { leader, term: self.term, mirror: None });
        self.nodes[index].applied = self.state.clone();
        self.leader = Some(index);
    }

    pub fn now(&self) -> Duration {
        TICK * self.tick as u32
    }

    pub fn is_running(&self, index: usize) -> bool {
        self.nodes[index].worker.is_some() && self.nodes[index].frozen_until <= self.tick
    }

    fn is_connected(&self, index: usize) -> bool {
        self.is_running(index) && self.nodes[index].cut_off_until <= self.tick
    }

    pub fn apply(&mut self, commands: Vec<Command>) {
        let index = self.state.index + 1;
        Arc::make_mut(&mut self.state).apply(index, commands).ok();
    }

    fn send(&mut self, message: impl Fn() -> Message) {
        let copies = if self.stormy { [0, 1, 1, 1, 1, 1, 1, 1, 1, 2][self.random.random_range(0..10)] } else { 1 };
        (0..copies).for_each(|_| self.deliver_later(message()));
    }

    fn deliver_later(&mut self, message: Message) {
        let slow = self.stormy && self.random.random_bool(0.1);
        let key = (self.tick + if slow { self.random.random_range(1..24) } else { 0 }, self.fresh_id());
        self.in_flight.insert(key, message);
    }

    /// Advances by one tick, and fails if two owners have committed.
    pub fn step(&mut self) -> Result<(), String> {
        self.tick += 1;
        if self.leader.is_none_or(|leader| !self.is_connected(leader) || self.nodes[leader].leading.is_none()) {
            let candidate = self.random.random_range(0..self.nodes.len());
            // The node that recovers a cluster founds it before any other can join.
            let may_lead = self.state.identity.is_some() || candidate == 0;
            if may_lead && self.is_connected(candidate) && self.no_quorum_until <= self.tick {
                self.elect(candidate);
            }
        }
        for index in 0..self.nodes.len() {
            if self.is_running(index) {
                self.run_worker(index);
                self.lead(index);
            }
        }
        let zombies = self.zombies.iter_mut().flat_map(|zombie| zombie.work(0, &self.kafka, &mut self.next_id));
        zombies.collect::<Vec<_>>().into_iter().for_each(|commit| self.deliver_later(Message::Commit(commit)));
        while let Some(entry) = self.in_flight.first_entry().filter(|entry| entry.key().0 <= self.tick) {
            let message = entry.remove();
            self.receive(message)?;
        }
        Ok(())
    }

    fn run_worker(&mut self, index: usize) {
        let connected = self.is_connected(index);
        let hears = self.nodes[index].deaf_until <= self.tick || self.leader == Some(index);
        let catches_up = connected && hears && (!self.stormy || self.random.random_bool(0.7));
        let node = &mut self.nodes[index];
        if catches_up {
            node.applied = self.state.clone();
        }
        let worker = node.worker.as_mut().unwrap();
        if node.assigned.replace(node.applied.index) != Some(node.applied.index)
            && let Some(assignment) = node.applied.assignment(node.id, node.session)
        {
            worker.apply(assignment, &mut self.kafka);
        }
        let commits = worker.work(node.threads, &self.kafka, &mut self.next_id);
        let beat = Heartbeat {
            node: node.id,
            info: info(index, node.session, node.threads),
            sequence: self.tick,
            uptime: TICK * (self.tick - node.started_at) as u32,
            applied: node.applied.applied_by(node.id, node.session),
            presence: node.presence,
            reaches_kafka: true,
            report: worker.report(),
        };
        commits.into_iter().for_each(|commit| self.deliver_later(Message::Commit(commit)));
        if let Some(leader) = self.leader.filter(|_| connected) {
            self.send(|| Message::Heartbeat(leader, beat.clone()));
        }
    }

    fn lead(&mut self, index: usize) {
        let now = self.now();
        if self.leader != Some(index) && (!self.stormy || self.random.random_bool(0.1)) {
            self.nodes[index].leading = None;
        }
        let node = &mut self.nodes[index];
        let Some(leading) = &mut node.leading else { return };
        let step = leading.leader.step(&node.applied, now);
        let backed_up = Self::back_up(leading, &node.applied, node.id, &mut self.kafka);
        for commands in [step.commands, backed_up].into_iter().filter(|commands| !commands.is_empty()) {
            self.send(|| Message::Proposal(commands.clone()));
        }
        step.effects.into_iter().for_each(|effect| self.send(|| Message::Effect(effect.clone())));
    }

    fn back_up(leading: &mut Leading, state: &ClusterState, node: NodeId, kafka: &mut Kafka) -> Vec<Command> {
        if state.identity.is_some() && state.backup_due <= state.backed_up {
            return Vec::new();
        }
        if leading.mirror.as_ref().is_none_or(|(_, epoch)| *epoch != kafka.control_epoch) {
            kafka.control_epoch += 1;
            let opened = Mirror::open(kafka.control_topic.clone(), state, node, leading.term, true);
            leading.mirror = opened.ok().map(|mirror| (mirror, kafka.control_epoch));
        }
        let Some((mirror, _)) = &mut leading.mirror else { return Vec::new() };
        if state.identity.is_none() {
            kafka.write_control(mirror.claim());
            return vec![Command::Found { identity: mirror.identity(), backup: mirror.backup().unwrap() }];
        }
        kafka.write_control(mirror.catch_up(state));
        vec![Command::BackedUp { index: state.index }]
    }

    fn receive(&mut self, message: Message) -> Result<(), String> {
        match message {
            Message::Commit(commit) => self.kafka.commit(commit)?,
            Message::Heartbeat(to, beat) => {
                let (now, connected) = (self.now(), self.is_connected(to));
                if let Some(leading) = self.nodes[to].leading.as_mut().filter(|_| connected) {
                    leading.leader.heard(beat, now);
                }
            }
            Message::Proposal(commands) if self.no_quorum_until <= self.tick => self.apply(commands),
            Message::Proposal(_) => {}
            Message::Effect(effect) => {
                let done = match effect {
                    Effect::Fence(lane) => {
                        self.kafka.fenced.extend(self.fence_works.then(|| lane.clone()));
                        Command::Fenced { lane }
                    }
                    Effect::Provision { deployment, .. } => Command::Provisioned(Revision::of(&deployment)),
                    Effect::Switch { next, .. } => Command::Switch(next),
                    Effect::Remove { deployment, .. } => Command::Deleted(Revision::of(&deployment)),
                };
                self.send(|| Message::Proposal(vec![done.clone()]));
            }
        }
        Ok(())
    }

    /// Runs until every task has committed again at its home and nothing is left to decide.
    pub fn settle(&mut self, within: Duration) -> Result<(), String> {
        let (deadline, mut before) = (self.now() + within, self.kafka.offsets.clone());
        let mut quiet_since = (self.state.index, self.tick);
        while self.now() < deadline {
            self.step()?;
            if self.state.index != quiet_since.0 {
                (quiet_since, before) = ((self.state.index, self.tick), self.kafka.offsets.clone());
            }
            let runs = |topology: &Arc<millrace_coordinator::state::TopologyState>| {
                topology.slots().all(|(task, slot)| {
                    let position = (topology.spec.deployment.incarnation.clone(), task);
                    self.state.runner(slot) == slot.home && self.kafka.offsets.get(&position) > before.get(&position)
                })
            };
            if self.state.identity.is_some()
                && self.tick > quiet_since.1 + 3
                && self.state.topologies.values().all(runs)
            {
                return Ok(());
            }
        }
        Err(format!("not every task runs again: {:#?}", self.state))
    }
}
