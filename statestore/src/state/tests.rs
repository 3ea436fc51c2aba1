use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::*;

#[derive(Default)]
struct CountingBackend {
    entries: MemoryBackend,
    reads: AtomicUsize,
}

impl Backend for CountingBackend {
    fn get(&self, key: &[u8], value: &mut Vec<u8>) -> Result<bool, StoreError> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.entries.get(key, value)
    }

    fn scan(&self, from: &[u8], to: Option<&[u8]>, way: Direction, visit: &mut Visitor) -> Result<(), StoreError> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.entries.scan(from, to, way, visit)
    }
}

fn open(backend: &Arc<CountingBackend>, budget: usize, order: Order) -> (State, Space<i64>, Register) {
    let mut state = State::new(vec![backend.clone()], budget, 1000).unwrap();
    let (space, clock) = (state.open(0, 1, order).unwrap(), state.register(Some(0), "clock", 0));
    (state, space, clock)
}

fn seal(state: &mut State) -> Changes {
    let mut changes = Changes::default();
    state.seal(std::slice::from_mut(&mut changes));
    changes
}

fn commit(state: &mut State, backend: &CountingBackend) -> usize {
    let changes = seal(state);
    backend.entries.apply(&changes);
    state.committed();
    changes.len()
}

#[test]
fn behaves_like_a_map_through_undo_eviction_commits_and_crashes() {
    for seed in 0..40 {
        let mut rng = StdRng::seed_from_u64(seed);
        let order = if seed % 4 == 0 { Order::Any } else { Order::Sorted };
        let (budget, keys) = ([0, 4_000, 1 << 20][seed as usize % 3], [20, 700][seed as usize % 5 / 3]);
        let backend = Arc::new(CountingBackend::default());
        let (mut state, mut space, mut clock) = open(&backend, budget, order);
        let mut model = (BTreeMap::<i64, i64>::new(), 0);
        let (mut durable, mut sealed) = (model.clone(), None);
        for step in 0..700 {
            let (savepoint, before) = (state.savepoint(), model.clone());
            for _ in 0..rng.random_range(1..8) {
                let (key, value) = (rng.random_range(0..keys), rng.random_bool(0.7).then_some(step));
                let entry = |state: &State, slot| (Key::leading_time(state.key(slot)).0, *state.value(slot).unwrap());
                let action = rng.random_range(0..if order == Order::Any { 4 } else { 7 });
                match action {
                    0 => state.put(space, &Key::at(key), value).unwrap(),
                    1 => {
                        let slot = state.slot(space, &Key::at(key)).unwrap();
                        assert_eq!(state.value(slot), model.0.get(&key), "seed {seed}");
                        state.set(slot, value).unwrap();
                    }
                    2 => assert_eq!(state.get(space, &Key::at(key)).unwrap(), model.0.get(&key), "seed {seed}"),
                    3 => {
                        assert_eq!(state.read(clock), model.1, "seed {seed}");
                        model.1 = state.raise(clock, step);
                    }
                    4 => {
                        let first = state.first(space).unwrap().map(|slot| entry(&state, slot));
                        assert_eq!(first, model.0.first_key_value().map(|(k, v)| (*k, *v)), "seed {seed}");
                    }
                    _ => {
                        let mut expected: Vec<_> = model.0.range(key..key + 9).map(|(k, v)| (*k, *v)).collect();
                        let direction = if action == 5 { Direction::Forward } else { Direction::Backward };
                        if direction == Direction::Backward {
                            expected.reverse();
                        }
                        expected.truncate(3);
                        let slots = state.scan(space, &Key::at(key), &Key::at(key + 9), direction, 3).unwrap();
                        let found: Vec<_> = slots.into_iter().map(|slot| entry(&state, slot)).collect();
                        assert_eq!(found, expected, "seed {seed}");
                    }
                }
                match (action, value) {
                    (0 | 1, Some(value)) => drop(model.0.insert(key, value)),
                    (0 | 1, None) => drop(model.0.remove(&key)),
                    _ => {}
                }
            }
            if rng.random_bool(0.2) {
                state.roll_back(savepoint);
                model = before;
            }
            state.checkpoint();
            match (rng.random_range(0..100), &sealed) {
                (0, _) => {
                    (state, space, clock) = open(&backend, budget, order);
                    (model, sealed) = (durable.clone(), None);
                }
                (1..20, None) => sealed = Some((seal(&mut state), model.clone())),
                (1..40, Some((changes, contents))) => {
                    backend.entries.apply(changes);
                    durable = contents.clone();
                    if rng.random_bool(0.5) {
                        state.committed();
                        sealed = None;
                    }
                }
                _ => {}
            }
        }
    }
}

#[test]
fn a_key_reaches_the_changelog_once_a_batch_and_not_at_all_if_it_came_and_went() {
    let backend = Arc::default();
    let (mut state, space, _) = open(&backend, 1 << 20, Order::Any);
    for (key, value) in [(b"a", Some(1)), (b"a", Some(2)), (b"b", Some(1)), (b"b", None)] {
        state.put(space, key, value).unwrap();
    }
    assert_eq!(commit(&mut state, &backend), 1);
    assert_eq!(commit(&mut state, &backend), 0);
}

#[test]
fn the_cache_keeps_to_its_budget_and_seldom_reads_for_a_new_key() {
    let backend = Arc::default();
    let (mut state, space, _) = open(&backend, 200_000, Order::Any);
    for index in 0..5_000_i64 {
        let slot = state.slot(space, &index.to_le_bytes()).unwrap();
        state.set(slot, Some(index)).unwrap();
        if index % 100 == 99 {
            commit(&mut state, &backend);
            assert!(state.cached_bytes() <= 200_000);
        }
    }
    assert!(backend.reads.load(Ordering::Relaxed) < 100);
}

#[test]
fn an_entry_that_no_changelog_could_take_is_refused() {
    let (mut state, space, _) = open(&Arc::default(), 1 << 20, Order::Any);
    assert_eq!(state.put(space, &[0; 993], Some(1)), Err(TooLarge { bytes: 1001, max_bytes: 1000 }));
    assert_eq!(state.dirty_bytes(), 0);
}
