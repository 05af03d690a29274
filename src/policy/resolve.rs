//! Finds the policy that a namespace gets from the name that it gives. The server and the commands both ask here.

use std::sync::Arc;

use super::namespace::DEFAULT_POLICY;
use super::spec::Policy;
use crate::k8s::FieldError;

/// A stored GpuPolicy after decoding.
pub type DecodedPolicy = Result<Arc<Policy>, FieldError>;

/// Why a namespace has no policy. It prints as the end of a sentence about the policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum PolicyUnavailable {
    #[strum(serialize = "does not exist")]
    Missing,
    #[strum(serialize = "is invalid")]
    Invalid,
}

/// Returns the policy of this name, given the stored one if there is one. `fallback` serves while no policy is called
/// `default`.
pub fn resolve_policy(
    name: &str,
    stored: Option<&DecodedPolicy>,
    fallback: &Arc<Policy>,
) -> Result<Arc<Policy>, PolicyUnavailable> {
    match stored {
        Some(Ok(policy)) => Ok(Arc::clone(policy)),
        Some(Err(_)) => Err(PolicyUnavailable::Invalid),
        None if name == DEFAULT_POLICY => Ok(Arc::clone(fallback)),
        None => Err(PolicyUnavailable::Missing),
    }
}
