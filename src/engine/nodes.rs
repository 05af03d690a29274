//! Nodes, trimmed to what rules read.

use std::collections::{BTreeMap, BTreeSet};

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
            taints: taints.map(Taint::from).collect(),
            resources: advertised.map(|(name, _)| (name.clone(), count(name))).collect(),
        }
    }
}

impl Node {
    pub(super) fn is_gpu_node(&self, policy: &Policy) -> bool {
        self.policy_taints(policy).next().is_some() || self.resources.keys().any(|name| is_gpu_resource(name, policy))
    }

    pub(super) fn policy_taints(&self, policy: &Policy) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| policy.lists(taint))
    }
}

/// Thousands of nodes share a few taints and resources. With these indexed, an ordinary pod visits no node.
#[derive(Debug, Default)]
pub struct Nodes {
    by_name: BTreeMap<String, Node>,
    by_taint: Index<Taint>,
    by_resource: Index<String>,
}

/// The names of the nodes that have each key.
type Index<K> = BTreeMap<K, BTreeSet<String>>;

fn add_to<'k, K: Ord + Clone + 'k>(index: &mut Index<K>, keys: impl IntoIterator<Item = &'k K>, name: &str) {
    for key in keys {
        index.entry(key.clone()).or_default().insert(name.to_owned());
    }
}

fn remove_from<K: Ord>(index: &mut Index<K>, keys: impl IntoIterator<Item = K>, name: &str) {
    for key in keys {
        if index.get_mut(&key).is_some_and(|names| names.remove(name) && names.is_empty()) {
            index.remove(&key);
        }
    }
}

impl Nodes {
    pub const fn new() -> Self {
        Self { by_name: BTreeMap::new(), by_taint: Index::new(), by_resource: Index::new() }
    }

    pub fn insert(&mut self, node: Node) {
        self.remove(&node.name);
        add_to(&mut self.by_taint, &node.taints, &node.name);
        add_to(&mut self.by_resource, node.resources.keys(), &node.name);
        self.by_name.insert(node.name.clone(), node);
    }

    pub fn remove(&mut self, name: &str) {
        if let Some(node) = self.by_name.remove(name) {
            remove_from(&mut self.by_taint, node.taints, name);
            remove_from(&mut self.by_resource, node.resources.into_keys(), name);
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
        self.by_taint.keys()
    }

    pub(super) fn with_taint(&self, taint: &Taint) -> impl Iterator<Item = &Node> {
        self.by_taint.get(taint).into_iter().flatten().filter_map(|name| self.get(name))
    }

    pub(super) fn advertise(&self, resource: &str) -> bool {
        self.by_resource.contains_key(resource)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(name: &str, taint: &str) -> Node {
        let spec = json!({"taints": [{"key": taint, "effect": "NoSchedule"}]});
        let node =
            json!({"metadata": {"name": name}, "spec": spec, "status": {"capacity": {format!("{taint}/gpu"): "1"}}});
        serde_json::from_value::<api::Node>(node).unwrap().into()
    }

    #[test]
    fn the_indexes_forget_what_the_last_node_loses() {
        let mut nodes = Nodes::new();
        let known = |nodes: &Nodes| {
            (nodes.distinct_taints().map(|taint| taint.key.clone()).collect::<String>(), nodes.advertise("a/gpu"))
        };
        nodes.insert(node("one", "a"));
        nodes.insert(node("two", "a"));
        nodes.insert(node("one", "b"));
        assert_eq!(known(&nodes), ("ab".into(), true));
        nodes.remove("two");
        assert_eq!(known(&nodes), ("b".into(), false));
    }
}
