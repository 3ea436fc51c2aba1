//! Bytes to values and back, and the Schema Registry client.
