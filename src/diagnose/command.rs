//! What every command is given, and how it can fail.

use std::sync::Arc;

use super::client::{ClusterReader, ReadError};
use crate::policy::Policy;

/// What every command is given.
pub struct Options {
    pub reader: ClusterReader,
    /// Nothing for all namespaces.
    pub namespace: Option<String>,
    /// Stands in for the policy of every namespace.
    pub policy: Option<Arc<Policy>>,
}

#[derive(Debug, thiserror::Error)]
pub enum DiagnoseError {
    #[error(transparent)]
    Read(#[from] ReadError),
    /// What was asked for does not exist, or is not one thing.
    #[error("{0}")]
    NoAnswer(String),
}
