//! gpuveil behind a real etcd and kube-apiserver, registered by real Helm. Each test has its own cluster.
//! `make test` finds the programs and runs these; plain `cargo test` lists them as ignored.

#[path = "../common/mod.rs"]
mod common;

mod admission;
mod audit;
mod certificates;
mod chart;
mod claims;
mod corpus;
mod diagnose;
mod edits;
mod lookups;
mod modes;
mod monitoring;
mod one_call;
mod other_webhooks;
mod outage;
mod overload;
mod policies;
mod quantities;
mod scheduling;
mod secrets;
mod tenant;
