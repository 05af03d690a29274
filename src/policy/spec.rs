//! The fields of a policy. Their doc comments are what `kubectl explain` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::exception::Exception;
use super::glob::Glob;
use super::matcher::ContainerMatcher;
use super::schema;
use super::schema::LONGEST_LIST;
use super::taint::{Effect, PolicyTaint, Vendor};
use crate::k8s::Taint;

/// What gpuveil does to the pods of the namespaces that name this policy. Every field is optional. One that describes
/// the cluster is inherited, if it is left out, from the GpuPolicy called default. Permissions are never inherited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a mapping")]
#[schemars(transform = schema::refuse_unknown_fields)]
pub struct Policy {
    /// The taints that reserve GPU nodes. GPU pods get tolerations for them, and other pods may not
    /// tolerate them. A list given here replaces the inherited one.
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

    /// More resource names for GPUs that do not arrive through NVIDIA_VISIBLE_DEVICES.
    #[schemars(length(max = LONGEST_LIST))]
    pub other_resources: Vec<OtherResource>,

    /// More DRA device classes that give an NVIDIA GPU, as patterns.
    #[schemars(length(max = LONGEST_LIST))]
    pub extra_device_classes: Vec<Glob>,

    /// The most whole GPUs on any node, including the nodes of pools that are scaled to zero. A pod that requests this
    /// many takes a whole node, and may be privileged.
    #[schemars(with = "i32", range(min = 1, max = MOST_GPUS_PER_NODE))]
    pub gpus_per_node: u64,

    /// Containers that may use every GPU of their node without a request.
    #[schemars(length(max = LONGEST_LIST))]
    pub allow_unrequested: Vec<ContainerMatcher>,

    /// Containers that may keep NVIDIA_VISIBLE_DEVICES=none, which loads the driver's libraries. On some
    /// nodes it also gives them devices.
    #[schemars(length(max = LONGEST_LIST))]
    pub allow_driver_libraries: Vec<ContainerMatcher>,

    /// Checks that some containers pass. Nothing else changes for them.
    #[schemars(length(max = LONGEST_LIST))]
    pub exceptions: Vec<Exception>,

    /// What to do about a check, by its id: Deny, Warn or Ignore. Other checks keep their default.
    pub actions: BTreeMap<String, CheckAction>,
}

/// The largest value of `gpusPerNode`.
pub const MOST_GPUS_PER_NODE: u64 = 65536;

/// A resource for GPUs that do not arrive through NVIDIA_VISIBLE_DEVICES. Its containers keep the value void, and their
/// pods get the vendor's tolerations and no runtime class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping")]
#[schemars(transform = schema::refuse_unknown_fields)]
pub struct OtherResource {
    /// The resource's name, as a pattern.
    pub name: Glob,

    /// The maker of the GPUs.
    pub vendor: Vendor,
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
            other_resources: Vec::new(),
            extra_device_classes: Vec::new(),
            gpus_per_node: 8,
            allow_unrequested: Vec::new(),
            allow_driver_libraries: Vec::new(),
            exceptions: Vec::new(),
            actions: BTreeMap::new(),
        }
    }
}

impl Policy {
    /// Whether a node's taint is one of those that reserve GPU nodes.
    pub fn lists(&self, taint: &Taint) -> bool {
        self.taints.iter().any(|ours| ours.describes(taint))
    }

    /// Every permission, with the name of its list and its index there.
    pub fn permissions(&self) -> impl Iterator<Item = (&'static str, usize, &ContainerMatcher)> {
        let lists: [(_, Vec<_>); 3] = [
            ("allowUnrequested", self.allow_unrequested.iter().collect()),
            ("allowDriverLibraries", self.allow_driver_libraries.iter().collect()),
            ("exceptions", self.exceptions.iter().map(|exception| &exception.matcher).collect()),
        ];
        lists
            .into_iter()
            .flat_map(|(list, all)| all.into_iter().enumerate().map(move |(index, one)| (list, index, one)))
    }
}
