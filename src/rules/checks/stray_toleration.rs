//! `stray-toleration`: a pod without a GPU that tolerates the GPU taint can take a GPU node's CPU and
//! memory, and keep it from scaling down.

use super::check::{Check, Excusal};
use super::gpu_tolerations;
use crate::gpu::ClassifiedPod;
use crate::policy::CheckAction;
use crate::rules::rule_match::{RuleMatch, request_a_gpu};
use crate::rules::verdict::Rule;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "stray-toleration", summary: "A pod without a GPU tolerates the taint of GPU nodes" },
    default_action: CheckAction::Deny,
    excusal: Excusal::WholePod,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    gpu_tolerations::matches(pod, |taint, incidental_cause| {
        incidental_cause.is_none().then(|| {
            let cause = format!("no GPU is requested, but the pod tolerates {taint}, which reserves GPU nodes");
            (cause, concat!("Remove that toleration, or ", request_a_gpu!(), "."))
        })
    })
}
