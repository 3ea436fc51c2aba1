//! What the editor is asked and what it answers. Positions count UTF-16 units: offsets from 0, lines and columns from 1.

mod answers;
mod request;

pub use answers::*;
pub use request::*;
