//! The worker as its node sees it: it takes assignments and gives reports.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use millrace_codec::Codecs;
use millrace_expr::Functions;
use millrace_functions::Library;
use millrace_protocol::{Assignment, Metrics, Report, StandbyReport, TaskId};
use millrace_statestore::{Backend, Database, StoreError};
use parking_lot::Mutex;

use crate::blueprint::Blueprint;
use crate::budget::Budget;
use crate::chores::{Chores, SourceEnds};
use crate::restore::Requests;
use crate::stores::{Freshness, Stores};
use crate::{Kafka, housekeeping, lane, restore};

pub struct WorkerSettings {
    pub data_dir: PathBuf,
    pub threads: usize,
    pub memory_bytes: usize,
    pub codecs: Codecs,
    pub functions: Functions,
}

/// An assignment, with each of its deployments planned.
#[derive(Default)]
pub struct Orders {
    pub assignment: Assignment,
    pub blueprints: BTreeMap<String, Result<Arc<Blueprint>, String>>,
}

impl Orders {
    pub fn blueprint(&self, task: &TaskId) -> Result<&Arc<Blueprint>, String> {
        let blueprint = self.blueprints.get(&task.topology).ok_or("the task's topology is unknown")?.as_ref()?;
        let exists = blueprint.plan.subs.get(task.sub as usize).is_some_and(|sub| task.partition < sub.partitions);
        if exists {
            Ok(blueprint)
        } else {
            Err("this worker plans the topology differently: run one release on all nodes".into())
        }
    }
}

