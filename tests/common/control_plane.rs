//! etcd and kube-apiserver on loopback, from the folder in `GPUVEIL_TEST_KUBERNETES`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::http::{Client, Reply, free_port, write_certificate};
use super::pods::{CPU_APP, pod, variables};
use super::server::Process;
use super::{Run, eventually, items, run, yaml};

/// A user's token is the user's name.
pub const ADMIN: &str = "admin";
pub const TENANT: &str = "tenant";
pub const BINDER: &str = "system:serviceaccount:kai-scheduler:binder";
pub const DAEMON_SET_CONTROLLER: &str = "system:serviceaccount:kube-system:daemon-set-controller";
const SCHEDULER: &str = "system:kube-scheduler";
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";

pub struct ControlPlane {
    controllers: Vec<Process>,
    pub api_server: Process,
    _etcd: Process,
    url: String,
    client: Client,
    pub folder: TempDir,
}

fn program(name: &str, folder: &Path, arguments: &str) -> Process {
    let programs = std::env::var_os("GPUVEIL_TEST_KUBERNETES").expect("run the cluster tests with `make test`");
    let mut command = Command::new(Path::new(&programs).join(name));
    command.args(arguments.split_whitespace()).current_dir(folder);
    Process::start(command, &folder.join(format!("{name}.log")))
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::start_with("")
    }

    pub fn start_with(flags: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        let client = Client::trusting(&write_certificate(folder.path()));
        let key = rcgen::KeyPair::generate().unwrap();
        write("sa.key", &key.serialize_pem());
        write("sa.pub", &key.public_key_pem());
        let users = [TENANT, BINDER, DAEMON_SET_CONTROLLER, SCHEDULER, CONTROLLER_MANAGER]
            .map(|user| format!("{user},{user},{user}\n"));
        write("tokens.csv", &format!("{ADMIN},{ADMIN},{ADMIN},system:masters\n{}", users.concat()));
        write(
            "audit.yaml",
            "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, namespaces: [logged], omitStages: [RequestReceived]}]",
        );

        let [store, peer] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd = format!(
            "--data-dir etcd --unsafe-no-fsync --listen-client-urls {store} --advertise-client-urls {store} \
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        let port = free_port();
        let api_server = format!(
            "--etcd-servers {store} --bind-address 127.0.0.1 --secure-port {port} --advertise-address 127.0.0.1 \
             --tls-cert-file tls.crt --tls-private-key-file tls.key --endpoint-reconciler-type none \
             --service-cluster-ip-range 127.77.0.0/24 --service-account-issuer https://kubernetes.default.svc \
             --service-account-key-file sa.pub --service-account-signing-key-file sa.key --token-auth-file tokens.csv \
             --authorization-mode RBAC --allow-privileged --disable-admission-plugins ServiceAccount \
             --audit-policy-file audit.yaml --audit-log-path audit.log {flags}"
        );
        let this = Self {
            _etcd: program("etcd", folder.path(), &etcd),
            api_server: program("kube-apiserver", folder.path(), &api_server),
            controllers: Vec::new(),
            url: format!("https://127.0.0.1:{port}"),
            client,
            folder,
        };
        this.wait_until_ready();
        this.kubeconfig("admin.conf", ADMIN);
        this
    }

    pub fn wait_until_ready(&self) {
        eventually(200, || self.get("/readyz").status);
    }

    /// The scheduler and the controllers of workloads, each under its usual identity.
    pub fn start_controllers(&mut self) {
        let controllers = "deployment,replicaset,daemonset,job,namespace,garbagecollector";
        let manager =
            format!("--use-service-account-credentials --controllers {controllers} --flex-volume-plugin-dir .");
        for (name, user, flags) in
            [("kube-scheduler", SCHEDULER, ""), ("kube-controller-manager", CONTROLLER_MANAGER, &manager)]
        {
            self.kubeconfig(&format!("{name}.conf"), user);
            let flags = format!("--kubeconfig {name}.conf --leader-elect=false --secure-port 0 {flags}");
            self.controllers.push(program(name, self.folder.path(), &flags));
        }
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
            &format!("{}{path}", self.url),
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

    /// The two variables that a container without a GPU gets, or the refusal. A pod can be refused
    /// when a change lands between the two calls, so tests that wait for a change poll this.
    pub fn cpu_variables(&self, namespace: &str) -> Value {
        let reply = self.try_out(namespace, &pod("probe", &[CPU_APP]));
        if reply.is_ok() { variables(&reply.json()["spec"], "app") } else { reply.text.into() }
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

pub fn pods(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods")
}
