//! Calls to an API server, directly and through kubectl and Helm.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::control_plane::{ADMIN, pods};
use super::http::{Client, Reply};
use super::pods::{CPU_APP, pod, policy, variables};
use super::{Run, eventually, items, run, yaml};

pub struct Api {
    url: String,
    pub client: Client,
    pub folder: TempDir,
}

impl Api {
    /// The folder holds `tls.crt`, which the API server is trusted by.
    pub fn new(url: String, folder: TempDir) -> Self {
        let client = Client::trusting(&fs::read_to_string(folder.path().join("tls.crt")).unwrap());
        let this = Self { url, client, folder };
        this.kubeconfig("admin.conf", ADMIN);
        this.wait_until_ready();
        this
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub fn wait_until_ready(&self) {
        eventually(200, || self.get("/readyz").status);
    }

    pub fn kubeconfig(&self, name: &str, token: &str) -> PathBuf {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "c", "cluster": {"server": self.url, "certificate-authority": self.folder.path().join("tls.crt")}}],
            "users": [{"name": "u", "user": {"token": token}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "c",
        });
        let path = self.folder.path().join(name);
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// Has the rights of the chart's service account, and its namespace.
    pub fn server_kubeconfig(&self) -> PathBuf {
        let token = self.post("/api/v1/namespaces/gpuveil-system/serviceaccounts/gpuveil/token", &json!({})).ok();
        let path = self.kubeconfig("gpuveil.conf", token["status"]["token"].as_str().unwrap());
        let line = format!("kubectl --kubeconfig {} config set-context c --namespace gpuveil-system", path.display());
        self.run(&line, "").succeeded();
        path
    }

    /// Runs `kubectl` or `helm`, as the admin. Arguments are split at spaces.
    pub fn run(&self, line: &str, input: impl ToString) -> Run {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env("KUBECONFIG", self.folder.path().join("admin.conf")).env("HOME", self.folder.path());
        run(&mut command, input.to_string())
    }

    #[track_caller]
    pub fn apply(&self, object: impl ToString) -> Run {
        self.run("kubectl apply -f -", object).succeeded()
    }

    /// A list as the body of a PATCH is a JSON Patch; anything else is a merge patch.
    pub fn call(&self, user: &str, method: &str, path: &str, body: &Value) -> Reply {
        let content_type = match (method, body) {
            ("PATCH", Value::Array(_)) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let headers = [("authorization", &*format!("Bearer {user}")), ("content-type", content_type)];
        self.client.call(
            method,
            &self.url(path),
            &headers,
            if body.is_null() { String::new() } else { body.to_string() },
        )
    }

    pub fn get(&self, path: &str) -> Reply {
        self.call(ADMIN, "GET", path, &Value::Null)
    }

    pub fn post(&self, path: &str, object: &Value) -> Reply {
        self.call(ADMIN, "POST", path, object)
    }

    pub fn patch(&self, path: &str, patch: &str) -> Reply {
        self.call(ADMIN, "PATCH", path, &yaml(patch))
    }

    pub fn create(&self, namespace: &str, pod: &Value) -> Reply {
        self.post(&pods(namespace), pod)
    }

    pub fn try_out(&self, namespace: &str, pod: &Value) -> Reply {
        self.post(&format!("{}?dryRun=All", pods(namespace)), pod)
    }

    /// The two variables that a container without a GPU gets, or the refusal.
    pub fn cpu_variables(&self, namespace: &str) -> Value {
        let reply = self.try_out(namespace, &pod("probe", &[CPU_APP]));
        if reply.is_ok() { variables(&reply.json()["spec"], "app") } else { reply.text.into() }
    }

    /// Whether this Kubernetes serves DRA.
    pub fn has_dra(&self) -> bool {
        self.get("/apis/resource.k8s.io").is_ok()
    }

    pub fn list_pods(&self, namespace: &str, app: &str) -> Vec<Value> {
        items(&self.get(&format!("{}?labelSelector=app%3D{app}", pods(namespace))).ok()["items"]).to_vec()
    }

    /// An empty mode or policy leaves that label out.
    pub fn namespace(&self, name: &str, mode: &str, policy: &str) {
        let labels = [("gpuveil.io/mode", mode), ("gpuveil.io/policy", policy)];
        let labels: Value = labels.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        self.post("/api/v1/namespaces", &json!({"metadata": {"name": name, "labels": labels}})).ok();
    }

    /// A node with no kubelet. The scheduler binds pods to it all the same.
    pub fn node(&self, name: &str, gpus: u32, taints: &str) {
        let resources = json!({"cpu": "64", "memory": "256Gi", "pods": "110", "nvidia.com/gpu": gpus.to_string()});
        let metadata = json!({"name": name, "labels": {"kubernetes.io/hostname": name}});
        self.post("/api/v1/nodes", &json!({"metadata": metadata, "status": {"capacity": resources}})).ok();
        // This also removes the not-ready taint that every new node gets.
        self.patch(&format!("/api/v1/nodes/{name}"), &format!("spec: {{taints: {taints}}}")).ok();
    }

    /// Publishes two devices of a node, in a slice that has the node's name.
    pub fn resource_slice(&self, version: &str, node: &str, driver: &str) -> Reply {
        let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
        let devices = ["gpu-0", "gpu-1"].map(|name| json!({"name": name, "basic": {}}));
        let spec = json!({"driver": driver, "nodeName": node, "pool": pool, "devices": devices});
        let path = format!("/apis/resource.k8s.io/{version}/resourceslices");
        self.post(&path, &json!({"metadata": {"name": node}, "spec": spec}))
    }

    /// Creates a GpuPolicy, or replaces its spec.
    pub fn set_policy(&self, name: &str, spec: &str) {
        let all = "/apis/gpuveil.io/v1alpha1/gpupolicies";
        let replace = json!([{"op": "add", "path": "/spec", "value": yaml(spec)}]);
        if !self.call(ADMIN, "PATCH", &format!("{all}/{name}"), &replace).is_ok() {
            self.post(all, &policy(name, &yaml(spec))).ok();
        }
    }

    pub fn runtime_class(&self, name: &str) {
        self.post("/apis/node.k8s.io/v1/runtimeclasses", &json!({"metadata": {"name": name}, "handler": "nvidia"}))
            .ok();
    }

    /// Makes a user cluster-admin of one namespace.
    pub fn entrust(&self, namespace: &str, user: &str) {
        let line =
            format!("kubectl -n {namespace} create rolebinding {user} --clusterrole cluster-admin --user {user}");
        self.run(&line, "").succeeded();
        eventually(200, || self.call(user, "GET", &pods(namespace), &Value::Null).status);
    }
}
