//! Reads the files of `plan -f`.

use std::path::PathBuf;

use strum::VariantNames;

use crate::diagnose::Overlay;
use crate::k8s::{FieldError, names};
use crate::manifest::{FileDiagnostic, read_manifests};
use crate::policy::{KIND, MODE_LABEL, Mode, NamespaceAssignment};
use crate::text::{Quoted, listed};

const EXPECTED: &str = "expected a GpuPolicy or a Namespace";

/// Reads GpuPolicies and Namespaces. Any other object is an error, because it could be one of those with a typo.
pub fn read_overlay(paths: &[PathBuf]) -> Result<Overlay, FileDiagnostic> {
    let mut overlay = Overlay::default();
    for path in paths {
        let count_before = overlay.policies.len() + overlay.namespaces.len();
        for file in read_manifests(std::slice::from_ref(path)) {
            let file = file?;
            for object in file.objects().filter(|_| !file.is_foreign()) {
                let object = object?;
                let name = object.value["metadata"]["name"].as_str().unwrap_or_default().to_owned();
                let is_repeated = match (object.api_version, object.kind) {
                    (_, KIND) => {
                        overlay.policies.insert(name.clone(), (object.as_policy()?, object.value.clone())).is_some()
                    }
                    ("v1", "Namespace") => {
                        let labels: Option<_> = FieldError::decode_at(object.value, "/metadata/labels")
                            .map_err(|error| object.locate(error))?;
                        let labels = labels.unwrap_or_default();
                        if let (None, Some(mode)) =
                            (NamespaceAssignment::from_labels(&labels).mode, labels.get(MODE_LABEL))
                        {
                            let cause =
                                format!("{} is no mode: the modes are {}", Quoted(mode), listed(Mode::VARIANTS, 3));
                            return Err(object.diagnostic("/metadata/labels/gpuveil.io~1mode", cause));
                        }
                        overlay.namespaces.insert(name.clone(), labels).is_some()
                    }
                    (version, kind) => {
                        return Err(
                            object.diagnostic("/kind", format!("{EXPECTED}, found a {kind} of {}", Quoted(version)))
                        );
                    }
                };
                if !names::is_object_name(&name) {
                    let cause = format!("this {} needs a name of lower-case letters, digits, '-' and '.'", object.kind);
                    return Err(object.diagnostic("/metadata/name", cause));
                } else if is_repeated {
                    return Err(
                        object.diagnostic("/metadata/name", format!("a second {} {}", object.kind, Quoted(&name)))
                    );
                }
            }
        }
        if overlay.policies.len() + overlay.namespaces.len() == count_before {
            return Err(FileDiagnostic::new(&path.to_string_lossy(), None, format!("{EXPECTED}, found nothing")));
        }
    }
    Ok(overlay)
}
