//! `privileged-container`: the runtime gives a privileged container every device of its node,
//! whatever its variables say. That matters only in a pod that can reach a GPU node.

use crate::engine::hit::{FOR_GPUDIRECT, FOR_NODE_AGENTS, Hit};
use crate::engine::member::Role;
use crate::engine::subject::Subject;

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let mut privileged = subject.restricted().filter(|member| member.container.is_privileged()).peekable();
    if privileged.peek().is_none() || !can_reach_gpu_node(subject) {
        return Vec::new();
    }
    let hits = privileged.map(|member| {
        let fix = match member.role {
            Role::Ephemeral => "Use kubectl debug with --profile=general or --profile=netadmin.",
            _ if member.name().starts_with("tcpx") => FOR_GPUDIRECT,
            _ if subject.is_daemon_set_pod() => FOR_NODE_AGENTS,
            _ if subject.is_gpu_pod() => "Remove it, or ask your cluster admin for an exception (allowUnrequested).",
            _ => "Remove it, keep the pod off GPU nodes, or ask your cluster admin for an exception.",
        };
        Hit::on(member, "/securityContext/privileged", "\"privileged: true\" exposes every GPU on the node", fix)
    });
    hits.collect()
}

fn can_reach_gpu_node(subject: &Subject) -> bool {
    let (policy, node_name) = (subject.policy, &subject.spec.node_name);
    if subject.is_gpu_pod() {
        return true;
    }
    if let Some(node) = subject.facts.node(node_name) {
        return node.is_gpu_node(policy);
    }
    let may_be_anywhere = subject.is_too_costly_to_place();
    let takes_it = |node| may_be_anywhere || (subject.blocking_taint(node).is_none() && subject.selects(node));
    policy.taints.iter().any(|taint| subject.tolerations().any(|toleration| taint.is_touched_by(toleration)))
        || (node_name.is_empty() && subject.facts.nodes.iter().any(|node| takes_it(node) && node.is_gpu_node(policy)))
}
