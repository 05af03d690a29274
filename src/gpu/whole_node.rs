//! Whether a pod takes every GPU of its node. Its privileged containers can then reach no GPU of another pod.

use super::catalog::{ResourceKind, WHOLE_GPUS};
use super::classified_container::ClassifiedContainer;
use super::classified_pod::ClassifiedPod;
use super::node::Node;
use super::selection;

/// Returns how many whole GPUs the pod requests, if no known node that could take the pod has more. Whether a larger
/// node may still come is for the policy's `gpusPerNode` to say.
pub fn gpus_if_no_node_has_more(pod: &ClassifiedPod) -> Option<u64> {
    let (resource, count) = whole_gpus(pod)?;
    let node_name = &pod.spec.node_name;
    let takes_all = if node_name.is_empty() || pod.input.is_running() {
        let is_larger =
            |node: &Node| node.schedulable_supply(resource).capacity >= count && node.gpu_count(pod.policy) > count;
        selection::any_open_node(pod, is_larger).is_none()
    } else {
        pod.facts.node(node_name).is_some_and(|node| holds_every_gpu_of(pod, node))
    };
    takes_all.then_some(count)
}

/// Whether the pod holds every GPU of this node.
pub fn holds_every_gpu_of(pod: &ClassifiedPod, node: &Node) -> bool {
    whole_gpus(pod).is_some_and(|(resource, count)| is_every_gpu_of(pod, resource, count, node))
}

/// Whether one container of the pod holds every GPU of this node, so that there is nothing more for it to see.
pub fn container_holds_every_gpu_of(pod: &ClassifiedPod, container: &ClassifiedContainer, node: &Node) -> bool {
    let is_all = |(resource, count)| WHOLE_GPUS.contains(&resource) && is_every_gpu_of(pod, resource, count, node);
    container.has_gpu() && !is_in_doubt(container) && container.requested_gpus().any(is_all)
}

fn is_every_gpu_of(pod: &ClassifiedPod, resource: &str, count: u64, node: &Node) -> bool {
    // A kubelet ignores a resource that its node lacks, and only the scheduler allocates one that DRA serves.
    let is_allocated = node.advertises(resource) || (node.offers(resource) && pod.pinned_node_name().is_none());
    let all = node.gpu_count(pod.policy);
    is_allocated && all <= count && all == node.schedulable_supply(resource).capacity
}

fn whole_gpus<'a>(pod: &ClassifiedPod<'a>) -> Option<(&'a str, u64)> {
    if pod.containers.iter().any(is_in_doubt) {
        return None;
    }
    pod.peak_gpu_requests().into_iter().filter(|(name, _)| WHOLE_GPUS.contains(name)).max_by_key(|(_, count)| *count)
}

/// Whether a container may get less than its count says. A companion resource turns each GPU into a share of one.
fn is_in_doubt(container: &ClassifiedContainer) -> bool {
    container.has_invalid_request() || container.requested(ResourceKind::Companion).next().is_some()
}
