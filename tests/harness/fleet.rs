//! Several nodes, and a job whose right output is known exactly.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Value, json};

use super::{Node, World, count_by_user, eventually, such_that};

pub const USERS: usize = 37;

impl World {
    /// A cluster of this many nodes with these flags, once all are up.
    pub fn cluster(&self, size: usize, flags: &[&str]) -> Vec<Node> {
        let mut nodes = vec![self.node(flags)];
        let seed = nodes[0].address.clone();
        nodes.extend((1..size).map(|_| self.launch(&[flags, &["--join", &seed]].concat())));
        await_whole(&nodes);
        nodes
    }
}

pub fn members(cluster: &Value) -> &[Value] {
    cluster["members"].as_array().map_or(&[], Vec::as_slice)
}

/// Waits until these are the only members, all are healthy, and as many vote as can.
#[track_caller]
pub fn await_whole(nodes: &[Node]) {
    nodes.iter().for_each(Node::await_healthy);
    nodes[0].await_body("/cluster", |cluster| {
        let members = members(cluster);
        let voters = members.iter().filter(|member| member["voter"] == true).count();
        members.len() == nodes.len()
            && members.iter().all(|member| member["state"] == "UP")
            && voters == if nodes.len() < 3 { 1 } else { 3 }
    });
}

/// The index of the node that leads.
#[track_caller]
pub fn leader(nodes: &[Node]) -> usize {
    let named = || nodes[0].get("/cluster").body["leader"].clone();
    eventually("a leader", || {
        let named = named();
        nodes.iter().position(|node| named == node.address).ok_or(named)
    })
}

/// Counts visits by user, and joins each visit to its payment. Both go through repartition topics.
pub struct Visits<'a> {
    pub world: &'a World,
    pub visits: String,
    payments: String,
    counts: String,
    paid: String,
}

impl<'a> Visits<'a> {
    pub fn new(world: &'a World, partitions: i32) -> Self {
        let [visits, payments] = ["visits", "payments"].map(|topic| world.topic(topic, partitions));
        Self { world, visits, payments, counts: world.name("counts"), paid: world.name("paid") }
    }

    /// Named `visits`, with the store `counts`.
    pub fn topology(&self) -> Value {
        let mut topology = count_by_user("visits", &self.visits, &self.counts);
        topology["nodes"].as_array_mut().unwrap().extend([
            json!({"id": "payments", "op": "stream", "topic": self.payments}),
            json!({"id": "by-visit", "op": "selectKey", "from": "payments", "key": "value.get('visit')"}),
            json!({"id": "pair", "op": "join", "from": ["in", "by-visit"],
                   "window": {"before": "1h", "after": "1h", "grace": "1h"},
                   "joiner": "{#leftValue.get('user'), #rightValue.get('cents')}"}),
            json!({"id": "paid", "op": "to", "from": "pair", "topic": self.paid}),
        ]);
        topology
    }

    pub fn produce(&self, visits: Range<usize>) {
        self.world.produce(
            &self.visits,
            visits.clone().map(|n| (format!("v{n}"), json!({"user": format!("u{}", n % USERS)}))),
        );
        self.world
            .produce(&self.payments, visits.map(|n| (format!("p{n}"), json!({"visit": format!("v{n}"), "cents": n}))));
    }

    /// Waits for the output of the first `visits` visits, and checks that each is there exactly once.
    #[track_caller]
    pub fn await_exact(&self, visits: usize) {
        let mut last = BTreeMap::new();
        for record in self.world.await_records(&self.counts, visits) {
            let count = last.entry(record.key.clone().unwrap()).or_insert(0);
            *count += 1;
            assert_eq!(record.value, json!(*count), "{record:?}");
        }
        assert_eq!(last, (0..USERS).map(|user| (format!("u{user}"), visits_of(user, visits))).collect());

        let mut paid = self.world.await_records(&self.paid, visits);
        paid.sort_by_key(|record| record.value[1].as_u64());
        for (n, record) in paid.iter().enumerate() {
            assert_eq!((&record.key, &record.value), (&Some(format!("v{n}")), &json!([format!("u{}", n % USERS), n])));
        }
        assert_eq!(paid.len(), visits);
    }

    /// Waits until every task runs with no lag, on exactly these nodes, whose shares differ by at most one task.
    #[track_caller]
    pub fn await_spread(&self, nodes: &[&Node]) -> Value {
        let status = || nodes[0].get("/topologies/visits/status").body;
        eventually("the tasks to be spread", || {
            such_that(status(), |status| {
                let tasks = status["tasks"].as_array().map_or(&[][..], Vec::as_slice);
                let shares: Vec<_> = nodes
                    .iter()
                    .map(|node| tasks.iter().filter(|task| task["worker_id"] == node.address).count())
                    .collect();
                status["state"] == "RUNNING"
                    && tasks.iter().all(|task| task["lag"] == 0)
                    && shares.iter().sum::<usize>() == tasks.len()
                    && shares.iter().max().unwrap() - shares.iter().min().unwrap() <= 1
            })
        })
    }
}

pub fn visits_of(user: usize, visits: usize) -> usize {
    (visits + USERS - 1 - user) / USERS
}
