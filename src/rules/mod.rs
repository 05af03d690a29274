//! The rules. An input, a policy and facts go in, and a verdict comes out, with no I/O.

mod carry_over;
pub mod checked_label;
mod checks;
mod cost;
mod lookups;
mod mutations;
mod narrowest_exception;
mod patch;
pub mod policy_edit;
pub mod policy_unavailable;
mod rule_match;
mod verdict;

use crate::gpu::{ClassifiedPod, ContainerRole, Facts, Input, Scope};
use crate::policy::Policy;
pub use carry_over::{RawPod, carry_over};
pub use checks::{
    CHECK_IDS, CHECKS, device_annotation, device_claim, device_mount, env_from_override, invalid_request,
    lookup_failed, privileged_container, toleration_mismatch, unbacked_request, unschedulable,
};
pub use cost::evaluation_steps;
pub use lookups::lookups;
pub use mutations::{MUTATIONS, hide_gpus, keep_allocation, recorded_changes};
pub use narrowest_exception::suggest_exceptions;
pub use patch::{PatchOperation, PatchVerb};
pub(crate) use rule_match::request_a_gpu;
pub use verdict::{Action, Finding, Rule, Verdict};

/// Evaluates one pod. Admission, `check`, `scan` and `explain` all get their verdicts here.
pub fn evaluate(input: &Input, policy: &Policy, facts: Facts) -> Verdict {
    let mut verdict = Verdict::default();
    if input.is_left_alone() {
        return verdict;
    }
    if let Some(refusal) = cost::refusal(input, policy, facts) {
        return refusal;
    }
    let mut pod = ClassifiedPod::new(input, policy, facts);
    if input.is_running() {
        // A pod's replacement has none of its debug containers.
        pod.containers.retain(|container| container.role != ContainerRole::Ephemeral);
    }
    if input.allows_mutations() {
        mutations::make(&mut pod, &mut verdict);
    }
    if input.scope != Scope::Mutations {
        checks::run(&pod, pod.before_update().as_ref(), &mut verdict);
    }
    verdict
}

/// Every rule, in the order in which reports list them.
pub fn all_rules() -> impl Iterator<Item = Rule> {
    let checks = checks::CHECKS.iter().map(|check| check.rule);
    mutations::MUTATIONS.into_iter().chain(checks).chain([policy_unavailable::RULE, lookup_failed::RULE, cost::RULE])
}
