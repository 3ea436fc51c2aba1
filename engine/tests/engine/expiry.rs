//! Expired state leaves the changelog: once that is compacted, no more is left of many keys than of one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use millrace_engine::{DriverSetup, Storage};
use millrace_statestore::{Backend, Changes, MemoryBackend, StoreError};
use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use crate::support::{Run, ending_in_it, restart_all, setup};

/// The stores and keys whose last record is no tombstone.
type Compacted = Arc<Mutex<BTreeSet<(String, Vec<u8>)>>>;

struct Changelogs(HashMap<String, Arc<MemoryBackend>>, Compacted);

impl Storage for Changelogs {
    fn open(&mut self, store: &str, _: u32) -> Result<Arc<dyn Backend>, StoreError> {
        Ok(self.0.entry(store.into()).or_default().clone())
    }

    fn apply(&mut self, store: &str, _: u32, changes: &Changes) -> Result<(), StoreError> {
        self.0[store].apply(changes);
        for (key, value) in changes.iter() {
            let name = (store.to_owned(), key.to_vec());
            match value {
                Some(_) => self.1.lock().insert(name),
                None => self.1.lock().remove(&name),
            };
        }
        Ok(())
    }
}

/// How many records the compacted changelogs hold after `keys` keys have come, and after time has passed them.
fn records_left(node: &Json, keys: i64, cache_bytes: usize) -> (usize, usize) {
    let mut it = json!({"id": "it", "from": "in"});
    it.as_object_mut().unwrap().extend(node.as_object().unwrap().clone());
    let nodes = json!([{"id": "in", "op": "stream", "topic": "in"}, {"id": "right", "op": "stream", "topic": "right"},
        {"id": "versions", "op": "table", "topic": "versions", "history": 50},
        {"id": "brief", "op": "table", "topic": "brief", "ttl": 50}, it]);
    let compacted = Compacted::default();
    let storage = Box::new(Changelogs(HashMap::new(), compacted.clone()));
    let mut run = Run::on(&ending_in_it(nodes, json!({})), 1, DriverSetup { storage, cache_bytes, ..setup() });
    for key in 0..keys {
        for (topic, value) in [
            ("in", json!(1)),
            ("right", json!(1)),
            ("brief", json!(1)),
            ("versions", json!(1)),
            ("versions", Json::Null),
        ] {
            run.send(topic, &format!("k{key}"), value, 100 + key);
        }
    }
    let at_peak = compacted.lock().len();
    restart_all(&mut run.0.driver);
    for (topic, time) in ["in", "brief", "versions"].into_iter().cycle().zip([10_000, 10_000, 10_000, 20_000]) {
        run.send(topic, "last", 1, time);
    }
    (at_peak, compacted.lock().len())
}

#[test]
fn nothing_is_left_of_keys_that_time_has_passed() {
    let count = |window: Json, emit| json!({"op": "count", "window": window, "emit": emit});
    let hopping = json!({"type": "hopping", "size": 50, "advance": 20, "grace": 5});
    let pair = |kind| json!({"op": "join", "from": ["in", "right"], "type": kind, "joiner": "1", "window": {"before": 5, "after": 50, "grace": 5}});
    let nodes = [
        count(json!({"type": "tumbling", "size": 50, "grace": 5}), "latest"),
        count(hopping.clone(), "every"),
        count(hopping, "final"),
        count(json!({"type": "sliding", "size": 50, "grace": 5}), "final"),
        count(json!({"type": "session", "gap": 50, "grace": 5}), "final"),
        json!({"op": "count", "ttl": 50}),
        json!({"op": "deduplicate", "within": 50}),
        json!({"op": "suppress", "from": "brief", "until": 50}),
        json!({"op": "process", "grace": 5, "onRecord": "{'state': 1, 'timer': #timestamp + 50}", "onTimer": "{'state': null}"}),
        json!({"op": "join", "from": ["in", "versions"], "grace": 20, "joiner": "1"}),
        pair("inner"),
        pair("outer"),
    ];
    for node in nodes {
        for cache_bytes in [0, 1 << 20] {
            let ((_, of_one), (at_peak, of_many)) =
                (records_left(&node, 1, cache_bytes), records_left(&node, 20, cache_bytes));
            assert!(at_peak > 60, "{node}");
            assert_eq!(of_many, of_one, "{node}");
        }
    }
}
