//! The thread that fills local stores: for tasks about to run, for standbys, and for global tables.

mod follower;
mod opening;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use millrace_engine::GlobalLoader;
use millrace_protocol::{StandbyReport, TaskId};
use millrace_statestore::{Backend, Direction};
use parking_lot::Mutex;

use follower::Follower;
pub use follower::is_too_old;
use opening::Request;
pub use opening::{Opened, Stage, Ticket};

use crate::blueprint::Blueprint;
use crate::counts::add_counts;
use crate::deploy::how_to_reset;
use crate::reader::{Consumers, OLDEST, Signal};
use crate::stores::Freshness;
use crate::trouble::Trouble;
use crate::worker::{Orders, Shared};

const MAX_BATCH_BYTES: usize = 8 << 20;
const IDLE_PAUSE: Duration = Duration::from_millis(250);
const OPENING_PAUSE: Duration = Duration::from_millis(5);
/// Standbys gather this much between batches, as fewer and larger writes cost less.
const FOLLOWING_PAUSE: Duration = Duration::from_millis(10);

/// The restoring thread's inbox.
#[derive(Default)]
pub struct Requests {
    waiting: Mutex<Vec<Request>>,
    signal: OnceLock<Arc<Signal>>,
}

impl Requests {
    fn push(&self, request: Request) {
        self.waiting.lock().push(request);
        self.signal.wait().raise();
    }
}

struct Restorer {
    shared: Arc<Shared>,
    orders: Arc<Orders>,
    consumers: Arc<Consumers>,
    signal: Arc<Signal>,
    /// By local store name.
    followers: HashMap<String, Follower>,
    openings: Vec<Request>,
    /// The followers' names that something still wants, gathered anew in each round.
    wanted: HashSet<String>,
}

pub fn run(shared: Arc<Shared>) {
    let signal = shared.restores.signal.get_or_init(Signal::new).clone();
    let consumers = Consumers::new(shared.kafka.clone(), shared.budget.restore_prefetch);
    let mut restorer = Restorer {
        shared,
        orders: Arc::default(),
        consumers,
        signal,
        followers: HashMap::new(),
        openings: Vec::new(),
        wanted: HashSet::new(),
    };
    let mut reviewed = Instant::now();
    while !restorer.shared.is_stopping() {
        let newer = restorer.shared.orders_after(&restorer.orders);
        let requests = std::mem::take(&mut *restorer.shared.restores.waiting.lock());
        requests.into_iter().for_each(|request| restorer.take_on(request));
        if newer.is_some() || !restorer.openings.is_empty() || reviewed.elapsed() >= IDLE_PAUSE {
            restorer.orders = newer.unwrap_or(restorer.orders);
            restorer.review();
            reviewed = Instant::now();
        }
        let (mut moved, mut behind) = (false, false);
        let loading = restorer.followers.values().filter(|follower| !follower.caught_up).count();
        let share = (restorer.shared.budget.restore_batches / loading.max(1)).min(MAX_BATCH_BYTES);
        for follower in restorer.followers.values_mut() {
            if follower.step(&restorer.consumers, &restorer.signal, share) {
                moved = true;
                if let Some((topology, counts)) = follower.take_counts() {
                    add_counts(restorer.shared.metrics.lock().entry(topology.to_owned()).or_default(), &counts);
                }
            }
            behind |= !follower.caught_up;
        }
        match (moved, restorer.openings.is_empty()) {
            (true, true) if !behind => std::thread::sleep(FOLLOWING_PAUSE),
            (true, _) => {}
            (false, true) => std::thread::park_timeout(IDLE_PAUSE),
            (false, false) => std::thread::park_timeout(OPENING_PAUSE),
        }
    }
}

