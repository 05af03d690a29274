//! The pods that are meant to see GPUs, or that belong to the cluster itself.

use serde::Serialize;

use crate::diagnose::snapshot::NamespaceInfo;
use crate::diagnose::stack::StackComponent;
use crate::diagnose::visibility::{Leak, Route};
use crate::gpu::Creator;
use crate::k8s::Pod;

/// How the namespaces start in which OpenShift and GKE run their own agents.
const PLATFORM_NAMESPACES: &[&str] = &["openshift-", "gke-managed-", "gke-gmp-system", "gmp-system"];

/// Why `scan` does not count a pod's GPUs as a leak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exclusion {
    GpuStack,
    System,
    /// The policy's `allowUnrequested` lists the container.
    Allowed,
    /// The policy's `exceptions` cover every leak of the pod.
    Excused,
}

/// Returns why a leak is not counted, if it is not. An image or a namespace alone covers only what is no request for
/// GPUs. To cover the rest, the pod must be a node agent.
pub fn reason<'a>(
    pod: &Pod,
    namespace_info: &NamespaceInfo,
    mut leaks: impl Iterator<Item = &'a Leak>,
) -> Option<Exclusion> {
    let namespace = &*pod.metadata.namespace;
    let is_system = namespace_info.is_excluded(namespace)
        || (!namespace_info.is_opted_in() && PLATFORM_NAMESPACES.iter().any(|start| namespace.starts_with(start)));
    let reason =
        StackComponent::of(&pod.spec).map(|_| Exclusion::GpuStack).or(is_system.then_some(Exclusion::System))?;
    // The GPU Operator's ClusterPolicy owns the pods that validate each node.
    let is_agent = Creator::of_stored(pod) != Creator::Anyone || pod.metadata.is_owned_by("ClusterPolicy");
    let is_incidental = |leak: &Leak| leak.route == Route::NotHidden || (is_system && leak.route == Route::Privileged);
    (is_agent || leaks.all(is_incidental)).then_some(reason)
}
