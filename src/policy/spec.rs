//! The fields of a policy. Their doc comments are what `kubectl explain` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::glob::Glob;
use super::matcher::ContainerMatcher;
use super::schema;
use super::schema::LONGEST_LIST;
use super::taint::{Effect, PolicyTaint, Vendor};
use crate::k8s::Taint;

/// What gpuveil does to the pods of the namespaces that name this policy. Every field is optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a mapping")]
#[schemars(transform = schema::refuse_unknown_fields)]
pub struct Policy {
    /// The taints that reserve GPU nodes. GPU pods get tolerations for them, and other pods may not
    /// tolerate them. A list given here replaces the default one.
    #[schemars(length(max = LONGEST_LIST))]
    pub taints: Vec<PolicyTaint>,

    /// The RuntimeClass for NVIDIA pods that name none. It is added only while it exists. Empty adds none.
    #[schemars(length(max = 253), pattern(schema::OBJECT_NAME_OR_EMPTY))]
    pub runtime_class_name: String,

    /// Whether containers without a GPU also get an empty CUDA_VISIBLE_DEVICES. Turn it off for
    /// programs that crash on an empty one.
    pub set_cuda_visible_devices: bool,

    /// More resource names that give an NVIDIA GPU, as patterns.
    #[schemars(length(max = LONGEST_LIST))]
    pub extra_resources: Vec<Glob>,

    /// More DRA device classes that give an NVIDIA GPU, as patterns.
    #[schemars(length(max = LONGEST_LIST))]
    pub extra_device_classes: Vec<Glob>,

    /// Containers that may use every GPU of their node without a request.
    #[schemars(length(max = LONGEST_LIST))]
    pub allow_unrequested: Vec<ContainerMatcher>,

    /// Containers that may keep NVIDIA_VISIBLE_DEVICES=none, which loads the driver's libraries. On some
    /// nodes it also gives them devices.
    #[schemars(length(max = LONGEST_LIST))]
    pub allow_driver_libraries: Vec<ContainerMatcher>,

    /// What to do about a check, by its id: Deny, Warn or Ignore. Other checks keep their default.
    pub actions: BTreeMap<String, CheckAction>,
}

/// What a policy does about the findings of one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CheckAction {
    Deny,
    Warn,
    Ignore,
}

/// The built-in policy. A test keeps `policies/default.yaml` the same.
impl Default for Policy {
    fn default() -> Self {
        let taint = |key: &str, vendor| PolicyTaint {
            key: key.into(),
            value: String::new(),
            effect: Effect::NoSchedule,
            vendor: Some(vendor),
        };
        Self {
            taints: vec![taint("nvidia.com/gpu", Vendor::Nvidia), taint("amd.com/gpu", Vendor::Amd)],
            runtime_class_name: "nvidia".into(),
            set_cuda_visible_devices: true,
            extra_resources: Vec::new(),
            extra_device_classes: Vec::new(),
            allow_unrequested: Vec::new(),
            allow_driver_libraries: Vec::new(),
            actions: BTreeMap::new(),
        }
    }
}

impl Policy {
    /// Whether a node's taint is one of those that reserve GPU nodes.
    pub fn lists(&self, taint: &Taint) -> bool {
        self.taints.iter().any(|ours| ours.describes(taint))
    }
}
