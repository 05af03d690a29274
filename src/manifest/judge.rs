//! Judges the pod specs of one object under its namespace's policy, and says which it cannot judge.

use std::sync::Arc;

use json_patch::PatchOperation;

use super::diagnostic::{Diagnostics, FileDiagnostic, NotJudged, NotJudgedReason};
use super::facts::{InputFacts, VisibleFacts};
use super::inputs::TextOrigin;
use super::object::{LONGEST_NAME, ManifestObject};
use super::pod_specs::{LONGEST_PATH, PodSpecLocation, pod_spec_locations};
use super::report::{LocatedFinding, PodResult};
use super::steps::StepsPod;
use super::unjudged::{GpuMentions, completed_by_operator, has_placeholder_request, is_partial, is_placeholder};
use crate::gpu::{Answers, Input, Operation, Scope};
use crate::k8s::{FieldError, Pod, field_path};
use crate::policy::Policy;
use crate::rules::{Finding, Verdict, evaluate, lookups, suggest_exceptions};
use crate::text::{Quoted, clip};

/// What all the objects of one text are judged with.
pub struct JudgingContext<'a> {
    pub facts: VisibleFacts<'a>,
    /// The policy for every namespace, in the place of those in the input.
    pub policy: Option<&'a Arc<Policy>>,
    /// The namespace of objects that name none.
    pub namespace: Option<&'a str>,
    pub origin: TextOrigin,
    pub rendered_from: Option<&'a str>,
}

/// Why a pod spec got no verdict.
enum NoVerdict {
    NotJudged(NotJudged),
    Invalid(FieldError),
}

/// Judges an object with no other input, and returns the messages and the patch for each of its pod specs.
pub fn judge_alone(object: &ManifestObject) -> Vec<(Vec<String>, Vec<PatchOperation>)> {
    let facts = InputFacts::default();
    let (facts, origin) = (facts.seen_from(None), TextOrigin::Named);
    let context = JudgingContext { facts, policy: None, namespace: None, origin, rendered_from: None };
    let results = context.judge(object, &mut Diagnostics::default()).into_iter();
    results
        .map(|result| (result.findings.into_iter().map(|located| located.finding.message).collect(), result.patch))
        .collect()
}

impl<'a> JudgingContext<'a> {
    /// Judges every pod spec in an object.
    pub fn judge(&self, object: &'a ManifestObject<'a>, diagnostics: &mut Diagnostics) -> Vec<PodResult<'a>> {
        let locations = pod_spec_locations(object);
        let namespace = self.namespace_of(object).unwrap_or_default();
        let policies = self.facts.policies();
        if policies.is_excluded(namespace) {
            let result = |location| PodResult { excluded: true, ..self.result(object, location, true) };
            return locations.iter().map(result).collect();
        }
        let policy =
            match self.policy.map_or_else(|| policies.policy_of(namespace), |policy| ("", Ok(Arc::clone(policy)))) {
                (_, Ok(policy)) => policy,
                (name, Err(why)) => {
                    let (name, advice) = (Quoted(name), "add a valid one to the paths, or use --policy");
                    let cause = format!("its namespace has the GpuPolicy {name}, which {why} in the input; {advice}");
                    let entry = not_judged(NotJudgedReason::PolicyUnavailable, object, "", &cause);
                    let has_pods =
                        !locations.is_empty() || gpu_outside(object, &locations, &Policy::default()).is_some();
                    diagnostics.not_judged.extend(has_pods.then_some(entry));
                    return Vec::new();
                }
            };

