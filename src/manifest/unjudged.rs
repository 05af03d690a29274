//! Recognizes what cannot be judged in an object: fragments of pod specs, and GPUs that are named outside any pod spec.

use std::collections::{BTreeSet, HashSet};

use json_patch::jsonptr::Token;
use serde_json::Value;

use super::object::ManifestObject;
use super::pod_specs::{LONGEST_PATH, PodSpecLocation, looks_like_pod_spec, walk};
use super::steps::{STEP_FIELDS, ancestors};
use super::syntax_hints::has_template_syntax;
use crate::gpu::{class_vendor, is_gpu_resource, is_nvidia_handler};
use crate::k8s::{Pod, Variable, field_path, quantity};
use crate::policy::Policy;

/// The pod specs of these kinds get their resources from another object, such as KServe's InferenceService.
const COMPLETED_KINDS: &[&str] = &[
    "ServingRuntime",
    "ClusterServingRuntime",
    "LLMInferenceServiceConfig",
    "TrainingRuntime",
    "ClusterTrainingRuntime",
];
/// Under these keys Flux and Argo CD keep a chart's values.
const VALUES_FIELDS: &[&str] = &["values", "valuesObject"];
/// With these fields Argo Workflows changes all the pods below them.
const PATCHING_FIELDS: &[&str] = &["podSpecPatch", "templateDefaults"];
/// A pod spec stands under these keys of the mapping that describes its pods.
const TEMPLATE_FIELDS: &[&str] = &["spec", "template", "podTemplate", "podTemplateSpec", "taskSpec"];

/// Where a custom resource speaks of GPUs outside the containers of its pod specs, as JSON pointers.
#[derive(Default)]
pub struct GpuMentions {
    /// The places that ask for a GPU.
    pub requests: BTreeSet<String>,
    /// The first place that names a GPU's resource, device class, runtime class or variable.
    pub first_name: Option<String>,
    /// Whether a pod spec lies below a path that is too long.
    pub has_unreached_pod_spec: bool,
}

impl GpuMentions {
    /// Searches an object, unless it is of one of Kubernetes' oldest groups, whose names have no dot.
    pub fn find(object: &ManifestObject, locations: &[PodSpecLocation], policy: &Policy) -> Self {
        let mut found = Self::default();
        if !object.group().contains('.') {
            return found;
        }
        let specs: HashSet<_> = locations.iter().map(|location| location.spec.as_str()).collect();
        walk(object, &mut |pointer, value| {
            if pointer.len() > LONGEST_PATH {
                found.has_unreached_pod_spec |= looks_like_pod_spec(value);
                return !found.has_unreached_pod_spec;
            }
            let (holder, key) = last_key(pointer);
            let holds_containers = key == "containers" || STEP_FIELDS.contains(&key);
            if holds_containers && specs.contains(holder) {
                return false;
            }
            // A label such as `gpu: "1"` asks for nothing.
            let holds_labels = ["elector", "abels", "nnotations"].iter().any(|end| key.ends_with(end));
            for (name, field) in value.as_object().into_iter().flatten() {
                let is_request = match name.as_str() {
                    "gpu" | "gpus" => !holds_labels && asks_for_some(field),
                    _ => matches!(key, "limits" | "requests") && is_gpu_resource(name, policy) && asks_for_some(field),
                };
                let place = || format!("{pointer}/{}", Token::new(name.as_str()).encoded());
                if is_request {
                    found.requests.insert(place());
                } else if found.first_name.is_none() && names_gpu(name, field, policy) {
                    found.first_name = Some(place());
                }
            }
            true
        });
        found
    }

    /// The first request in the mapping that describes the pods of a pod spec.
    fn request_beside(&self, spec: &str) -> Option<&str> {
        let is_owner = |above: &&str| {
            above.rsplit_once('/').is_none_or(|(up, key)| up.is_empty() || !TEMPLATE_FIELDS.contains(&key))
        };
        let inside = format!("{}/", ancestors(spec).find(is_owner)?);
        self.requests.range(inside.clone()..).next().map(String::as_str).filter(|request| request.starts_with(&inside))
    }
}

