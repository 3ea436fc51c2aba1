mod backlog;
mod conformance;
mod failures;
mod idleness;
mod models;
mod queries;
mod support;
