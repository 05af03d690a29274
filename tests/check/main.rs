//! `gpuveil check`. The ignored tests need helm and kubectl, and `tests/cluster/run` runs them.

#[path = "../common/mod.rs"]
mod common;

mod custom_resources;
mod files;
mod folders;
mod isolation;
mod long_lists;
mod policies;
mod rendering;
mod repository;
