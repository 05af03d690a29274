//! `privileged-container`: the runtime gives a privileged container every device of its node,
//! whatever its variables say. That matters only in a pod that can reach a GPU node, and does not
//! take all of the node's GPUs, as RDMA jobs do.

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedContainer, ClassifiedPod, ContainerRole, Holding, Node, selection, whole_node};
use crate::policy::CheckAction;
use crate::rules::rule_match::{FOR_GPUDIRECT, FOR_NODE_AGENTS, RuleMatch};
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "privileged-container", summary: "A privileged container can reach a GPU node" },
    default_action: CheckAction::Deny,
    excusal: Excusal::EachContainer,
    find,
};

/// How a pod can reach a GPU node.
#[derive(Clone, Copy)]
enum WayToGpuNode<'a> {
    /// The pod requests a GPU, tolerates a policy taint, or names a GPU node.
    Spec,
    /// No taint or affinity keeps the pod off this GPU node.
    OpenNode(&'a Node),
    /// Labels and fraction annotations can make a GPU pod of a stored one without our being asked. That is a way of its
    /// own, so that a toleration added afterwards still counts as a new fault.
    Metadata,
}

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let Some(way) = privileged(pod).next().and_then(|_| way_to_gpu_node(pod)) else { return Vec::new() };
    let fix = match (whole_node::gpus_if_no_node_has_more(pod), way) {
        (Some(count), _) if count >= pod.policy.gpus_per_node => return Vec::new(),
        (Some(count), _) => format!(
            "Remove it. If no node has more GPUs than this pod, ask your cluster admin for \"gpusPerNode: {count}\"."
        ),
        (None, WayToGpuNode::OpenNode(node)) => keep_off(pod, node),
        (None, _) => REMOVE_IT.into(),
    };
    let evidence = Vec::from_iter(matches!(way, WayToGpuNode::Metadata).then_some("metadata"));
    privileged(pod).map(|container| describe(pod, container, &fix).with_evidence(evidence.clone())).collect()
}

const REMOVE_IT: &str = "Remove it, if the container can do without.";

/// Finds the privileged containers, whether or not the pod can reach a GPU node.
pub fn wherever_it_runs<'a>(pod: &ClassifiedPod) -> Vec<RuleMatch<'a>> {
    privileged(pod).map(|container| describe(pod, container, REMOVE_IT)).collect()
}

fn privileged<'p, 'a>(pod: &'p ClassifiedPod<'a>) -> impl Iterator<Item = &'p ClassifiedContainer<'a>> {
    pod.non_exempt_containers().filter(|container| container.spec.is_privileged())
}

fn describe<'a>(pod: &ClassifiedPod, container: &ClassifiedContainer, usual_fix: &str) -> RuleMatch<'a> {
    let fix = match container.role {
        ContainerRole::Ephemeral => "Use kubectl debug with --profile=general or --profile=netadmin.",
        _ if container.name().starts_with("tcpx") => FOR_GPUDIRECT,
        _ if pod.is_daemon_set_pod() => FOR_NODE_AGENTS,
        _ => usual_fix,
    };
    let cause = "\"privileged: true\" exposes every GPU on the node";
    RuleMatch::on(container, "/securityContext/privileged", cause, fix.to_owned())
}

fn keep_off(pod: &ClassifiedPod, node: &Node) -> String {
    let taint = node.suitable_taint(pod.policy).map(|taint| format!(" or the taint {}", taint.as_taint()));
    format!(
        "Remove it, or keep the pod off the GPU node {} with node affinity{}.",
        Quoted(node.name()),
        taint.unwrap_or_default()
    )
}

fn way_to_gpu_node<'a>(pod: &ClassifiedPod<'a>) -> Option<WayToGpuNode<'a>> {
    let (policy, node_name) = (pod.policy, &pod.spec.node_name);
    let is_requested = |container: &ClassifiedContainer| {
        container.has_gpu() && matches!(container.holding, Holding::Nvidia | Holding::Other)
    };
    let is_opened = || match pod.facts.node(node_name) {
        Some(node) => node.is_gpu_node(policy),
        None => policy.taints.iter().any(|taint| pod.tolerations().any(|toleration| taint.is_touched_by(toleration))),
    };
    if pod.containers.iter().any(is_requested) || is_opened() {
        Some(WayToGpuNode::Spec)
    } else if node_name.is_empty()
        && let Some(node) = selection::any_open_node(pod, |node| node.is_gpu_node(policy))
    {
        Some(WayToGpuNode::OpenNode(node))
    } else {
        pod.is_gpu_pod().then_some(WayToGpuNode::Metadata)
    }
}
