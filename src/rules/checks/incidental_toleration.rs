//! `incidental-toleration`: a stray toleration that the author may not have meant, or even written.
//! Denying those would stop pods whose authors can do little about it.

use super::check::{Check, Excusal};
use super::gpu_tolerations;
use super::gpu_tolerations::IncidentalCause;
use crate::gpu::ClassifiedPod;
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "incidental-toleration", summary: "A pod without a GPU may land on a GPU node by accident" },
    default_action: CheckAction::Warn,
    excusal: Excusal::WholePod,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    gpu_tolerations::matches(pod, |taint, incidental_cause| {
        let fix = match incidental_cause? {
            IncidentalCause::Wildcard => {
                "A toleration without a key matches every taint: give it the key that you mean."
            }
            IncidentalCause::FromRuntimeClass => {
                "Its runtimeClassName brings that toleration: remove the class if it is not needed."
            }
            IncidentalCause::ZeroGpus => {
                "Remove the request for 0 GPUs, which can add that toleration, and the toleration."
            }
            IncidentalCause::UnknownResource => {
                "If its unknown resource is a GPU, ask your cluster admin to list it in the policy."
            }
            IncidentalCause::KubeVirt => {
                "KubeVirt copies that toleration from the virtual machine, whose node the pod needs."
            }
            IncidentalCause::Kueue => {
                "Kueue may have added that toleration: use a queue without GPUs, or remove it if it is yours."
            }
        };
        Some((format!("no GPU is requested, but the pod tolerates {taint} and may land on a GPU node"), fix))
    })
}
