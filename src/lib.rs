//! gpuveil keeps GPUs for the containers that request them.
//!
//! Imports run one way: `cli` -> `webhook`, `diagnose`, `manifest` -> `cluster`, `tls` -> `engine` -> `policy` -> `pod`.
//! `fault` and `text` serve them all.

pub mod cli;
pub mod cluster;
pub mod diagnose;
pub mod engine;
pub mod fault;
pub mod manifest;
pub mod pod;
pub mod policy;
pub mod text;
pub mod tls;
pub mod webhook;
