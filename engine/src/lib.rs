//! Operators, the task that runs them, and the broker-free driver.

mod counts;
mod feed;
mod halt;
mod headers;
mod output;

pub use counts::{DropReason, NodeCounts};
pub use feed::{Feed, Head, Position, Progress, RawHeaders, RawRecord};
pub use halt::{Halt, RecordFailure};
pub use headers::{HeaderIter, Headers};
pub use output::{ComputedTopic, Destination, Output, OutputRecord, Placement, Sealed};
