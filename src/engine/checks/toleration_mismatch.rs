//! `toleration-mismatch`: the pod tolerates a GPU node's taint key with another value or effect, as
//! when a manifest written for `nvidia.com/gpu=present` meets nodes with `nvidia.com/gpu=true`.

use crate::engine::hit::Hit;
use crate::engine::subject::Subject;
use crate::pod::{Taint, Toleration};
use crate::text::Quoted;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let (nodes, policy) = (subject.facts.nodes, subject.policy);
    // `team=a` is no mistake beside nodes of `team=b`, if some node has `team=a`. But where the policy
    // gives a taint no value, all values mean the same.
    let is_meant_for_other_nodes = |toleration: &Toleration, taint: &Taint| {
        !policy.taints.iter().any(|ours| ours.value.is_empty() && ours.describes(taint))
            && nodes.distinct_taints().any(|other| toleration.tolerates(other))
    };
    let hits = nodes.distinct_taints().filter(|taint| taint.blocks()).filter_map(|taint| {
        let mut tolerations = subject.spec.tolerations.indexed();
        let (index, toleration) = tolerations
            .find(|(_, toleration)| toleration.key == &*taint.key && !is_meant_for_other_nodes(toleration, taint))?;
        if subject.tolerates(taint) {
            return None;
        }
        let node = nodes.iter().find(|node| node.taints.contains(taint) && node.is_gpu_node(policy))?;
        let (difference, fix) = if toleration.accepts(&taint.value) {
            (format!("effect {}", Quoted(&toleration.effect)), "Give the toleration the taint's effect.")
        } else {
            (
                format!("value {}", Quoted(&toleration.value)),
                "Give the toleration the taint's value and effect, or \"operator: Exists\" and no value.",
            )
        };
        let cause = format!(
            "the GPU node {} has the taint {taint}, but the pod's toleration has the {difference}",
            Quoted(&node.name)
        );
        Some(Hit::new(subject.ordinary(), format!("/spec/tolerations/{index}"), cause, fix))
    });
    hits.collect()
}
