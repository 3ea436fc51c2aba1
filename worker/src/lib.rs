//! Threads, consumers, transactions and restore.
