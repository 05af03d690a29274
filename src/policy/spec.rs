//! The fields of a policy. Their doc comments are what `kubectl explain` prints.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::check::{Check, CheckAction};
use super::glob::Glob;
use super::schema;
use crate::k8s::{Pairs, Taint, Toleration};

pub const LONGEST_LIST: usize = 128;

static BUILT_IN: LazyLock<Policy> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        spec: Policy,
    }
    // The file gives every field, so the defaults below, which read this value, are not called.
    serde_saphyr::from_str::<File>(include_str!("../../policies/default.yaml")).expect("a test reads this file").spec
});

/// What gpuveil does to the pods of the namespaces that name this policy. Every field is optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a mapping")]
#[schemars(transform = schema::refuse_unknown_fields)]
pub struct Policy {
    /// The taints that reserve GPU nodes. GPU pods get tolerations for them, and other pods may not
    /// tolerate them. A list given here replaces the default one.
    #[serde(default = "default::taints")]
    #[schemars(length(max = LONGEST_LIST))]
    pub taints: Vec<PolicyTaint>,

    /// The RuntimeClass for NVIDIA pods that name none. It is added only while it exists. Empty adds none.
    #[serde(default = "default::runtime_class_name")]
    #[schemars(length(max = 253), pattern(schema::OBJECT_NAME_OR_EMPTY))]
    pub runtime_class_name: String,

    /// Whether containers without a GPU also get an empty CUDA_VISIBLE_DEVICES. Turn it off for
    /// programs that crash on an empty one.
    #[serde(default = "default::set_cuda_visible_devices")]
    pub set_cuda_visible_devices: bool,

    /// More resource names that give an NVIDIA GPU, as patterns.
    #[serde(default = "default::extra_resources")]
    #[schemars(length(max = LONGEST_LIST))]
    pub extra_resources: Vec<Glob>,

    /// More DRA device classes that give an NVIDIA GPU, as patterns.
    #[serde(default = "default::extra_device_classes")]
    #[schemars(length(max = LONGEST_LIST))]
    pub extra_device_classes: Vec<Glob>,

    /// Containers that may use every GPU of their node without a request.
    #[serde(default = "default::allow_unrequested")]
    #[schemars(length(max = LONGEST_LIST))]
    pub allow_unrequested: Vec<ContainerMatcher>,

    /// Containers that may keep NVIDIA_VISIBLE_DEVICES=none, which loads the driver's libraries. On some
    /// nodes it also gives them devices.
    #[serde(default = "default::allow_driver_libraries")]
    #[schemars(length(max = LONGEST_LIST))]
    pub allow_driver_libraries: Vec<ContainerMatcher>,

    /// What to do about a check, by its id: Deny, Warn or Ignore. Other checks keep their default.
    #[serde(default = "default::actions")]
    #[schemars(with = "BTreeMap<String, CheckAction>", transform = schema::refuse_unknown_checks)]
    pub actions: BTreeMap<Check, CheckAction>,
}

mod default {
    use super::*;

    macro_rules! from_built_in {
        ($($field:ident: $type:ty),*) => {$(
            pub fn $field() -> $type {
                BUILT_IN.$field.to_owned()
            }
        )*};
    }

    from_built_in!(
        taints: Vec<PolicyTaint>,
        runtime_class_name: String,
        set_cuda_visible_devices: bool,
        extra_resources: Vec<Glob>,
        extra_device_classes: Vec<Glob>,
        allow_unrequested: Vec<ContainerMatcher>,
        allow_driver_libraries: Vec<ContainerMatcher>,
        actions: BTreeMap<Check, CheckAction>
    );
}

impl Default for Policy {
    fn default() -> Self {
        BUILT_IN.clone()
    }
}

impl Policy {
    /// Whether a node's taint is one of those that reserve GPU nodes.
    pub fn lists(&self, taint: &Taint) -> bool {
        self.taints.iter().any(|ours| ours.describes(taint))
    }

    pub fn action(&self, check: Check) -> CheckAction {
        self.actions.get(&check).copied().unwrap_or(check.default_action())
    }
}

/// A taint that reserves GPU nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping")]
#[schemars(transform = schema::refuse_unknown_fields)]
pub struct PolicyTaint {
    /// The taint's key, such as nvidia.com/gpu.
    #[schemars(length(max = 317), pattern(schema::KEY))]
    pub key: String,

    /// The taint's value. Without one, a taint of this key counts whatever its value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(pattern(schema::VALUE))]
    pub value: String,

    /// The taint's effect.
    #[serde(default)]
    pub effect: Effect,

    /// Only pods with a GPU of this vendor get the toleration. Without one, all GPU pods do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vendor")]
    pub vendor: Option<Vendor>,
}

impl PolicyTaint {
    /// Whether a node's taint is this one.
    pub fn describes(&self, taint: &Taint) -> bool {
        self.key == taint.key
            && self.effect.name() == taint.effect
            && (self.value.is_empty() || self.value == taint.value)
    }

    /// Whether the toleration opens every node that has this taint.
    pub fn is_covered_by(&self, toleration: &Toleration) -> bool {
        self.is_touched_by(toleration) && (!self.value.is_empty() || toleration.accepts_any_value())
    }

    /// Whether the toleration could open some node that has this taint.
    pub fn is_touched_by(&self, toleration: &Toleration) -> bool {
        toleration.addresses(&self.key, self.effect.name())
            && (self.value.is_empty() || toleration.accepts(&self.value))
    }

    /// The narrowest toleration that covers it.
    pub fn toleration(&self) -> Toleration<'_> {
        Toleration {
            key: self.key.as_str().into(),
            operator: if self.value.is_empty() { "Exists" } else { "Equal" }.into(),
            value: self.value.as_str().into(),
            effect: self.effect.name().into(),
        }
    }

    pub fn as_taint(&self) -> Taint {
        Taint { key: self.key.clone(), value: self.value.clone(), effect: self.effect.name().into() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr, EnumString)]
pub enum Effect {
    #[default]
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Effect {
    fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Vendor {
    #[serde(rename = "NVIDIA")]
    Nvidia,
    #[serde(rename = "AMD")]
    Amd,
    Intel,
    Hygon,
    Iluvatar,
    MetaX,
    MooreThreads,
    Biren,
}

/// The containers that a permission is for. Give at least one field; all that are given must match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a mapping")]
#[schemars(transform = schema::refuse_unknown_fields, transform = schema::refuse_empty_exemption)]
pub struct ContainerMatcher {
    /// Labels that the pod must have, all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "BTreeMap<String, String>", extend("minProperties" = 1, "maxProperties" = LONGEST_LIST))]
    pub pod_labels: Option<BTreeMap<String, String>>,

    /// Patterns, of which the container's name must match one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<Glob>", length(min = 1, max = LONGEST_LIST))]
    pub containers: Option<Vec<Glob>>,

    /// Patterns, of which the container's image, as the pod writes it, must match one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<Glob>", length(min = 1, max = LONGEST_LIST))]
    pub images: Option<Vec<Glob>>,
}

impl ContainerMatcher {
    pub fn matches_labels(&self, labels: &Pairs) -> bool {
        self.pod_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
    }

    pub fn matches_container(&self, name: &str, image: &str) -> bool {
        let allows = |globs: &Option<Vec<Glob>>, text| {
            globs.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(text)))
        };
        allows(&self.containers, name) && allows(&self.images, image)
    }
}
