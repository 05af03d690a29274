//! The real image, installed with the real chart, on a node with a kubelet, containerd and two pretend GPUs.
//! `tests/node/run` starts that node and runs these on it in turn; plain `cargo test` lists them as ignored.

#[path = "../common/mod.rs"]
mod common;

mod containers;
mod healing;
mod installing;
mod lab;
mod monitor;
mod probe;
mod steady;
