//! Starts a real Apache Kafka on this machine.
