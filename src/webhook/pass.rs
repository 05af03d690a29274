//! One pass over a review, from its body to the body of its answer.

use super::endpoint::Endpoint;
use super::evaluator::Evaluator;
use super::log;
use super::metrics::ReviewOutcome;
use super::progress::{Effort, Gathered, Need};
use super::request::{AdmissionRequest, Malformed, RequestHeader, RequestKind, has_checked_label};
use super::response::{AdmissionResponse, ResponseMode};
use super::state::Webhook;
use crate::gpu::{Creator, Input, Operation, Scope};
use crate::policy::Mode;
use crate::rules::{MUTATIONS, PatchOperation, Verdict, carry_over, checked_label};

/// How a review ended, and the JSON of its answer.
pub type Admission = (ReviewOutcome, Vec<u8>);

/// Why a pass gave no answer.
pub enum Unanswered {
    Needs(Need),
    /// The body is no AdmissionReview at all.
    Malformed(Malformed),
}

/// A verdict, and what to do with it.
struct Decision {
    verdict: Verdict,
    response_mode: ResponseMode,
    /// The change of the label that skips `/validate`. It is no mutation, so it is neither counted nor logged.
    label: Option<PatchOperation>,
}

/// Tries to answer a review with what has been gathered.
pub fn pass(
    webhook: &Webhook,
    endpoint: Endpoint,
    body: &[u8],
    gathered: &mut Gathered,
) -> Result<Admission, Unanswered> {
    if !gathered.effort.allows_bytes(body.len()) {
        return Err(Unanswered::Needs(Need::OwnThread));
    }
    let body = str::from_utf8(body).map_err(|error| Unanswered::Malformed(Malformed(error.to_string())))?;
    let request = match AdmissionRequest::parse(body, endpoint, gathered.effort.most_items()) {
        Ok(request) => request,
        Err(Malformed(cause)) => {
            let header = RequestHeader::parse(body).map_err(Unanswered::Malformed)?;
            return match gathered.effort {
                Effort::Brief => Err(Unanswered::Needs(Need::OwnThread)),
                Effort::Long => Ok(unreadable(webhook, endpoint, &header, body, &cause)),
            };
        }
    };
    let header = &request.header;
    let decision = decide(&webhook.evaluator, endpoint, &request, gathered).map_err(Unanswered::Needs)?;
    let Some(Decision { mut verdict, response_mode, label }) = decision else {
        return Ok((ReviewOutcome::Ignored, AdmissionResponse::allow(&header.uid).to_json()));
    };
    let outcome = ReviewOutcome::of(&verdict, response_mode);
    webhook.metrics.count_findings(endpoint, header.request_kind(), &verdict.findings);
    if outcome == ReviewOutcome::Denied {
        webhook.denials.count(&header.namespace, &request.workload());
    }
    log::review(endpoint, &request, &verdict, outcome);
    verdict.patch.extend(label);
    Ok((outcome, AdmissionResponse::to_verdict(&header.uid, &verdict, response_mode).to_json()))
}

/// Judges a request. `None` is one that this endpoint does not judge.
fn decide(
    evaluator: &Evaluator,
    endpoint: Endpoint,
    request: &AdmissionRequest,
    gathered: &mut Gathered,
) -> Result<Option<Decision>, Need> {
    let AdmissionRequest { header, object, old_object } = request;
    let (pod, old, namespace) = (&object.pod, &old_object.pod, &*header.namespace);
    let decided = |verdict, response_mode| Ok(Some(Decision { verdict, response_mode, label: None }));
    let operation = match (header.request_kind(), endpoint) {
        (RequestKind::NewPod, _) => Operation::Create(Creator::identify(&header.user_info.username, pod)),
        (RequestKind::EphemeralContainers, _) => Operation::Debug { old },
        (RequestKind::PodUpdate, Endpoint::Validate | Endpoint::Audit) => Operation::Update { old },
        (RequestKind::PodUpdate, Endpoint::Mutate) => {
            let patch = carry_over(&object.raw_pod, &old_object.raw_pod);
            return decided(Verdict { patch, findings: Vec::new() }, ResponseMode::Patch);
        }
        // Warnings about pods go to the controller that creates them, so a workload's author is told here.
        (RequestKind::Template(kind), Endpoint::Audit) => {
            let modes = [Mode::Audit, Mode::Enforce];
            let verdict = evaluator.evaluate(&Input::template(pod, namespace, kind), &modes, gathered)?;
            let enforces = evaluator.enforces(namespace);
            return decided(verdict, if enforces { ResponseMode::WarnAuthor } else { ResponseMode::DryRun });
        }
        (RequestKind::Template(_) | RequestKind::Other, _) => return Ok(None),
    };
    let input = |scope| Input { pod, namespace, operation, scope };
    match endpoint {
        Endpoint::Mutate => mutate(evaluator, input(Scope::Mutations), gathered).map(Some),
        Endpoint::Validate => {
            decided(evaluator.evaluate(&input(Scope::Checks), &[Mode::Enforce], gathered)?, ResponseMode::AllowOrDeny)
        }
        Endpoint::Audit => {
            decided(evaluator.evaluate(&input(Scope::Everything), &[Mode::Audit], gathered)?, ResponseMode::DryRun)
        }
    }
}

/// Makes the mutations. Where nothing can change a new pod afterwards, it also runs the checks, to spare it `/validate`.
fn mutate(evaluator: &Evaluator, mut input: Input, gathered: &mut Gathered) -> Result<Decision, Need> {
    let is_new_pod = input.is_creation() && !input.is_left_alone();
    let is_final = is_new_pod && evaluator.allows_one_call() && checked_label::is_stored_as_seen(&input);
    if is_final {
        input.scope = Scope::Everything;
    }
    let mut verdict = evaluator.evaluate(&input, &[Mode::Enforce], gathered)?;
    let label = if is_new_pod { checked_label::operation(input.pod, &verdict, is_final) } else { None };
    // All else is for `/validate` to report, which sees the pod last, and counts it once.
    verdict.findings.retain(|finding| MUTATIONS.contains(&finding.rule));
    Ok(Decision { verdict, response_mode: ResponseMode::Patch, label })
}

/// Answers a sound review of a pod that our view cannot hold. No API server sends a pod of the wrong shape, so the
/// pod is past our limits, and it must not pass unchecked.
fn unreadable(webhook: &Webhook, endpoint: Endpoint, header: &RequestHeader, body: &str, cause: &str) -> Admission {
    let response = AdmissionResponse::allow(&header.uid);
    let message = format!("gpuveil cannot read this pod: {cause}");
    let (outcome, response) = match endpoint {
        Endpoint::Mutate => {
            let is_labelled = header.request_kind() == RequestKind::NewPod && has_checked_label(body);
            let verdict =
                Verdict { patch: Vec::from_iter(is_labelled.then(checked_label::removal)), findings: Vec::new() };
            let response = AdmissionResponse::to_verdict(&header.uid, &verdict, ResponseMode::Patch);
            return (ReviewOutcome::Ignored, response.to_json());
        }
        Endpoint::Validate => {
            webhook.denials.count(&header.namespace, "");
            (ReviewOutcome::Denied, response.deny(message))
        }
        Endpoint::Audit => (ReviewOutcome::WouldDeny, response.warn(format!("gpuveil would deny: {message}"))),
    };
    log::unreadable_pod(endpoint, header, outcome, cause);
    (outcome, response.to_json())
}
