//! What `scan`, `explain` and `doctor` find out. They read a cluster, and leave the judging to the engine.

pub mod doctor;
pub mod explain;
mod owner;
mod references;
mod registration;
mod report;
pub mod scan;
mod stack;
mod survey;
mod taints;
mod usage;

use std::sync::Arc;

pub use owner::Workload;
pub use registration::Standing;
pub use report::{Gap, Gaps, Problem};

use crate::cluster::{ReadError, Reader};
use crate::policy::Policy;

/// What every command is given.
pub struct Inquiry {
    pub reader: Reader,
    /// Nothing for all namespaces.
    pub namespace: Option<String>,
    /// Stands in for the policy of every namespace.
    pub policy: Option<Arc<Policy>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] ReadError),
    /// What was asked for does not exist, or is not one thing.
    #[error("{0}")]
    NoAnswer(String),
}
