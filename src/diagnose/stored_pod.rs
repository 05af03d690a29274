//! A pod that the API server holds, with the little of its status that tells what runs.

use serde::Deserialize;

use crate::k8s::{Container, List, Mapping, Metadata, Pod, PodSpec, Text};

/// A pod's view, with its status.
#[derive(Debug, Deserialize)]
#[serde(from = "StoredPodFields<'a>", bound(deserialize = "'de: 'a"))]
pub struct StoredPod<'a> {
    pub pod: Pod<'a>,
    pub status: StoredStatus<'a>,
}

/// The fields of a stored pod. They are listed again, because `#[serde(flatten)]` would copy every field of the pod,
/// the unread ones too.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct StoredPodFields<'a> {
    metadata: Mapping<Metadata<'a>>,
    spec: Mapping<PodSpec<'a>>,
    status: StoredStatus<'a>,
}

impl<'a> From<StoredPodFields<'a>> for StoredPod<'a> {
    fn from(StoredPodFields { metadata, spec, status }: StoredPodFields<'a>) -> Self {
        Self { pod: Pod { metadata, spec, ..Pod::default() }, status }
    }
}

/// The part of a pod's status that tells which containers run.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct StoredStatus<'a> {
    pub phase: Text<'a>,
    init_container_statuses: List<ContainerExit<'a>>,
    container_statuses: List<ContainerExit<'a>>,
    ephemeral_container_statuses: List<ContainerExit<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ContainerExit<'a> {
    name: Text<'a>,
    state: ContainerState,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    terminated: Option<Terminated>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    exit_code: i64,
}

impl StoredStatus<'_> {
    /// Whether all of the pod's containers have ended for good.
    pub fn has_finished(&self) -> bool {
        matches!(&*self.phase, "Succeeded" | "Failed")
    }

    /// The node that a pod with this status and `nodeName` takes up room on.
    pub fn occupied_node<'n>(&self, node_name: &'n str) -> Option<&'n str> {
        (!node_name.is_empty() && !self.has_finished()).then_some(node_name)
    }
}

impl StoredPod<'_> {
    /// The node that the pod takes up room on.
    pub fn occupied_node(&self) -> Option<&str> {
        self.status.occupied_node(&self.pod.spec.node_name)
    }

    /// Whether a container has ended and will not start again.
    pub fn has_ended(&self, container: &str) -> bool {
        let exit_code = |statuses: &List<ContainerExit>| {
            Some(statuses.iter().find(|status| status.name == container)?.state.terminated.as_ref()?.exit_code)
        };
        let (spec, status) = (&self.pod.spec, &self.status);
        if status.has_finished() || exit_code(&status.ephemeral_container_statuses).is_some() {
            return true;
        }
        let own = spec.init_and_ordinary_containers().find(|own| own.name == container);
        let init_code = exit_code(&status.init_container_statuses);
        let (Some(own), Some(code)) = (own, init_code.or(exit_code(&status.container_statuses))) else { return false };
        let is_restarted = match (&*own.restart_policy, &*spec.restart_policy) {
            ("Always", _) => true,
            ("Never", _) | ("", "Never") => false,
            ("", "Always") if init_code.is_none() => true,
            _ => code != 0,
        };
        !is_restarted
            && !own.has_restart_rule_for(code)
            && !spec.init_and_ordinary_containers().any(Container::can_restart_pod)
    }
}
