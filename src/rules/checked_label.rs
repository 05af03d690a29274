//! The label with which a new pod skips `/validate`. That call exists because a pod can change after `/mutate`. Where it
//! cannot, `/mutate` runs the checks itself, and labels a pod that passes them without a word.

use super::patch::{self, PatchOperation, TextFields};
use super::verdict::{Action, Verdict};
use crate::gpu::Input;
use crate::k8s::Pod;

/// The label's key, which the chart's validating configuration names too.
pub const KEY: &str = "gpuveil.io/checked";
const POINTER: &str = "/metadata/labels/gpuveil.io~1checked";

/// Whether the checks would find the same in a new pod after the API server has prepared it for storing.
///
/// It drops the fields of features that are off, after all mutations. Claims are among them, and so is the restart policy
/// of a sidecar, which counts towards the whole node that a privileged pod needs.
pub fn is_stored_as_seen(input: &Input) -> bool {
    let Pod { metadata, spec, .. } = input.pod;
    let mut containers = spec.init_containers.iter().chain(spec.containers.iter());
    metadata.get().is_some()
        && spec.resource_claims.is_empty()
        && containers.all(|container| container.resources.claims.is_empty() && !container.is_privileged())
}

/// Returns the operation that sets or removes the label, if one is needed. `is_final` says that the verdict has the
/// findings of all checks, and that nothing can change the pod afterwards.
pub fn operation(pod: &Pod, verdict: &Verdict, is_final: bool) -> Option<PatchOperation> {
    let labels = &pod.metadata.labels;
    let has_passed = is_final && verdict.findings.iter().all(|finding| finding.action == Action::Change);
    match labels.get(KEY) {
        // A labelled pod that needs changes may have been changed since our first call, by a webhook that we do not know
        // of yet. Our patch makes the API server call that one again, and nothing of ours would follow.
        Some(_) => (!has_passed || !verdict.patch.is_empty()).then(removal),
        None if !has_passed => None,
        None if labels.is_empty() => Some(patch::add("/metadata/labels".into(), TextFields(vec![(KEY, "true")]))),
        None => Some(patch::add(POINTER.into(), "true")),
    }
}

/// The operation that removes the label from a pod that has it.
pub fn removal() -> PatchOperation {
    patch::remove(POINTER.into())
}
