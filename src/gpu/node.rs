//! A node, trimmed to what rules read.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1 as api;

use super::catalog;
use super::catalog::is_extended;
use crate::k8s::{Taint, quantity};
use crate::policy::{Policy, Vendor};

/// The keys of taints that come and go by themselves. A cordoned or starting node is judged as it will be.
const PASSING_TAINTS: &[&str] = &[
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cilium.io/agent-not-ready",
    "karpenter.sh/disrupted",
    "karpenter.sh/unregistered",
];
const PASSING_TAINT_PREFIXES: &[&str] = &["node.cloudprovider.kubernetes.io/"];
/// The autoscaler's passing taints. Their values are times, and are dropped so that nodes stay alike.
const TIMED_TAINTS: &[&str] = &["ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"];

/// The labels by which feature discovery, operators and the clouds say that a node has a card, each with how its
/// value starts.
const CARD_LABELS: &[(Vendor, &str, &str)] = &[
    (Vendor::Nvidia, "feature.node.kubernetes.io/pci-10de.present", "true"),
    (Vendor::Nvidia, "feature.node.kubernetes.io/pci-0300_10de.present", "true"),
    (Vendor::Nvidia, "feature.node.kubernetes.io/pci-0302_10de.present", "true"),
    (Vendor::Nvidia, "nvidia.com/gpu.present", "true"),
    (Vendor::Nvidia, "cloud.google.com/gke-accelerator", "nvidia"),
    (Vendor::Nvidia, "kubernetes.azure.com/accelerator", "nvidia"),
    (Vendor::Nvidia, "karpenter.azure.com/sku-gpu-manufacturer", "nvidia"),
    (Vendor::Nvidia, "karpenter.k8s.aws/instance-gpu-manufacturer", "nvidia"),
    (Vendor::Nvidia, "eks.amazonaws.com/instance-gpu-manufacturer", "nvidia"),
    (Vendor::Amd, "feature.node.kubernetes.io/amd-gpu", "true"),
    (Vendor::Amd, "feature.node.kubernetes.io/amd-vgpu", "true"),
    (Vendor::Amd, "karpenter.k8s.aws/instance-gpu-manufacturer", "amd"),
    (Vendor::Intel, "intel.feature.node.kubernetes.io/gpu", "true"),
];

/// Whether a taint goes away by itself. One that the policy lists never does.
pub fn is_passing(taint: &Taint, policy: &Policy) -> bool {
    let key = taint.key.as_str();
    (PASSING_TAINTS.contains(&key)
        || TIMED_TAINTS.contains(&key)
        || PASSING_TAINT_PREFIXES.iter().any(|prefix| key.starts_with(prefix)))
        && !policy.lists(taint)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    /// Sorted by key. `NodeIndex` shares each among the nodes that have it.
    pub labels: Box<[Arc<NodeLabel>]>,
    pub taints: Vec<Taint>,
    /// The extended resources that it advertises, with how many are allocatable.
    pub resources: BTreeMap<String, u64>,
    /// How many devices each DRA driver publishes on it, sorted by driver. `NodeIndex` fills this in.
    pub dra_devices: Vec<(Arc<str>, u64)>,
    /// The vendors of the cards that its labels show, each with the label's key.
    pub cards: Vec<(Vendor, &'static str)>,
}

#[derive(Debug, PartialEq)]
pub struct NodeLabel {
    pub key: String,
    pub value: String,
}

impl From<api::Node> for Node {
    fn from(node: api::Node) -> Self {
        let taints = node.spec.and_then(|spec| spec.taints).into_iter().flatten();
        let taints = taints.map(|taint| match TIMED_TAINTS.contains(&taint.key.as_str()) {
            true => api::Taint { value: None, ..taint },
            false => taint,
        });
        let labels = node.metadata.labels.unwrap_or_default();
        let cards =
            CARD_LABELS.iter().filter(|(_, key, start)| labels.get(*key).is_some_and(|is| is.starts_with(start)));
        let mut cards: Vec<_> = cards.map(|&(vendor, key, _)| (vendor, key)).collect();
        cards.dedup_by_key(|(vendor, _)| *vendor);
        let status = node.status.unwrap_or_default();
        // The API server fills in an absent `allocatable` from `capacity`.
        let allocatable = status.allocatable.as_ref().or(status.capacity.as_ref());
        let advertised = status.capacity.iter().chain(&status.allocatable).flatten();
        let advertised = advertised.filter(|(name, amount)| is_extended(name) && quantity::count(&amount.0) > 0);
        let count = |name| allocatable.and_then(|all| all.get(name)).map_or(0, |amount| quantity::count(&amount.0));
        Self {
            name: node.metadata.name.unwrap_or_default(),
            labels: labels.into_iter().map(|(key, value)| Arc::new(NodeLabel { key, value })).collect(),
            dra_devices: Vec::new(),
            cards,
            taints: taints.map(Taint::from).collect(),
            resources: advertised.map(|(name, _)| (name.clone(), count(name))).collect(),
        }
    }
}

impl Node {
    pub fn label(&self, key: &str) -> Option<&str> {
        let place = self.labels.binary_search_by(|label| (*label.key).cmp(key)).ok()?;
        Some(&self.labels[place].value)
    }

    /// The one definition of a GPU node, for every rule and command.
    pub fn is_gpu_node(&self, policy: &Policy) -> bool {
        !self.cards.is_empty()
            || self.policy_taints(policy).next().is_some()
            || self.offered_vendors(policy).next().is_some()
    }

    /// Whose GPUs it has, by any sign. A taint counts only where there is no better one.
    pub fn vendors(&self, policy: &Policy) -> Vec<Vendor> {
        let mut vendors: Vec<_> =
            self.offered_vendors(policy).chain(self.cards.iter().map(|(vendor, _)| *vendor)).collect();
        if vendors.is_empty() {
            let taints = policy.taints.iter().filter(|ours| self.taints.iter().any(|taint| ours.describes(taint)));
            vendors.extend(taints.map(|taint| taint.vendor.unwrap_or(Vendor::Nvidia)));
        }
        vendors
    }

    /// Whose GPUs pods can get from it, through a device plugin or through DRA.
    pub fn offered_vendors(&self, policy: &Policy) -> impl Iterator<Item = Vendor> {
        let advertised = self.resources.keys().filter_map(|name| catalog::resource_kind(name, policy)?.vendor());
        advertised.chain(self.dra_devices.iter().filter_map(|(driver, _)| catalog::class_vendor(driver, policy)))
    }

    /// The vendors that it has under any policy.
    pub fn built_in_vendors(&self) -> impl Iterator<Item = Vendor> {
        let advertised = self.resources.keys().filter_map(|name| catalog::built_in_resource_kind(name)?.vendor());
        let published = self.dra_devices.iter().filter_map(|(driver, _)| catalog::built_in_class_vendor(driver));
        advertised.chain(published).chain(self.cards.iter().map(|(vendor, _)| *vendor))
    }

    /// Its taints, without those that pass by themselves.
    pub fn lasting_taints(&self, policy: &Policy) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| !is_passing(taint, policy))
    }

    pub fn policy_taints(&self, policy: &Policy) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| policy.lists(taint))
    }
}
