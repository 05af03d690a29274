//! Everything that `check` finds out, before it is put in any format.

use std::borrow::Cow;

use json_patch::PatchOperation;
use serde::Serialize;
use serde_json::Value;

use super::diagnostic::Diagnostics;
use super::lines::Position;
use super::object::ManifestObject;
use crate::rules::{Action, Finding};

/// What is kept of a whole run. The verdicts themselves are printed as they come.
#[derive(Default)]
pub struct CheckReport {
    pub counts: PodSpecCounts,
    pub diagnostics: Diagnostics,
}

/// How many pod specs came out in each way.
#[derive(Default)]
pub struct PodSpecCounts {
    pub judged: u64,
    /// Those that are admitted with changes.
    pub changed: u64,
    /// Those found in a folder that are changed, and neither denied nor warned of.
    pub only_changed_in_folders: u64,
    pub warned: u64,
    pub denied: u64,
    /// Those in a namespace that admission leaves alone.
    pub excluded: u64,
}

/// One document, with the verdicts on its pod specs.
pub struct JudgedDocument<'a> {
    pub value: &'a Value,
    pub place: DocumentPlace,
    pub results: &'a [PodResult<'a>],
}

/// Whether a document stands by itself, or is a part of a long List.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DocumentPlace {
    Whole,
    /// The List without its items, which follow.
    ListHead,
    ListItem,
}

/// The verdict on one pod spec. It serializes as an item of `results` in `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodResult<'a> {
    pub file: &'a str,
    pub line: u32,
    /// The kustomization or chart whose output has the pod spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered_from: Option<&'a str>,
    /// The kind, the namespace and the name are cut where they are too long to be valid, as each result repeats them.
    pub kind: Cow<'a, str>,
    pub namespace: Option<Cow<'a, str>>,
    pub name: Cow<'a, str>,
    pub path: String,
    /// Whether admission leaves the namespace alone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub excluded: bool,
    pub allowed: bool,
    pub patch: Vec<PatchOperation>,
    pub findings: Vec<LocatedFinding>,
    #[serde(skip)]
    pub object: &'a ManifestObject<'a>,
    #[serde(skip)]
    pub is_built_in: bool,
    /// Whether the user named the file, and not only a folder above it.
    #[serde(skip)]
    pub is_from_named_file: bool,
}

/// A finding, with the place of its field.
#[derive(Serialize)]
pub struct LocatedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(flatten)]
    pub position: Position,
}

impl PodResult<'_> {
    /// The denials and warnings.
    pub fn problems(&self) -> impl Iterator<Item = &LocatedFinding> {
        self.findings.iter().filter(|located| matches!(located.finding.action, Action::Deny | Action::Warn))
    }

    /// Whether some finding has this action.
    pub fn has(&self, action: Action) -> bool {
        self.findings.iter().any(|located| located.finding.action == action)
    }
}

impl CheckReport {
    /// Counts one verdict.
    pub fn count(&mut self, result: &PodResult) {
        let is_changed = result.allowed && result.has(Action::Change);
        let counts = &mut self.counts;
        counts.judged += 1;
        counts.changed += u64::from(is_changed);
        counts.only_changed_in_folders +=
            u64::from(is_changed && !result.has(Action::Warn) && !result.is_from_named_file);
        counts.warned += u64::from(result.has(Action::Warn));
        counts.denied += u64::from(!result.allowed);
        counts.excluded += u64::from(result.excluded);
    }

    /// Adds the report on a later part of the input.
    pub fn append(&mut self, other: Self) {
        let PodSpecCounts { judged, changed, only_changed_in_folders, warned, denied, excluded } = other.counts;
        self.counts.judged += judged;
        self.counts.changed += changed;
        self.counts.only_changed_in_folders += only_changed_in_folders;
        self.counts.warned += warned;
        self.counts.denied += denied;
        self.counts.excluded += excluded;
        self.diagnostics.append(other.diagnostics);
    }
}
