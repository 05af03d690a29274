//! From the body of a review to the body of its answer.

use super::endpoint::Endpoint;
use super::log;
use super::metrics::ReviewOutcome;
use super::request::{AdmissionRequest, Malformed, RequestKind, Unread, WorkloadView};
use super::response::{AdmissionResponse, ResponseMode};
use super::state::Webhook;
use crate::gpu::{Creator, Input, Operation, Scope};
use crate::k8s::{Metadata, Pod};
use crate::policy::Mode;
use crate::rules::{RawPod, Verdict, carry_over};

pub type Admission = (ReviewOutcome, Vec<u8>);

impl Webhook {
    pub async fn admit(&self, endpoint: Endpoint, body: &str) -> Result<Admission, Malformed> {
        // Nearly every review is of a pod, so that is tried first, in one pass.
        let outcome = match AdmissionRequest::<Pod>::parse(body) {
            Ok(request) => self.admit_request(endpoint, &request, body).await,
            Err(malformed) => Err(malformed),
        };
        outcome.or_else(|Malformed(cause)| Ok(unreadable(endpoint, &AdmissionRequest::parse(body)?, &cause)))
    }

    async fn admit_request(
        &self,
        endpoint: Endpoint,
        request: &AdmissionRequest<'_, Pod<'_>>,
        body: &str,
    ) -> Result<Admission, Malformed> {
        let (pod, old) = (&*request.object, &*request.old_object);
        let operation = match (request.request_kind(), endpoint) {
            (RequestKind::NewPod, _) => Operation::Create(Creator::identify(&request.user_info.username, pod)),
            (RequestKind::EphemeralContainers, _) => Operation::Debug { old },
            (RequestKind::PodUpdate, Endpoint::Validate | Endpoint::Audit) => Operation::Update { old },
            (RequestKind::PodUpdate, Endpoint::Mutate) => {
                let raw = AdmissionRequest::<RawPod>::parse(body)?;
                let patch = carry_over(&raw.object, &raw.old_object);
                return Ok(self.conclude(
                    endpoint,
                    request,
                    &pod.metadata,
                    &Verdict { patch, findings: Vec::new() },
                    ResponseMode::Patch,
                ));
            }
            (RequestKind::Template, Endpoint::Audit) => {
                return Ok(self.admit_template(&AdmissionRequest::parse(body)?).await);
            }
            (RequestKind::Template | RequestKind::Other, _) => {
                return Ok((ReviewOutcome::Ignored, AdmissionResponse::allow(&request.uid).to_json()));
            }
        };
        let (scope, mode, response_mode) = match endpoint {
            Endpoint::Mutate => (Scope::Changes, Mode::Enforce, ResponseMode::Patch),
            Endpoint::Validate => (Scope::Checks, Mode::Enforce, ResponseMode::Decide),
            Endpoint::Audit => (Scope::Everything, Mode::Audit, ResponseMode::DryRun),
        };
        let verdict = self.evaluator.evaluate(&Input { pod, operation, scope }, &request.namespace, &[mode]).await;
        Ok(self.conclude(endpoint, request, &pod.metadata, &verdict, response_mode))
    }

    /// Warnings about pods go to the controller that creates them, and never reach a workload's author.
    async fn admit_template(&self, request: &AdmissionRequest<'_, WorkloadView<'_>>) -> Admission {
        let operation = Operation::Create(Creator::of_template(&request.kind.kind));
        let input = Input { pod: request.object.template(), operation, scope: Scope::Everything };
        let verdict = self.evaluator.evaluate(&input, &request.namespace, &[Mode::Audit, Mode::Enforce]).await;
        let response_mode =
            if self.evaluator.enforces(&request.namespace) { ResponseMode::Forewarn } else { ResponseMode::DryRun };
        self.conclude(Endpoint::Audit, request, &request.object.metadata, &verdict, response_mode)
    }

    fn conclude<T>(
        &self,
        endpoint: Endpoint,
        request: &AdmissionRequest<T>,
        metadata: &Metadata,
        verdict: &Verdict,
        response_mode: ResponseMode,
    ) -> Admission {
        let outcome = ReviewOutcome::of(verdict, response_mode);
        // `/mutate` never denies. If the policy is missing, `/validate` says so next, and counts it once.
        if response_mode != ResponseMode::Patch || verdict.allowed() {
            self.metrics.count_findings(endpoint, request.request_kind(), &verdict.findings);
            log::review(endpoint, request, metadata, verdict, outcome);
        }
        (outcome, AdmissionResponse::to_verdict(&request.uid, verdict, response_mode).to_json())
    }
}

/// A sound review of an object that our view cannot hold. No API server sends a pod of the wrong shape,
/// so this is a pod past our limits, which must not pass unchecked, or an object that is none of ours.
fn unreadable(endpoint: Endpoint, request: &AdmissionRequest<Unread>, cause: &str) -> Admission {
    let response = AdmissionResponse::allow(&request.uid);
    let message = format!("gpuveil cannot read this pod: {cause}");
    let (outcome, response) = match (request.request_kind(), endpoint) {
        (RequestKind::Other, _) | (_, Endpoint::Mutate) | (RequestKind::Template, Endpoint::Validate) => {
            (ReviewOutcome::Ignored, response)
        }
        (_, Endpoint::Validate) => (ReviewOutcome::Denied, response.deny(message)),
        (_, Endpoint::Audit) => (ReviewOutcome::WouldDeny, response.warn(format!("gpuveil would deny: {message}"))),
    };
    (outcome, response.to_json())
}
