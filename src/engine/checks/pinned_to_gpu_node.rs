//! `pinned-to-gpu-node`: `nodeName` skips the scheduler, and a kubelet does not enforce NoSchedule taints.

use crate::engine::hit::{Hit, request_a_gpu};
use crate::engine::subject::Subject;
use crate::text::Quoted;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let node = subject.pinned_node().filter(|_| !subject.is_gpu_pod());
    let hit = node.and_then(|node| {
        let taint = node.policy_taints(subject.policy).find(|taint| !subject.tolerates(taint))?;
        Some(Hit::new(
            subject.ordinary(),
            "/spec/nodeName",
            format!(
                "no GPU is requested, but nodeName picks the node {}, which {taint} reserves for GPU work",
                Quoted(&node.name)
            ),
            concat!("Remove nodeName, or ", request_a_gpu!(), "."),
        ))
    });
    hit.into_iter().collect()
}
