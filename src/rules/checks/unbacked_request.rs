//! `unbacked-request`: a kubelet ignores a resource that its node lacks. A pod that skips the
//! scheduler would run with no allocation, and the image's NVIDIA_VISIBLE_DEVICES=all would apply.
//! Nor does it check that a claim was allocated on its own node, and devices have the same names on every node.

use super::check::{Check, Excusal};
use crate::gpu::{Answer, ClassifiedContainer, ClassifiedPod, Holding, LookupKind, Node};
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "unbacked-request", summary: "nodeName picks a node that lacks the requested GPU" },
    default_action: CheckAction::Deny,
    excusal: Excusal::NotAdvised,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let mut matches = lacking_resources(pod);
    matches.extend(claim_from_elsewhere(pod));
    matches
}

/// Finds a claim that was not allocated on the pod's node. No scheduler allocates the claims of a pod with a
/// `nodeName`, so it can run only on another pod's allocation.
fn claim_from_elsewhere<'a>(pod: &ClassifiedPod) -> Option<RuleMatch<'a>> {
    let node = pod.pinned_node_name()?;
    let reference = pod.spec.resource_claims.iter().find(|reference| {
        let (kind, name) = LookupKind::of_claim(reference);
        match pod.facts.answer(kind, name) {
            Some(Answer::Claim(claim)) => claim.gives_gpu(pod.policy) && claim.allocated_node.as_deref() != Some(node),
            Some(Answer::Missing) => !pod.facts.drops_claims(),
            _ => false,
        }
    })?;
    Some(RuleMatch::new(
        pod.ordinary_containers(),
        "/spec/nodeName",
        format!(
            "nodeName picks the node {}, where the claim {} is not allocated",
            Quoted(node),
            Quoted(&reference.name)
        ),
        "Remove nodeName, and choose the node with a nodeSelector.",
    ))
}

fn lacking_resources<'a>(pod: &ClassifiedPod) -> Vec<RuleMatch<'a>> {
    let Some(node) = pod.pinned_node() else { return Vec::new() };
    let matches = pod.holding(Holding::Nvidia).filter_map(|container| {
        let resource = lacking(container, node)?;
        // The scheduler makes the claim for a resource that DRA serves, so a pod that skips it gets none.
        let (how, fix) = match node.offers(resource) {
            true => ("has only DRA devices for", "Remove nodeName, and choose the node with a nodeSelector."),
            false => ("has no", "Remove nodeName, and the cluster finds a node that has it."),
        };
        Some(RuleMatch::new(
            [container],
            "/spec/nodeName",
            format!(
                "nodeName picks the node {}, which {how} {}, so no GPU would be assigned and all might be visible",
                Quoted(node.name()),
                Quoted(resource)
            ),
            fix,
        ))
    });
    matches.collect()
}

/// The container's first NVIDIA resource, if the node has none of them.
pub fn lacking<'a>(container: &ClassifiedContainer<'a>, node: &Node) -> Option<&'a str> {
    let names = || container.requested_nvidia_gpus().map(|(name, _)| name);
    names().next().filter(|_| !names().any(|name| node.advertises(name)))
}
