//! `cargo bench -p millrace-bench [NAME]`

use std::hint::black_box;
use std::sync::Arc;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use millrace_codec::internal;
use millrace_expr::{Bindings, Functions, Reads, Scope, Value, compile, json};
use millrace_statestore::{Backend, Changes, Checkpoint, Database, MemoryBackend, Order, State};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RECORDS: usize = 1_000;
const KEYS: usize = 200_000;

/// Orders of about 200 bytes. Irregular ones have escapes, nesting, and their members in any order.
fn orders(irregular: bool) -> Vec<Vec<u8>> {
    let mut rng = StdRng::seed_from_u64(1);
    let order = |index| {
        let note = if irregular {
            r#"{"text":"leave at \"door\" \u00e9","tags":[1,2]}"#
        } else {
            r#""leave at the back door""#
        };
        let mut members = [
            format!(r#""orderId":"o-{index:09}""#),
            format!(r#""customerId":"c-{}""#, rng.random_range(0..KEYS)),
            format!(r#""item":"item-{}""#, rng.random_range(0..10_000)),
            format!(r#""quantity":{}"#, rng.random_range(1..6)),
            format!(r#""priceEur":{:?}"#, f64::from(rng.random_range(8..208)) / 4.0),
            format!(r#""note":{note}"#),
            format!(r#""placedAt":{}"#, 1_700_000_000_000 + index),
        ];
        if irregular {
            members.shuffle(&mut rng);
        }
        format!("{{{}}}", members.join(",")).into_bytes()
    };
    (0..RECORDS).map(order).collect()
}

fn decoded_orders() -> Vec<Value> {
    let mut reader = json::Reader::new(&Reads::All);
    orders(false).iter().map(|order| reader.read(order).unwrap()).collect()
}

fn random_keys(rng: &mut StdRng, count: usize) -> Vec<Vec<u8>> {
    (0..count).map(|_| format!("c-{}", rng.random_range(0..KEYS)).into_bytes()).collect()
}

fn records(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("records");
    group.throughput(Throughput::Elements(RECORDS as u64));
    let few = Reads::fields(["item", "quantity", "priceEur"]);
    for (name, reads, irregular) in [
        ("read JSON, all", &Reads::All, false),
        ("read JSON, three fields", &few, false),
        ("read irregular JSON, three fields", &few, true),
    ] {
        let (mut reader, orders) = (json::Reader::new(reads), orders(irregular));
        group.bench_function(name, |bench| {
            bench.iter(|| orders.iter().for_each(|order| drop(black_box(reader.read(order).unwrap()))))
        });
    }

    let (values, mut out) = (decoded_orders(), Vec::new());
    let text = "{'product': value.get('item'), 'total': value.get('quantity') * value.get('priceEur')}";
    let program = compile(text, &Scope::RECORD, &Functions::default()).unwrap();
    group.bench_function("evaluate an inline map", |bench| {
        let evaluate = |value| drop(black_box(program.eval(&Bindings::new(&Value::Null, value)).unwrap()));
        bench.iter(|| values.iter().for_each(evaluate))
    });
    group.bench_function("write JSON", |bench| {
        bench.iter(|| {
            out.clear();
            values.iter().for_each(|value| json::write(value, black_box(&mut out)).unwrap())
        })
    });
    let (mut writer, mut reader) = (internal::Writer::new(), internal::Reader::new());
    group.bench_function("write and read the stored form", |bench| {
        bench.iter(|| {
            for value in &values {
                out.clear();
                writer.write(value, &mut out);
                black_box(reader.read(&mut &out[..]).unwrap());
            }
        })
    });
}

fn state(criterion: &mut Criterion) {
    const COMMIT: usize = 50_000;
    let (mut group, mut rng) = (criterion.benchmark_group("state"), StdRng::seed_from_u64(1));
    group.throughput(Throughput::Elements(COMMIT as u64)).sample_size(20);

    let mut state = State::new(vec![Arc::new(MemoryBackend::default())], usize::MAX, usize::MAX).unwrap();
    let (counts, mut changes) = (state.open::<i64>(0, 1, Order::Any).unwrap(), [Changes::default()]);
    let mut count = |keys: Vec<Vec<u8>>| {
        for key in &keys {
            let slot = state.slot(counts, key).unwrap();
            state.set(slot, Some(state.value(slot).map_or(1, |count| count + 1))).unwrap();
            state.checkpoint();
        }
        changes[0].clear();
        state.seal(&mut changes);
        state.committed();
        keys
    };
    group.bench_function("update and seal cached keys", |bench| {
        bench.iter_batched(|| random_keys(&mut rng, COMMIT), &mut count, BatchSize::LargeInput)
    });

    let folder = tempfile::tempdir().unwrap();
    let store = Database::open(folder.path(), 128 << 20).unwrap().store("store");
    let mut fresh_changes = || {
        let mut changes = Changes::default();
        random_keys(&mut rng, COMMIT).iter().for_each(|key| changes.push(key, Some(&[7; 40])));
        changes
    };
    store.apply(&fresh_changes(), Checkpoint::default()).unwrap();
    group.bench_function("write to RocksDB", |bench| {
        let apply = |changes: &mut Changes| store.apply(changes, Checkpoint::default()).unwrap();
        bench.iter_batched_ref(&mut fresh_changes, apply, BatchSize::LargeInput)
    });
    let (keys, mut value) = (random_keys(&mut rng, COMMIT), Vec::new());
    group.bench_function("read from RocksDB", |bench| {
        bench.iter(|| keys.iter().filter(|key| store.get(key, &mut value).unwrap()).count())
    });
}

criterion_group!(benches, records, state);
criterion_main!(benches);
