//! Turns the body of a review into the body of its answer.

use super::endpoint::Endpoint;
use super::evaluator::Evaluator;
use super::log;
use super::metrics::ReviewOutcome;
use super::request::{AdmissionRequest, Malformed, RequestHeader, RequestKind};
use super::response::{AdmissionResponse, ResponseMode};
use super::state::Webhook;
use crate::gpu::{Creator, Input, Operation, Scope};
use crate::policy::Mode;
use crate::rules::{Verdict, carry_over};

/// How a review ended, and the JSON of its answer.
pub type Admission = (ReviewOutcome, Vec<u8>);

/// Answers one review. An error means that the body is no AdmissionReview at all.
pub async fn admit(webhook: &Webhook, endpoint: Endpoint, body: &str) -> Result<Admission, Malformed> {
    let request = match AdmissionRequest::parse(body, endpoint) {
        Ok(request) => request,
        Err(Malformed(cause)) => return Ok(unreadable(endpoint, &RequestHeader::parse(body)?, &cause)),
    };
    let header = &request.header;
    let Some((verdict, response_mode)) = decide(&webhook.evaluator, endpoint, &request).await else {
        return Ok((ReviewOutcome::Ignored, AdmissionResponse::allow(&header.uid).to_json()));
    };
    let outcome = ReviewOutcome::of(&verdict, response_mode);
    // `/mutate` never denies. If the policy is missing, `/validate` says so next, and counts it once.
    if response_mode != ResponseMode::Patch || verdict.allowed() {
        webhook.metrics.count_findings(endpoint, header.request_kind(), &verdict.findings);
        log::review(endpoint, header, request.object.metadata(), &verdict, outcome);
    }
    Ok((outcome, AdmissionResponse::to_verdict(&header.uid, &verdict, response_mode).to_json()))
}

/// Returns the verdict, and what to do with it. `None` is a request that this endpoint does not judge.
async fn decide(
    evaluator: &Evaluator,
    endpoint: Endpoint,
    request: &AdmissionRequest<'_>,
) -> Option<(Verdict, ResponseMode)> {
    let AdmissionRequest { header, object, old_object } = request;
    let (pod, old) = (&object.pod, &old_object.pod);
    let operation = match (header.request_kind(), endpoint) {
        (RequestKind::NewPod, _) => Operation::Create(Creator::identify(&header.user_info.username, pod)),
        (RequestKind::EphemeralContainers, _) => Operation::Debug { old },
        (RequestKind::PodUpdate, Endpoint::Validate | Endpoint::Audit) => Operation::Update { old },
        (RequestKind::PodUpdate, Endpoint::Mutate) => {
            let patch = carry_over(&object.raw_pod, &old_object.raw_pod);
            return Some((Verdict { patch, findings: Vec::new() }, ResponseMode::Patch));
        }
        // Warnings about pods go to the controller that creates them, so a workload's author is told here.
        (RequestKind::Template(kind), Endpoint::Audit) => {
            let modes = [Mode::Audit, Mode::Enforce];
            let verdict = evaluator.evaluate(&Input::template(pod, &header.namespace, kind), &modes).await;
            let enforces = evaluator.enforces(&header.namespace);
            return Some((verdict, if enforces { ResponseMode::WarnAuthor } else { ResponseMode::DryRun }));
        }
        (RequestKind::Template(_) | RequestKind::Other, _) => return None,
    };
    let (scope, mode, response_mode) = match endpoint {
        Endpoint::Mutate => (Scope::Mutations, Mode::Enforce, ResponseMode::Patch),
        Endpoint::Validate => (Scope::Checks, Mode::Enforce, ResponseMode::AllowOrDeny),
        Endpoint::Audit => (Scope::Everything, Mode::Audit, ResponseMode::DryRun),
    };
    Some((
        evaluator.evaluate(&Input { pod, namespace: &header.namespace, operation, scope }, &[mode]).await,
        response_mode,
    ))
}

/// Answers a sound review of a pod that our view cannot hold. No API server sends a pod of the wrong shape, so the
/// pod is past our limits, and it must not pass unchecked.
fn unreadable(endpoint: Endpoint, header: &RequestHeader, cause: &str) -> Admission {
    let response = AdmissionResponse::allow(&header.uid);
    let message = format!("gpuveil cannot read this pod: {cause}");
    let (outcome, response) = match endpoint {
        Endpoint::Mutate => (ReviewOutcome::Ignored, response),
        Endpoint::Validate => (ReviewOutcome::Denied, response.deny(message)),
        Endpoint::Audit => (ReviewOutcome::WouldDeny, response.warn(format!("gpuveil would deny: {message}"))),
    };
    (outcome, response.to_json())
}