        let mentions = GpuMentions::find(object, &locations, &policy);
        let (mut results, mut has_fragment) = (Vec::new(), false);
        for location in &locations {
            match self.judge_pod_spec(object, location, &policy, &mentions) {
                Ok(result) => {
                    diagnostics.notes.extend(note_missing_containers(object, location));
                    results.push(result);
                }
                Err(NoVerdict::Invalid(error)) => diagnostics.errors.push(object.locate(error)),
                Err(NoVerdict::NotJudged(entry)) => {
                    has_fragment = true;
                    diagnostics.not_judged.push(entry);
                }
            }
        }
        if !has_fragment {
            diagnostics.not_judged.extend(describe_mentions(object, &locations, &mentions));
        }
        results
    }

    /// The namespace that an object will be in, if that is known.
    pub fn namespace_of(&self, object: &ManifestObject<'a>) -> Option<&'a str> {
        object.namespace().or(self.namespace)
    }

    fn judge_pod_spec(
        &self,
        object: &'a ManifestObject<'a>,
        location: &PodSpecLocation,
        policy: &Policy,
        mentions: &GpuMentions,
    ) -> Result<PodResult<'a>, NoVerdict> {
        let steps = location.is_steps.then(|| StepsPod::gather(object.value, &location.spec));
        let pointer = |from_pod: &str| match &steps {
            Some(steps) => steps.pointer(from_pod).unwrap_or_else(|| location.spec.clone()),
            None => location.pointer(from_pod).unwrap_or_default(),
        };
        let pod = match &steps {
            Some(steps) => FieldError::decode(&steps.value)
                .map_err(|error| FieldError { pointer: pointer(&error.pointer), ..error }),
            None => location.pod(object.value),
        };
        let pod = pod.map_err(|error| self.unreadable(object, location, error))?;
        if let Some((reason, cause)) = self.incompleteness(object, location, &pod, mentions) {
            let cause = format!("{} {cause}", field_path(&location.spec));
            return Err(NoVerdict::NotJudged(not_judged(reason, object, &location.spec, &cause)));
        }

        let verdict = self.evaluate(&pod, self.namespace_of(object), location, policy);
        let result = self.result(object, location, verdict.allowed());
        let locate =
            |finding: Finding| LocatedFinding { position: object.position(&pointer(&finding.pointer)), finding };
        // A workflow has no place for a change that is meant for only one of its pods.
        let patch = if location.is_steps { Vec::new() } else { location.rebase(&verdict.patch) };
        Ok(PodResult { patch, findings: verdict.findings.into_iter().map(locate).collect(), ..result })
    }

    fn unreadable(&self, object: &ManifestObject, location: &PodSpecLocation, error: FieldError) -> NoVerdict {
        let found = object.value.pointer(&error.pointer).and_then(|found| found.as_str());
        let reason = if self.origin != TextOrigin::Named && found.is_some_and(is_placeholder) {
            NotJudgedReason::Template
        } else if location.is_built_in {
            return NoVerdict::Invalid(error);
        } else {
            // Only the shape suggested a pod spec here. The resource's own schema may allow what a pod's does not.
            NotJudgedReason::CustomResource
        };
        NoVerdict::NotJudged(not_judged(reason, object, &error.pointer, &error.to_string()))
    }

    /// Says why a pod spec is not what admission will see, as the end of a sentence about it.
    fn incompleteness(
        &self,
        object: &ManifestObject,
        location: &PodSpecLocation,
        pod: &Pod,
        mentions: &GpuMentions,
    ) -> Option<(NotJudgedReason, String)> {
        if has_placeholder_request(pod) {
            Some((NotJudgedReason::Template, "has a placeholder in a request that may be for a GPU".into()))
        } else if !location.is_built_in {
            Some((NotJudgedReason::Fragment, completed_by_operator(object, location, pod, mentions)?))
        } else if self.origin == TextOrigin::Found && is_partial(object, pod) {
            Some((
                NotJudgedReason::Fragment,
                "lacks a container's image, so it is a patch, or a tool completes it".into(),
            ))
        } else {
            None
        }
    }

    fn evaluate(&self, pod: &Pod, namespace: Option<&str>, location: &PodSpecLocation, policy: &Policy) -> Verdict {
        let operation = Operation::Create(location.creator);
        let input = Input { pod, namespace: namespace.unwrap_or_default(), operation, scope: Scope::Everything };
        let answers = self.facts.answer(namespace, lookups(&input, policy, self.facts.with(&Answers::new())));
        let mut verdict = evaluate(&input, policy, self.facts.with(&answers));
        suggest_exceptions(&input, &mut verdict);
        verdict
    }

    /// A result with no changes and no findings.
    fn result(&self, object: &'a ManifestObject<'a>, location: &PodSpecLocation, allowed: bool) -> PodResult<'a> {
        PodResult {
            file: object.file,
            line: object.line(""),
            rendered_from: self.rendered_from,
            kind: clip(object.kind, LONGEST_NAME),
            namespace: self.namespace_of(object).map(|name| clip(name, LONGEST_NAME)),
            name: clip(object.name(), LONGEST_NAME),
            path: location.spec.clone(),
            excluded: false,
            allowed,
            patch: Vec::new(),
            findings: Vec::new(),
            object,
            is_built_in: location.is_built_in,
            is_from_named_file: self.origin == TextOrigin::Named,
        }
    }
}

fn note_missing_containers(object: &ManifestObject, location: &PodSpecLocation) -> Option<FileDiagnostic> {
    let is_missing =
        location.is_built_in && object.value.pointer(&location.spec).is_none_or(|spec| spec["containers"].is_null());
    let message =
        || format!("{} has no {}.containers; check the indentation", object.title(), field_path(&location.spec));
    is_missing.then(|| object.diagnostic(&location.spec, message()))
}

fn gpu_outside(object: &ManifestObject, locations: &[PodSpecLocation], policy: &Policy) -> Option<NotJudged> {
    describe_mentions(object, locations, &GpuMentions::find(object, locations, policy))
}

/// Says where a custom resource has GPUs that none of its verdicts covers.
fn describe_mentions(
    object: &ManifestObject,
    locations: &[PodSpecLocation],
    mentions: &GpuMentions,
) -> Option<NotJudged> {
    let (pointer, verb) = match (mentions.requests.first(), &mentions.first_name) {
        _ if mentions.has_unreached_pod_spec => {
            let cause = format!("it has a pod spec below a path of more than {LONGEST_PATH} characters");
            return Some(not_judged(NotJudgedReason::CustomResource, object, "", &cause));
        }
        (Some(request), _) => (request, "requests a GPU"),
        (None, Some(name)) if locations.is_empty() => (name, "speaks of GPUs"),
        _ => return None,
    };
    let cause = format!("it {verb} at {}, which is in no pod spec", field_path(pointer));
    Some(not_judged(NotJudgedReason::CustomResource, object, pointer, &cause))
}

fn not_judged(reason: NotJudgedReason, object: &ManifestObject, pointer: &str, cause: &str) -> NotJudged {
    reason.at(object.diagnostic(pointer, format!("{}: {}", object.title(), clip(cause, 2 * LONGEST_PATH))))
}
