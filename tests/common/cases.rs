//! The cases in `tests/cases/cases.yaml`, and the corpus: `examples` and the folder in `GPUVEIL_TEST_CORPUS`.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::pods::workload;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub kind: Option<String>,
    pub meta: Map<String, Value>,
    pub pod: Value,
    pub policy: Value,
    pub facts: Vec<Value>,
    pub env: Map<String, Value>,
    pub also: Map<String, Value>,
    pub adds: Vec<Value>,
    pub class: Option<String>,
    pub deny: Vec<String>,
    pub warn: Vec<String>,
    pub excused: Vec<String>,
}

pub fn cases() -> Vec<Case> {
    let options = serde_saphyr::options! { budget: None };
    let file: Value = serde_saphyr::from_str_with_options(include_str!("../cases/cases.yaml"), options).unwrap();
    Vec::deserialize(&file["cases"]).unwrap()
}

impl Case {
    pub fn object(&self) -> Value {
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": self.meta, "spec": self.pod});
        pod["metadata"]["name"] = "case".into();
        self.kind.as_ref().map_or_else(|| pod.clone(), |kind| workload(kind, &pod))
    }
}

pub fn corpus_files() -> Vec<gpuveil::ManifestFile> {
    let folders: Vec<PathBuf> =
        ["examples".into()].into_iter().chain(std::env::var_os("GPUVEIL_TEST_CORPUS").map(Into::into)).collect();
    gpuveil::read_manifests(&folders)
        .into_iter()
        .map(Result::unwrap)
        .filter(|file| !file.name.ends_with("review.json"))
        .collect()
}

pub fn bare_pod(metadata: &Value, spec: &Value) -> Value {
    let metadata = json!({"name": "p", "labels": metadata["labels"], "annotations": metadata["annotations"]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

/// Every pod spec as a Pod of its own, with where it is from and whether a DaemonSet would create it.
pub fn corpus_pods() -> Vec<(String, Value, bool)> {
    let mut found = Vec::new();
    for file in corpus_files() {
        for object in file.objects().map(Result::unwrap) {
            for location in gpuveil::pod_spec_locations(&object).into_iter().filter(|location| !location.is_steps) {
                let at = |pointer: Option<String>| {
                    pointer.and_then(|pointer| object.value.pointer(&pointer)).unwrap_or(&Value::Null)
                };
                let pod = bare_pod(at(location.pointer("/metadata")), at(location.pointer("/spec")));
                found.push((format!("{}:{}", file.name, object.line(&location.spec)), pod, object.kind == "DaemonSet"));
            }
        }
    }
    found
}
