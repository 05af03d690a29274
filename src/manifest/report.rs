//! Everything that `check` finds out, before it is put in any format.

use json_patch::PatchOperation;
use serde::Serialize;

use super::diagnostic::FileDiagnostic;
use super::facts::InputFacts;
use super::object::{ManifestFile, ManifestObject};
use super::pod_specs::{PodSpecLocation, gpu_request_outside, pod_spec_locations};
use crate::gpu::{Answers, Input, Operation, Scope};
use crate::k8s::{FieldError, field_path};
use crate::policy;
use crate::policy::{EXCLUDED_NAMESPACES, Policy};
use crate::rules::{Action, Finding, evaluate, lookups, suggest_exceptions};

/// The report of `check`. It serializes as `-o json`.
#[derive(Default, Serialize)]
pub struct CheckReport<'a> {
    pub results: Vec<PodResult<'a>>,
    /// Notes on what was not judged, or will not be judged in a cluster.
    pub notes: Vec<FileDiagnostic>,
    pub errors: Vec<FileDiagnostic>,
}

/// The verdict on one pod spec.
#[derive(Serialize)]
pub struct PodResult<'a> {
    pub file: &'a str,
    pub line: u32,
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
    pub path: String,
    pub allowed: bool,
    pub patch: Vec<PatchOperation>,
    pub findings: Vec<LocatedFinding>,
    #[serde(skip)]
    pub object: ManifestObject<'a>,
    #[serde(skip)]
    pub is_built_in: bool,
}

/// A finding, with the line of its field.
#[derive(Serialize)]
pub struct LocatedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    pub line: u32,
}

impl<'a> CheckReport<'a> {
    /// Evaluates every pod spec in these files.
    pub fn new(files: &'a [Result<ManifestFile, FileDiagnostic>], policy: &Policy) -> Self {
        let mut report = Self::default();
        let mut objects = Vec::new();
        let mut facts = InputFacts::default();
        for file in files {
            match file {
                Err(error) => report.errors.push(error.clone()),
                Ok(file) if file.is_foreign() => {
                    report.notes.push(FileDiagnostic::new(&file.name, None, "skipped: it holds no Kubernetes object"))
                }
                Ok(file) => {
                    for object in file.objects() {
                        match object.and_then(|object| facts.learn(&object).map(|()| object)) {
                            Ok(object) => objects.push(object),
                            Err(error) => report.errors.push(error),
                        }
                    }
                }
            }
        }
        for object in objects {
            report.add(&object, policy, &facts);
        }
        report
    }

    /// The denials and warnings, each with its pod spec.
    pub fn problems(&self) -> impl Iterator<Item = (&PodResult<'a>, &LocatedFinding)> {
        let findings =
            self.results.iter().flat_map(|result| result.findings.iter().map(move |located| (result, located)));
        findings.filter(|(_, located)| matches!(located.finding.action, Action::Deny | Action::Warn))
    }

    fn add(&mut self, object: &ManifestObject<'a>, policy: &Policy, facts: &InputFacts<'a>) {
        let title = object.title();
        if (object.group(), object.kind) == ("gpuveil.io", policy::KIND) {
            match object.as_policy() {
                Ok(_) => self
                    .notes
                    .push(object.diagnostic("", format!("{title} is valid; it is used only if given with --policy"))),
                Err(error) => self.errors.push(error),
            }
        }

        let locations = pod_spec_locations(object);
        for location in &locations {
            let place = || field_path(&location.spec);
            if location.is_built_in
                && object.value.pointer(&location.spec).is_none_or(|spec| spec["containers"].is_null())
            {
                self.notes.push(object.diagnostic(
                    &location.spec,
                    format!("{title} has no {}.containers; check the indentation", place()),
                ));
            }
            match evaluate_pod_spec(object, location, policy, facts) {
                Ok(result) => self.results.push(result),
                Err(error) if location.is_built_in => self.errors.push(object.locate(error)),
                // Only the shape suggested a pod spec here. The resource's own schema may allow what a pod's does not.
                Err(error) => self
                    .notes
                    .push(object.diagnostic(&error.pointer, format!("{title}: {} was not judged: {error}", place()))),
            }
        }

        if let Some(pointer) = gpu_request_outside(object, &locations, policy) {
            let message = format!(
                "{title} requests a GPU at {}, which is in no pod spec, so that was not judged",
                field_path(&pointer)
            );
            self.notes.push(object.diagnostic(&pointer, message));
        }
        if object.namespace().is_some_and(|namespace| EXCLUDED_NAMESPACES.contains(&namespace)) && !locations.is_empty()
        {
            let message = format!(
                "{title} is in a namespace that is excluded by default, where gpuveil changes and denies nothing"
            );
            self.notes.push(object.diagnostic("/metadata/namespace", message));
        }
    }
}

fn evaluate_pod_spec<'a>(
    object: &ManifestObject<'a>,
    location: &PodSpecLocation,
    policy: &Policy,
    facts: &InputFacts<'a>,
) -> Result<PodResult<'a>, FieldError> {
    let pod = location.pod(object.value)?;
    let input = Input {
        pod: &pod,
        namespace: object.namespace().unwrap_or_default(),
        operation: Operation::Create(location.creator),
        scope: Scope::Everything,
    };
    let answers = facts.answer(object.namespace(), lookups(&input, policy, facts.with(&Answers::new())));
    let mut verdict = evaluate(&input, policy, facts.with(&answers));
    suggest_exceptions(&input, &mut verdict);
    let locate = |finding: Finding| LocatedFinding {
        line: object.line(&location.pointer(&finding.pointer).unwrap_or_default()),
        finding,
    };
    Ok(PodResult {
        file: object.file,
        line: object.line(""),
        kind: object.kind,
        namespace: object.namespace(),
        name: object.name(),
        path: location.spec.clone(),
        allowed: verdict.allowed(),
        patch: location.rebase(verdict.patch),
        findings: verdict.findings.into_iter().map(locate).collect(),
        object: object.clone(),
        is_built_in: location.is_built_in,
    })
}
