//! Nodes, trimmed to what rules read.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as api;

use super::requests::{is_extended, is_gpu_resource};
use crate::pod::{Taint, quantity};
use crate::policy::Policy;

/// Taints that come and go by themselves. A cordoned or starting node is judged as it will be.
const PASSING_TAINTS: &[&str] = &[
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cilium.io/agent-not-ready",
    "karpenter.sh/disrupted",
    "karpenter.sh/unregistered",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub(super) name: String,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) taints: Vec<Taint>,
    /// The extended resources that it advertises, with how many are allocatable.
    pub(super) resources: BTreeMap<String, u64>,
}

impl From<api::Node> for Node {
    fn from(node: api::Node) -> Self {
        let taints = node.spec.and_then(|spec| spec.taints).into_iter().flatten();
        let taints = taints.filter(|taint| !PASSING_TAINTS.iter().any(|prefix| taint.key.starts_with(prefix)));
        let status = node.status.unwrap_or_default();
        // The API server fills in an absent `allocatable` from `capacity`.
        let allocatable = status.allocatable.as_ref().or(status.capacity.as_ref());
        let advertised = status.capacity.iter().chain(&status.allocatable).flatten();
        let advertised = advertised.filter(|(name, amount)| is_extended(name) && quantity::count(&amount.0) > 0);
        let count = |name| allocatable.and_then(|all| all.get(name)).map_or(0, |amount| quantity::count(&amount.0));
        Self {
            name: node.metadata.name.unwrap_or_default(),
            labels: node.metadata.labels.unwrap_or_default(),
            taints: taints
                .map(|taint| Taint { key: taint.key, value: taint.value.unwrap_or_default(), effect: taint.effect })
                .collect(),
            resources: advertised.map(|(name, _)| (name.clone(), count(name))).collect(),
        }
    }
}

impl Node {
    pub(super) fn is_gpu_node(&self, policy: &Policy) -> bool {
        self.policy_taints(policy).next().is_some() || self.resources.keys().any(|name| is_gpu_resource(name, policy))
    }

    pub(super) fn policy_taints(&self, policy: &Policy) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| policy.taints.iter().any(|ours| ours.describes(taint)))
    }
}

#[derive(Debug, Default)]
pub struct Nodes {
    by_name: BTreeMap<String, Node>,
    /// How many nodes have each taint. Thousands of nodes share a few, so an ordinary pod visits no node.
    taints: BTreeMap<Taint, usize>,
}

impl Nodes {
    pub const fn new() -> Self {
        Self { by_name: BTreeMap::new(), taints: BTreeMap::new() }
    }

    pub fn insert(&mut self, node: Node) {
        self.remove(&node.name);
        for taint in &node.taints {
            *self.taints.entry(taint.clone()).or_default() += 1;
        }
        self.by_name.insert(node.name.clone(), node);
    }

    pub fn remove(&mut self, name: &str) {
        for taint in self.by_name.remove(name).into_iter().flat_map(|node| node.taints) {
            if let Some(count) = self.taints.remove(&taint).filter(|count| *count > 1) {
                self.taints.insert(taint, count - 1);
            }
        }
    }

    pub fn count(&self) -> usize {
        self.by_name.len()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        self.by_name.get(name)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Node> {
        self.by_name.values()
    }

    pub(super) fn distinct_taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints.keys()
    }
}
