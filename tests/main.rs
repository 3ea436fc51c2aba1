//! The whole product as its users meet it: real `millrace` processes on a real Kafka. One module for each subject.

mod global_tables;
mod harness;

mod api_fuzzing;
mod bad_input;
mod changing_topics;
mod chaos;
mod cluster;
mod command_line;
mod dead_letters;
mod deployed_operators;
mod dev;
mod editor;
mod event_time;
mod exactly_once;
mod fidelity;
mod functions;
mod golden;
mod isolation;
mod lifecycle;
mod offline;
mod registry_formats;
mod rest_api;
mod restores;
mod security;
mod sources;
mod topics;
mod underneath;
