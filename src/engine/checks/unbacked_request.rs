//! `unbacked-request`: a kubelet ignores a resource that its node lacks. A pod that skips the
//! scheduler would run with no allocation, and the image's NVIDIA_VISIBLE_DEVICES=all would apply.
//! Nor does it check that a claim was allocated on its own node, and devices have the same names on every node.

use crate::engine::facts::{Answer, LookupKind};
use crate::engine::hit::Hit;
use crate::engine::member::{Holding, Member};
use crate::engine::node::Node;
use crate::engine::requests;
use crate::engine::subject::Subject;
use crate::text::Quoted;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let mut hits = lacking_resources(subject);
    hits.extend(claim_from_elsewhere(subject));
    hits
}

/// No scheduler allocates the claims of a pod with a `nodeName`, so it can run only on another pod's allocation.
fn claim_from_elsewhere<'a>(subject: &Subject) -> Option<Hit<'a>> {
    let node = subject.pinned_node_name()?;
    let reference = subject.spec.resource_claims.iter().find(|reference| {
        let (kind, name) = LookupKind::of_claim(reference);
        match subject.facts.answer(kind, name) {
            Some(Answer::Claim(claim)) => {
                claim.device_classes.iter().any(|class| requests::class_vendor(class, subject.policy).is_some())
                    && claim.allocated_node.as_deref() != Some(node)
            }
            Some(Answer::Missing) => !subject.facts.drops_claims(),
            _ => false,
        }
    })?;
    Some(Hit::new(
        subject.ordinary(),
        "/spec/nodeName",
        format!(
            "nodeName picks the node {}, where the claim {} is not allocated",
            Quoted(node),
            Quoted(&reference.name)
        ),
        "Remove nodeName, and choose the node with a nodeSelector.",
    ))
}

fn lacking_resources<'a>(subject: &Subject) -> Vec<Hit<'a>> {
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
    let names = || member.requested_nvidia_gpus().map(|(name, _)| name);
    names().next().filter(|_| !names().any(|name| node.resources.contains_key(name)))
}