/// Splits a pointer before its last key. An index after that key is dropped.
fn last_key(pointer: &str) -> (&str, &str) {
    let mut splits = ancestors(pointer).filter_map(|above| above.rsplit_once('/'));
    splits.find(|(_, key)| key.parse::<usize>().is_err()).unwrap_or_default()
}

fn asks_for_some(amount: &Value) -> bool {
    match amount {
        Value::String(text) => quantity::count(text) > 0 || is_placeholder(text),
        Value::Number(number) => number.as_f64() > Some(0.0),
        Value::Object(fields) => ["quantity", "count"].iter().filter_map(|name| fields.get(*name)).any(asks_for_some),
        _ => false,
    }
}

fn names_gpu(name: &str, field: &Value, policy: &Policy) -> bool {
    let variable = Variable::Nvidia.name();
    let text = field.as_str().unwrap_or_default();
    // Values and patches are often YAML inside a string.
    let is_embedded = (name.starts_with("values") || name.ends_with("Patch")) && !text.is_empty();
    let is_gpu = |word: &str| word == variable || (word.len() <= LONGEST_PATH && is_gpu_resource(word, policy));
    is_gpu(name)
        || is_gpu(text)
        || (name == "runtimeClassName" && is_nvidia_handler(text))
        || (name == "deviceClassName" && class_vendor(text, policy).is_some())
        || (is_embedded && text.split(|c: char| c.is_whitespace() || "\"':{},".contains(c)).any(is_gpu))
}

/// Whether a text stands for a value that a tool fills in.
pub fn is_placeholder(text: &str) -> bool {
    text.starts_with('$') || has_template_syntax(text)
}

/// Says why a custom resource's pod spec is not the whole of its pods, as the end of a sentence about the pod spec.
pub fn completed_by_operator(
    object: &ManifestObject,
    location: &PodSpecLocation,
    pod: &Pod,
    mentions: &GpuMentions,
) -> Option<String> {
    let has_patch = |above| {
        let fields = object.value.pointer(above)?;
        PATCHING_FIELDS.iter().find(|field| !fields[field].is_null())
    };
    if location.spec.split('/').any(|key| VALUES_FIELDS.contains(&key)) {
        Some("is part of a chart's values".into())
    } else if COMPLETED_KINDS.contains(&object.kind) {
        Some("is completed by the objects that use it".into())
    } else if let Some(request) = mentions.request_beside(&location.spec) {
        Some(format!("is completed by its operator, with the GPU at {}", field_path(request)))
    } else if let Some(field) = ancestors(&location.spec).find_map(has_patch) {
        Some(format!("is completed by its operator, with {field}"))
    } else {
        lacks_image(pod).then(|| "has a container without an image, so its operator completes it".into())
    }
}

/// Whether a built-in workload lacks what the API server requires of a whole one, as a patch or Spark's pod template
/// does. OpenShift fills in the image of a whole Deployment, which has a selector.
pub fn is_partial(object: &ManifestObject, pod: &Pod) -> bool {
    object.value["spec"]["selector"].is_null() && (pod.spec.containers.is_empty() || lacks_image(pod))
}

fn lacks_image(pod: &Pod) -> bool {
    pod.spec.containers.iter().any(|container| container.image.is_empty())
}

/// Whether a tool has yet to fill in the name or the amount of a resource that may be a GPU.
pub fn has_placeholder_request(pod: &Pod) -> bool {
    let containers = pod.spec.containers.iter().chain(pod.spec.init_containers.iter());
    let mut quantities = containers.flat_map(|container| container.resources.quantities());
    quantities.any(|(name, amount)| is_placeholder(name) || (name.contains('/') && is_placeholder(amount)))
}
