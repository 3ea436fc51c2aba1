//! Three nodes on three brokers, under load, through one fault after another.
//!
//! Each kind of fault comes once. `CHAOS_FAULTS` asks for more, and `CHAOS_SEED` for another order.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use millrace_localkafka::{LocalKafka, Options, Signal};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::harness::fleet::{Visits, await_whole, leader};
use crate::harness::{Node, PATIENCE, RaiseOnDrop, World, eventually};

const NODES: usize = 3;
const BROKERS: usize = 3;
const BATCH: usize = 20;
const BATCH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    KillLeader,
    Freeze,
    FreezeLeader,
    Terminate,
    LoseQuorum,
    WipeFolder,
    WipeEveryFolder,
    KillPartitionLeader,
    RestartEveryBroker,
}

use Fault::*;

const EACH_FAULT: [Fault; 10] = [
    Kill,
    KillLeader,
    Freeze,
    FreezeLeader,
    Terminate,
    LoseQuorum,
    WipeFolder,
    WipeEveryFolder,
    KillPartitionLeader,
    RestartEveryBroker,
];
/// A long run has more of the faults that are quick to recover from.
const COMMON_FAULTS: [Fault; 10] =
    [Kill, Kill, Kill, KillLeader, KillLeader, Freeze, Freeze, FreezeLeader, Terminate, LoseQuorum];

struct Chaos<'a> {
    random: StdRng,
    kafka: LocalKafka,
    nodes: Vec<Node>,
    job: &'a Visits<'a>,
}

impl Chaos<'_> {
    /// Sometimes shorter than it takes to notice the fault, and sometimes longer.
    fn linger(&mut self) {
        thread::sleep(Duration::from_millis(self.random.random_range(0..4000)));
    }

    /// Starts a node with an empty data folder.
    fn start_afresh(&mut self, index: usize, flags: &[&str]) {
        let node = &mut self.nodes[index];
        fs::remove_dir_all(node.data_dir()).unwrap();
        node.flags.truncate(4);
        node.flags.extend(flags.iter().map(|flag| flag.to_string()));
        node.relaunch();
    }

    fn inflict(&mut self, fault: Fault) {
        // A vote that is wiped before another has been replaced is a quorum lost for good.
        if matches!(fault, WipeFolder | WipeEveryFolder) {
            await_whole(&self.nodes);
        }
        let victim = match fault {
            KillLeader | FreezeLeader => leader(&self.nodes),
            _ => self.random.random_range(0..NODES),
        };
        let (next, address) = ((victim + 1) % NODES, self.nodes[(victim + 1) % NODES].address.clone());
        match fault {
            Kill | KillLeader | LoseQuorum => {
                let victims = if matches!(fault, LoseQuorum) { vec![victim, next] } else { vec![victim] };
                victims.iter().for_each(|&index| self.nodes[index].kill());
                self.linger();
                victims.iter().for_each(|&index| self.nodes[index].relaunch());
            }
            Freeze | FreezeLeader => {
                self.nodes[victim].process().signal(Signal::SIGSTOP);
                self.linger();
                self.linger();
                self.nodes[victim].process().signal(Signal::SIGCONT);
            }
            Terminate => {
                self.nodes[victim].await_body("/health/live", |_| true);
                assert!(self.nodes[victim].terminate().success());
                self.nodes[victim].relaunch();
            }
            WipeFolder => {
                self.nodes[victim].kill();
                self.start_afresh(victim, &["--join", &address]);
                await_whole(&self.nodes);
            }
            WipeEveryFolder => {
                self.nodes.iter_mut().for_each(Node::kill);
                for index in 0..NODES {
                    self.start_afresh(index, &if index == next { vec!["--recover"] } else { vec!["--join", &address] });
                }
                await_whole(&self.nodes);
            }
            KillPartitionLeader => {
                let broker = self.leader_of_a_changelog();
                self.kafka.kill(broker);
                self.linger();
                self.kafka.restart(broker).unwrap();
            }
            RestartEveryBroker => self.kafka.restart_all().unwrap(),
        }
    }

    /// Waits until every replica is in sync, so that Kafka itself loses nothing.
    fn leader_of_a_changelog(&self) -> usize {
        eventually("the replicas to be in sync", || {
            let metadata =
                self.job.world.admin.inner().fetch_metadata(None, PATIENCE).map_err(|error| error.to_string())?;
            let mut partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
            let changelog = metadata.topics().iter().find(|topic| topic.name().ends_with("-changelog")).unwrap();
            let leader = metadata.brokers().iter().find(|broker| broker.id() == changelog.partitions()[0].leader());
            let port = leader
                .filter(|_| partitions.all(|partition| partition.isr().len() == BROKERS))
                .ok_or("not yet")?
                .port();
            self.job
                .world
                .brokers
                .split(',')
                .position(|address| address.ends_with(&format!(":{port}")))
                .ok_or("no such broker".to_owned())
        })
    }
}

#[test]
fn counts_and_joins_are_exact_after_every_kind_of_fault() {
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<usize>().expect("a number"));
    let (count, seed) = (setting("CHAOS_FAULTS").unwrap_or(EACH_FAULT.len()), setting("CHAOS_SEED").unwrap_or(1));
    let mut random = StdRng::seed_from_u64(seed as u64);
    let mut faults: Vec<_> =
        EACH_FAULT.into_iter().chain(COMMON_FAULTS).chain(COMMON_FAULTS).cycle().take(count).collect();
    faults.shuffle(&mut random);

    let kafka = LocalKafka::start(Options { brokers: BROKERS, ..Options::default() }).unwrap();
    let world = World::on(&kafka);
    let job = Visits::new(&world, 3);
    let mut chaos = Chaos { random, kafka, nodes: world.cluster(NODES, &[]), job: &job };
    chaos.nodes[0].deploy(&job.topology());

    let (produced, is_over, began) = (AtomicUsize::new(0), AtomicBool::new(false), Instant::now());
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let first = produced.fetch_add(BATCH, Ordering::Relaxed);
                job.produce(first..first + BATCH);
                thread::sleep(BATCH_INTERVAL);
            }
        });
        let _stop_load = RaiseOnDrop(&is_over);
        for (number, fault) in (1..).zip(faults) {
            println!("{:>5} s  seed {seed}, fault {number} of {count}: {fault:?}", began.elapsed().as_secs());
            chaos.inflict(fault);
            // Otherwise the next fault strikes while the cluster is still recovering from this one.
            if chaos.random.random_bool(0.6) {
                chaos.nodes[0].await_state("visits", "RUNNING");
            }
        }
    });

    await_whole(&chaos.nodes);
    chaos.nodes[0].await_body("/topologies/visits/status", |status| {
        status["state"] == "RUNNING" && status["tasks"].as_array().unwrap().iter().all(|task| task["lag"] == 0)
    });
    let visits = produced.into_inner();
    job.await_exact(visits);
    println!("{:>5} s  the counts and joins of {visits} visits are exact", began.elapsed().as_secs());
}
