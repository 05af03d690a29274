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
use crate::policy::Policy;
pub use diagnostic::FileDiagnostic;
pub use files::{decode_manifest, read_manifests};
pub use object::ManifestFile;
pub use pod_specs::pod_spec_locations;
pub use report::{CheckReport, LocatedFinding, PodResult};

/// Reads the one GpuPolicy in a file. Other objects, such as its namespace, may stand beside it.
pub fn read_policy(path: &Path) -> Result<Policy, FileDiagnostic> {
    let file = files::read(path)?;
    let objects: Vec<_> = file.objects().collect::<Result<_, _>>()?;
    let mut policies = objects.iter().filter(|object| object.kind == policy::KIND);
    match (policies.next().or(objects.first()), policies.next()) {
        (Some(object), None) if object.kind == policy::KIND => object.as_policy(),
        (Some(other), None) => {
            Err(other.diagnostic("/kind", format!("expected a {}, found a {}", policy::KIND, other.kind)))
        }
        (None, _) => Err(FileDiagnostic::new(&file.name, None, format!("expected a {}, found nothing", policy::KIND))),
        (_, Some(second)) => {
            Err(second.diagnostic("", "a second GpuPolicy: a namespace has exactly one, so give a file with one"))
        }
    }
}

/// Writes YAML that kubectl reads back as the same value.
pub fn to_yaml(value: &impl Serialize) -> Result<String, serde_saphyr::SerializeError> {
    serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX })
}
