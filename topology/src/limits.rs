//! The stated limits of a topology. Anything past one is refused at validation.

use crate::Millis;

pub const MAX_NODES: usize = 500;
/// Inputs of a node, branches, declared fields, topics of a source, functions and their parameters.
pub const MAX_ENTRIES: usize = 500;
/// With [`MAX_ID_CHARS`], leaves room for the prefix and the incarnation in a topic name of 249 characters.
pub const MAX_NAME_CHARS: usize = 100;
pub const MAX_ID_CHARS: usize = 80;
pub const MAX_PARTITIONS: u64 = 10_000;
/// A thousand years, so that no sum of a timestamp and a few durations overflows.
pub const MAX_DURATION_MS: Millis = 365_000 * 86_400_000;
/// How many hopping windows one record may fall in.
pub const MAX_OVERLAPPING_WINDOWS: Millis = 100_000;
/// How many copies of one record may reach a node by different ways.
pub const MAX_PATHS: u64 = 10_000;
pub const MAX_DIAGNOSTICS: usize = 200;
/// How deep the lists and objects of a file may nest.
pub const MAX_NESTING: usize = 128;
pub const MAX_YAML_VALUES: usize = 50_000;
pub const MAX_DOCUMENT_BYTES: usize = 2 << 20;
