//! Times each of `expressions.json` on decoded records, and prints the nanoseconds of one evaluation beside it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use millrace_expr::{Bindings, Functions, Scope, compile, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_millis(60);
const PASSES_PER_CLOCK_READING: usize = 1_000;

fn main() {
    let file = json::parse(include_bytes!("expressions.json")).unwrap();
    let member = |name| file.as_map().unwrap().get(name).unwrap();
    let (key, values) = (member("key"), member("values").as_items().unwrap());
    for expression in member("expressions").as_items().unwrap() {
        let program = compile(&expression.to_text(), &Scope::RECORD, &Functions::default()).unwrap();
        let round = |_| {
            let (start, mut evaluations) = (Instant::now(), 0);
            while start.elapsed() < ROUND {
                for _ in 0..PASSES_PER_CLOCK_READING {
                    for value in values {
                        black_box(program.eval(&Bindings::new(key, black_box(value))).unwrap());
                    }
                }
                evaluations += PASSES_PER_CLOCK_READING * values.len();
            }
            start.elapsed().as_nanos() as f64 / evaluations as f64
        };
        println!("{:8.1}  {expression}", (0..ROUNDS).map(round).fold(f64::MAX, f64::min));
    }
}
