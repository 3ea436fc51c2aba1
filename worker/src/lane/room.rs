//! How much a lane's open batch holds, and may hold.

use millrace_engine::Task;

use crate::budget::Budget;

/// In bytes. Records can leave early, in a transaction that stays open; changed state leaves only by a commit.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub output: usize,
    pub state: usize,
}

impl Size {
    pub fn of(task: &Task) -> Self {
        Self { output: task.output_bytes(), state: task.dirty_bytes() }
    }

    pub fn limit(budget: &Budget) -> Self {
        Self { output: budget.lane_output, state: budget.lane_changes }
    }

    pub fn reaches(self, limit: Self) -> bool {
        self.output >= limit.output || self.state >= limit.state
    }

    pub fn plus(self, other: Self) -> Self {
        Self { output: self.output + other.output, state: self.state + other.state }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { output: self.output.saturating_sub(other.output), state: self.state.saturating_sub(other.state) }
    }
}
