//! What the leader does in a calm cluster, one story at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use millrace_coordinator::leader::{Leader, Presence, RaftChange, RaftView};
use millrace_coordinator::state::{ClusterState, Command, Drain, EditKind, MemberStatus, Refusal, Revision, Target};
use millrace_protocol::{Deployment, Epoch, OffsetMove, TaskId};

use crate::fixtures::{deployment, found, info, revised};
use crate::simulation::world::World;

const PATIENCE: Duration = Duration::from_secs(30);

/// Runs one topology of twelve tasks.
fn cluster(nodes: usize) -> World {
    let mut world = World::new(0);
    (0..nodes).for_each(|_| world.add_node(2));
    world.settle(PATIENCE).unwrap();
    world.apply(vec![Command::Create { deployment: deployment("a", "x", 6), now_ms: 0 }]);
    world.settle(PATIENCE).unwrap();
    world
}

fn owners(world: &World) -> BTreeMap<TaskId, (u64, Epoch)> {
    let slots = world.state.topologies["a"].slots();
    slots.filter_map(|(task, slot)| Some((task, (world.state.runner(slot)?, slot.owner.as_ref()?.epoch)))).collect()
}

fn run(world: &mut World, ticks: u32) {
    (0..ticks).for_each(|_| world.step().unwrap());
}

#[test]
fn a_joining_node_gets_its_share_of_each_sub_topology_and_nothing_else_stops() {
    let mut world = cluster(2);
    let before = owners(&world);
    world.add_node(2);
    let newcomer = world.nodes[2].id;
    while !owners(&world).iter().any(|(task, (node, _))| task.sub == 1 && *node == newcomer) {
        let warm = world.nodes[2].worker.as_ref().unwrap().report().standbys;
        for (task, slot) in world.state.topologies["a"].slots().filter(|(task, _)| task.sub == 1) {
            let is_warm = warm.iter().any(|standby| standby.task == task && standby.lag <= Some(10_000));
            assert!(is_warm || slot.owner.as_ref().is_some_and(|owner| !owner.releasing), "{task} stopped while cold");
        }
        run(&mut world, 1);
    }
    world.settle(PATIENCE).unwrap();
    let moved: Vec<_> = owners(&world).into_iter().filter(|(task, owner)| before[task] != *owner).collect();
    assert_eq!(
        moved.iter().map(|(task, (node, _))| (task.sub, *node)).collect::<Vec<_>>(),
        [0, 0, 1, 1].map(|sub| (sub, newcomer))
    );
}

#[test]
fn a_dead_nodes_stateful_tasks_resume_on_their_standbys() {
    let mut world = cluster(4);
    run(&mut world, 12);
    let (before, dead) = (world.state.clone(), world.nodes[1].id);
    world.crash(1);
    run(&mut world, 13);
    let after = owners(&world);
    assert_eq!(after.len(), 12);
    for (task, slot) in before.topologies["a"].slots().filter(|(task, _)| task.sub == 1) {
        assert_eq!(after[&task].0, if slot.home == Some(dead) { slot.standbys[0] } else { slot.home.unwrap() });
    }
}

#[test]
fn a_restarted_node_takes_its_tasks_back_without_a_timeout_and_on_every_lane() {
    let mut world = cluster(1);
    world.restart(0);
    world.elect(0);
    run(&mut world, 7);
    let mut per_lane = BTreeMap::<_, u32>::new();
    for (task, slot) in world.state.topologies["a"].slots() {
        *per_lane.entry((slot.owner.as_ref().unwrap().lane.clone(), task.sub)).or_default() += 1;
    }
    assert!(per_lane.keys().all(|(lane, _)| !world.kafka.fenced.contains(lane)));
    assert_eq!(per_lane.into_values().collect::<Vec<_>>(), [3; 4]);
}

#[test]
fn a_leaving_node_hands_everything_over_and_nobody_is_fenced() {
    let mut world = cluster(3);
    world.nodes[2].presence = Presence::Leaving;
    run(&mut world, 2);
    world.settle(PATIENCE).unwrap();
    assert!(owners(&world).values().all(|(node, _)| *node != world.nodes[2].id));
    assert!(world.kafka.fenced.is_empty());
}

