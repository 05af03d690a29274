//! The four changes, one file each.

mod add_runtime_class;
mod add_tolerations;
mod annotation;
pub(super) mod env_table;
mod hide_gpus;
mod keep_allocation;
pub(super) mod patch;

use super::hit::{self, Hit};
use super::subject::Subject;
use super::verdict::{Action, Rule, Verdict};

pub fn make(subject: &mut Subject, verdict: &mut Verdict) {
    let (mut tolerations, mut class) = (Vec::new(), Vec::new());
    let mut pod_patch = Vec::new();
    // First, because the class decides whether NVIDIA_VISIBLE_DEVICES=none may stay.
    if subject.question.is_creation() {
        tolerations.extend(add_tolerations::make(subject, &mut pod_patch));
        class.extend(add_runtime_class::make(subject, &mut pod_patch));
    }

    let plans: Vec<_> = subject.new_members().map(|member| env_table::plan(subject, member)).collect();
    plans.iter().for_each(|plan| plan.write(&mut verdict.patch));
    verdict.patch.append(&mut pod_patch);

    let each_plan =
        |describe: fn(&env_table::Plan) -> Option<Hit<'static>>| plans.iter().filter_map(describe).collect();
    for (rule, action, hits) in [
        (Rule::HideGpus, Action::Change, each_plan(hide_gpus::change)),
        (Rule::HideGpus, Action::Warn, each_plan(hide_gpus::warning)),
        (Rule::KeepAllocation, Action::Change, each_plan(keep_allocation::change)),
        (Rule::KeepAllocation, Action::Warn, each_plan(keep_allocation::warning)),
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
