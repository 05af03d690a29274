//! The taints that a policy lists. The doc comments of the fields are what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use super::schema;
use crate::k8s::{Taint, Toleration};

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

    /// Whether the toleration matches this taint on every node that has it.
    pub fn is_covered_by(&self, toleration: &Toleration) -> bool {
        self.is_touched_by(toleration) && (!self.value.is_empty() || toleration.accepts_any_value())
    }

    /// Whether the toleration could match this taint on some node.
    pub fn is_touched_by(&self, toleration: &Toleration) -> bool {
        toleration.addresses(&self.key, self.effect.name())
            && (self.value.is_empty() || toleration.accepts(&self.value))
    }

    /// The narrowest toleration that covers this taint.
    pub fn toleration(&self) -> Toleration<'_> {
        Toleration {
            key: self.key.as_str().into(),
            operator: if self.value.is_empty() { "Exists" } else { "Equal" }.into(),
            value: self.value.as_str().into(),
            effect: self.effect.name().into(),
        }
    }

    /// This taint as a node would have it.
    pub fn as_taint(&self) -> Taint {
        Taint { key: self.key.clone(), value: self.value.clone(), effect: self.effect.name().into() }
    }
}

/// The effect of a taint.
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

/// The maker of a GPU.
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
