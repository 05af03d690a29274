//! A DRA claim, or a template for one, trimmed to what rules read.

use serde_json::Value;

use super::catalog::{ALL_GPU_DEVICE_CLASSES, class_vendor};
use crate::policy::Policy;

/// A ResourceClaim or a ResourceClaimTemplate.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// The device classes of all the claim's requests, including their alternatives.
    pub device_classes: Vec<String>,
    /// Whether the claim asks for, or was given, devices that other claims may hold.
    pub has_admin_access: bool,
    /// The node whose devices the claim holds, if it is allocated on exactly one node.
    pub allocated_node: Option<String>,
    /// The class and count of each request that has no alternative, and still needs devices of its own.
    pub awaited_devices: Vec<(String, u64)>,
}

impl Claim {
    /// Reads a claim or a template of any API version. The oldest version has no `exactly` around a request's fields.
    pub fn read(object: &Value) -> Self {
        let list = |pointer| object.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        let requests = list("/spec/devices/requests").chain(list("/spec/spec/devices/requests"));
        let awaited = requests.clone().filter(|_| object["status"]["allocation"].is_null()).filter_map(|request| {
            let exact = request.get("exactly").unwrap_or(request);
            let class = exact["deviceClassName"].as_str().filter(|_| exact["adminAccess"] != true)?;
            Some((class.to_owned(), exact["count"].as_u64().unwrap_or(1)))
        });
        let choices: Vec<_> = requests
            .flat_map(|request| {
                let alternatives = request["firstAvailable"].as_array().into_iter().flatten();
                [request, &request["exactly"]].into_iter().chain(alternatives)
            })
            .collect();
        let mut choices_and_results = choices.iter().copied().chain(list("/status/allocation/devices/results"));
        let classes = choices.iter().filter_map(|choice| choice["deviceClassName"].as_str());
        // The scheduler names the node of local devices in this one way.
        let node = object.pointer("/status/allocation/nodeSelector/nodeSelectorTerms/0/matchFields/0/values/0");
        Self {
            device_classes: classes.map(str::to_owned).collect(),
            has_admin_access: choices_and_results.any(|item| item["adminAccess"] == true),
            allocated_node: node.and_then(Value::as_str).map(str::to_owned),
            awaited_devices: awaited.collect(),
        }
    }

    /// Whether any of the claim's device classes gives a GPU.
    pub fn gives_gpu(&self, policy: &Policy) -> bool {
        self.device_classes.iter().any(|class| class_vendor(class, policy).is_some())
    }

    /// The first of the claim's device classes that gives every GPU of a node.
    pub fn all_gpu_class(&self) -> Option<&str> {
        self.device_classes.iter().map(String::as_str).find(|class| ALL_GPU_DEVICE_CLASSES.contains(class))
    }
}
