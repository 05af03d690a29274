//! The mutations, one file each.

mod add_runtime_class;
pub mod add_tolerations;
mod annotation;
mod env_patch;
pub mod hide_gpus;
pub mod keep_allocation;

use crate::gpu::{ClassifiedPod, variables};
use crate::rules::rule_match;
use crate::rules::verdict::{Action, Verdict};
pub use annotation::{MUTATIONS, recorded_changes};
pub use env_patch::MOST_REMOVALS;

/// Makes all mutations, adds their patch and findings to the verdict, and updates the pod to match.
pub fn make(pod: &mut ClassifiedPod, verdict: &mut Verdict) {
    let (mut tolerations, mut class) = (Vec::new(), Vec::new());
    let mut pod_patch = Vec::new();
    if pod.input.is_about_whole_pod() {
        tolerations.extend(add_tolerations::make(pod, &mut pod_patch));
        class.extend(add_runtime_class::make(pod, &mut pod_patch));
    }

    let all_edits: Vec<_> = pod.new_containers().map(|container| variables::edits_for(pod, container)).collect();
    all_edits.iter().for_each(|edits| env_patch::write(edits, &mut verdict.patch));
    verdict.patch.append(&mut pod_patch);

    for (rule, action, matches) in [
        (hide_gpus::RULE, Action::Change, all_edits.iter().filter_map(hide_gpus::change).collect()),
        (hide_gpus::RULE, Action::Warn, all_edits.iter().filter_map(|edits| hide_gpus::warning(pod, edits)).collect()),
        (keep_allocation::RULE, Action::Change, all_edits.iter().filter_map(keep_allocation::change).collect()),
        (keep_allocation::RULE, Action::Warn, all_edits.iter().filter_map(keep_allocation::warning).collect()),
        (add_tolerations::RULE, Action::Change, tolerations),
        (add_runtime_class::RULE, Action::Change, class),
    ] {
        verdict.findings.extend(rule_match::finding(pod, rule, action, &matches));
    }

    // With ephemeral containers the API server discards every other change.
    if pod.input.is_creation() {
        verdict.patch.extend(annotation::record(pod, &verdict.findings));
    }
}
