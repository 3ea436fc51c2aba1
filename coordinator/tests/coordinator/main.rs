mod assignor;
mod backup;
mod fixtures;
mod golden;
mod replication;
mod scenarios;
mod simulation;
mod storage;
