//! Turns the body of a review into the body of its answer.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use super::body::{HeldBody, Refusal};
use super::endpoint::Endpoint;
use super::evaluator::Evaluator;
use super::log;
use super::metrics::ReviewOutcome;
use super::progress::{Effort, Gathered, Need};
use super::request::{AdmissionRequest, Malformed, RequestHeader, RequestKind};
use super::response::{AdmissionResponse, ResponseMode};
use super::state::Webhook;
use crate::gpu::{Creator, Input, Operation, Scope};
use crate::policy::Mode;
use crate::rules::{Verdict, carry_over};

/// How a review ended, and the JSON of its answer.
pub type Admission = (ReviewOutcome, Vec<u8>);

/// Why a pass gave no answer.
enum Unanswered {
    Needs(Need),
    Malformed(Malformed),
}

/// Answers one review. Reads from the API server end at the deadline.
pub async fn admit(
    webhook: &Arc<Webhook>,
    endpoint: Endpoint,
    mut body: HeldBody,
    deadline: Instant,
) -> Result<Admission, Refusal> {
    let mut gathered = Gathered::default();
    loop {
        let outcome;
        if gathered.effort == Effort::Brief {
            outcome = pass(webhook, endpoint, body.as_ref(), &mut gathered);
        } else {
            // A review whose reads ended at the deadline still gets a thread, if one is free.
            let thread = timeout_at(deadline, Arc::clone(&webhook.threads).acquire_owned()).await;
            let thread =
                thread.map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, "too many large reviews at once".into()))?;
            let webhook = Arc::clone(webhook);
            let long_pass = spawn_blocking(move || {
                let _thread = thread;
                (pass(&webhook, endpoint, body.as_ref(), &mut gathered), body, gathered)
            });
            (outcome, body, gathered) =
                long_pass.await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        }
        match (outcome, &webhook.evaluator) {
            (Ok(admission), _) => return Ok(admission),
            (Err(Unanswered::Malformed(Malformed(cause))), _) => {
                return Err((StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {cause}")));
            }
            (Err(Unanswered::Needs(Need::Read { namespace, wanted })), Evaluator::Cluster(cluster)) => {
                Box::pin(cluster.gather(&namespace, wanted, &mut gathered, deadline)).await;
            }
            (Err(Unanswered::Needs(_)), _) => gathered.effort = Effort::Long,
        }
    }
}

/// Tries to answer a review with what has been gathered.
fn pass(webhook: &Webhook, endpoint: Endpoint, body: &[u8], gathered: &mut Gathered) -> Result<Admission, Unanswered> {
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
                Effort::Long => Ok(unreadable(endpoint, &header, &cause)),
            };
        }
    };
    let header = &request.header;
    let Some((verdict, response_mode)) =
        decide(&webhook.evaluator, endpoint, &request, gathered).map_err(Unanswered::Needs)?
    else {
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
fn decide(
    evaluator: &Evaluator,
    endpoint: Endpoint,
    request: &AdmissionRequest<'_>,
    gathered: &mut Gathered,
) -> Result<Option<(Verdict, ResponseMode)>, Need> {
    let AdmissionRequest { header, object, old_object } = request;
    let (pod, old) = (&object.pod, &old_object.pod);
    let operation = match (header.request_kind(), endpoint) {
        (RequestKind::NewPod, _) => Operation::Create(Creator::identify(&header.user_info.username, pod)),
        (RequestKind::EphemeralContainers, _) => Operation::Debug { old },
        (RequestKind::PodUpdate, Endpoint::Validate | Endpoint::Audit) => Operation::Update { old },
        (RequestKind::PodUpdate, Endpoint::Mutate) => {
            let patch = carry_over(&object.raw_pod, &old_object.raw_pod);
            return Ok(Some((Verdict { patch, findings: Vec::new() }, ResponseMode::Patch)));
        }
        // Warnings about pods go to the controller that creates them, so a workload's author is told here.
        (RequestKind::Template(kind), Endpoint::Audit) => {
            let modes = [Mode::Audit, Mode::Enforce];
            let verdict = evaluator.evaluate(&Input::template(pod, &header.namespace, kind), &modes, gathered)?;
            let enforces = evaluator.enforces(&header.namespace);
            return Ok(Some((verdict, if enforces { ResponseMode::WarnAuthor } else { ResponseMode::DryRun })));
        }
        (RequestKind::Template(_) | RequestKind::Other, _) => return Ok(None),
    };
    let (scope, mode, response_mode) = match endpoint {
        Endpoint::Mutate => (Scope::Mutations, Mode::Enforce, ResponseMode::Patch),
        Endpoint::Validate => (Scope::Checks, Mode::Enforce, ResponseMode::AllowOrDeny),
        Endpoint::Audit => (Scope::Everything, Mode::Audit, ResponseMode::DryRun),
    };
    let input = Input { pod, namespace: &header.namespace, operation, scope };
    Ok(Some((evaluator.evaluate(&input, &[mode], gathered)?, response_mode)))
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
    if endpoint != Endpoint::Mutate {
        log::unreadable_pod(endpoint, header, outcome, cause);
    }
    (outcome, response.to_json())
}
