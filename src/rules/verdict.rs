//! What the engine answers.

use json_patch::PatchOperation;
use serde::{Serialize, Serializer};
use strum::IntoStaticStr;

use crate::policy::Check;

#[derive(Debug, Default)]
pub struct Verdict {
    /// Paths start at the pod: `/spec/...` and `/metadata...`.
    pub patch: Vec<PatchOperation>,
    /// At most one for each rule and action.
    pub findings: Vec<Finding>,
}

impl Verdict {
    pub fn allowed(&self) -> bool {
        self.messages(Action::Deny).next().is_none()
    }

    pub fn messages(&self, action: Action) -> impl Iterator<Item = &str> {
        self.findings.iter().filter(move |finding| finding.action == action).map(|finding| finding.message.as_str())
    }

    /// The denial of a pod that could not be judged at all.
    pub fn unjudged(rule: Rule, explanation: &str) -> Self {
        let message = format!("[{}] {explanation}", rule.id());
        let finding = Finding { rule, action: Action::Deny, containers: Vec::new(), message, pointer: String::new() };
        Self { patch: Vec::new(), findings: vec![finding] }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub action: Action,
    pub containers: Vec<String>,
    /// One printable line: `[rule-id] containers: cause. Fix.`
    pub message: String,
    /// The first field at fault, as a JSON pointer from the pod.
    #[serde(skip)]
    pub pointer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
pub enum Action {
    Change,
    Warn,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    HideGpus,
    KeepAllocation,
    AddTolerations,
    AddRuntimeClass,
    Check(Check),
    PolicyUnavailable,
    LookupFailed,
}

impl Rule {
    pub fn id(self) -> &'static str {
        match self {
            Self::Check(check) => check.id(),
            other => other.into(),
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::HideGpus => "GPUs are hidden from a container that was not allocated them",
            Self::KeepAllocation => "Variables that would override a GPU allocation are removed",
            Self::AddTolerations => "A GPU pod gets tolerations for the taints of GPU nodes",
            Self::AddRuntimeClass => "An NVIDIA pod gets the runtime class",
            Self::Check(Check::ExposedContainer) => {
                "A container's GPU variables are wrong and can no longer be changed"
            }
            Self::Check(Check::PrivilegedContainer) => "A privileged container can reach a GPU node",
            Self::Check(Check::DeviceMount) => "A mount takes GPUs without a request",
            Self::Check(Check::DeviceAnnotation) => "An annotation takes GPUs without a request",
            Self::Check(Check::DeviceClaim) => "A DRA claim gives GPUs that others hold",
            Self::Check(Check::InvalidRequest) => "A GPU request has a quantity that Kubernetes cannot allocate",
            Self::Check(Check::EnvFromOverride) => "envFrom can override a GPU allocation",
            Self::Check(Check::UnbackedRequest) => "nodeName picks a node that lacks the requested GPU",
            Self::Check(Check::StrayToleration) => "A pod without a GPU tolerates the taint of GPU nodes",
            Self::Check(Check::IncidentalToleration) => "A pod without a GPU may land on a GPU node by accident",
            Self::Check(Check::PinnedToGpuNode) => "nodeName puts a pod without a GPU on a reserved GPU node",
            Self::Check(Check::TolerationMismatch) => "A toleration just misses the taint of a GPU node",
            Self::Check(Check::Unschedulable) => "No known node could take a GPU pod",
            Self::Check(Check::BlindGpu) => "CUDA_VISIBLE_DEVICES hides a container's own GPUs",
            Self::Check(Check::LostGpu) => "A container seems to expect a GPU that it does not request",
            Self::PolicyUnavailable => "The namespace's policy is missing or invalid",
            Self::LookupFailed => "An object that a check depends on could not be read",
        }
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}
