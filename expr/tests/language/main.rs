//! The expression language through its public API.

mod cases;
