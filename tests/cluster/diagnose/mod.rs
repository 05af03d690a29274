//! `scan`, `plan`, `explain` and `doctor`, as a user runs them.

mod doctor;
mod explain;
mod fleet;
mod generated;
mod install;
mod plan;
mod rights;
mod scan;
mod scheduling;

use std::process::Command;

use serde_json::{Value, json};

use crate::common::control_plane::{ControlPlane, pods};
use crate::common::pods::{pod, workload};
use crate::common::{GPUVEIL, Run, items, run, yaml};

const NVIDIA_TAINT: &str = "taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]";
const EIGHT_GPUS: &str = "resources: {nvidia.com/gpu: 8}";
const VOID: &str = "env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}]";
const ALL: &str = "env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]";
const ONE_GPU: &str = "resources: {limits: {nvidia.com/gpu: 1}}";
const PRIVILEGED: &str = "securityContext: {privileged: true}";
const ANYWHERE: &str = "tolerations: [{operator: Exists}]";
const PLUGIN_IMAGE: &str = "nvcr.io/nvidia/k8s-device-plugin:v0.17.0";

/// Kubernetes 1.30 keeps a node's runtime handlers only behind this gate.
fn start() -> ControlPlane {
    ControlPlane::start_with("--feature-gates RecursiveReadOnlyMounts=true")
}

/// The field `containers`, with one container that has these fields.
fn app(fields: &[&str]) -> String {
    image("cuda", fields)
}

fn image(image: &str, fields: &[&str]) -> String {
    format!("containers: [{{name: app, image: '{image}', {}}}]", fields.join(", "))
}

/// The text of one field of each item.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list).iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// The item that has this text in this field.
#[track_caller]
fn with<'a>(list: &'a Value, field: &str, text: &str) -> &'a Value {
    items(list).iter().find(|item| item[field] == text).unwrap_or_else(|| panic!("no {field} {text} in {list:#}"))
}

trait Diagnosed {
    fn command(&self) -> Command;
    /// As the admin. Arguments are split at spaces.
    fn gpuveil(&self, line: &str) -> Run;
    /// A node with some of the fields `labels`, `taints`, `resources`, `handlers` and `cordoned`.
    fn machine(&self, name: &str, fields: &[&str]);
    /// Creates a pod on a node, and says that it runs.
    fn running(&self, namespace: &str, node: &str, pod: Value);
    fn daemon_set(&self, namespace: &str, name: &str, fields: &[&str]);
    /// A node whose two GPUs come through DRA. False if this Kubernetes has none.
    fn dra_machine(&self, name: &str, fields: &[&str]) -> bool;
}

impl Diagnosed for ControlPlane {
    fn command(&self) -> Command {
        let mut command = Command::new(GPUVEIL);
        command.env("KUBECONFIG", self.folder.path().join("admin.conf")).env("HOME", self.folder.path());
        command.env_remove("CLICOLOR_FORCE").env_remove("KUBERNETES_SERVICE_HOST");
        command
    }

    fn gpuveil(&self, line: &str) -> Run {
        run(self.command().args(line.split_whitespace()), "")
    }

    fn machine(&self, name: &str, fields: &[&str]) {
        let given = yaml(&format!("{{{}}}", fields.join(", ")));
        let mut capacity = json!({"cpu": "64", "memory": "256Gi", "pods": "110"});
        json_patch::merge(&mut capacity, given.get("resources").unwrap_or(&json!({})));
        let handlers: Vec<_> = items(&given["handlers"]).iter().map(|name| json!({"name": name})).collect();
        let status = json!({"capacity": capacity, "runtimeHandlers": handlers});
        self.post("/api/v1/nodes", &json!({"metadata": {"name": name, "labels": given["labels"]}, "status": status}))
            .ok();
        // This also removes the not-ready taint that every new node gets.
        let spec = json!({"spec": {"taints": given["taints"], "unschedulable": given["cordoned"]}});
        self.patch(&format!("/api/v1/nodes/{name}"), &spec.to_string()).ok();
    }

    fn running(&self, namespace: &str, node: &str, mut pod: Value) {
        pod["spec"]["nodeName"] = node.into();
        self.create(namespace, &pod).ok();
        let path = format!("{}/{}/status", pods(namespace), pod["metadata"]["name"].as_str().unwrap());
        self.patch(&path, "status: {phase: Running}").ok();
    }

    fn daemon_set(&self, namespace: &str, name: &str, fields: &[&str]) {
        self.post(
            &format!("/apis/apps/v1/namespaces/{namespace}/daemonsets"),
            &workload("DaemonSet", &pod(name, fields)),
        )
        .ok();
    }

    fn dra_machine(&self, name: &str, fields: &[&str]) -> bool {
        let reply = self.resource_slice("v1", name, "gpu.nvidia.com");
        if reply.status != 404 {
            reply.ok();
            self.machine(name, fields);
        }
        reply.is_ok()
    }
}

fn owned(mut pod: Value, kind: &str, name: &str) -> Value {
    pod["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "1", "controller": true}]);
    pod
}

fn annotated(mut pod: Value, annotations: &str) -> Value {
    pod["metadata"]["annotations"] = yaml(annotations);
    pod
}
