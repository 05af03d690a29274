//! The four changes, one file each.

mod add_runtime_class;
mod add_tolerations;
pub(super) mod annotation;
pub(super) mod env_table;
mod hide_gpus;
mod keep_allocation;
pub(super) mod patch;

use super::hit;
use super::subject::Subject;
use super::verdict::{Action, Rule, Verdict};

pub fn make(subject: &mut Subject, verdict: &mut Verdict) {
    let (mut tolerations, mut class) = (Vec::new(), Vec::new());
    let mut pod_patch = Vec::new();
    if subject.question.is_about_whole_pod() {
        tolerations.extend(add_tolerations::make(subject, &mut pod_patch));
        class.extend(add_runtime_class::make(subject, &mut pod_patch));
    }

    let plans: Vec<_> = subject.new_members().map(|member| env_table::plan(subject, member)).collect();
    plans.iter().for_each(|plan| plan.write(&mut verdict.patch));
    verdict.patch.append(&mut pod_patch);

    for (rule, action, hits) in [
        (Rule::HideGpus, Action::Change, plans.iter().filter_map(hide_gpus::change).collect()),
        (Rule::HideGpus, Action::Warn, plans.iter().filter_map(|plan| hide_gpus::warning(subject, plan)).collect()),
        (Rule::KeepAllocation, Action::Change, plans.iter().filter_map(keep_allocation::change).collect()),
        (Rule::KeepAllocation, Action::Warn, plans.iter().filter_map(keep_allocation::warning).collect()),
        (Rule::AddTolerations, Action::Change, tolerations),
        (Rule::AddRuntimeClass, Action::Change, class),
    ] {
        verdict.findings.extend(hit::finding(subject, rule, action, &hits));
    }

    // With ephemeral containers the API server discards every other change.
    if subject.question.is_creation() {
        verdict.patch.extend(annotation::record(subject, &verdict.findings));
    }
}
