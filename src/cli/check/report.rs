//! Everything that `check` finds out, before any format. It serializes as `-o json`.

use json_patch::PatchOperation;
use serde::Serialize;

use crate::engine::{self, Action, Answers, Finding, Occasion, Question, Scope};
use crate::fault::{Fault, field_path};
use crate::manifest::{self, File, InputFacts, Object, Remark, Site};
use crate::policy::{self, EXCLUDED_NAMESPACES, Policy};

#[derive(Default, Serialize)]
pub struct Report<'a> {
    pub results: Vec<PodResult<'a>>,
    /// What was not judged, or will not be in a cluster.
    pub notes: Vec<Remark>,
    pub errors: Vec<Remark>,
}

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
    pub object: Object<'a>,
    #[serde(skip)]
    pub is_built_in: bool,
}

#[derive(Serialize)]
pub struct LocatedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    pub line: u32,
}

impl<'a> Report<'a> {
    pub fn new(files: &'a [Result<File, Remark>], policy: &Policy) -> Self {
        let mut report = Self::default();
        let mut objects = Vec::new();
        let mut facts = InputFacts::default();
        for file in files {
            match file {
                Err(error) => report.errors.push(error.clone()),
                Ok(file) if file.is_foreign() => {
                    report.notes.push(Remark::new(&file.name, None, "skipped: it holds no Kubernetes object"))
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

    /// Denials and warnings.
    pub fn problems(&self) -> impl Iterator<Item = (&PodResult<'a>, &LocatedFinding)> {
        let findings =
            self.results.iter().flat_map(|result| result.findings.iter().map(move |located| (result, located)));
        findings.filter(|(_, located)| located.finding.action != Action::Change)
    }

    fn add(&mut self, object: &Object<'a>, policy: &Policy, facts: &InputFacts<'a>) {
        let title = object.title();
        if (object.group(), object.kind) == ("gpuveil.io", policy::KIND) {
            match object.as_policy() {
                Ok(_) => self
                    .notes
                    .push(object.remark("", format!("{title} is valid; it is used only if given with --policy"))),
                Err(error) => self.errors.push(error),
            }
        }

        let sites = manifest::sites(object);
        for site in &sites {
            let place = || field_path(&site.spec);
            if site.is_built_in && object.value.pointer(&site.spec).is_none_or(|spec| spec["containers"].is_null()) {
                self.notes.push(
                    object.remark(&site.spec, format!("{title} has no {}.containers; check the indentation", place())),
                );
            }
            match judge(object, site, policy, facts) {
                Ok(result) => self.results.push(result),
                Err(fault) if site.is_built_in => self.errors.push(object.locate(fault)),
                // Only its shape suggested a pod spec. The resource's own schema may allow what a pod's does not.
                Err(fault) => self
                    .notes
                    .push(object.remark(&fault.pointer, format!("{title}: {} was not judged: {fault}", place()))),
            }
        }

        if let Some(pointer) = manifest::gpu_request_outside(object, &sites, policy) {
            let message = format!(
                "{title} requests a GPU at {}, which is in no pod spec, so that was not judged",
                field_path(&pointer)
            );
            self.notes.push(object.remark(&pointer, message));
        }
        if object.namespace().is_some_and(|namespace| EXCLUDED_NAMESPACES.contains(&namespace)) && !sites.is_empty() {
            let message = format!(
                "{title} is in a namespace that is excluded by default, where gpuveil changes and denies nothing"
            );
            self.notes.push(object.remark("/metadata/namespace", message));
        }
    }
}

fn judge<'a>(
    object: &Object<'a>,
    site: &Site,
    policy: &Policy,
    facts: &InputFacts<'a>,
) -> Result<PodResult<'a>, Fault> {
    let pod = site.pod(object.value)?;
    let question = Question { pod: &pod, occasion: Occasion::Create(site.creator), scope: Scope::Everything };
    let answers = facts.answer(object.namespace(), engine::lookups(&question, policy, facts.with(&Answers::new())));
    let verdict = engine::judge(&question, policy, facts.with(&answers));
    let locate = |finding: Finding| LocatedFinding {
        line: object.line(&site.pointer(&finding.pointer).unwrap_or_default()),
        finding,
    };
    Ok(PodResult {
        file: object.file,
        line: object.line(""),
        kind: object.kind,
        namespace: object.namespace(),
        name: object.name(),
        path: site.spec.clone(),
        allowed: verdict.allowed(),
        patch: site.rebase(verdict.patch),
        findings: verdict.findings.into_iter().map(locate).collect(),
        object: object.clone(),
        is_built_in: site.is_built_in,
    })
}
