//! `invalid-request`: Kubernetes accepts some quantities that it then allocates nothing for. It reads
//! `nvidia.com/gpu: 1e19` as zero, for one. The container would run with its image's NVIDIA_VISIBLE_DEVICES=all.
//! Such a number also upsets the scheduler's sums for its node, which then seems to have room for any request.

use super::check::{Check, Excusal};
use crate::gpu::{ClassifiedPod, Operation, RequestError, is_gpu_resource};
use crate::k8s::{CountError, quantity};
use crate::policy::CheckAction;
use crate::rules::rule_match::RuleMatch;
use crate::rules::verdict::Rule;
use crate::text::Quoted;

/// The definition of this check.
pub const CHECK: Check = Check {
    rule: Rule { id: "invalid-request", summary: "A GPU request has a quantity that Kubernetes cannot allocate" },
    default_action: CheckAction::Deny,
    excusal: Excusal::NotAdvised,
    find,
};

const ASK_FOR_A_COUNT: &str = "Request the whole number of GPUs that is needed, such as 1.";

fn find<'a>(pod: &'a ClassifiedPod<'a>) -> Vec<RuleMatch<'a>> {
    let matches = pod.containers.iter().filter_map(|container| {
        let (cause, fix) = container.failing_requests().find_map(|(name, error)| describe(name, error))?;
        Some(RuleMatch::on(container, "/resources", cause, fix))
    });
    matches.chain(in_status(pod)).collect()
}

/// Finds an invalid quantity in the pod's status. The scheduler counts those too, and nothing validates them.
fn in_status<'a>(pod: &ClassifiedPod) -> Option<RuleMatch<'a>> {
    let Operation::Update { .. } = pod.input.operation else { return None };
    let (cause, _) = pod.input.pod.status.quantities().find_map(|(name, amount)| {
        let error = quantity::device_count(amount)?.err().filter(|_| is_gpu_resource(name, pod.policy))?;
        describe(name, RequestError::Count(amount, error))
    })?;
    Some(RuleMatch::new(
        pod.ordinary_containers(),
        "/status",
        format!("in the status, {cause}"),
        "Leave that field to the kubelet.",
    ))
}

/// Returns the cause and the fix. `None` is an error that is not about a quantity.
pub fn describe(resource: &str, error: RequestError) -> Option<(String, &'static str)> {
    let resource = Quoted(resource);
    Some(match error {
        RequestError::Count(quantity, error) => {
            let flaw = match error {
                CountError::Negative => "is negative",
                CountError::Fractional => "is no whole number",
                CountError::TooLarge => "is more than Kubernetes can allocate",
            };
            (format!("the quantity {} of {resource} {flaw}", Quoted(quantity)), ASK_FOR_A_COUNT)
        }
        RequestError::BelowLimit { request, limit } => (
            format!("the request of {request} {resource} is below the limit of {limit}, so no GPU may be allocated"),
            "Give the request and the limit the same number.",
        ),
        RequestError::TotalTooLarge => {
            (format!("the pod's total of {resource} is more than Kubernetes can allocate"), ASK_FOR_A_COUNT)
        }
        RequestError::NotPlacedByKoordinator => return None,
    })
}
