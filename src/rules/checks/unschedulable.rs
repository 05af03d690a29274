//! `unschedulable`: nodes advertise the pod's GPU resource, but none could take it even if it were
//! empty. Only a warning, because an autoscaler may add a node that can.

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedPod, Node, placement, selection};
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "unschedulable", summary: "No known node could take a GPU pod" },
    default_action: CheckAction::Warn,
    excusal: Excusal::WholePod,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let is_bound = !pod.spec.node_name.is_empty();
    if !pod.is_gpu_pod() || (is_bound && pod.pinned_node().is_none()) || placement::is_too_costly(pod) {
        return Vec::new();
    }
    let pinned = pod.pinned_node();
    // A name that no node has may be translated by another scheduler, or belong to an empty node pool.
    let mut needs = pod.peak_gpu_requests();
    needs.retain(|name, _| pinned.map_or(pod.facts.nodes.offer(name), |node| node.advertises(name)));
    let Some(first) = needs.keys().next() else { return Vec::new() };

    let shortage = |node: &Node| {
        let mut needs = needs.iter().map(|(name, count)| (*name, *count));
        needs.find(|(name, count)| placement::shortage(node, name, *count, 0).is_some())
    };
    let has_any = |node: &Node| needs.keys().any(|name| node.offers(name));
    let selected: Vec<_> = match pinned {
        Some(node) => Vec::from_iter(placement::selects(pod, node).then_some(node)),
        None => selection::one_of_each_shape(pod, has_any).collect(),
    };
    let selected = || selected.iter().copied();
    let blocking_taint = |node| placement::blocking_taint(pod, node).filter(|_| !is_bound);
    let large_enough = || selected().filter(|node| shortage(node).is_none());
    if large_enough().any(|node| blocking_taint(node).is_none()) {
        return Vec::new();
    }

    let containers = pod.containers.iter().filter(|container| {
        needs.keys().any(|name| container.requests.get(name).is_some_and(|request| request.count > 0))
    });
    let rule_match = if let Some(taint) = large_enough().find_map(blocking_taint) {
        let cause = format!(
            "the pod will wait, because each node with enough {} has a taint that it does not tolerate, such as {taint}",
            Quoted(first)
        );
        RuleMatch::new(
            containers,
            "/spec/tolerations",
            cause,
            "Ask your cluster admin whether to tolerate it, or to add it to the GpuPolicy.",
        )
    } else if let Some((name, count)) = selected().find_map(shortage) {
        let most = selected().map(|node| node.schedulable_supply(name).allocatable).max().unwrap_or(0);
        let cause = if most < count {
            format!(
                "the pod will wait, because it needs {count} of {} on one node, and the largest that it may use has {most}",
                Quoted(name)
            )
        } else {
            "the pod will wait, because no one node has all the kinds of GPU that it requests".into()
        };
        let pointer = containers.clone().next().map_or_default(|container| container.pointer("/resources"));
        RuleMatch::new(containers, pointer, cause, "Request fewer, or split the work over several pods.")
    } else {
        let pointer = if pod.spec.node_selector.is_empty() { "/spec/affinity" } else { "/spec/nodeSelector" };
        let cause = format!(
            "the pod will wait, because its nodeSelector or affinity rules out every node that has {}",
            Quoted(first)
        );
        RuleMatch::new(containers, pointer, cause, "Compare them with: kubectl get nodes --show-labels")
    };
    vec![rule_match]
}
