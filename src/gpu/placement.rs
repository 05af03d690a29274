//! Whether a pod can be placed on a node. Admission's checks, `explain` and `doctor` all ask here.

use super::classified_pod::ClassifiedPod;
use super::node::{Node, Supply};
use super::node_index::NodeIndex;
use super::runtime_class::RuntimeClass;
use crate::k8s::Taint;
use crate::policy::{Policy, Vendor};

/// The most comparisons of a pod's constraints with nodes that one review may cost.
const MOST_NODE_COMPARISONS: usize = 5_000_000;

/// Why a node cannot give a pod what it requests of one resource.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shortage {
    NotAdvertised,
    /// Even an empty node has too little.
    TooSmall {
        allocatable: u64,
    },
    /// The node has enough, but other pods hold it.
    InUse,
}

/// Compares a request with a node, of which other pods take `used`. `None` means that the request fits.
pub fn shortage(node: &Node, resource: &str, needed: u64, used: u64) -> Option<Shortage> {
    let Supply { allocatable, capacity } = node.schedulable_supply(resource);
    if capacity == 0 {
        Some(Shortage::NotAdvertised)
    } else if allocatable < needed {
        Some(Shortage::TooSmall { allocatable })
    } else {
        (allocatable - needed < used).then_some(Shortage::InUse)
    }
}

/// Whether a taint keeps the scheduler from placing the pod.
pub fn is_blocked_by(pod: &ClassifiedPod, taint: &Taint) -> bool {
    taint.blocks() && !pod.tolerates(taint)
}

/// The first taint that keeps the pod off the node and does not pass by itself.
pub fn blocking_taint<'n>(pod: &ClassifiedPod, node: &'n Node) -> Option<&'n Taint> {
    node.lasting_taints(pod.policy).find(|taint| is_blocked_by(pod, taint))
}

/// Whether the pod's node selector and required affinity allow the node.
pub fn selects(pod: &ClassifiedPod, node: &Node) -> bool {
    unmet_label(pod.node_selector(), node).is_none() && pod.spec.affinity.allows(node.name(), |key| node.label(key))
}

/// The first label of a node selector that the node lacks.
pub fn unmet_label<'s>(
    mut selector: impl Iterator<Item = (&'s str, &'s str)>,
    node: &Node,
) -> Option<(&'s str, &'s str)> {
    selector.find(|(key, value)| node.label(key) != Some(value))
}

/// Whether the node reports its runtime's handlers, and the class's is not among them.
pub fn lacks_handler(node: &Node, class: &RuntimeClass) -> bool {
    let handlers = &node.shape().runtime_handlers;
    !class.handler.is_empty() && !handlers.is_empty() && !handlers.contains(&class.handler)
}

/// Whether some nodes offer NVIDIA GPUs, and all of them report that they lack the class's handler. A node that offers
/// none yet does not count, because the toolkit sets the handler up before the device plugin starts.
pub fn no_gpu_node_has_handler(nodes: &NodeIndex, class: &RuntimeClass, policy: &Policy) -> bool {
    let is_nvidia = |node: &&Node| node.offered_vendors(policy).any(|vendor| vendor == Vendor::Nvidia);
    let mut nodes = nodes.shapes().map(|(node, _)| node).filter(is_nvidia).peekable();
    nodes.peek().is_some() && nodes.all(|node| lacks_handler(node, class))
}

/// Whether matching the pod against every node is too much work for one review.
pub fn is_too_costly(pod: &ClassifiedPod) -> bool {
    let constraints = pod.tolerations().count() + pod.spec.node_selector.iter().count() + pod.spec.affinity.size();
    constraints.saturating_mul(pod.facts.nodes.count()) > MOST_NODE_COMPARISONS
}
