//! `pinned-to-gpu-node`: `nodeName` skips the scheduler, and a kubelet does not enforce NoSchedule taints.

use super::check::{Check, Excusal};
use crate::gpu::ClassifiedPod;
use crate::policy::CheckAction;
use crate::rules::rule_match::{RuleMatch, request_a_gpu};
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "pinned-to-gpu-node", summary: "nodeName puts a pod without a GPU on a reserved GPU node" },
    default_action: CheckAction::Deny,
    excusal: Excusal::WholePod,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let node = pod.pinned_node().filter(|_| !pod.is_gpu_pod());
    let rule_match = node.and_then(|node| {
        let taint = node.policy_taints(pod.policy).find(|taint| !pod.tolerates(taint))?;
        Some(RuleMatch::new(
            pod.ordinary_containers(),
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