impl Restorer {
    /// A task that opens anew gives whatever has failed another try. A global table is then loaded from its start,
    /// as retention may have passed the copy.
    fn take_on(&mut self, request: Request) {
        let (blueprint, task) = (&request.blueprint, &request.grant.task);
        let mut take_failed = |name: String| {
            self.followers.get(&name).is_some_and(Follower::has_failed).then(|| self.followers.remove(&name)).flatten()
        };
        blueprint.local_stores(task.sub, task.partition).for_each(|name| drop(take_failed(name)));
        for mut failed in
            (0..blueprint.plan.globals.len()).filter_map(|global| take_failed(blueprint.global_store(global)))
        {
            *blueprint.global_trouble.lock() = failed.claim.empty().err().map(Trouble::from);
        }
        self.openings.push(request);
    }

    /// Starts and ends followers, hands over the stores that are ready, and reports on the standbys.
    fn review(&mut self) {
        self.followers.retain(|_, follower| !follower.must_start_over());
        let orders = self.orders.clone();
        for mut request in std::mem::take(&mut self.openings) {
            let Some(ticket) = request.ticket.upgrade() else { continue };
            match self.open(&mut request).unwrap_or_else(Stage::Stopped) {
                loading @ Stage::Loading { .. } => {
                    *ticket.stage.lock() = loading;
                    self.openings.push(request);
                }
                last => ticket.end(last),
            }
        }

        let standby = |task: &TaskId| StandbyReport {
            task: task.clone(),
            lag: self.keep_warm(task, orders.blueprint(task).ok()),
        };
        let standbys: Vec<_> = orders.assignment.standbys.iter().map(standby).collect();
        let warm = |reports: &[StandbyReport]| reports.iter().filter(|report| report.lag == Some(0)).count();
        let warm_now = warm(&standbys);
        let before = std::mem::replace(&mut *self.shared.standby_reports.lock(), standbys);
        if warm_now > warm(&before) {
            (self.shared.on_change)();
        }

        // A granted task's followers stay while its lane surveys, so that a standby goes on without a break.
        let granted = orders
            .assignment
            .grants
            .iter()
            .filter_map(|grant| Some((&grant.task, orders.blueprint(&grant.task).ok()?)));
        for (task, blueprint) in granted {
            self.wanted.extend(blueprint.local_stores(task.sub, task.partition));
            *blueprint.global_trouble.lock() = self.globals(blueprint).err();
        }
        self.followers.retain(|name, _| self.wanted.contains(name));
        self.wanted.clear();
        self.consumers.share_among(self.followers.values().map(Follower::partitions).sum());
        self.consumers.tend();
    }

    /// The follower of a changelog, or `None` while the store's last writer still holds it.
    fn follow(&mut self, blueprint: &Blueprint, store: &str, partition: u32) -> Result<Option<&mut Follower>, Trouble> {
        let name = blueprint.names.local_store(store, partition);
        if !self.followers.contains_key(&name)
            && let Some(claim) = self.shared.stores.claim(&name)
        {
            self.followers.insert(
                name.clone(),
                Follower::new(claim, blueprint.names.changelog(store), vec![partition], &[0], None)?,
            );
        }
        self.wanted.insert(name.clone());
        Ok(self.followers.get_mut(&name))
    }

    /// Gives the standby's lag.
    fn keep_warm(&mut self, task: &TaskId, blueprint: Option<&Arc<Blueprint>>) -> Option<u64> {
        let blueprint = blueprint?;
        let globals_loaded = matches!(self.globals(blueprint), Ok(Some(_)));
        let lags = blueprint.store_names(task.sub).map(|store| {
            let follower = self.follow(blueprint, store, task.partition).ok()??;
            if follower.caught_up {
                follower.claim.set(Freshness::Standby);
            }
            follower.lag()
        });
        lags.collect::<Vec<_>>().into_iter().sum::<Option<u64>>().filter(|_| globals_loaded)
    }

