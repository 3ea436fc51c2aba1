//! The expression language through its public API.

mod assist;
mod cases;
mod diagnostics;
mod fixtures;
mod generator;
mod limits;
mod named;
mod properties;
mod spring;
