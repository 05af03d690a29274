//! `add-runtime-class`. Where NVIDIA's runtime is not the node's default, a pod without the class
//! starts with its GPU allocated and no driver.

use json_patch::PatchOperation;

use super::patch;
use crate::engine::hit::Hit;
use crate::engine::member::{Holding, Member};
use crate::engine::subject::Subject;
use crate::text::Quoted;

const RUNTIME_CLASS: &str = "/spec/runtimeClassName";

pub fn make(subject: &mut Subject, patch: &mut Vec<PatchOperation>) -> Option<Hit<'static>> {
    let name = &subject.policy.runtime_class_name;
    if name.is_empty() || !subject.spec.runtime_class_name.is_empty() {
        return None;
    }
    let is_daemon_set_pod = subject.is_daemon_set_pod();
    let needs_class = |member: &&Member| match member.holding {
        Holding::Nvidia | Holding::Fraction => true,
        // Without a request, a DaemonSet also runs on nodes that lack the runtime.
        Holding::Unrequested => !is_daemon_set_pod || member.requested_nvidia_gpus().next().is_some(),
        Holding::Other | Holding::Nothing => false,
    };
    subject.members.iter().find(needs_class)?;

    // The API server refuses a pod whose class is missing, or whose selector contradicts the class's.
    let class = subject.facts.runtime_class(name)?;
    if class
        .node_selector
        .iter()
        .any(|(key, value)| subject.spec.node_selector.get(key).is_some_and(|own| own != value))
    {
        return None;
    }

    subject.added_class = Some(name);
    patch.push(patch::add(RUNTIME_CLASS.into(), name.as_str().into()));
    Some(Hit::new(
        subject.members.iter().filter(needs_class),
        RUNTIME_CLASS,
        format!("an NVIDIA GPU is needed, so the pod gets the runtime class {}", Quoted(name)),
        "That loads the driver; set runtimeClassName to choose another.",
    ))
}
