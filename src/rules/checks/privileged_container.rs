//! `privileged-container`: the runtime gives a privileged container every device of its node,
//! whatever its variables say. That matters only in a pod that can reach a GPU node.

use super::check::Check;
use crate::gpu::{ClassifiedContainer, ClassifiedPod, ContainerRole, Holding, Node, placement, selection};
use crate::policy::CheckAction;
use crate::rules::rule_match::{FOR_GPUDIRECT, FOR_NODE_AGENTS, RuleMatch};
use crate::rules::verdict::Rule;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "privileged-container", summary: "A privileged container can reach a GPU node" },
    default_action: CheckAction::Deny,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let matches = wherever_it_runs(pod);
    let Some(route) = matches.first().and_then(|_| route_to_gpu_node(pod)) else { return Vec::new() };
    matches.into_iter().map(|rule_match| rule_match.with_evidence([route])).collect()
}

/// Finds the privileged containers, whether or not the pod can reach a GPU node.
pub fn wherever_it_runs<'a>(pod: &ClassifiedPod) -> Vec<RuleMatch<'a>> {
    let privileged = pod.non_exempt_containers().filter(|container| container.spec.is_privileged());
    let matches = privileged.map(|container| {
        let fix = match container.role {
            ContainerRole::Ephemeral => "Use kubectl debug with --profile=general or --profile=netadmin.",
            _ if container.name().starts_with("tcpx") => FOR_GPUDIRECT,
            _ if pod.is_daemon_set_pod() => FOR_NODE_AGENTS,
            _ if pod.is_gpu_pod() => "Remove it, or ask your cluster admin for an exception (allowUnrequested).",
            _ => "Remove it, keep the pod off GPU nodes, or ask your cluster admin for an exception.",
        };
        let cause = "\"privileged: true\" exposes every GPU on the node";
        RuleMatch::on(container, "/securityContext/privileged", cause, fix)
    });
    matches.collect()
}

/// Returns how the pod can reach a GPU node, if it can. Labels and fraction annotations can make a GPU pod of a stored
/// one without our being asked. That is a route of its own, so that a toleration added afterwards still counts as a new
/// fault.
fn route_to_gpu_node(pod: &ClassifiedPod) -> Option<&'static str> {
    let is_requested = |container: &ClassifiedContainer| {
        container.has_gpu() && matches!(container.holding, Holding::Nvidia | Holding::Other)
    };
    if pod.containers.iter().any(is_requested) || can_be_placed_on_gpu_node(pod) {
        Some("spec")
    } else {
        pod.is_gpu_pod().then_some("metadata")
    }
}

fn can_be_placed_on_gpu_node(pod: &ClassifiedPod) -> bool {
    let (policy, node_name) = (pod.policy, &pod.spec.node_name);
    if let Some(node) = pod.facts.node(node_name) {
        return node.is_gpu_node(policy);
    }
    let some_node_takes_it = || match placement::is_too_costly(pod) {
        true => pod.facts.nodes.shapes().any(|(node, _)| node.is_gpu_node(policy)),
        false => {
            let is_open = |node: &Node| placement::blocking_taint(pod, node).is_none() && node.is_gpu_node(policy);
            selection::one_of_each_shape(pod, is_open).next().is_some()
        }
    };
    policy.taints.iter().any(|taint| pod.tolerations().any(|toleration| taint.is_touched_by(toleration)))
        || (node_name.is_empty() && some_node_takes_it())
}
