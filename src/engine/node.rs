//! A node, trimmed to what rules read.

use std::collections::BTreeMap;
use std::sync::Arc;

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
    /// Sorted by key. `Nodes` shares each among the nodes that have it.
    pub(super) labels: Box<[Arc<Label>]>,
    pub(super) taints: Vec<Taint>,
    /// The extended resources that it advertises, with how many are allocatable.
    pub(super) resources: BTreeMap<String, u64>,
}

#[derive(Debug, PartialEq)]
pub struct Label {
    pub key: String,
    pub value: String,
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
            labels: node
                .metadata
                .labels
                .into_iter()
                .flatten()
                .map(|(key, value)| Arc::new(Label { key, value }))
                .collect(),
            taints: taints.map(Taint::from).collect(),
            resources: advertised.map(|(name, _)| (name.clone(), count(name))).collect(),
        }
    }
}

impl Node {
    pub(super) fn label(&self, key: &str) -> Option<&str> {
        let place = self.labels.binary_search_by(|label| (*label.key).cmp(key)).ok()?;
        Some(&self.labels[place].value)
    }

    pub(super) fn is_gpu_node(&self, policy: &Policy) -> bool {
        self.policy_taints(policy).next().is_some() || self.resources.keys().any(|name| is_gpu_resource(name, policy))
    }

    pub(super) fn policy_taints(&self, policy: &Policy) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| policy.lists(taint))
    }
}
