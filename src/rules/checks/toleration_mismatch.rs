//! `toleration-mismatch`: the pod tolerates a GPU node's taint key with another value or effect, as
//! when a manifest written for `nvidia.com/gpu=present` meets nodes with `nvidia.com/gpu=true`.

use std::cell::LazyCell;

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedPod, placement};
use crate::k8s::{Taint, Toleration};
use crate::policy::CheckAction;
use crate::rules::rule_match::{MOST_CAUSES, RuleMatch};
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "toleration-mismatch", summary: "A toleration just misses the taint of a GPU node" },
    default_action: CheckAction::Warn,
    excusal: Excusal::WholePod,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let (spec, nodes, policy) = (pod.spec, pod.facts.nodes, pod.policy);
    // `team=a` is no mistake beside nodes of `team=b`, if some node has `team=a`. But where the policy
    // gives a taint no value, all values mean the same.
    let opens_some_node =
        |toleration: &Toleration| nodes.lasting_taints(policy).any(|taint| toleration.tolerates(taint));
    let tolerations = LazyCell::new(|| -> Vec<_> {
        spec.tolerations.indexed().map(|(index, toleration)| (index, toleration, opens_some_node(toleration))).collect()
    });
    let is_missed = |taint: &&Taint| {
        spec.tolerations.iter().any(|toleration| toleration.key == &*taint.key) && placement::is_blocked_by(pod, taint)
    };
    let matches = nodes.lasting_taints(policy).filter(is_missed).filter_map(|taint| {
        let any_value_counts = policy.taints.iter().any(|ours| ours.value.is_empty() && ours.describes(taint));
        let (index, toleration, _) = tolerations
            .iter()
            .find(|(_, toleration, is_of_use)| toleration.key == &*taint.key && (any_value_counts || !is_of_use))?;
        let node = nodes
            .shapes()
            .map(|(node, _)| node)
            .find(|node| node.shape().taints.contains(taint) && node.is_gpu_node(policy))?;
        let (difference, fix) = difference(toleration, taint);
        let cause = format!(
            "the GPU node {} has the taint {taint}, but the pod's toleration has the {difference}",
            Quoted(node.name())
        );
        Some(RuleMatch::new(pod.ordinary_containers(), format!("/spec/tolerations/{index}"), cause, fix))
    });
    matches.take(MOST_CAUSES).collect()
}

/// What a toleration of the taint's key has instead of the taint's value or effect, and the fix.
pub fn difference(toleration: &Toleration, taint: &Taint) -> (String, &'static str) {
    if toleration.accepts(&taint.value) {
        (format!("effect {}", Quoted(&toleration.effect)), "Give the toleration the taint's effect.")
    } else {
        (
            format!("value {}", Quoted(&toleration.value)),
            "Give the toleration the taint's value and effect, or \"operator: Exists\" and no value.",
        )
    }
}
