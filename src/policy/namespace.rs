//! How a namespace opts in, and which namespaces never do.

use std::collections::BTreeMap;

use strum::{EnumString, IntoStaticStr, VariantNames};

/// The name of the chart's two webhook configurations.
pub const REGISTRATION: &str = "zz-gpuveil";
/// The name of the policy that a namespace gets when it names none.
pub const DEFAULT_POLICY: &str = "default";
/// The label with which a namespace names its policy.
pub const POLICY_LABEL: &str = "gpuveil.io/policy";
/// The label with which a namespace chooses its mode.
pub const MODE_LABEL: &str = "gpuveil.io/mode";

/// The chart's `excludeNamespaces`, and the namespace that it is usually installed in. A test keeps them alike.
pub const EXCLUDED_NAMESPACES: &[&str] = &[
    "gpuveil-system",
    "kube-system",
    "gpu-operator",
    "nvidia-gpu-operator",
    "nvidia-device-plugin",
    "nvidia-dra-driver-gpu",
    "dra-driver-nvidia-gpu",
    "gpu-resources",
    "gpu-fractioning",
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

/// Whether a namespace's pods are changed and denied, only reported on, or left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    Disabled,
    Audit,
    Enforce,
}

/// The mode and the policy that a namespace's labels give it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamespaceAssignment {
    /// The mode, if the label has a valid one. The chart's selectors take an invalid value for an absent one, and so do
    /// we.
    pub mode: Option<Mode>,
    policy: Option<String>,
}

impl NamespaceAssignment {
    /// Reads a namespace's labels.
    pub fn from_labels(labels: &BTreeMap<String, String>) -> Self {
        Self {
            mode: labels.get(MODE_LABEL).and_then(|mode| mode.parse().ok()),
            policy: labels.get(POLICY_LABEL).cloned(),
        }
    }

    /// The name of the namespace's policy, which is `default` if it names none.
    pub fn policy_name(&self) -> &str {
        self.policy.as_deref().unwrap_or(DEFAULT_POLICY)
    }
}
