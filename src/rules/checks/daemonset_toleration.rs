//! `daemonset-toleration`: the DaemonSet controller picks nodes by its template's tolerations, before admission sees any
//! pod. So the toleration that gpuveil adds comes too late, and GPU nodes get no pod.

use super::check::{Check, Excusal};
use crate::gpu::ClassifiedPod;
use crate::k8s::Taint;
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "daemonset-toleration", summary: "A GPU DaemonSet does not tolerate the taint of GPU nodes" },
    default_action: CheckAction::Warn,
    excusal: Excusal::WholePod,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    if !pod.is_daemon_set_pod() || !pod.is_gpu_pod() || !pod.input.is_creation() {
        return Vec::new();
    }
    // Only the template's own tolerations count. Those of its RuntimeClass are merged in at admission too.
    let keeps_it_out = |taint: &Taint| taint.blocks() && !pod.spec.tolerations.iter().any(|own| own.tolerates(taint));
    let nodes = pod.facts.nodes;
    let missed =
        pod.policy.taints.iter().filter(|ours| pod.needs_toleration_for(ours)).find_map(|ours| match nodes.count() {
            0 => {
                let is_tolerated = pod.spec.tolerations.iter().any(|own| ours.is_touched_by(own));
                Some(ours.as_taint()).filter(|taint| taint.blocks() && !is_tolerated)
            }
            _ => nodes.lasting_taints(pod.policy).find(|taint| ours.describes(taint) && keeps_it_out(taint)).cloned(),
        });
    let rule_match = missed.map(|taint| {
        RuleMatch::new(
            pod.containers.iter().filter(|container| container.has_gpu()),
            "/spec/tolerations",
            format!("the DaemonSet does not tolerate {taint}, so nodes with that taint get no pod"),
            "Add the toleration to its template: nodes are picked before admission.",
        )
    });
    rule_match.into_iter().collect()
}
