//! `add-tolerations`. GPU nodes are tainted to keep other pods away, so a GPU pod that does not
//! tolerate the taint stays Pending.

use crate::gpu::ClassifiedPod;
use crate::k8s::Toleration;
use crate::rules::patch::{self, PatchOperation, TextFields};
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;

/// The id and summary of this rule.
pub const RULE: Rule =
    Rule { id: "add-tolerations", summary: "A GPU pod gets tolerations for the taints of GPU nodes" };

const TOLERATIONS: &str = "/spec/tolerations";

/// Adds the tolerations that a GPU pod lacks, and returns what was done.
pub fn make(pod: &mut ClassifiedPod, patch: &mut Vec<PatchOperation>) -> Option<RuleMatch<'static>> {
    if !pod.is_gpu_pod() {
        return None;
    }
    let mut taints = Vec::new();
    for taint in &pod.policy.taints {
        // Tolerations are compared by what they match, because other admission plugins fold narrow ones into wide ones.
        if pod.needs_toleration_for(taint) && !pod.tolerations().any(|toleration| taint.is_covered_by(toleration)) {
            pod.added_tolerations.push(taint.toleration());
            taints.push(taint.as_taint().to_string());
        }
    }
    if taints.is_empty() {
        return None;
    }
    patch::append(
        patch,
        TOLERATIONS,
        pod.spec.tolerations.is_empty(),
        pod.added_tolerations.iter().map(fields).collect(),
    );
    Some(RuleMatch::new(
        pod.containers.iter().filter(|container| container.has_gpu()),
        TOLERATIONS,
        format!("a GPU is needed, so the pod gets a toleration for {}", taints.join(", ")),
        "That lets it onto the nodes reserved for GPU work.",
    ))
}

fn fields<'a>(toleration: &'a Toleration) -> TextFields<'a> {
    let fields = [
        ("key", &toleration.key),
        ("operator", &toleration.operator),
        ("value", &toleration.value),
        ("effect", &toleration.effect),
    ];
    TextFields(fields.into_iter().filter(|(_, text)| !text.is_empty()).map(|(field, text)| (field, &**text)).collect())
}
