//! Operators, the task that runs them, and the broker-free driver.
//!
//! A [`Task`] runs one partition of one sub-topology. It is synchronous, takes the wall time as an argument, and knows
//! nothing of Kafka: records come from a [`Feed`], and all that it does leaves as a [`Sealed`] batch to be committed.

pub mod cases;
mod counts;
mod driver;
mod fault;
mod feed;
pub mod files;
mod flow;
mod formula;
mod global;
mod halt;
mod headers;
mod ops;
mod output;
mod pack;
pub mod query;
mod receipt;
mod record;
mod stored;
mod survey;
mod task;
mod time;
mod trace;
mod wire;

pub use counts::{DropReason, NodeCounts};
pub use driver::{Driver, DriverSetup, Message, Produced, Storage};
pub use feed::{Feed, Head, HeaderVisitor, Position, Progress, RawHeaders, RawRecord};
pub use global::GlobalLoader;
pub use halt::{Halt, RecordFailure, SetupError};
pub use headers::{HeaderIter, Headers};
pub use output::{ComputedTopic, Destination, Output, OutputRecord, Placement, Refusal, Sealed, SinkRules};
pub use receipt::{Entrance, Receipt, Signature};
pub use task::{Task, TaskSetup};
pub use time::{ClockStatus, Pace};
pub use trace::{Event, TraceSize, Traced, TracedRecord};
