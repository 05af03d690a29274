//! `unbacked-request`: a kubelet ignores a resource that its node lacks. A pod that skips the
//! scheduler would run with no allocation, and the image's NVIDIA_VISIBLE_DEVICES=all would apply.

use crate::engine::hit::Hit;
use crate::engine::member::Holding;
use crate::engine::requests::Meaning;
use crate::engine::subject::Subject;
use crate::text::Quoted;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let Some(node) = subject.pinned_node() else { return Vec::new() };
    let unbacked = subject
        .holding(Holding::Nvidia)
        .filter(|member| !member.requested(Meaning::Nvidia).any(|(name, _)| node.resources.contains_key(name)));
    let hits = unbacked.filter_map(|member| {
        let (resource, _) = member.requested(Meaning::Nvidia).next()?;
        Some(Hit::new(
            [member],
            "/spec/nodeName",
            format!(
                "nodeName picks the node {}, which has no {}, so no GPU would be assigned and all might be visible",
                Quoted(&node.name),
                Quoted(resource)
            ),
            "Remove nodeName, and the cluster finds a node that has it.",
        ))
    });
    hits.collect()
}
