mod assignor;
mod backup;
mod fixtures;
mod replication;
mod scenarios;
mod simulation;
mod storage;
