//! `unbacked-request`: a kubelet ignores a resource that its node lacks. A pod that skips the
//! scheduler would run with no allocation, and the image's NVIDIA_VISIBLE_DEVICES=all would apply.

use crate::engine::hit::Hit;
use crate::engine::member::{Holding, Member};
use crate::engine::node::Node;
use crate::engine::requests::Meaning;
use crate::engine::subject::Subject;
use crate::text::Quoted;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let Some(node) = subject.pinned_node() else { return Vec::new() };
    let hits = subject.holding(Holding::Nvidia).filter_map(|member| {
        let resource = lacking(member, node)?;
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

/// The container's first NVIDIA resource, if the node has none of them.
pub fn lacking<'a>(member: &Member<'a>, node: &Node) -> Option<&'a str> {
    let names = || member.requested(Meaning::Nvidia).map(|(name, _)| name);
    names().next().filter(|_| !names().any(|name| node.resources.contains_key(name)))
}
