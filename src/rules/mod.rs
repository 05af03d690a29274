//! The pure core: a pod and its occasion, a policy and facts go in, and a verdict comes out.

mod carry_over;
mod checks;
mod lookups;
mod mutations;
mod rule_match;
mod verdict;

use crate::gpu::{ClassifiedPod, ContainerRole, Facts, Input, Scope};
use crate::policy::Policy;
pub use carry_over::{RawPod, carry_over};
pub use checks::{
    device_annotation, device_claim, device_mount, invalid_request, privileged_container, toleration_mismatch,
    unbacked_request,
};
pub use lookups::{env_from_objects, lookups};
pub use mutations::recorded_changes;
pub(crate) use rule_match::request_a_gpu;
pub use verdict::{Action, Finding, Rule, Verdict};

pub fn evaluate(input: &Input, policy: &Policy, facts: Facts) -> Verdict {
    let mut verdict = Verdict::default();
    if input.is_left_alone() {
        return verdict;
    }
    let mut pod = ClassifiedPod::new(input, policy, facts);
    if input.is_running() {
        // A pod's replacement has none of its debug containers.
        pod.containers.retain(|container| container.role != ContainerRole::Ephemeral);
    }
    if input.makes_changes() {
        mutations::make(&mut pod, &mut verdict);
    }
    if input.scope != Scope::Changes {
        checks::run(&pod, pod.before_update().as_ref(), &mut verdict);
    }
    verdict
}