#[test]
fn a_node_that_the_leader_cannot_call_gets_no_tasks_and_loses_those_that_it_had() {
    let mut world = cluster(2);
    let hearing = world.leader.unwrap();
    world.add_node(2);
    (world.nodes[1 - hearing].deaf_until, world.nodes[2].deaf_until) = (u64::MAX, u64::MAX);
    world.apply(vec![Command::Restart { name: "a".into(), only: None }]);
    run(&mut world, 80);
    world.settle(PATIENCE).unwrap();
    assert!(owners(&world).values().all(|(node, _)| *node == world.nodes[hearing].id));

    world.nodes.iter_mut().for_each(|node| node.deaf_until = 0);
    run(&mut world, 8);
    world.settle(PATIENCE).unwrap();
    assert_eq!(owners(&world).values().map(|(node, _)| node).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
fn without_a_quorum_tasks_go_on() {
    let mut world = cluster(3);
    let before = world.kafka.offsets.clone();
    world.no_quorum_until = u64::MAX;
    run(&mut world, 40);
    assert!(world.kafka.offsets.iter().all(|(task, offset)| *offset >= before[task] + 39));
}

#[test]
fn an_edit_takes_effect_once_every_task_is_released_and_keeps_its_history() {
    let mut world = cluster(2);
    let next = revised(&world.state.topologies["a"].spec.deployment);
    let edit = |next| {
        vec![Command::Edit {
            next,
            kind: EditKind::Version { now_ms: 5, drain: Some(Drain::Required), fresh_sources: Vec::new() },
        }]
    };
    world.apply(edit(next.clone()));
    let rival = Arc::new(Deployment { definition: "[]".into(), ..(*next).clone() });
    assert_eq!(Arc::make_mut(&mut world.state.clone()).apply(99, edit(rival)), Err(Refusal::Changing("a".into())));
    while world.state.topologies["a"].spec.deployment != next {
        run(&mut world, 1);
    }
    assert!(owners(&world).is_empty());
    world.settle(PATIENCE).unwrap();
    let versions = &world.state.topologies["a"].spec.versions;
    assert_eq!(
        versions.iter().map(|version| (version.number, version.created_ms)).collect::<Vec<_>>(),
        [(1, 0), (2, 5)]
    );
}

#[test]
fn a_broken_topology_skips_a_drain_only_if_the_new_version_can_read_what_is_left() {
    for (drain, version) in [(Drain::Preferred, 2), (Drain::Required, 1)] {
        let mut world = cluster(1);
        let deployed = world.state.topologies["a"].spec.deployment.clone();
        let edit = Command::Edit {
            next: revised(&deployed),
            kind: EditKind::Version { now_ms: 0, drain: Some(drain), fresh_sources: Vec::new() },
        };
        world.apply(vec![edit, Command::Broken(Revision::of(&deployed), "a topic is gone".into())]);
        run(&mut world, 12);
        let spec = &world.state.topologies["a"].spec;
        assert_eq!((spec.version(), spec.abandoned_edit.is_some(), &spec.change), (version, version == 1, &None));
    }
}

#[test]
fn offsets_move_only_while_stopped_and_outrank_every_earlier_grant() {
    let mut world = cluster(1);
    let last_grant = owners(&world).into_values().map(|(_, epoch)| epoch).max().unwrap();
    let mut next = revised(&world.state.topologies["a"].spec.deployment);
    Arc::make_mut(&mut next).moves =
        vec![OffsetMove { topic: "in".into(), partition: 0, offset: 7, at: Epoch::default() }];
    let edit = vec![Command::Edit { next, kind: EditKind::Offsets }];
    world.apply(vec![Command::SetTarget { name: "a".into(), target: Target::Stopped }]);
    assert_eq!(Arc::make_mut(&mut world.state.clone()).apply(99, edit.clone()), Err(Refusal::NotStopped("a".into())));
    run(&mut world, 4);
    world.apply(edit);
    assert!(world.state.topologies["a"].spec.deployment.moves[0].at > last_grant);
}

#[test]
fn a_topology_keeps_the_module_that_it_was_deployed_with() {
    let put = |digest: &str, last: Option<&str>| Command::PutModule {
        name: "m".into(),
        digest: digest.into(),
        code: digest.as_bytes().into(),
        checked_against: last.map(|last| ("m".into(), last.into())).into_iter().collect(),
    };
    let mut user = deployment("a", "x", 1);
    Arc::make_mut(&mut user).modules.insert("m".into(), "v1".into());
    let mut state = ClusterState::default();
    state
        .apply(
            1,
            vec![
                found(),
                put("v1", None),
                Command::Create { deployment: user.clone(), now_ms: 0 },
                put("v2", Some("v1")),
                put("v3", Some("v2")),
            ],
        )
        .unwrap();
    assert_eq!(state.code.keys().collect::<Vec<_>>(), ["v1", "v3"]);
    let delete = Command::DeleteModule { name: "m".into() };
    assert_eq!(
        state.apply(2, vec![delete.clone()]),
        Err(Refusal::ModuleInUse { name: "m".into(), topologies: vec!["a".into()] })
    );
    state.apply(3, vec![Command::Delete { name: "a".into() }, Command::Deleted(Revision::of(&user)), delete]).unwrap();
    assert!(state.code.is_empty());
}

#[test]
fn a_module_is_refused_if_others_came_since_its_check_or_there_is_too_much_code() {
    let (mut state, code) = (ClusterState::default(), Arc::<[u8]>::from(vec![0; 4 << 20]));
    let put = |state: &ClusterState, name: usize, digest: usize| Command::PutModule {
        name: name.to_string(),
        digest: digest.to_string(),
        code: code.clone(),
        checked_against: state.modules.clone(),
    };
    assert_eq!(state.apply(1, vec![found(), put(&state, 0, 0), put(&state, 1, 1)]), Err(Refusal::Stale));
    (1..16).for_each(|module| state.apply(1 + module as u64, vec![put(&state, module, module)]).unwrap());
    assert_eq!(state.apply(17, vec![put(&state, 16, 16)]), Err(Refusal::TooMuchCode));
    assert_eq!(state.apply(18, vec![put(&state, 0, 16)]), Ok(()), "a version makes way for the next");
}

/// Node 1 leads. Each letter is a member, from 1: up, leaving, down, a worker only, or forgotten.
fn steer(members: &str, voters: &[u64]) -> Option<RaftChange> {
    let mut state = ClusterState::default();
    let mut leader = Leader::new(1, Duration::from_secs(2), Duration::ZERO);
    state.apply(1, vec![found()]).unwrap();
    for (node, letter) in (1..).zip(members.chars()).filter(|(_, letter)| *letter != 'f') {
        let mut info = info(node as usize, 1, 1);
        info.coordinator = letter != 'w';
        let status = match letter {
            'l' => MemberStatus::Leaving,
            'd' => MemberStatus::Down,
            _ => MemberStatus::Up,
        };
        state
            .apply(node + 1, vec![Command::Join { node, info }, Command::SetStatus { node, session: 1, status }])
            .unwrap();
        leader.presume_silent(node, Duration::from_secs(if letter == 'd' { 0 } else { 60 }));
    }
    let nodes: BTreeSet<u64> = (1..=members.len() as u64).collect();
    let view = RaftView { voters: voters.iter().copied().collect(), caught_up: nodes.clone(), nodes, is_joint: false };
    leader.steer_raft(&state, &view, 3, Duration::from_secs(60))
}

#[test]
fn votes_follow_the_members() {
    let set = |voters: &[u64]| Some(RaftChange::SetVoters(voters.iter().copied().collect()));
    assert_eq!(steer("uu", &[1]), None);
    assert_eq!(steer("uwuuu", &[1]), set(&[1, 3, 4]));
    assert_eq!(steer("uud", &[1, 2, 3]), None);
    assert_eq!(steer("uudu", &[1, 2, 3]), set(&[1, 2, 4]));
    assert_eq!(steer("uufu", &[1, 2, 3]), set(&[1, 2, 4]));
    assert_eq!(steer("uufu", &[1, 2, 4]), Some(RaftChange::RemoveLearners([3].into())));
    assert_eq!(steer("uul", &[1, 2, 3]), None);
    assert_eq!(steer("uld", &[1, 2, 3]), set(&[1]));
    assert_eq!(steer("udd", &[1, 2, 3]), None);
    assert_eq!(steer("luu", &[1, 2, 3]), Some(RaftChange::HandOver(2)));
    assert_eq!(steer("lu", &[1]), set(&[2]));
    assert_eq!(steer("lll", &[1, 2, 3]), None);
}
