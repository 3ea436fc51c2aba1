//! A function that goes wrong fails its call, and nothing else.

use crate::{assemble, evaluate, functions, module};

/// Gives its argument back.
const ECHO: &str =
    "(i64.or (i64.shl (i64.extend_i32_u (local.get $at)) (i64.const 32)) (i64.extend_i32_u (local.get $length)))";

/// Runs `body` for `#f(null)`, whose argument is one byte, and otherwise echoes.
fn misbehaving(body: &str) -> String {
    module(&format!("(if (i32.eq (local.get $length) (i32.const 1)) (then {body})) {ECHO}"), "")
}

#[test]
fn a_fault_fails_that_call_alone() {
    let faults = [
        ("(loop $ever (br $ever))", "#f ran past its limit of 20 million instructions"),
        ("(drop (memory.grow (i32.const 2000)))", "#f needs more than its limit of 64 MiB of memory"),
        ("(drop (call $f (local.get $at) (local.get $length)))", "#f trapped: call stack exhausted"),
        ("(drop (i32.load (i32.const -1)))", "#f trapped: out of bounds memory access"),
        ("(return (i64.const -1))", "#f gave an address outside its memory"),
    ];
    for (body, message) in faults {
        let functions = functions(assemble(&misbehaving(body)));
        assert_eq!(evaluate(&functions, "#f(null)"), message);
        assert_eq!(evaluate(&functions, "#f(7)"), "7");
    }
}

#[test]
fn a_large_argument_brings_more_fuel() {
    // Filling memory uses fuel by the byte, and so runs out of it soon.
    let endless =
        module("(loop $ever (memory.fill (i32.const 0) (i32.const 0) (i32.const 60000)) (br $ever)) unreachable", "");
    let failure = evaluate(&functions(assemble(&endless)), "#f('x'.repeat(50000))");
    assert_eq!(failure, "#f ran past its limit of 23 million instructions");
}

#[test]
fn what_a_broken_instance_held_is_gone() {
    let poisoned_for_good = "(if (i64.ne (global.get $calls) (i64.const 0)) (then unreachable))";
    let text = misbehaving("(global.set $calls (i64.const 1)) unreachable")
        .replace("(if (i32.eq", &format!("{poisoned_for_good} (if (i32.eq"));
    assert_eq!(evaluate(&functions(assemble(&text)), "#try(#f(null), #f(7))"), "7");
}

#[test]
fn a_leak_never_reaches_the_limit() {
    let leaky = functions(assemble(&module(&format!("(drop (memory.grow (i32.const 100))) {ECHO}"), "")));
    (0..20).for_each(|_| assert_eq!(evaluate(&leaky, "#f(7)"), "7"));
}

#[test]
fn idle_instances_make_way_and_no_call_fails_for_it() {
    let large = |name: usize| module(ECHO, &name.to_string()).replace(r#""memory") 1)"#, r#""memory") 850)"#);
    let modules: Vec<_> = (0..5).map(|name| functions(assemble(&large(name)))).collect();
    for functions in &modules {
        assert_eq!(evaluate(functions, "#f(7)"), "7");
    }
    let kept = millrace_functions::kept_instance_bytes();
    assert!((53 << 20..=256 << 20).contains(&kept), "five instances of 53 MiB: {kept}");
    drop(modules);
    assert!(millrace_functions::kept_instance_bytes() < 53 << 20);
}

#[test]
fn calls_draw_on_the_steps_of_their_expression() {
    let failure =
        evaluate(&functions(assemble(&misbehaving("unreachable"))), "'x'.repeat(1000).chars().![#try(#f(null), 0)]");
    assert!(failure.contains("more than 10 million steps"), "{failure}");
}

#[test]
fn a_result_is_checked() {
    let nested = r"\07\01\00\00\00".repeat(200);
    let results = [
        ("", 0, "gave a malformed result: it is cut short"),
        (r"\63", 1, "gave a malformed result: it has an unknown tag"),
        (r"\00\00", 2, "gave a malformed result: bytes follow the value"),
        (r"\07\ff\ff\ff\ff", 5, "gave a malformed result: it is cut short"),
        (r"\05\01\00\00\00\ff", 6, "gave a malformed result: a string is not UTF-8"),
        (r"\09\0b\00\00\001e999999999", 16, "gave a malformed result: a decimal is malformed or too long"),
        (&nested, 1000, "gave a malformed result: it is nested deeper than a value may be"),
        (r"\00", 1, "gave null, but declares `integer`"),
        (r"\ff\03\00\00\00a\0ab", 8, "failed: a b"),
    ];
    for (data, length, message) in results {
        let text = module(&format!("(i64.const {})", (512u64 << 32) + length), data)
            .replace("(i32.const 1024)", "(i32.const 4096)");
        assert_eq!(evaluate(&functions(assemble(&text)), "#f(1)"), format!("#f {message}"));
    }
}
