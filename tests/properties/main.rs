//! What holds for any pod and policy, valid or not. The seed is fixed; `PROPTEST_RNG_SEED` gives another.

#[path = "../common/mod.rs"]
mod common;

mod changes;
mod exceptions;
mod generators;
mod quantities;
mod visibility;
