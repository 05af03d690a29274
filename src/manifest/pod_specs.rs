//! Finds the pod specs in an object: at fixed places in built-in kinds, and by their shape in others.

use json_patch::jsonptr::{Pointer, PointerBuf};
use json_patch::{AddOperation, RemoveOperation, ReplaceOperation};
use serde::Deserialize;
use serde_json::Value;

use super::object::ManifestObject;
use super::steps::has_steps;
use crate::gpu::Creator;
use crate::k8s::{FieldError, Pod, WorkloadKind};
use crate::rules::{PatchOperation, PatchVerb};

/// The objects of these API groups describe or select pods, nodes or quotas, and make no pod.
const GROUPS_WITHOUT_PODS: &[&str] = &[
    "gpuveil.io",
    "apiextensions.k8s.io",
    "admissionregistration.k8s.io",
    "events.k8s.io",
    "kustomize.config.k8s.io",
    "metrics.k8s.io",
    "node.k8s.io",
    "resource.k8s.io",
    "kyverno.io",
    "constraints.gatekeeper.sh",
    "mutations.gatekeeper.sh",
    "karpenter.sh",
    "cloud.google.com",
    "kueue.x-k8s.io",
    "scheduling.run.ai",
    "scheduling.volcano.sh",
];

/// No pod spec is looked for below a longer path, since each of its results and changes would repeat that path.
pub const LONGEST_PATH: usize = 1024;

/// Where a pod stands in an object, as JSON pointers.
pub struct PodSpecLocation {
    pub spec: String,
    /// The mapping that holds the pod's `metadata`, if that has a place.
    template: Option<String>,
    pub is_built_in: bool,
    /// Whether `spec` is no pod spec, but a mapping with the steps of a workflow, of which an operator makes a pod.
    pub is_steps: bool,
    pub creator: Creator,
}

/// Finds all pod specs in an object.
pub fn pod_spec_locations(object: &ManifestObject) -> Vec<PodSpecLocation> {
    if let Some(kind) = WorkloadKind::of(object.group(), object.kind) {
        let (template, creator) = (kind.template_pointer(), Creator::of_template(kind));
        return vec![PodSpecLocation {
            spec: format!("{template}/spec"),
            template: Some(template.into()),
            is_built_in: true,
            is_steps: false,
            creator,
        }];
    }
    let mut locations = Vec::new();
    walk(object, &mut |pointer, value| {
        if pointer.len() > LONGEST_PATH {
            return false;
        }
        let is_steps = !looks_like_pod_spec(value) && has_steps(value);
        let is_spec = is_steps || looks_like_pod_spec(value);
        if is_spec {
            // A custom resource's schema may have no `metadata` beside its pod spec, and would refuse ours.
            // At the top, `metadata` is the resource's own.
            let has_metadata = |parent: &&str| {
                !parent.is_empty()
                    && object.value.pointer(parent).is_some_and(|parent| parent.get("metadata").is_some())
            };
            let template = pointer.strip_suffix("/spec").filter(has_metadata).map(str::to_owned);
            locations.push(PodSpecLocation {
                spec: pointer.into(),
                template,
                is_built_in: false,
                is_steps,
                creator: Creator::Anyone,
            });
        }
        !is_spec
    });
    locations
}

/// Whether a mapping has a list of containers.
pub fn looks_like_pod_spec(value: &Value) -> bool {
    let is_container = |item: &Value| item.get("name").is_some() || item.get("image").is_some();
    value["containers"].as_array().is_some_and(|items| items.iter().any(is_container))
}

/// Visits mappings, from the top, for as long as `visit` says to go deeper.
pub fn walk(object: &ManifestObject, visit: &mut impl FnMut(&str, &Value) -> bool) {
    fn descend(pointer: &mut PointerBuf, value: &Value, visit: &mut impl FnMut(&str, &Value) -> bool) {
        let is_skipped = |name: &str, pointer: &PointerBuf| pointer.is_root() && matches!(name, "metadata" | "status");
        match value {
            Value::Object(fields) if visit(pointer.as_str(), value) => {
                for (name, field) in fields.iter().filter(|(_, field)| field.is_object() || field.is_array()) {
                    if !is_skipped(name, pointer) {
                        pointer.push_back(name.as_str());
                        descend(pointer, field, visit);
                        pointer.pop_back();
                    }
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    pointer.push_back(index);
                    descend(pointer, item, visit);
                    pointer.pop_back();
                }
            }
            _ => {}
        }
    }
    if !GROUPS_WITHOUT_PODS.contains(&object.group()) {
        descend(&mut PointerBuf::new(), object.value, visit);
    }
}

/// Decodes a part of an object. Tracking the path to a fault is slow, so that is done only once there is one.
fn decode_at<'a, T: Deserialize<'a> + Default>(object: &'a Value, pointer: &str) -> Result<T, FieldError> {
    let part = Pointer::parse(pointer).ok().and_then(|pointer| pointer.resolve(object).ok());
    part.and_then(|part| T::deserialize(part).ok()).map_or_else(|| FieldError::decode_at(object, pointer), Ok)
}

impl PodSpecLocation {
    /// Reads the pod that stands at this location.
    pub fn pod<'a>(&self, object: &'a Value) -> Result<Pod<'a>, FieldError> {
        let metadata = match &self.template {
            Some(template) => decode_at(object, &format!("{template}/metadata"))?,
            None => Default::default(),
        };
        Ok(Pod { metadata, spec: decode_at(object, &self.spec)?, ..Pod::default() })
    }

    /// Turns a pointer from the pod into one from the object. Metadata that has no place has no pointer.
    pub fn pointer(&self, from_pod: &str) -> Option<String> {
        match from_pod.strip_prefix("/spec") {
            Some(rest) => Some(format!("{}{rest}", self.spec)),
            None => Some(format!("{}{from_pod}", self.template.as_ref()?)),
        }
    }

    /// Turns a patch of the pod into one of the object, with its values decoded so that it can be applied.
    pub fn rebase(&self, patch: &[PatchOperation]) -> Vec<json_patch::PatchOperation> {
        let rebased = patch.iter().filter_map(|operation| {
            let path = PointerBuf::parse(self.pointer(&operation.path)?).ok()?;
            let value = || serde_json::from_str(operation.value.as_ref()?.get()).ok();
            Some(match operation.op {
                PatchVerb::Add => json_patch::PatchOperation::Add(AddOperation { path, value: value()? }),
                PatchVerb::Replace => json_patch::PatchOperation::Replace(ReplaceOperation { path, value: value()? }),
                PatchVerb::Remove => json_patch::PatchOperation::Remove(RemoveOperation { path }),
            })
        });
        rebased.collect()
    }
}
