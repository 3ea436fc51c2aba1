//! A join of streams finds the same partners and misses wherever they lie: in memory, in the store, or in both.

use millrace_engine::{DriverSetup, DropReason};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::{Run, ending_in_it, restart_all, setup};

const REACH: i64 = 40;
const GRACE: i64 = 300;

#[test]
fn whatever_the_memory_with_failures_and_restarts() {
    let nodes = json!([
        {"id": "left", "op": "stream", "topic": "left"},
        {"id": "right", "op": "stream", "topic": "right"},
        {"id": "it", "op": "join", "from": ["left", "right"], "window": {"before": REACH, "after": REACH, "grace": GRACE},
         "joiner": "(#leftValue[0] + #rightValue[0]) % 11 == 0 ? #leftValue[9] : {#leftValue[0], #rightValue[0]}"},
    ]);
    let topology = ending_in_it(nodes, json!({"onError": "skip"}));
    for (seed, cache_bytes) in (0..).zip([0, 10_000, 60_000, 1 << 24]) {
        let (mut rng, mut run) =
            (StdRng::seed_from_u64(seed), Run::on(&topology, 1, DriverSetup { cache_bytes, ..setup() }));
        // Each as side, key, timestamp, id, and whether it has matched.
        let (mut kept, mut expected) = (Vec::<(usize, i64, i64, i64, bool)>::new(), Vec::new());
        for id in 0..1_200 {
            let (side, key, time) =
                (rng.random_range(0..2), rng.random_range(0..30), GRACE + id - rng.random_range(0..GRACE));
            let padding = "x".repeat(rng.random_range(0..400));
            run.append(["left", "right"][side], 0, &key.to_string(), json!([id, padding]), time);
            run.0.driver.run_task(0, usize::MAX).unwrap();
            if rng.random_bool(0.02) {
                run.wait(0);
                if rng.random_bool(0.3) {
                    restart_all(&mut run.0.driver);
                }
            }
            let mut found: Vec<_> =
                kept.iter_mut().filter(|it| it.0 != side && it.1 == key && (it.2 - time).abs() <= REACH).collect();
            found.sort_by_key(|partner| partner.2);
            if found.iter().all(|partner| (partner.3 + id) % 11 != 0) {
                expected.extend(found.iter().map(|it| if side == 0 { json!([id, it.3]) } else { json!([it.3, id]) }));
                found.iter_mut().for_each(|partner| partner.4 = true);
                let matched = !found.is_empty();
                kept.push((side, key, time, id, matched));
            }
        }
        run.send("left", "last", json!([1]), 100_000);
        assert_eq!(run.values(), expected, "seed {seed}");
        let misses = kept.iter().filter(|partner| !partner.4).count();
        assert_eq!(run.dropped("it", DropReason::JoinMiss), misses as u64, "seed {seed}");
    }
}
