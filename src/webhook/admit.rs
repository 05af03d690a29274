//! From the body of a review to the body of its answer.

use super::metrics::Outcome;
use super::request::{Malformed, Request, Topic, Unread, Workload};
use super::response::{Response, Treatment};
use super::{Path, Webhook, log};
use crate::engine::{self, Creator, Occasion, Question, RawPod, Scope, Verdict};
use crate::pod::{Metadata, Pod};
use crate::policy::Mode;

pub type Admission = (Outcome, Vec<u8>);

impl Webhook {
    pub(super) async fn admit(&self, path: Path, body: &str) -> Result<Admission, Malformed> {
        // Nearly every review is of a pod, so that is tried first, in one pass.
        let outcome = match Request::<Pod>::parse(body) {
            Ok(request) => self.admit_request(path, &request, body).await,
            Err(malformed) => Err(malformed),
        };
        outcome.or_else(|Malformed(cause)| Ok(unreadable(path, &Request::parse(body)?, &cause)))
    }

    async fn admit_request(
        &self,
        path: Path,
        request: &Request<'_, Pod<'_>>,
        body: &str,
    ) -> Result<Admission, Malformed> {
        let (pod, old) = (&*request.object, &*request.old_object);
        let occasion = match (request.topic(), path) {
            (Topic::NewPod, _) => Occasion::Create(Creator::identify(&request.user_info.username, pod)),
            (Topic::EphemeralContainers, _) => Occasion::Debug { old },
            (Topic::PodUpdate, Path::Validate | Path::Audit) => Occasion::Update { old },
            (Topic::PodUpdate, Path::Mutate) => {
                let raw = Request::<RawPod>::parse(body)?;
                let patch = engine::carry_over(&raw.object, &raw.old_object);
                return Ok(self.conclude(
                    path,
                    request,
                    &pod.metadata,
                    &Verdict { patch, findings: Vec::new() },
                    Treatment::Patch,
                ));
            }
            (Topic::Template, Path::Audit) => return Ok(self.admit_template(&Request::parse(body)?).await),
            (Topic::Template | Topic::Other, _) => {
                return Ok((Outcome::Ignored, Response::allow(&request.uid).to_json()));
            }
        };
        let (scope, mode, treatment) = match path {
            Path::Mutate => (Scope::Changes, Mode::Enforce, Treatment::Patch),
            Path::Validate => (Scope::Checks, Mode::Enforce, Treatment::Decide),
            Path::Audit => (Scope::Everything, Mode::Audit, Treatment::DryRun),
        };
        let verdict = self.source.judge(&Question { pod, occasion, scope }, &request.namespace, &[mode]).await;
        Ok(self.conclude(path, request, &pod.metadata, &verdict, treatment))
    }

    /// Warnings about pods go to the controller that creates them, and never reach a workload's author.
    async fn admit_template(&self, request: &Request<'_, Workload<'_>>) -> Admission {
        let occasion = Occasion::Create(Creator::of_template(&request.kind.kind));
        let question = Question { pod: request.object.template(), occasion, scope: Scope::Everything };
        let verdict = self.source.judge(&question, &request.namespace, &[Mode::Audit, Mode::Enforce]).await;
        let treatment = if self.source.enforces(&request.namespace) { Treatment::Forewarn } else { Treatment::DryRun };
        self.conclude(Path::Audit, request, &request.object.metadata, &verdict, treatment)
    }

    fn conclude<T>(
        &self,
        path: Path,
        request: &Request<T>,
        metadata: &Metadata,
        verdict: &Verdict,
        treatment: Treatment,
    ) -> Admission {
        let outcome = Outcome::of(verdict, treatment);
        // `/mutate` never denies. If the policy is missing, `/validate` says so next, and counts it once.
        if treatment != Treatment::Patch || verdict.allowed() {
            self.metrics.count_findings(path, request.topic(), &verdict.findings);
            log::review(path, request, metadata, verdict, outcome);
        }
        (outcome, Response::to_verdict(&request.uid, verdict, treatment).to_json())
    }
}

/// A sound review of an object that our view cannot hold. No API server sends a pod of the wrong shape,
/// so this is a pod past our limits, which must not pass unchecked, or an object that is none of ours.
fn unreadable(path: Path, request: &Request<Unread>, cause: &str) -> Admission {
    let response = Response::allow(&request.uid);
    let message = format!("gpuveil cannot read this pod: {cause}");
    let (outcome, response) = match (request.topic(), path) {
        (Topic::Other, _) | (_, Path::Mutate) | (Topic::Template, Path::Validate) => (Outcome::Ignored, response),
        (_, Path::Validate) => (Outcome::Denied, response.deny(message)),
        (_, Path::Audit) => (Outcome::WouldDeny, response.warn(format!("gpuveil would deny: {message}"))),
    };
    (outcome, response.to_json())
}
