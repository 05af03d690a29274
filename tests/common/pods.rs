//! Pods and reviews, written short.

use serde_json::{Value, json};

use super::{items, yaml};

pub const NVD: &str = "NVIDIA_VISIBLE_DEVICES";
pub const CVD: &str = "CUDA_VISIBLE_DEVICES";
pub const AMD: &str = "AMD_VISIBLE_DEVICES";
pub const CPU_APP: &str = "containers: [{name: app, image: cuda}]";
pub const GPU_APP: &str = "containers: [{name: app, image: cuda, resources: {limits: {nvidia.com/gpu: 1}}}]";
pub const TOLERATING: &str = "tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]";

/// A pod whose spec has these fields, each in YAML's flow style.
pub fn pod(name: &str, fields: &[&str]) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": yaml(&format!("{{{}}}", fields.join(", ")))})
}

/// A GPU pod with these items in `envFrom`.
pub fn taking(sources: &str) -> Value {
    pod("p", &[&GPU_APP.replace("image: cuda", &format!("image: cuda, envFrom: [{sources}]"))])
}

/// A built-in workload that makes such pods.
pub fn workload(kind: &str, pod: &Value) -> Value {
    let name = &pod["metadata"]["name"];
    let mut template = json!({"metadata": pod["metadata"], "spec": pod["spec"]});
    template["metadata"].as_object_mut().unwrap().remove("name");
    template["metadata"]["labels"]["app"] = name.clone();
    if kind.ends_with("Job") {
        template["spec"]["restartPolicy"] = "Never".into();
    }
    let (api_version, spec) = match kind {
        "Job" => ("batch/v1", json!({"template": template})),
        "CronJob" => ("batch/v1", json!({"schedule": "@yearly", "jobTemplate": {"spec": {"template": template}}})),
        _ => ("apps/v1", json!({"selector": {"matchLabels": {"app": name}}, "template": template})),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn policy(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "gpuveil.io/v1alpha1", "kind": "GpuPolicy", "metadata": {"name": name}, "spec": spec})
}

pub fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers", "ephemeralContainers"].into_iter().flat_map(|list| items(&spec[list]))
}

/// A container's entries for one variable; `ref` stands for a `valueFrom`.
pub fn values<'a>(container: &'a Value, variable: &str) -> Vec<&'a str> {
    let entries = items(&container["env"]).iter().filter(|entry| entry["name"] == variable);
    entries
        .map(|entry| if entry["valueFrom"].is_null() { entry["value"].as_str().unwrap_or("") } else { "ref" })
        .collect()
}

/// What the two variables of a named container are, as `[[NVD...], [CVD...]]`.
pub fn variables(spec: &Value, name: &str) -> Value {
    let container =
        containers(spec).find(|container| container["name"] == name).unwrap_or_else(|| panic!("no {name} in {spec}"));
    json!([values(container, NVD), values(container, CVD)])
}

pub fn hidden() -> Value {
    json!([["void"], [""]])
}

pub fn untouched() -> Value {
    json!([[], []])
}

/// The review of a creation, or with `old` of an update.
pub fn review(object: &Value, old: Option<&Value>) -> Value {
    let group =
        object["apiVersion"].as_str().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group);
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1",
        "kind": {"group": group, "version": "v1", "kind": object["kind"]},
        "namespace": "ml",
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "userInfo": {"username": "tenant"},
        "object": object,
        "oldObject": old,
    }})
}

/// The same, in another namespace.
pub fn review_in(namespace: &str, object: &Value, old: Option<&Value>) -> Value {
    let mut review = review(object, old);
    review["request"]["namespace"] = namespace.into();
    review
}

/// The rule ids in messages, sorted.
pub fn rules<'a>(messages: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut rules: Vec<_> =
        messages.into_iter().filter_map(|message| Some(message.split_once('[')?.1.split_once(']')?.0)).collect();
    rules.sort_unstable();
    rules
}

pub fn warned(response: &Value) -> Vec<&str> {
    rules(items(&response["warnings"]).iter().map(|warning| warning.as_str().unwrap()))
}

pub fn denied(response: &Value) -> Vec<&str> {
    rules(response["status"]["message"].as_str().unwrap_or_default().lines())
}
