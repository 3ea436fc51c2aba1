//! The types that parameters and results can have.

use std::collections::BTreeMap;

use millrace_guest::{Bytes, Decimal, Value};

millrace_guest::export! {
    /// Any value, as it came.
    #[name = "echo"]
    fn echo(value: Value) -> Value {
        value
    }

    /// The mean of the "numbers", or null
    /// if there are none.
    #[name = "mean"]
    fn mean(numbers: Vec<f64>) -> Option<f64> {
        (!numbers.is_empty()).then(|| numbers.iter().sum::<f64>() / numbers.len() as f64)
    }

    /// The members that are above `limit`, or those that are not.
    #[name = "sift"]
    fn sift(counts: BTreeMap<String, i64>, limit: f64, above: bool) -> BTreeMap<String, i64> {
        counts.into_iter().filter(|(_, count)| (*count as f64 > limit) == above).collect()
    }

    /// The byte at `index`. It panics if there is none.
    #[name = "byteAt"]
    fn byte_at(bytes: &[u8], index: i64) -> Bytes {
        Bytes(vec![bytes[index as usize]])
    }

    /// Cents as an exact amount.
    #[name = "fromCents"]
    fn from_cents(cents: i64) -> Decimal {
        Decimal(format!("{cents}e-2"))
    }
}
