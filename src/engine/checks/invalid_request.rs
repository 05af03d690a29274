//! `invalid-request`: Kubernetes accepts some quantities that it then allocates nothing for. It reads
//! `nvidia.com/gpu: 1e19` as zero, for one. The container would run with its image's NVIDIA_VISIBLE_DEVICES=all.
//! Such a number also upsets the scheduler's sums for its node, which then seems to have room for any request.

use crate::engine::hit::Hit;
use crate::engine::member::RequestError;
use crate::engine::question::Occasion;
use crate::engine::requests::is_gpu_resource;
use crate::engine::subject::Subject;
use crate::pod::quantity::{self, CountError};
use crate::text::Quoted;

const ASK_FOR_A_COUNT: &str = "Request the whole number of GPUs that is needed, such as 1.";

pub fn find<'a>(subject: &Subject) -> Vec<Hit<'a>> {
    let hits = subject.members.iter().filter_map(|member| {
        let (cause, fix) = member.failing_requests().find_map(|(name, error)| describe(name, error))?;
        Some(Hit::on(member, "/resources", cause, fix))
    });
    hits.chain(in_status(subject)).collect()
}

/// The scheduler also counts what a pod's status says, and nothing validates that.
fn in_status<'a>(subject: &Subject) -> Option<Hit<'a>> {
    let Occasion::Update { .. } = subject.question.occasion else { return None };
    let (cause, _) = subject.question.pod.status.quantities().find_map(|(name, amount)| {
        let error = quantity::device_count(amount)?.err().filter(|_| is_gpu_resource(name, subject.policy))?;
        describe(name, RequestError::Count(amount, error))
    })?;
    Some(Hit::new(subject.ordinary(), "/status", format!("in the status, {cause}"), "Leave that field to the kubelet."))
}

/// The cause and the fix. `None` is an error that is not about a quantity.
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
