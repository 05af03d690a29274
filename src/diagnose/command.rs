//! What every command is given, and how it can fail.

use super::client::{ClusterReader, ReadError};
use crate::policy::DeclaredPolicy;

/// The cluster, the namespace and the policy that a command is to use.
pub struct Options {
    pub reader: ClusterReader,
    /// The namespace to look at. `None` is all namespaces.
    pub namespace: Option<String>,
    /// A policy that stands in for that of every namespace.
    pub policy: Option<DeclaredPolicy>,
}

/// Why a command has no report.
#[derive(Debug, thiserror::Error)]
pub enum DiagnoseError {
    #[error(transparent)]
    Read(#[from] ReadError),
    /// What was asked for does not exist, or is not one thing.
    #[error("{0}")]
    NoAnswer(String),
}
