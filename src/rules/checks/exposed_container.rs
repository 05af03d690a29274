//! `exposed-container`: the GPU variables are not as the table wants them, and it is too late to
//! change them. A webhook that runs after our last call can add a container or a GPU, and an update
//! can swap the image that an exemption named.

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedPod, EnvEdits, Operation, variables};
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule {
        id: "exposed-container",
        summary: "A container's GPU variables are wrong and can no longer be changed",
    },
    default_action: CheckAction::Deny,
    excusal: Excusal::NotAdvised,
    find,
};

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    if pod.input.allows_mutations() {
        return Vec::new();
    }
    let fix = match pod.input.operation {
        Operation::Update { .. } => "That cannot be fixed in an existing pod: delete it and create it again.",
        _ => {
            "Another webhook changed the pod, or the policy just changed. Try again; if it persists, tell your cluster admin."
        }
    };
    let all_edits =
        pod.containers.iter().map(|container| variables::edits_for(pod, container)).filter(EnvEdits::is_needed);
    all_edits
        .map(|edits| {
            RuleMatch::on(edits.container, "/env", "the GPUs that would be visible are not the ones requested", fix)
        })
        .collect()
}
