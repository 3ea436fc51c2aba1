//! One running node: a coordinator and a worker, joined.
