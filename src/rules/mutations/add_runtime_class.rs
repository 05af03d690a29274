//! `add-runtime-class`. Where NVIDIA's runtime is not the node's default, a pod without the class
//! starts with its GPU allocated and no driver.

use crate::gpu::{ClassifiedContainer, ClassifiedPod, Holding, placement};
use crate::rules::patch::{self, PatchOperation};
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The id and summary of this rule.
pub const RULE: Rule = Rule { id: "add-runtime-class", summary: "An NVIDIA pod gets the runtime class" };

const RUNTIME_CLASS: &str = "/spec/runtimeClassName";

/// Adds the policy's runtime class to a pod that needs it, and returns what was done.
pub fn make(pod: &mut ClassifiedPod, patch: &mut Vec<PatchOperation>) -> Option<RuleMatch<'static>> {
    let name = &pod.policy.runtime_class_name;
    if name.is_empty() || !pod.spec.runtime_class_name.is_empty() {
        return None;
    }
    let is_daemon_set_pod = pod.is_daemon_set_pod();
    let needs_class = |container: &&ClassifiedContainer| match container.holding {
        Holding::Nvidia | Holding::Fraction => true,
        // Without a request, a DaemonSet also runs on nodes that lack the runtime.
        Holding::Unrequested => !is_daemon_set_pod || container.requested_nvidia_gpus().next().is_some(),
        Holding::Other | Holding::Nothing => false,
    };
    pod.containers.iter().find(needs_class)?;

    // The API server refuses a pod whose class is missing, or whose selector contradicts the class's.
    let class = pod.facts.runtime_class(name)?;
    if class.node_selector().any(|(key, value)| pod.spec.node_selector.get(key).is_some_and(|own| own != value)) {
        return None;
    }

    // The kubelet cannot start a pod whose class has no handler on its node.
    let cannot_start = match pod.pinned_node() {
        Some(node) => placement::lacks_handler(node, class) || !node.is_gpu_node(pod.policy),
        None => placement::no_gpu_node_has_handler(pod.facts.nodes, class, pod.policy),
    };
    if cannot_start {
        return None;
    }

    pod.added_class = Some(name);
    patch.push(patch::add(RUNTIME_CLASS.into(), name.as_str()));
    Some(RuleMatch::new(
        pod.containers.iter().filter(needs_class),
        RUNTIME_CLASS,
        format!("an NVIDIA GPU is needed, so the pod gets the runtime class {}", Quoted(name)),
        "That loads the driver; set runtimeClassName to choose another.",
    ))
}
