//! Reads YAML and JSON as kubectl does, renders kustomizations and charts, and judges the pod specs in all that.

mod check;
mod diagnostic;
mod documents;
mod facts;
mod files;
mod folders;
mod inputs;
mod judge;
mod lines;
mod long_lists;
mod object;
mod pod_specs;
mod policies;
mod render;
mod report;
mod scalar;
mod stable_hash;
mod steps;
mod syntax_hints;
mod tree;
mod unjudged;

use std::path::Path;

use serde::Serialize;

use crate::policy;
use crate::policy::{DEFAULT_POLICY, DeclaredPolicy};
pub use check::{CheckOptions, check};
pub use diagnostic::{Diagnostics, FileDiagnostic, NotJudged};
pub use files::{decode_manifest, read_manifests};
pub use folders::{ExcludedPaths, repository_root};
pub use inputs::{InputOptions, Inputs};
pub use judge::judge_alone;
pub use lines::Position;
pub use object::ManifestFile;
pub use pod_specs::pod_spec_locations;
pub use render::RenderOptions;
pub use report::{CheckReport, DocumentPlace, JudgedDocument, LocatedFinding, PodResult};
pub use stable_hash::stable_hash;

/// Reads the GpuPolicy in a file. Other objects may stand beside it, such as its namespace, or the GpuPolicy `default`
/// that it inherits from.
pub fn read_policy(path: &Path) -> Result<DeclaredPolicy, FileDiagnostic> {
    let file = files::read(path)?;
    let objects: Vec<_> = file.objects().collect::<Result<_, _>>()?;
    let (defaults, others): (Vec<_>, Vec<_>) =
        objects.iter().filter(|object| object.kind == policy::KIND).partition(|object| object.name() == DEFAULT_POLICY);
    match (&defaults[..], &others[..], objects.first()) {
        ([only], [], _) | ([], [only], _) => only.as_policy(),
        ([default], [other], _) => {
            let policy = other.as_policy()?.inherit_from(&default.as_policy()?.policy);
            Ok(DeclaredPolicy { policy, inherited: Vec::new() })
        }
        ([_, second, ..], ..) | (_, [_, second, ..], _) => Err(second.diagnostic(
            "",
            "a second GpuPolicy: a namespace has exactly one, so give a file with one, and at most \"default\" beside it",
        )),
        ([], [], Some(other)) => {
            Err(other.diagnostic("/kind", format!("expected a {}, found a {}", policy::KIND, other.kind)))
        }
        ([], [], None) => Err(FileDiagnostic::new(&file.name, None, format!("expected a {}, found nothing", policy::KIND))),
    }
}

/// Writes YAML that kubectl reads back as the same value.
pub fn to_yaml(value: &impl Serialize) -> Result<String, serde_saphyr::SerializeError> {
    serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX })
}
