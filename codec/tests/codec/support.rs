//! What the tests share.

use millrace_expr::{Value, json};
use rand::prelude::*;

/// How many random cases a test tries. Set `FUZZ_ROUNDS` for a long run.
pub fn rounds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

pub fn value(text: &str) -> Value {
    json::parse(text.as_bytes()).unwrap()
}

pub fn shown(value: &Value) -> String {
    json::to_string(value).unwrap()
}

/// A number of any size, small ones as likely as large ones.
pub fn random_integer(rng: &mut StdRng) -> i64 {
    rng.random::<i64>() >> rng.random_range(0..64)
}

pub fn random_text(rng: &mut StdRng) -> String {
    let len = *[0, 1, 2, 3, 30, 200].choose(rng).unwrap();
    (0..len).map(|_| *['a', 'b', '\0', '\x01', '\x02', 'é', '😀', '"'].choose(rng).unwrap()).collect()
}

/// Changes, adds or removes a few bytes, or cuts the end off.
pub fn damaged(bytes: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.random_range(1..3) {
        let at = rng.random_range(0..=bytes.len());
        let byte = *[0, 1, 2, 0x7F, 0x80, 0xFF, rng.random(), rng.random()].choose(rng).unwrap();
        match rng.random_range(0..6) {
            0..3 if at < bytes.len() => bytes[at] = byte,
            3 if at < bytes.len() => drop(bytes.remove(at)),
            4 => bytes.truncate(at),
            _ => bytes.insert(at, byte),
        }
    }
    bytes
}
