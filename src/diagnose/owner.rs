//! The workload that a pod belongs to.

use std::fmt;

use serde::Serialize;

use crate::k8s::Metadata;

/// The kinds that make ReplicaSets, which they name after themselves and a hash that the pods have as this label.
const ROLLOUTS: [(&str, &str); 2] = [("Deployment", "pod-template-hash"), ("Rollout", "rollouts-pod-template-hash")];

/// The object that controls a pod, or the pod itself if nothing does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Workload {
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl Workload {
    /// Names a workload.
    pub fn new(namespace: &str, kind: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), kind: kind.into(), name: name.into() }
    }

    /// The workload of a pod. It is told from the pod alone, so that no further right is needed.
    pub fn of(pod: &Metadata) -> Self {
        let (kind, name) = pod.controller().map_or(("Pod", &*pod.name), |owner| (&owner.kind, &owner.name));
        let rollout = ROLLOUTS
            .into_iter()
            .filter(|_| kind == "ReplicaSet")
            .find_map(|(kind, label)| Some((kind, name.strip_suffix(pod.labels.get(label)?)?.strip_suffix('-')?)));
        let (kind, name) = rollout.unwrap_or((kind, name));
        Self::new(&pod.namespace, kind, name)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
