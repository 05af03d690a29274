//! Reads YAML and JSON as kubectl does, and finds the pod specs and facts in it.

mod diagnostic;
mod documents;
mod facts;
mod files;
mod lines;
mod object;
mod pod_specs;
mod report;
mod scalar;
mod tree;

use std::path::Path;

use serde::Serialize;

use crate::policy;
use crate::policy::{DEFAULT_POLICY, DeclaredPolicy};
pub use diagnostic::FileDiagnostic;
pub use files::{decode_manifest, read_manifests};
pub use object::ManifestFile;
pub use pod_specs::{gpu_request_outside, pod_spec_locations};
pub use report::{CheckReport, LocatedFinding, PodResult};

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
