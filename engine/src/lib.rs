//! Operators, the task that runs them, and the broker-free driver.
