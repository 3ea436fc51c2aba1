//! The topology definition, its validation and its plan.
