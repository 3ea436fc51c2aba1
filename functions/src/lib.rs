//! Custom functions: WebAssembly modules that run with no files, network or clock, in bounded memory and steps.
//! docs/functions-abi.md is the contract with their authors.

mod call;
mod instances;
mod library;
mod module;
mod sandbox;
mod wire;

pub use instances::kept_instance_bytes;
pub use library::{Library, LibraryError};
pub use module::{MAX_MODULE_BYTES, Module, ModuleError};
