//! The replicated control state, the assignor, and Raft around them.
