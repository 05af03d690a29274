//! `privileged-container`: the runtime gives a privileged container every device of its node,
//! whatever its variables say. That matters only in a pod that can reach a GPU node.

use crate::engine::hit::{FOR_GPUDIRECT, FOR_NODE_AGENTS, Hit};
use crate::engine::member::{Holding, Member, Role};
use crate::engine::node::Node;
use crate::engine::selection;
use crate::engine::subject::Subject;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let hits = wherever_it_runs(subject);
    let Some(route) = hits.first().and_then(|_| route_to_gpu_node(subject)) else { return Vec::new() };
    hits.into_iter().map(|hit| hit.with_evidence([route])).collect()
}

pub fn wherever_it_runs<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let privileged = subject.restricted().filter(|member| member.container.is_privileged());
    let hits = privileged.map(|member| {
        let fix = match member.role {
            Role::Ephemeral => "Use kubectl debug with --profile=general or --profile=netadmin.",
            _ if member.name().starts_with("tcpx") => FOR_GPUDIRECT,
            _ if subject.is_daemon_set_pod() => FOR_NODE_AGENTS,
            _ if subject.is_gpu_pod() => "Remove it, or ask your cluster admin for an exception (allowUnrequested).",
            _ => "Remove it, keep the pod off GPU nodes, or ask your cluster admin for an exception.",
        };
        let cause = "\"privileged: true\" exposes every GPU on the node";
        Hit::on(member, "/securityContext/privileged", cause, fix)
    });
    hits.collect()
}

/// Labels and fraction annotations can make a GPU pod of a stored one without our being asked. That is
/// a route of its own, so that a toleration added afterwards still counts as a new fault.
fn route_to_gpu_node(subject: &Subject) -> Option<&'static str> {
    let is_requested = |member: &Member| member.has_gpu() && matches!(member.holding, Holding::Nvidia | Holding::Other);
    if subject.members.iter().any(is_requested) || can_be_placed_on_gpu_node(subject) {
        Some("spec")
    } else {
        subject.is_gpu_pod().then_some("metadata")
    }
}

fn can_be_placed_on_gpu_node(subject: &Subject) -> bool {
    let (policy, node_name) = (subject.policy, &subject.spec.node_name);
    if let Some(node) = subject.facts.node(node_name) {
        return node.is_gpu_node(policy);
    }
    let some_node_takes_it = || match subject.is_too_costly_to_place() {
        true => subject.facts.nodes.shapes().any(|(node, _)| node.is_gpu_node(policy)),
        false => {
            let is_open = |node: &Node| subject.blocking_taint(node).is_none() && node.is_gpu_node(policy);
            selection::one_of_each_shape(subject, is_open).next().is_some()
        }
    };
    policy.taints.iter().any(|taint| subject.tolerations().any(|toleration| taint.is_touched_by(toleration)))
        || (node_name.is_empty() && some_node_takes_it())
}
