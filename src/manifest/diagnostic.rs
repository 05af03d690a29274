//! Notes and errors about a place in a file.

use std::fmt;

use serde::Serialize;

use crate::text::printable;

/// Something to say about a place in a file.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
pub struct FileDiagnostic {
    pub file: String,
    pub line: Option<u32>,
    pub message: String,
}

impl FileDiagnostic {
    /// Creates a diagnostic for a file, and for one of its lines if that is known.
    pub fn new(file: &str, line: Option<u32>, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), line, message: message.to_string() }
    }

    /// The file, with the line after a colon if that is known.
    pub fn place(&self) -> String {
        self.line.map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }
}

impl fmt::Display for FileDiagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.place()), printable(&self.message))
    }
}

/// Something in the input that may become pods, and about which `check` can say nothing.
#[derive(Clone, Debug, Serialize)]
pub struct NotJudged {
    pub reason: NotJudgedReason,
    #[serde(flatten)]
    pub diagnostic: FileDiagnostic,
}

/// Why something was not judged. Reports list the reasons in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NotJudgedReason {
    /// The object's namespace names a policy that the input lacks, or that is invalid.
    PolicyUnavailable,
    /// A chart or a kustomization gave no output.
    NotRendered,
    /// A chart or a kustomization was rendered without a part that needs the network or a plugin.
    LeftOut,
    Template,
    HelmValues,
    /// A custom resource speaks of GPUs outside any whole pod spec.
    CustomResource,
    /// A pod spec is completed by an operator, or is a patch.
    Fragment,
}

impl NotJudgedReason {
    /// Gives this reason for a place in a file.
    pub fn at(self, diagnostic: FileDiagnostic) -> NotJudged {
        NotJudged { reason: self, diagnostic }
    }
}

/// All that `check` has to say about files, beside its verdicts on pod specs.
#[derive(Default)]
pub struct Diagnostics {
    pub not_judged: Vec<NotJudged>,
    pub notes: Vec<FileDiagnostic>,
    pub errors: Vec<FileDiagnostic>,
}

impl Diagnostics {
    /// Adds others after these.
    pub fn append(&mut self, other: Self) {
        self.not_judged.extend(other.not_judged);
        self.notes.extend(other.notes);
        self.errors.extend(other.errors);
    }
}
