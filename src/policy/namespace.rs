//! How a namespace opts in, and which never do.

use std::collections::BTreeMap;

use strum::{EnumString, IntoStaticStr, VariantNames};

/// The name of the chart's two webhook configurations.
pub const REGISTRATION: &str = "zz-gpuveil";
pub const DEFAULT_POLICY: &str = "default";
pub const POLICY_LABEL: &str = "gpuveil.io/policy";
pub const MODE_LABEL: &str = "gpuveil.io/mode";

/// The chart's `excludeNamespaces`, and the namespace that it is usually installed in. A test keeps them alike.
pub const EXCLUDED_NAMESPACES: &[&str] = &[
    "gpuveil-system",
    "kube-system",
    "gpu-operator",
    "nvidia-gpu-operator",
    "nvidia-device-plugin",
    "nvidia-dra-driver-gpu",
    "nvidia-network-operator",
    "kube-amd-gpu",
    "node-feature-discovery",
    "kai-scheduler",
    "kai-resource-reservation",
    "runai",
    "runai-reservation",
    "calico-system",
    "tigera-operator",
    "cilium",
    "kube-flannel",
    "openshift-multus",
    "openshift-network-operator",
    "openshift-ovn-kubernetes",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Disabled,
    Audit,
    Enforce,
}

/// What a namespace's labels say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assignment {
    /// The registration takes an invalid value for an absent one, and so do we.
    pub mode: Option<Mode>,
    policy: Option<String>,
}

impl Assignment {
    pub fn from_labels(labels: &BTreeMap<String, String>) -> Self {
        Self {
            mode: labels.get(MODE_LABEL).and_then(|mode| mode.parse().ok()),
            policy: labels.get(POLICY_LABEL).cloned(),
        }
    }

    pub fn policy_name(&self) -> &str {
        self.policy.as_deref().unwrap_or(DEFAULT_POLICY)
    }
}
