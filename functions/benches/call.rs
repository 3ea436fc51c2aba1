//! Times an expression that calls the example function with a short string. The figure is the best of many short
//! rounds, since one of them runs undisturbed even on a busy machine.

#[path = "../tests/functions/support.rs"]
mod support;

use std::hint::black_box;
use std::time::Instant;

use millrace_expr::{Bindings, Functions, NULL, Scope, Value, compile};
use millrace_functions::Library;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 1_000;
const CALLS: u32 = 1_000;

fn main() {
    let library = Library::from_files(&[support::example("mask-email").to_string_lossy()]).unwrap();
    let program = compile("#maskEmail(value)", &Scope::RECORD, &library.added_to(&Functions::default())).unwrap();
    let email = Value::from("john.doe@example.com");
    let call = || program.eval(&Bindings::new(&NULL, black_box(&email))).unwrap();
    assert_eq!(call(), "j***@example.com".into());
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| drop(black_box(call())));
        start.elapsed() / CALLS
    };
    println!("{:?} a call", (0..ROUNDS).map(round).min().unwrap());
}
