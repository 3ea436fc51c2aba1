use millrace_coordinator::backup::{Changes, Denied, Entries, Mirror};
use millrace_coordinator::state::{ClusterState, Command, Identity, Target};
use millrace_coordinator::wire;
use millrace_protocol::LaneId;

use crate::fixtures::{deployment, found, info};

pub fn busy_state() -> ClusterState {
    let mut state = ClusterState::default();
    let commands = vec![
        found(),
        Command::Join { node: 1, info: info(1, 1, 1) },
        Command::OpenLane { node: 1, session: 1, lane: LaneId("lane".into()) },
        Command::PutModule { name: "m".into(), digest: "d".into(), code: [1, 2, 3].into(), checked_against: [].into() },
        Command::Create { deployment: deployment("a", "x", 1), now_ms: 0 },
        Command::Create { deployment: deployment("b", "y", 1), now_ms: 0 },
    ];
    state.apply(1, commands).unwrap();
    state
}

fn topic() -> Entries {
    let state = busy_state();
    let changes = Mirror::open(Entries::new(), &state, 1, 5, false).unwrap().catch_up(&state);
    changes.into_iter().map(|(key, value)| (key, value.unwrap())).collect()
}

fn keys(changes: Changes) -> Vec<(String, bool)> {
    changes.into_iter().map(|(key, value)| (key, value.is_some())).collect()
}

#[test]
fn a_recovered_cluster_has_everything_and_waits_for_the_old_lanes() {
    let (old, mut new) = (busy_state(), ClusterState::default());
    let mirror = Mirror::open(topic(), &new, 9, 1, true).unwrap();
    new.apply(1, vec![Command::Found { identity: mirror.identity(), backup: mirror.backup().unwrap() }]).unwrap();
    assert_eq!(new.identity, Some(Identity { cluster: 9, generation: 2 }));
    assert_eq!((&new.topologies, &new.modules, &new.code), (&old.topologies, &old.modules, &old.code));
    assert!(new.has_inherited_lanes());
}

#[test]
fn only_the_latest_leader_of_the_owning_cluster_may_write() {
    assert!(matches!(Mirror::open(topic(), &ClusterState::default(), 9, 1, false), Err(Denied::OtherCluster(1))));
    assert!(matches!(Mirror::open(topic(), &busy_state(), 2, 4, false), Err(Denied::LaterLeader)));
    let other = ClusterState { identity: Some(Identity { cluster: 7, generation: 1 }), ..ClusterState::default() };
    assert!(matches!(Mirror::open(topic(), &other, 7, 9, true), Err(Denied::Superseded(1))));
}

#[test]
fn only_what_changed_is_written() {
    let mut state = busy_state();
    let mut mirror = Mirror::open(topic(), &state, 2, 6, false).unwrap();
    assert_eq!(keys(mirror.catch_up(&state)), [("claim".into(), true)]);
    let lane = LaneId("lane".into());
    let retire = Command::Retire { node: 1, session: 1, lane: lane.clone() };
    state
        .apply(
            2,
            vec![Command::SetTarget { name: "b".into(), target: Target::Paused }, retire, Command::Fenced { lane }],
        )
        .unwrap();
    assert_eq!(
        keys(mirror.catch_up(&state)),
        [("modules".into(), true), ("topology/b".into(), true), ("lane/lane".into(), false)]
    );
}

#[test]
fn data_of_another_version_is_refused_by_name() {
    let error = wire::decode::<u64>(&[2, 0]).unwrap_err();
    assert!(error.to_string().contains("format version 2"), "{error}");
}
