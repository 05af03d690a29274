//! The taints that come and go by themselves. A cordoned or starting node is judged as it will be afterwards.

use crate::k8s::Taint;
use crate::policy::Policy;

const KEYS: &[&str] = &[
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cilium.io/agent-not-ready",
    "karpenter.sh/disrupted",
    "karpenter.sh/unregistered",
    "ebs.csi.aws.com/agent-not-ready",
    "efs.csi.aws.com/agent-not-ready",
    "nodewright.nvidia.com",
    "skyhook.nvidia.com",
];
const PREFIXES: &[&str] = &[
    "node.cloudprovider.kubernetes.io/",
    "readiness.k8s.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
];
/// The cluster autoscaler's keys, whose values are times.
const TIMED_KEYS: &[&str] = &["ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"];

/// Whether a taint goes away by itself. One that the policy lists never does.
pub fn is_passing_taint(taint: &Taint, policy: &Policy) -> bool {
    let key = taint.key.as_str();
    (KEYS.contains(&key) || TIMED_KEYS.contains(&key) || PREFIXES.iter().any(|prefix| key.starts_with(prefix)))
        && !policy.lists(taint)
}

/// Drops the value of a taint if it is a time, which would make every such node unlike the others.
pub fn without_timestamp(taint: Taint) -> Taint {
    if TIMED_KEYS.contains(&taint.key.as_str()) { Taint { value: String::new(), ..taint } } else { taint }
}
