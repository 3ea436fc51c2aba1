mod backlog;
mod conformance;
mod failures;
mod idleness;
mod manual;
mod models;
mod queries;
mod support;
