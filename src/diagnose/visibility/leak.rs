//! One way in which a container gets GPUs that are not its own, and how sure that is.

use std::borrow::Cow;

use serde::Serialize;
use strum::IntoStaticStr;

use crate::rules::{
    Rule, device_annotation, device_claim, device_mount, env_from_override, invalid_request, privileged_container,
    request_a_gpu, unbacked_request,
};

/// One way in which a container gets GPUs that are not its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leak {
    pub certainty: Certainty,
    pub route: Route,
    pub cause: Cow<'static, str>,
    /// What must also hold, and cannot be seen from the API.
    pub only_if: Vec<LeakCondition>,
}

impl Leak {
    /// Creates a leak. Its certainty follows from the conditions that it depends on.
    pub fn new(
        route: Route,
        cause: impl Into<Cow<'static, str>>,
        conditions: impl IntoIterator<Item = Option<LeakCondition>>,
    ) -> Self {
        let only_if: Vec<_> = conditions.into_iter().flatten().collect();
        let certainty = only_if.iter().map(|condition| condition.certainty()).max().unwrap_or(Certainty::Certain);
        Self { certainty, route, cause: cause.into(), only_if }
    }
}

/// How sure a leak is. The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Certainty {
    Certain,
    /// The pod asks for GPUs, and the node's settings decide whether it gets them.
    Likely,
    /// It is not known that the pod asks for GPUs, or that its node has any.
    Possible,
}

/// The way by which a container gets GPUs. `docs/scan.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Route {
    Privileged,
    Env,
    EnvFrom,
    Annotation,
    Mount,
    Claim,
    InvalidRequest,
    UnbackedRequest,
    NotHidden,
}

impl Route {
    /// The check that denies the route, and that an exception can name. Mutations close the other routes.
    pub fn check(self) -> Option<Rule> {
        let check = match self {
            Self::Privileged => privileged_container::CHECK,
            Self::EnvFrom => env_from_override::CHECK,
            Self::Annotation => device_annotation::CHECK,
            Self::Mount => device_mount::CHECK,
            Self::Claim => device_claim::CHECK,
            Self::InvalidRequest => invalid_request::CHECK,
            Self::UnbackedRequest => unbacked_request::CHECK,
            Self::Env | Self::NotHidden => return None,
        };
        Some(check.rule)
    }

    /// How to close the route.
    pub fn fix(self) -> &'static str {
        match self {
            Self::Privileged => {
                "Remove \"privileged: true\". A node agent that needs it belongs in an excluded namespace, or in the policy's allowUnrequested."
            }
            Self::Env => concat!("Delete that variable from env. To use a GPU, ", request_a_gpu!(), "."),
            Self::EnvFrom => "Delete that key from the ConfigMap or Secret, and restart the pods.",
            Self::Annotation => concat!("Remove the annotation. To use a GPU, ", request_a_gpu!(), "."),
            Self::Mount => concat!("Remove the mount. To use a GPU, ", request_a_gpu!(), "."),
            Self::Claim => "Claim GPUs of the class gpu.nvidia.com, without adminAccess.",
            Self::InvalidRequest => "Request the whole number of GPUs that is needed, with an equal limit.",
            Self::UnbackedRequest => {
                "Create the pod again without nodeName. If the node should have that resource, run: gpuveil doctor"
            }
            Self::NotHidden => {
                "Set NVIDIA_VISIBLE_DEVICES=void in env. In an enforcing namespace gpuveil does that for every new pod."
            }
        }
    }
}

/// Something that a leak depends on, and that cannot be seen from the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeakCondition {
    NodeHasGpus,
    ImageAsks,
    ValueNamesGpus,
    NoneGivesDevices,
    DefaultRuntimeIsNvidia,
    RuntimeClassIsNvidia,
    RuntimeHonoursIt,
    AllocatedWithoutCdi,
}

impl LeakCondition {
    fn certainty(self) -> Certainty {
        match self {
            Self::NodeHasGpus | Self::ImageAsks | Self::ValueNamesGpus | Self::NoneGivesDevices => Certainty::Possible,
            _ => Certainty::Likely,
        }
    }

    /// The condition, in words that read after "if".
    pub fn clause(self) -> &'static str {
        match self {
            Self::NodeHasGpus => "the node has GPUs",
            Self::ImageAsks => "its image asks for GPUs (CUDA images do)",
            Self::ValueNamesGpus => "that value names GPUs",
            Self::NoneGivesDevices => "the node gives devices for that value (Jetson nodes do)",
            Self::DefaultRuntimeIsNvidia => "the node's default runtime is NVIDIA's",
            Self::RuntimeClassIsNvidia => "its runtime class leads to NVIDIA's runtime",
            Self::RuntimeHonoursIt => "the node's runtime is set up to honour that",
            Self::AllocatedWithoutCdi => "the node hands out GPUs through that variable, and not through CDI",
        }
    }
}