    /// The topology's global tables, once all have been read to their end.
    fn globals(&mut self, blueprint: &Blueprint) -> Result<Option<Vec<Arc<dyn Backend>>>, Trouble> {
        let mut loaded: Vec<Arc<dyn Backend>> = Vec::new();
        self.wanted.extend((0..blueprint.plan.globals.len()).map(|global| blueprint.global_store(global)));
        for (index, global) in blueprint.plan.globals.iter().enumerate() {
            let name = blueprint.global_store(index);
            if self.followers.get(&name).is_none_or(|follower| follower.partitions() != global.partitions as usize) {
                self.followers.remove(&name);
                let Some(claim) = self.shared.stores.claim(&name) else { continue };
                let loader = GlobalLoader::new(&blueprint.plan, index, &self.shared.codecs, &blueprint.functions)
                    .map_err(|error| Trouble::lasting(error.to_string()))?;
                let starts = vec![OLDEST; global.partitions as usize];
                let follower = Follower::new(
                    claim,
                    global.topic.clone(),
                    (0..global.partitions).collect(),
                    &starts,
                    Some(loader),
                )?;
                self.followers.insert(name.clone(), follower);
            }
            let follower = &self.followers[&name];
            if let Some(trouble) = &follower.trouble {
                return Err(trouble.clone());
            }
            if follower.caught_up {
                follower.claim.set(Freshness::Current);
                loaded.push(Arc::new(follower.claim.store.clone()));
            }
        }
        Ok((loaded.len() == blueprint.plan.globals.len()).then_some(loaded))
    }

    fn open(&mut self, request: &mut Request) -> Result<Stage, Trouble> {
        let (blueprint, TaskId { sub, partition, .. }) = (&request.blueprint, request.grant.task.clone());
        if request.rebuild {
            for name in blueprint.local_stores(sub, partition) {
                self.followers.remove(&name);
                let Some(mut claim) = self.shared.stores.claim(&name) else {
                    return Ok(Stage::Loading { done: 0, total: 0 });
                };
                claim.empty()?;
            }
            request.rebuild = false;
        }
        let (mut done, mut total, mut whole) = (0, 0, true);
        for (store, &(start, end)) in blueprint.store_names(sub).zip(&request.survey.changelogs) {
            let applied = match self.follow(blueprint, store, partition)? {
                Some(Follower { trouble: Some(trouble), .. }) => {
                    let trouble = trouble.clone();
                    self.followers.remove(&blueprint.names.local_store(store, partition));
                    return Err(trouble);
                }
                Some(follower) => follower.applied(),
                None => -1,
            };
            if (0..start).contains(&applied) {
                let cause = format!(
                    "the changelog holds offsets {start} to {end} but store '{store}' needs it from {applied}: someone trimmed \
                     or recreated it. {}",
                    how_to_reset(&blueprint.stateful_nodes(sub))
                );
                return Err(Trouble::at(&blueprint.names.changelog(store), partition, applied, cause));
            }
            (done, total, whole) = (done + applied.clamp(0, end) as u64, total + end as u64, whole && applied >= end);
        }
        let Some(globals) = self.globals(blueprint)?.filter(|_| whole) else {
            return Ok(Stage::Loading { done, total });
        };

        let followers = blueprint.local_stores(sub, partition).filter_map(|name| self.followers.remove(&name));
        let stores: Vec<_> = followers.map(|follower| follower.claim).collect();
        for claim in &stores {
            let mut has_rows = false;
            claim.store.scan(&[], None, Direction::Forward, &mut |_, _| !std::mem::replace(&mut has_rows, true))?;
            if has_rows && request.survey.never_committed {
                return Err(Trouble::lasting(format!(
                    "the task has state but group '{}' has no offsets for it: they expired or were deleted, and reading again \
                     from the start would count records twice. Stop the topology and move its offsets to where it should go on",
                    blueprint.names.stem
                )));
            }
        }
        stores.iter().for_each(|claim| claim.set(Freshness::Current));
        let opening::Survey { positions, rules, replayed, .. } = request.survey.clone();
        Ok(Stage::Ready(Opened { positions, stores, globals, rules, replayed }))
    }
}
