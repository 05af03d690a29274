//! The cases in `tests/cases/cases.yaml`.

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
    pub adds: Vec<Value>,
    pub class: Option<String>,
    pub deny: Vec<String>,
    pub warn: Vec<String>,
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
