//! The expression language through its public API.

mod assist;
mod cases;
mod fixtures;