/// What the worker's threads have in common.
pub struct Shared {
    pub kafka: Kafka,
    pub codecs: Codecs,
    pub budget: Budget,
    pub stores: Arc<Stores>,
    pub chores: Chores,
    pub source_ends: Arc<SourceEnds>,
    pub restores: Requests,
    /// `None` until the first assignment is planned.
    orders: Mutex<Option<Arc<Orders>>>,
    pub lane_reports: Vec<Mutex<Report>>,
    pub standby_reports: Mutex<Vec<StandbyReport>>,
    pub dormant: Mutex<Vec<TaskId>>,
    pub metrics: Mutex<Metrics>,
    /// Why a lane cannot start its producer.
    pub producer_trouble: Mutex<Option<String>>,
    pub on_change: Box<dyn Fn() + Send + Sync>,
    stopping: AtomicBool,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Shared {
    pub fn orders(&self) -> Option<Arc<Orders>> {
        self.orders.lock().clone()
    }

    /// The orders, if they are not the ones in `known`.
    pub fn orders_after(&self, known: &Arc<Orders>) -> Option<Arc<Orders>> {
        self.orders.lock().as_ref().filter(|orders| !Arc::ptr_eq(orders, known)).cloned()
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    fn wake_all(&self) {
        self.threads.lock().iter().for_each(|thread| thread.thread().unpark());
    }

    /// Plans the deployments that are new, and hands the result to the threads.
    fn take_in(&self, assignment: Assignment, functions: &Functions) {
        let old = self.orders().unwrap_or_default();
        if assignment.as_of < old.assignment.as_of {
            return;
        }
        let blueprints = assignment.deployments.iter().map(|deployment| {
            let known = old.blueprints.get(&deployment.name).and_then(|blueprint| blueprint.as_ref().ok());
            let blueprint = match known.filter(|known| known.deployment == *deployment) {
                Some(known) => Ok(known.clone()),
                None => Library::from_digests(&deployment.modules, &assignment.modules)
                    .map_err(|error| error.to_string())
                    .and_then(|library| Blueprint::new(&self.kafka, deployment.clone(), library.added_to(functions)))
                    .map(Arc::new),
            };
            (deployment.name.clone(), blueprint)
        });
        let blueprints = blueprints.collect();
        *self.orders.lock() = Some(Arc::new(Orders { assignment, blueprints }));
        self.wake_all();
    }
}

pub struct Worker {
    shared: Arc<Shared>,
    assignments: crossbeam_channel::Sender<Assignment>,
}

impl Worker {
    /// `on_change` is called, from any thread, when a report would tell something that the coordinator waits for.
    pub fn start(
        settings: WorkerSettings,
        kafka: Kafka,
        on_change: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, StoreError> {
        let lanes = settings.threads.max(1);
        let budget = Budget::new(settings.memory_bytes, lanes);
        let chores = Chores::start();
        let shared = Arc::new(Shared {
            codecs: settings.codecs,
            budget,
            stores: Stores::new(Database::open(&settings.data_dir.join("state"), budget.rocksdb)?),
            source_ends: SourceEnds::new(kafka.clone(), chores.clone()),
            kafka,
            chores,
            restores: Requests::default(),
            orders: Mutex::default(),
            lane_reports: (0..lanes).map(|_| Mutex::default()).collect(),
            standby_reports: Mutex::default(),
            dormant: Mutex::default(),
            metrics: Mutex::default(),
            producer_trouble: Mutex::default(),
            on_change: Box::new(on_change),
            stopping: AtomicBool::new(false),
            threads: Mutex::default(),
        });
        let start = |name: &str, work: Box<dyn FnOnce(Arc<Shared>) + Send>| {
            let own = shared.clone();
            shared.threads.lock().push(crate::spawn(name, move || work(own)));
        };
        for index in 0..lanes {
            start(&format!("lane-{index}"), Box::new(move |shared| lane::run(shared, index)));
        }
        start("restore", Box::new(restore::run));
        start("housekeeping", Box::new(housekeeping::run));

        let (assignments, incoming) = crossbeam_channel::unbounded::<Assignment>();
        let planner = shared.clone();
        crate::spawn("planner", move || {
            for assignment in incoming.iter().filter(|_| incoming.is_empty()) {
                if planner.orders().is_none_or(|orders| orders.assignment != assignment) {
                    planner.take_in(assignment, &settings.functions);
                }
            }
        });
        Ok(Self { shared, assignments })
    }

    pub fn apply(&self, assignment: Assignment) {
        self.assignments.send(assignment).expect("the planner lives as long as the worker");
    }

    pub fn report(&self) -> Report {
        let mut report = Report { standbys: self.shared.standby_reports.lock().clone(), ..Report::default() };
        for lane in &self.shared.lane_reports {
            let lane = lane.lock();
            report.lanes.extend_from_slice(&lane.lanes);
            report.tasks.extend_from_slice(&lane.tasks);
        }
        let busy: HashSet<_> = report
            .tasks
            .iter()
            .map(|task| &task.task)
            .chain(report.standbys.iter().map(|standby| &standby.task))
            .collect();
        report.dormant = self.shared.dormant.lock().iter().filter(|task| !busy.contains(task)).cloned().collect();
        report
    }

    pub fn producer_trouble(&self) -> Option<String> {
        self.shared.producer_trouble.lock().clone()
    }

    pub fn metrics(&self) -> Metrics {
        let mut metrics = self.shared.metrics.lock().clone();
        let orders = self.shared.orders().unwrap_or_default();
        for report in self.report().tasks {
            let (TaskId { topology, sub, partition }, Ok(blueprint)) = (&report.task, orders.blueprint(&report.task))
            else {
                continue;
            };
            let topology = metrics.entry(topology.clone()).or_default();
            topology.lag.insert(format!("{sub}_{partition}"), report.lag);
            for store in &blueprint.plan.subs[*sub as usize].stores {
                let local = self
                    .shared
                    .stores
                    .readable(&blueprint.names.local_store(&store.name, *partition), Freshness::Loading);
                let node = topology.nodes.entry(blueprint.plan.topology.nodes[store.node].id.clone()).or_default();
                *node.store_bytes.get_or_insert(0) += local.map_or(0, |local| local.disk_bytes());
            }
        }
        metrics
    }

    /// The committed contents of a store partition, if they are whole here. A global table is partition 0.
    pub fn store(&self, topology: &str, store: &str, partition: u32, allow_standby: bool) -> Option<Arc<dyn Backend>> {
        let orders = self.shared.orders()?;
        let name = orders.blueprints.get(topology)?.as_ref().ok()?.local_store(store, partition);
        let store =
            self.shared.stores.readable(&name, if allow_standby { Freshness::Standby } else { Freshness::Current })?;
        Some(Arc::new(store))
    }

    /// Commits what is done and flushes the stores, waiting no longer than `deadline` for Kafka.
    pub fn stop(&self, deadline: Duration) {
        let began = Instant::now();
        self.shared.stopping.store(true, Ordering::Relaxed);
        self.shared.wake_all();
        while began.elapsed() < deadline && !self.shared.threads.lock().iter().all(JoinHandle::is_finished) {
            std::thread::sleep(Duration::from_millis(5));
        }
        if let Err(error) = self.shared.stores.database.flush() {
            tracing::warn!(%error, "local state was not flushed; the changelogs will supply it");
        }
    }
}
