//! The annotation that tells people what was changed. It proves nothing, because anyone can write it.

use serde_json::json;

use super::{add_runtime_class, add_tolerations, hide_gpus, keep_allocation};
use crate::gpu::ClassifiedPod;
use crate::k8s::Metadata;
use crate::rules::patch::{self, PatchOperation, TextFields};
use crate::rules::verdict::{Action, Finding, Rule};
use crate::text::{clip, printable};

/// All mutations, in the order in which they are reported.
pub const MUTATIONS: [Rule; 4] =
    [hide_gpus::RULE, keep_allocation::RULE, add_tolerations::RULE, add_runtime_class::RULE];

const KEY: &str = "gpuveil.io/changes";
const POINTER: &str = "/metadata/annotations/gpuveil.io~1changes";
const LONGEST: usize = 1024;
/// The API server refuses a pod whose annotations are larger in all.
const ANNOTATION_BYTES: usize = 256 * 1024;

/// Reads a stored pod's annotation, as pairs of a mutation and the containers that it was for.
pub fn recorded_changes<'a>(metadata: &'a Metadata) -> impl Iterator<Item = (Rule, &'a str)> {
    metadata.annotations.get(KEY).unwrap_or_default().split("; ").filter_map(move |part| {
        let (id, containers) = part.split_once(": ")?;
        Some((MUTATIONS.into_iter().find(|rule| rule.id == id)?, containers))
    })
}

/// Adds the annotation to the patch, if any mutation was made.
pub fn record(pod: &ClassifiedPod, findings: &[Finding]) -> Option<PatchOperation> {
    let annotations = &pod.metadata.annotations;
    let changes = findings.iter().filter(|finding| finding.action == Action::Change);
    let mut parts: Vec<_> =
        changes.map(|change| format!("{}: {}", change.rule.id, change.containers.join(", "))).collect();
    if parts.is_empty() {
        return None;
    }
    // When another webhook makes the API server call us again, the first call's changes still stand.
    if let Some(earlier) = annotations.get(KEY).filter(|earlier| (1..LONGEST / 2).contains(&earlier.len())) {
        parts.retain(|part| !earlier.split("; ").any(|known| known == part));
        parts.insert(0, earlier.to_owned());
    }
    let text = parts.join("; ");
    let text = printable(&clip(&text, LONGEST)).into_owned();

    let others: usize =
        annotations.iter().filter(|(key, _)| *key != KEY).map(|(key, value)| key.len() + value.len()).sum();
    if others + KEY.len() + text.len() > ANNOTATION_BYTES {
        None
    } else if !annotations.is_empty() {
        Some(patch::add(POINTER.into(), text.as_str()))
    } else if pod.input.pod.metadata.get().is_some() {
        Some(patch::add("/metadata/annotations".into(), TextFields(vec![(KEY, &text)])))
    } else {
        Some(patch::add("/metadata".into(), json!({"annotations": {KEY: text}})))
    }
}
