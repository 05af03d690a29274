//! `pinned-to-gpu-node`: `nodeName` skips the scheduler, and a kubelet does not enforce NoSchedule taints.

use crate::gpu::ClassifiedPod;
use crate::rules::rule_match::{RuleMatch, request_a_gpu};
use crate::text::Quoted;

pub fn find<'a>(pod: &ClassifiedPod) -> Vec<RuleMatch<'a>> {
    let node = pod.pinned_node().filter(|_| !pod.is_gpu_pod());
    let rule_match = node.and_then(|node| {
        let taint = node.policy_taints(pod.policy).find(|taint| !pod.tolerates(taint))?;
        Some(RuleMatch::new(
            pod.ordinary(),
            "/spec/nodeName",
            format!(
                "no GPU is requested, but nodeName picks the node {}, which {taint} reserves for GPU work",
                Quoted(node.name())
            ),
            concat!("Remove nodeName, or ", request_a_gpu!(), "."),
        ))
    });
    rule_match.into_iter().collect()
}
