//! A RuntimeClass, trimmed to what rules read.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::node::v1 as api;

use crate::k8s::{Text, Toleration};

/// The cluster's RuntimeClasses, by name.
pub type RuntimeClasses = HashMap<String, RuntimeClass>;

/// What the API server merges into a pod that names the class.
#[derive(Clone, Debug, PartialEq)]
pub struct RuntimeClass {
    pub handler: String,
    pub tolerations: Vec<Toleration<'static>>,
    node_selector: BTreeMap<String, String>,
}

impl RuntimeClass {
    /// This value stands for every class where the cluster's classes are not known. It has no handler, and adds nothing
    /// to a pod.
    pub const UNKNOWN: &Self =
        &Self { handler: String::new(), tolerations: Vec::new(), node_selector: BTreeMap::new() };

    /// The labels that a node must have to run a pod of this class.
    pub fn node_selector(&self) -> impl Iterator<Item = (&str, &str)> {
        self.node_selector.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

impl From<api::RuntimeClass> for RuntimeClass {
    fn from(class: api::RuntimeClass) -> Self {
        let scheduling = class.scheduling.unwrap_or_default();
        let text = |field: Option<String>| Text::from(field.unwrap_or_default());
        let tolerations = scheduling.tolerations.into_iter().flatten().map(|toleration| Toleration {
            key: text(toleration.key),
            operator: text(toleration.operator),
            value: text(toleration.value),
            effect: text(toleration.effect),
        });
        Self {
            handler: class.handler,
            tolerations: tolerations.collect(),
            node_selector: scheduling.node_selector.unwrap_or_default(),
        }
    }
}

/// Whether a handler is one of the NVIDIA toolkit's: `nvidia`, `nvidia-cdi` or `nvidia-legacy`.
pub fn is_nvidia_handler(handler: &str) -> bool {
    handler.starts_with("nvidia")
}
