//! The ids of the checks, and what a policy may do about each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

/// In the order in which findings are reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(try_from = "String", into = "&str")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    ExposedContainer,
    PrivilegedContainer,
    DeviceMount,
    DeviceAnnotation,
    DeviceClaim,
    EnvFromOverride,
    InvalidRequest,
    UnbackedRequest,
    StrayToleration,
    IncidentalToleration,
    PinnedToGpuNode,
    TolerationMismatch,
    Unschedulable,
    BlindGpu,
    LostGpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CheckAction {
    Deny,
    Warn,
    Ignore,
}

impl TryFrom<String> for Check {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        Self::VARIANTS.iter().copied().find(|check| check.id() == id).ok_or_else(Self::unknown)
    }
}

impl Check {
    pub fn unknown() -> String {
        let ids: Vec<_> = Self::VARIANTS.iter().map(|check| check.id()).collect();
        format!("unknown check; the valid ones are {}", ids.join(", "))
    }

    pub fn id(self) -> &'static str {
        self.into()
    }

    /// What gives a pod more than its share is denied. What only hurts the pod itself warns.
    pub fn default_action(self) -> CheckAction {
        match self {
            Self::ExposedContainer
            | Self::PrivilegedContainer
            | Self::DeviceMount
            | Self::DeviceAnnotation
            | Self::DeviceClaim
            | Self::EnvFromOverride
            | Self::InvalidRequest
            | Self::UnbackedRequest
            | Self::StrayToleration
            | Self::PinnedToGpuNode => CheckAction::Deny,
            Self::IncidentalToleration
            | Self::TolerationMismatch
            | Self::Unschedulable
            | Self::BlindGpu
            | Self::LostGpu => CheckAction::Warn,
        }
    }
}
