//! The cluster's control state, and the decisions made from it.
//!
//! [`state`], [`assignor`], [`leader`] and [`backup`] are pure: time and messages are arguments. [`raft`] replicates the
//! state to every node, each of which derives its own worker's assignment from its copy.

pub mod assignor;
pub mod backup;
pub mod leader;
pub mod raft;
pub mod state;
pub mod wire;

/// Random, and kept in the data folder: a node with an emptied folder is a new node.
pub type NodeId = u64;
