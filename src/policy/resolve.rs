//! Finds the policy that a namespace gets from the name that it gives. The server and the commands both ask here.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::inheritance::DeclaredPolicy;
use super::namespace::DEFAULT_POLICY;
use super::spec::Policy;
use crate::k8s::FieldError;

/// A stored GpuPolicy after decoding.
pub type DecodedPolicy = Result<DeclaredPolicy, FieldError>;

/// A policy after inheritance, or why there is none.
pub type ResolvedPolicy = Result<Arc<Policy>, PolicyUnavailable>;

/// Why a namespace has no policy. It prints as the end of a sentence about the policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum PolicyUnavailable {
    #[strum(serialize = "does not exist")]
    Missing,
    #[strum(serialize = "is invalid")]
    Invalid,
    #[strum(serialize = "inherits from the invalid GpuPolicy \"default\"")]
    InvalidDefault,
}

/// A cluster's policies. Each is resolved when it or `default` changes, so that a review only looks one up.
#[derive(Clone, Default)]
pub struct PolicySet {
    /// The policy that serves while none is called `default`.
    fallback: Arc<Policy>,
    by_name: BTreeMap<String, (DecodedPolicy, ResolvedPolicy)>,
}

impl PolicySet {
    /// Creates a set without policies. `fallback` serves while none is called `default`.
    pub fn new(fallback: Arc<Policy>) -> Self {
        Self { fallback, by_name: BTreeMap::new() }
    }

    /// Adds a policy, or replaces the one of the same name.
    pub fn insert(&mut self, name: &str, decoded: DecodedPolicy) {
        let resolved = self.resolve(&decoded);
        self.by_name.insert(name.to_owned(), (decoded, resolved));
        self.follow_change_of(name);
    }

    /// Forgets a policy.
    pub fn remove(&mut self, name: &str) {
        self.by_name.remove(name);
        self.follow_change_of(name);
    }

    /// The policy of this name, after inheritance.
    pub fn get(&self, name: &str) -> ResolvedPolicy {
        match self.by_name.get(name) {
            Some((_, resolved)) => resolved.clone(),
            None if name == DEFAULT_POLICY => Ok(Arc::clone(&self.fallback)),
            None => Err(PolicyUnavailable::Missing),
        }
    }

    /// What a policy would be if it were in this set.
    pub fn resolve(&self, decoded: &DecodedPolicy) -> ResolvedPolicy {
        inherit(decoded, &self.get(DEFAULT_POLICY))
    }

    /// The stored policies as they were written, in the order of their names.
    pub fn declared(&self) -> impl ExactSizeIterator<Item = (&str, &DecodedPolicy)> {
        self.by_name.iter().map(|(name, (decoded, _))| (name.as_str(), decoded))
    }

    /// The policies that a change of this one replaces, by name. All can inherit from `default`.
    pub fn affected_by(&self, name: &str) -> Vec<(String, Arc<Policy>)> {
        let heirs = self.by_name.keys().map(String::as_str).filter(|other| name == DEFAULT_POLICY && *other != name);
        heirs.chain([name]).filter_map(|name| Some((name.to_owned(), self.get(name).ok()?))).collect()
    }

    fn follow_change_of(&mut self, name: &str) {
        if name == DEFAULT_POLICY {
            let default = self.get(DEFAULT_POLICY);
            self.by_name.values_mut().for_each(|(decoded, resolved)| *resolved = inherit(decoded, &default));
        }
    }
}

/// Resolves a policy against the one called `default`.
pub fn inherit(decoded: &DecodedPolicy, default: &ResolvedPolicy) -> ResolvedPolicy {
    match (decoded, default) {
        (Err(_), _) => Err(PolicyUnavailable::Invalid),
        (Ok(declared), Ok(default)) => Ok(Arc::new(declared.inherit_from(default))),
        (Ok(declared), Err(_)) if declared.inherited.is_empty() => Ok(Arc::new(declared.policy.clone())),
        // The built-in values could be looser than those that the admin meant.
        (Ok(_), Err(_)) => Err(PolicyUnavailable::InvalidDefault),
    }
}
