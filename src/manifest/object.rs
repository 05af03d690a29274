//! The Kubernetes objects in a file, with Lists opened.

use std::fmt::Display;

use serde_json::Value;

use super::diagnostic::FileDiagnostic;
use super::lines::{Lines, Position};
use super::tree::Tree;
use crate::k8s::{FieldError, WorkloadKind};
use crate::policy::DeclaredPolicy;
use crate::rules::CHECK_IDS;
use crate::text::{Quoted, clip};

/// The longest name that Kubernetes allows.
pub const LONGEST_NAME: usize = 253;

/// One file, with its documents parsed.
pub struct ManifestFile {
    pub name: String,
    documents: Vec<Tree>,
    is_from_folder: bool,
}

/// One Kubernetes object in a file.
#[derive(Clone)]
pub struct ManifestObject<'a> {
    pub file: &'a str,
    /// Where the object stands in its document, which may be a List.
    pub pointer: String,
    pub value: &'a Value,
    lines: &'a Lines,
    /// The object's API version. The items of a PodList and the like may leave it, and their kind, to their list.
    pub api_version: &'a str,
    pub kind: &'a str,
}

impl ManifestFile {
    /// Creates a file from its name and its documents.
    pub fn new(name: String, documents: Vec<Tree>) -> Self {
        Self { name, documents, is_from_folder: false }
    }

    /// Marks the file as one that was found in a folder, and not named by the user.
    pub fn found_in_folder(self) -> Self {
        Self { is_from_folder: true, ..self }
    }

    /// Whether the file is no manifest, and is skipped. A folder may hold other YAML and JSON, such as Helm values,
    /// which nobody asked for by name. An empty file counts too, wherever it is from.
    pub fn is_foreign(&self) -> bool {
        self.documents.is_empty() || (self.is_from_folder && !self.documents().any(is_meant_as_object))
    }

    /// The file's documents.
    pub fn documents(&self) -> impl Iterator<Item = &Value> {
        self.documents.iter().map(|tree| &tree.value)
    }

    /// The file's objects, including the items of Lists.
    pub fn objects(&self) -> impl Iterator<Item = Result<ManifestObject<'_>, FileDiagnostic>> {
        self.documents.iter().flat_map(|tree| ManifestObject::all_in(&self.name, tree, &Value::Null))
    }
}

/// Whether a document is a Kubernetes object, or one with a slip in its `apiVersion` or `kind`. Other tools' files use
/// these two words too.
pub fn is_meant_as_object(document: &Value) -> bool {
    let version = document["apiVersion"].as_str().and_then(|text| text.rsplit('/').next()?.strip_prefix('v'));
    let has_version = version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()));
    let has_spec = document.get("metadata").is_some() && document.get("spec").is_some();
    match document["kind"].as_str() {
        Some(kind) => has_version || (has_spec && kind.parse::<WorkloadKind>().is_ok()),
        None => has_version && has_spec,
    }
}

impl<'a> ManifestObject<'a> {
    /// The objects in a document. If the document was cut out of a List, `list` has that List's other fields.
    pub fn all_in(file: &'a str, tree: &'a Tree, list: &'a Value) -> Vec<Result<Self, FileDiagnostic>> {
        let api_version = list["apiVersion"].as_str().unwrap_or_default();
        let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).unwrap_or_default();
        let mut objects = Vec::new();
        Self { file, pointer: String::new(), value: &tree.value, lines: &tree.lines, api_version, kind }
            .open(&mut objects);
        objects
    }

    fn open(mut self, objects: &mut Vec<Result<Self, FileDiagnostic>>) {
        self.api_version = self.value["apiVersion"].as_str().unwrap_or(self.api_version);
        self.kind = self.value["kind"].as_str().unwrap_or(self.kind);
        if let Err(diagnostic) = self.check_type() {
            return objects.push(Err(diagnostic));
        }
        let (Some(kind), Some(items)) = (self.kind.strip_suffix("List"), self.value["items"].as_array()) else {
            return objects.push(Ok(self));
        };
        for (index, value) in items.iter().enumerate().filter(|(_, item)| !item.is_null()) {
            let at = format!("/items/{index}");
            Self { pointer: format!("{}{at}", self.pointer), value, lines: self.lines.find(&at), kind, ..self }
                .open(objects);
        }
    }

    /// Refuses a built-in kind that is mistyped. It would pass for a custom resource, and be judged as one.
    fn check_type(&self) -> Result<(), FileDiagnostic> {
        let fields = [("apiVersion", self.api_version), ("kind", self.kind)];
        let missing: Vec<_> = fields.into_iter().filter(|(_, text)| text.is_empty()).map(|(field, _)| field).collect();
        let (version, typed) = (Quoted(self.api_version), Quoted(self.kind));
        if !missing.is_empty() {
            Err(self.diagnostic("", format!("not a Kubernetes object: it has no {}", missing.join(" and no "))))
        } else if !self.kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            Err(self.diagnostic("/kind", format!("{typed} is no kind: a kind is one word in ASCII, such as Pod")))
        } else if let Some(meant) = WorkloadKind::correction(self.group(), self.kind) {
            let (group, kind) = (meant.groups()[0], meant.name());
            let slash = if group.is_empty() { "" } else { "/" };
            Err(self.diagnostic(
                "/kind",
                format!("{version} has no kind {typed}; write apiVersion: {group}{slash}v1 and kind: {kind}"),
            ))
        } else {
            Ok(())
        }
    }

    /// The object's API group, which is empty for the core group.
    pub fn group(&self) -> &'a str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The object's name.
    pub fn name(&self) -> &'a str {
        let metadata = &self.value["metadata"];
        metadata["name"].as_str().or(metadata["generateName"].as_str()).unwrap_or_default()
    }

    /// The object's namespace, if it names one.
    pub fn namespace(&self) -> Option<&'a str> {
        self.value["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// The object's kind and name, such as `Deployment ml/web`.
    pub fn title(&self) -> String {
        let namespace = self.namespace().map(|namespace| format!("{}/", clip(namespace, LONGEST_NAME)));
        format!(
            "{} {}{}",
            clip(self.kind, LONGEST_NAME),
            namespace.unwrap_or_default(),
            clip(self.name(), LONGEST_NAME)
        )
    }

    /// The line of the field at a JSON pointer.
    pub fn line(&self, pointer: &str) -> u32 {
        self.position(pointer).line
    }

    /// The position of the field at a JSON pointer.
    pub fn position(&self, pointer: &str) -> Position {
        self.lines.find(pointer).position
    }

    /// Creates a diagnostic at the line of a field.
    pub fn diagnostic(&self, pointer: &str, message: impl Display) -> FileDiagnostic {
        FileDiagnostic::new(self.file, Some(self.line(pointer)), message)
    }

    /// Gives a field's error its file and line.
    pub fn locate(&self, error: FieldError) -> FileDiagnostic {
        self.diagnostic(&error.pointer, &error)
    }

    /// Reads the object as a GpuPolicy.
    pub fn as_policy(&self) -> Result<DeclaredPolicy, FileDiagnostic> {
        DeclaredPolicy::from_object(self.value, &CHECK_IDS).map_err(|error| self.locate(error))
    }
}
